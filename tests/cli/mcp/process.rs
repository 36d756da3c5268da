//! Signals, exits, and trouble with telemetry.

use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process, kill_process_group};
use serde_json::json;

use super::wire::{Wire, outline};
use crate::support::command::{Feed, answered, clean, fields, phasetrace};
use crate::support::eventually;
use crate::support::receiver::{Behaviour, Receiver};

fn signal(wire: &Wire, signal: Signal) {
    kill_process(Pid::from_child(&wire.proxy), signal).unwrap();
}

#[test]
fn the_server_s_status_and_standard_error_are_the_proxy_s() {
    // A child of the server's keeps its output open.
    let server = "exec 3<&0; echo out; echo err >&2; cat <&3 2>&- & exit 7";
    let mut proxy =
        phasetrace(&["mcp", "--out", "/dev/null", "--", "sh", "-c", server]).spawn().unwrap();
    let _still_open = proxy.stdin.take();
    let output = proxy.wait_with_output().unwrap();
    assert_eq!(
        (output.status.code(), &*output.stdout, &*output.stderr),
        (Some(7), &b"out\n"[..], &b"err\n"[..])
    );
}

#[test]
fn a_server_that_cannot_start_is_named() {
    let ran = phasetrace(&["mcp", "--out", "/dev/null", "--", "no-such-server"]).run();
    assert!(ran.status == Some(127) && ran.err.contains("cannot start no-such-server"), "{ran:?}");
    for out in ["-", "/dev/stdout"] {
        assert_eq!(phasetrace(&["mcp", "--out", out, "--", "cat"]).run().status, Some(2));
    }
}

#[test]
fn a_crash_fails_the_open_calls() {
    let mut wire = Wire::new(&[]);
    let meta = wire.call(1, json!({}));
    wire.progress(&meta, "Loading model");
    wire.send("!kill -USR1 $$");
    let (status, trace) = wire.ended();
    assert_eq!(status.signal(), Some(Signal::USR1.as_raw()));
    assert_eq!(outline(&trace, "t/"), ["loading model failed server_exited"]);
    assert!(trace.one("execute_tool t").error.as_ref().unwrap().contains("SIGUSR1"));
}

