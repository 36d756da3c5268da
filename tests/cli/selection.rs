//! Filters and `--run`, above all when they find nothing.

use insta::assert_snapshot;

use crate::support::command::{Feed, SAMPLE, phasetrace};
use crate::support::script::json_lines;
use crate::support::tempo::TempoServer;

#[test]
fn a_filter_that_selects_nothing_names_what_there_is() {
    let spans = phasetrace(&["export", SAMPLE, "--out", "-", "--service", "agent"]).run().ok();
    let said = [
        &["report", "--tool", "serch"][..],
        &["report", "--service", "x", "--format", "csv"],
        &["report", "--since", "2026-02-01"],
        &["show", "--service", "x"],
        &["show", "--run", "run-3", "--until", "2026-01-01"],
        &["report", "--tool", "search", "--service", "agent"],
    ]
    .map(|args| phasetrace(args).feed(&spans).err);
    assert_snapshot!(said.concat(), @r"
    warning: nothing has tool `serch`; the tools are `fetch`, `search`
    warning: nothing has service `x`; the services are `agent`
    warning: nothing has a start at or after 2026-02-01T00:00:00Z; spans start from 2026-01-12T09:30:01.326Z to 2026-01-12T09:33:32.172Z
    warning: nothing has service `x`; the services are `agent`
    error: in run `run-3`, nothing has a start before 2026-01-01T00:00:00Z; spans start from 2026-01-12T09:31:23.629Z to 2026-01-12T09:31:28.205Z
    ");
}

#[test]
fn a_service_cannot_select_among_events() {
    for command in ["report", "show"] {
        let ran = phasetrace(&[command, SAMPLE, "--service", "x"]).run();
        assert_eq!(
            ran.err,
            "warning: events name no service, so --service x leaves none of them out\n"
        );
        assert_eq!(ran.ok(), phasetrace(&[command, SAMPLE]).run().ok());
    }
}

#[test]
fn a_sub_agent_s_run_is_whole_however_much_lies_between_its_spans() {
    let nested = json_lines(
        "run_start t=0; run_start run_id=s parent_run_id=r t=1
        run_start run_id=below parent_run_id=s t=2; run_end run_id=below t=3",
    );
    let others: String = (0..21_000)
        .map(|n| json_lines(&format!("run_start run_id=o{n} t=4; run_end run_id=o{n} t=4")))
        .collect();
    let end = json_lines("run_end run_id=s t=9; run_end t=10");
    let show = || phasetrace(&["show", "--run", "s"]);
    let expected = show().feed(format!("{nested}{end}")).ok();
    assert!(expected.contains("(below)"), "{expected}");

    let (file, log) =
        (tempfile::NamedTempFile::new().unwrap(), format!("hello\n{nested}{others}{end}"));
    std::fs::write(&file, &log).unwrap();
    let ran = show().arg(file.path()).run();
    assert_eq!((ran.err.lines().count(), ran.ok()), (1, expected.clone()));
    assert_eq!(show().feed(log).ok(), expected);
}

#[test]
fn a_trace_that_is_too_large_is_not_called_missing() {
    let (tempo, trace) = (TempoServer::start(), phasetrace::trace_id("r").to_string());
    tempo.state().refused_traces.insert(trace.clone(), (413, "response larger than the max"));
    let ran = phasetrace(&["show", "--run", "r", "--tempo", &tempo.url()]).run();
    let cause = format!(
        "error: run `r` cannot be shown: it was not found, but trace {trace} is too large to be returned\n"
    );
    assert_eq!((ran.status, ran.err), (Some(1), cause));
}
