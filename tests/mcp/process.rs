//! Signals, exits, and trouble with telemetry.

use std::os::unix::process::ExitStatusExt;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;

use crate::receiver::{Behaviour, Receiver};
use crate::support::command::{Feed, answered, clean, fields, phasetrace};
use crate::support::eventually;
use crate::wire::{Wire, outline};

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
    assert!(
        ran.status == Some(127) && ran.err.contains("cannot start the server no-such-server"),
        "{ran:?}"
    );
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