#[test]
fn an_outcome_is_a_guess_while_the_last_output_waits_for_the_client() {
    let mut wire = Wire::new(&[]);
    wire.call(1, json!({}));
    // The first line is more than a pipe holds, so the answer stays behind it.
    wire.send(r#"!printf '%0200000d\n' 0; echo '{"id":1,"result":{}}'; exit"#);
    let spans = || std::fs::read_to_string(wire.spans_file()).ok();
    eventually(|| spans().filter(|spans| spans.contains("execute_tool")));
    assert_eq!(wire.receive().len(), 200_000);
    assert_eq!(wire.receive(), r#"{"id":1,"result":{}}"#);
    assert_eq!(wire.ended().1.one("execute_tool t").get("phasetrace.unverified"), true);
}

#[test]
fn repeated_signals_do_not_put_off_delivery() {
    let mut wire = Wire::new(&[]);
    wire.call(1, json!({}));
    wire.send("!trap '' TERM; echo ready");
    assert_eq!(wire.receive(), "ready");
    eventually(|| {
        signal(&wire, Signal::TERM);
        std::fs::read_to_string(wire.spans_file()).ok().filter(|it| it.contains("interrupted"))
    });
    wire.close();
}

#[test]
fn signals_pass_and_a_server_still_answers_after_its_input_has_closed() {
    // Under `nohup` the server would inherit an ignored signal, which a shell cannot trap.
    // One that is handled here has its default action in a child.
    signal_hook::flag::register(Signal::HUP.as_raw(), Default::default()).unwrap();
    let mut wire = Wire::new(&[]);
    wire.call(1, json!({}));
    wire.send(r#"!trap 'echo hup; hup=1' HUP; echo ready; until [ $hup ]; do sleep 0.05; done"#);
    assert_eq!(wire.receive(), "ready");
    signal(&wire, Signal::HUP);
    assert_eq!(wire.receive(), "hup");
    wire.send(r#"!cat; echo '{"id":1,"result":{}}'"#);
    assert_eq!(outline(&wire.close(), "execute_tool "), ["t completed"]);
}

/// Claude Code sends SIGINT, SIGTERM 100 ms later, and SIGKILL at 500 ms.
#[test]
fn a_client_s_haste_loses_no_span_and_leaves_no_server() {
    for server in ["", "trap '' INT TERM;"] {
        let mut wire = Wire::new(&[]);
        wire.call(1, json!({}));
        wire.answer(1, json!({}));
        wire.call(2, json!({}));
        wire.send(&format!("!{server} echo $$; exec sleep 600"));
        let server = wire.receive();
        for (sent, wait) in [(Signal::INT, 100), (Signal::TERM, 400), (Signal::KILL, 0)] {
            signal(&wire, sent);
            std::thread::sleep(Duration::from_millis(wait));
        }
        let trace = wire.ended().1;
        assert_eq!(outline(&trace, "execute_tool "), ["t completed", "t interrupted"]);
        assert_eq!(trace.all("invoke_agent").len(), 1);
        let state = || clean("ps").args(["-o", "stat=", "-p", &server]).run().out;
        eventually(|| matches!(state().trim().chars().next(), None | Some('Z')).then_some(()));
    }
}

#[test]
fn a_file_that_holds_something_else_is_left_alone_and_the_server_still_runs() {
    let program = crate::support::command::saved("import os\n");
    let mut wire = Wire::new(&["--out", program.path().to_str().unwrap()]);
    wire.call(1, json!({}));
    wire.answer(1, json!({}));
    drop(wire.proxy.stdin.take());
    let output = wire.proxy.wait_with_output().unwrap();
    let said = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success() && said.contains("is not a plain file of spans"), "{said}");
    assert_eq!(std::fs::read_to_string(program.path()).unwrap(), "import os\n");
}

#[test]
fn calls_go_on_whatever_happens_to_telemetry() {
    let (down, hung) = (Receiver::down(), Receiver::start(Behaviour::Hang));
    let [down_url, hung_url] = [&down, &hung].map(Receiver::url);
    for flags in [
        &["--endpoint", &down_url][..],
        &["--endpoint", &hung_url],
        &["--out", "/dev/full"],
        &["--out", "/dev/null/spans", "--journal", "/dev/null/journal"],
    ] {
        let mut wire = Wire::new(flags);
        for id in 0..600 {
            wire.call(id, json!({}));
            wire.answer(id, json!({}));
        }
        drop(wire.proxy.stdin.take());
        let output = wire.proxy.wait_with_output().unwrap();
        let said = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.success() && said.contains("601"), "{flags:?}: {said}");
    }
}

#[test]
fn top_and_recover_need_no_backend() {
    let journal = tempfile::tempdir().unwrap();
    let folder = journal.path().to_str().unwrap();
    let mut wire = Wire::new(&["--journal", folder, "--run-id", "mine"]);
    let meta = wire.call(1, json!({}));
    wire.progress(&meta, "Waiting for lock");
    let open = || fields(&answered(&["top", folder], "")["open"], &["run_id", "tool", "phase"]);
    eventually(|| (open() == json!([["mine", "t", "waiting lock"]])).then_some(()));
    signal(&wire, Signal::KILL);
    wire.ended();
    let recovered = phasetrace(&["recover", folder, "--out", "-"]).run().ok();
    let runs = &answered(&["runs"], &recovered)["runs"];
    assert_eq!(fields(runs, &["run_id", "outcome"]), json!([["mine", "unfinished"]]));
}

#[test]
fn a_child_that_never_stops_writing_does_not_keep_the_proxy() {
    let server = "while echo tick; do sleep 0.01; done 2>&- & exit 3";
    assert_eq!(
        phasetrace(&["mcp", "--out", "/dev/null", "--", "sh", "-c", server]).run().status,
        Some(3)
    );
}

#[test]
fn a_signal_reaches_the_server_once_whether_it_is_for_the_proxy_or_its_group() {
    let mut proxy = phasetrace(&["mcp"]);
    proxy.process_group(0);
    let mut wire = Wire::of(proxy, &[]);
    wire.send("!trap 'echo term' TERM; trap 'echo fence' USR1; echo ready; while :; do sleep 0.01; done 2>&-");
    assert_eq!(wire.receive(), "ready");
    let id = Pid::from_child(&wire.proxy);
    for send in [kill_process_group, kill_process].repeat(10) {
        send(id, Signal::TERM).unwrap();
        assert_eq!(wire.receive(), "term");
        // By the time that the proxy has passed two more on, a second would have shown.
        for _ in 0..2 {
            signal(&wire, Signal::USR1);
            assert_eq!(wire.receive(), "fence");
        }
    }
    kill_process_group(id, Signal::KILL).unwrap();
    wire.ended();
}

#[test]
fn a_full_standard_error_blocks_neither_delivery_nor_the_exit() {
    let (_unread, mut full) = std::io::pipe().unwrap();
    let receiver = Receiver::start(Behaviour::Status(503));
    let mut proxy = phasetrace(&["mcp"]);
    proxy.stderr(full.try_clone().unwrap());
    std::thread::spawn(move || full.write_all(&vec![0; 2 << 20]));
    let mut wire = Wire::of(proxy, &["--endpoint", &receiver.url()]);
    wire.call(1, json!({}));
    wire.answer(1, json!({}));
    eventually(|| (receiver.requests().len() > 1).then_some(()));
    receiver.behave(Behaviour::Accept);
    eventually(|| receiver.requests().iter().any(|request| request.accepted).then_some(()));
    receiver.behave(Behaviour::Status(503));
    wire.close();
}

/// A limit on the size of files also stands in for a full disk, and emptying the file for room on it.
#[test]
fn a_file_at_its_size_limit_kills_nothing_and_is_written_once_there_is_room() {
    let out = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&out, "\n".repeat(100 * 1024)).unwrap();
    let mut shell = clean("sh");
    shell.args([
        "-c",
        r#"ulimit -f 100; exec "$@""#,
        "sh",
        env!("CARGO_BIN_EXE_phasetrace"),
        "mcp",
    ]);
    let mut wire = Wire::of(shell, &["--out", out.path().to_str().unwrap()]);
    wire.call(1, json!({}));
    wire.answer(1, json!({}));
    let mut warnings = std::io::BufReader::new(wire.proxy.stderr.take().unwrap());
    let warning = std::io::BufRead::lines(&mut warnings).next().unwrap().unwrap();
    assert!(warning.contains("cannot write"), "{warning}");
    std::fs::write(&out, "").unwrap();
    eventually(|| std::fs::read_to_string(&out).ok().filter(|it| it.contains("execute_tool t")));
    wire.close();
}

#[test]
fn a_path_may_begin_at_the_home_folder_and_its_file_is_private() {
    let home = tempfile::tempdir().unwrap();
    let mut proxy = phasetrace(&["mcp"]);
    proxy.env("HOME", home.path());
    let mut wire = Wire::of(proxy, &["--out", "~/new/spans.jsonl"]);
    wire.call(1, json!({}));
    wire.answer(1, json!({}));
    wire.close();
    let file = home.path().join("new/spans.jsonl").metadata().unwrap();
    assert!(file.len() > 0 && file.permissions().mode() & 0o077 == 0);
}
