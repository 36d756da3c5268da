//! What a person sees.

use insta::assert_snapshot;

use crate::support::command::{Feed, Ran, SAMPLE, clean, exported, phasetrace};
use crate::support::script::json_lines;

#[test]
fn a_trace_id_is_the_start_of_the_sha_256() {
    assert_snapshot!(phasetrace(&["trace-id", "abc"]).run().ok(), @"ba7816bf8f01cfea414140de5dae2223");
}

#[test]
fn a_run_that_is_not_there_is_a_failure() {
    let ran = phasetrace(&["show", SAMPLE, "--run", "nope"]).run();
    assert_eq!(
        ran,
        Ran {
            status: Some(1),
            out: String::new(),
            err: "error: run `nope` was not found; the runs are \
                  `run-1`, `run-2`, `run-3`, `run-4`, `run-5`, `run-6`\n"
                .into()
        }
    );
}

#[test]
fn a_run_that_joined_another_trace_is_found() {
    let lines = json_lines(
        "run_start agent=guest traceparent=00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-00",
    );
    assert!(phasetrace(&["show", "--run", "r"]).feed(lines).ok().contains("invoke_agent guest"));
}

#[test]
fn colour_is_for_terminals_that_want_it() {
    let is_styled = |variables: &[(&str, &str)]| {
        phasetrace(&["show", SAMPLE]).envs(variables.iter().copied()).run().ok().contains('\x1b')
    };
    let (forced, unwanted) = (("CLICOLOR_FORCE", "1"), ("NO_COLOR", "1"));
    assert_eq!(
        [is_styled(&[]), is_styled(&[forced]), is_styled(&[forced, unwanted])],
        [false, true, false]
    );
}

#[test]
fn control_characters_never_reach_the_terminal() {
    let lines = json_lines(r#"c/a failed@1 tool_name="\u001b]0,x\u0007" metadata={"\u009b":"\r"}"#);
    for command in [&["show"][..], &["report"], &["show", "--run", "\x1b]0,x\x07"]] {
        let ran = phasetrace(command).feed(&lines);
        let printed = ran.out + &ran.err;
        assert!(
            printed.contains("]0,x") && !printed.contains(|c: char| c.is_control() && c != '\n'),
            "{printed:?}"
        );
    }
}

#[test]
fn a_closed_pipe_is_no_error() {
    for args in [
        &["show", SAMPLE][..],
        &["report", SAMPLE, "--format", "csv"],
        &["report", SAMPLE, "--format", "json"],
        &["export", SAMPLE, "--out", "-"],
    ] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let ran = phasetrace(args).stdout(writer).run();
        assert_eq!((ran.status, &*ran.err), (Some(0), ""), "{args:?}");
    }
}

#[test]
fn every_help_has_examples() {
    for command in [&[][..], &["export"], &["show"], &["report"], &["trace-id"]] {
        assert!(phasetrace(command).arg("--help").run().ok().contains("Examples:\n"));
    }
}

#[test]
#[ignore = "needs python3"]
fn the_python_example_gives_a_whole_trace() {
    let events = clean("python3")
        .arg(concat!(env!("CARGO_MANIFEST_DIR"), "/examples/python_host.py"))
        .run()
        .ok();
    assert_snapshot!(exported(&events).tree(), @r"
    invoke_agent archivist completed
      execute_tool archive [call_0] completed
        archive/read completed
        archive/compress completed
        archive/digest completed
      execute_tool archive [call_1] failed (FileNotFoundError) by id
        archive/read failed (_OTHER)
    ");
}

#[test]
fn flags_set_colour_and_silence() {
    let report = |args: &[&str]| {
        phasetrace(&["report", SAMPLE, "--tool", "x", "--tool", "fetch"]).args(args).run()
    };
    assert!(report(&["--color", "always"]).out.contains("\x1b[1m"));
    assert!(!report(&[]).err.is_empty());
    assert_eq!(report(&["--quiet"]), Ran { err: String::new(), ..report(&["--color", "never"]) });
    assert!(phasetrace(&["-q", "report", "missing"]).run().err.starts_with("error: missing"));
}

#[test]
fn bash_completes_a_flag() {
    let script = phasetrace(&["completions", "bash"]).run().ok();
    let ask = "COMP_WORDS=(phasetrace runs --fa); COMP_CWORD=2; _phasetrace phasetrace --fa runs";
    assert_eq!(clean("bash").feed(format!("{script}\n{ask}; echo $COMPREPLY")).ok(), "--failed\n");
}
