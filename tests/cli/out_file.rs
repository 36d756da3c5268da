//! What `export --out` may replace.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use crate::support::Trace;
use crate::support::command::{Feed, Ran, SAMPLE, clean, phasetrace};
use crate::support::script::json_lines;

fn export(events: &str, out: &Path) -> Ran {
    phasetrace(&["export", "--out"]).arg(out).feed(events)
}

fn spans_in(path: &Path) -> usize {
    Trace::from_otlp_json(&fs::read_to_string(path).unwrap()).spans.len()
}

#[test]
fn its_own_output_is_replaced_once_there_is_a_span_and_is_private() {
    let folder = tempfile::tempdir().unwrap();
    let out = folder.path().join("spans.json");
    for (events, spans) in [("tool_end a; tool_end b", 3), ("tool_end a", 2)] {
        export(&json_lines(events), &out).ok();
        assert_eq!(spans_in(&out), spans);
        assert_eq!(out.metadata().unwrap().permissions().mode() & 0o077, 0);
    }
    assert_eq!(export("no event\n", &out).status, Some(1));
    export("", &out).ok();
    assert_eq!(spans_in(&out), 2);
    assert_eq!(folder.path().read_dir().unwrap().count(), 1);
}

#[test]
fn any_other_file_is_refused() {
    let (folder, events) = (tempfile::tempdir().unwrap(), json_lines("tool_end a"));
    let out = folder.path().join("out");
    export(&events, &out).ok();
    let own = fs::read_to_string(&out).unwrap();
    let of_proxy = phasetrace(&["export", "--out", "-"]).feed(&events).ok();
    for contents in [&events, &of_proxy, &format!("{own}{of_proxy}{own}"), "x"] {
        fs::write(&out, contents).unwrap();
        let ran = export(&events, &out);
        assert!(ran.status == Some(2) && ran.err.contains("did not write"), "{ran:?}");
        assert_eq!(fs::read_to_string(&out).unwrap(), contents);
    }
}

#[test]
fn a_named_pipe_and_a_device_are_written_to() {
    let folder = tempfile::tempdir().unwrap();
    let pipe = folder.path().join("pipe");
    clean("mkfifo").arg(&pipe).run().ok();
    std::thread::scope(|scope| {
        let reader = scope.spawn(|| spans_in(&pipe));
        phasetrace(&["export", SAMPLE, "--out"]).arg(&pipe).run().ok();
        assert_eq!(reader.join().unwrap(), 71);
    });
    phasetrace(&["export", SAMPLE, "--out", "/dev/null"]).run().ok();
}
