//! Trouble with the journal is told and counted, and the host goes on.

use std::path::{Path, PathBuf};
use std::time::Duration;

use phasetrace::export::Exporter;
use phasetrace::{Anomaly, Limits, Sink};

use crate::host::{Export, arrived, crash, files, recover};
use crate::receiver::{Behaviour, Receiver};
use crate::recovery::HUNG;
use crate::support::command::clean;
use crate::support::{PATIENCE, eventually};

fn database(journal: &Path) -> PathBuf {
    files(journal).into_iter().find(|path| path.extension().unwrap() == "journal").unwrap()
}

fn calls(count: usize) -> String {
    (0..count).map(|n| format!("tool_start {n}; tool_end {n};")).collect()
}

/// A limit on the size of files stands in for the full disk.
#[test]
fn a_full_disk_loses_no_span_of_a_host_that_lives() {
    for blocks in ["0", "100"] {
        let (journal, receiver) =
            (tempfile::tempdir().unwrap(), Receiver::start(Behaviour::Accept));
        let mut shell = clean("sh");
        shell.args(["-c", r#"trap "" XFSZ; ulimit -f "$0"; exec "$@""#, blocks]);
        shell.args([env!("CARGO_BIN_EXE_phasetrace"), "export", "--endpoint", &receiver.url()]);
        let mut export = Export(shell.arg("--journal").arg(journal.path()).spawn().unwrap());
        export.play(&calls(3_000));
        let ran = export.finish();
        assert!(ran.status == Some(0) && ran.err.contains("the journal"), "{ran:?}");
        assert_eq!(arrived(&receiver).spans.len(), 3_001);

        recover(journal.path(), &receiver);
        let mut spans = arrived(&receiver).spans;
        spans.dedup();
        assert_eq!(spans.len(), 3_001, "a span was recovered in a second form");
    }
}

#[test]
fn a_folder_that_cannot_be_made_is_warned_of() {
    let (file, receiver) =
        (tempfile::NamedTempFile::new().unwrap(), Receiver::start(Behaviour::Accept));
    let mut export = Export::start(&file.path().join("journal"), &receiver, &[]);
    export.play(&calls(1));
    let ran = export.finish();
    assert!(ran.status == Some(0) && ran.err.contains("Not a directory"), "{ran:?}");
    assert_eq!(arrived(&receiver).spans.len(), 2);
}

#[test]
fn a_damaged_file_is_set_aside_and_the_others_are_recovered() {
    let stored = include_bytes!("../released/journal-v1/hung.journal");
    let overwritten = [&stored[..200], &vec![0x55; stored.len() - 200]].concat();
    for damaged in [&b"not a database"[..], &stored[..5_000], &overwritten] {
        let (journal, receiver) =
            (tempfile::tempdir().unwrap(), Receiver::start(Behaviour::Accept));
        crash(journal.path(), HUNG, 1);
        std::fs::write(journal.path().join("0.journal"), damaged).unwrap();
        let ran = recover(journal.path(), &receiver);
        assert!(ran.status == Some(1) && ran.err.contains("0.journal"), "{ran:?}");
        assert_eq!(arrived(&receiver).spans.len(), 4);
        assert_eq!(files(journal.path()), [journal.path().join("0.damaged")]);
        recover(journal.path(), &receiver).ok();
    }
}

#[test]
fn a_journal_of_a_newer_version_is_left_untouched() {
    let (journal, receiver) = (tempfile::tempdir().unwrap(), Receiver::start(Behaviour::Accept));
    crash(journal.path(), HUNG, 1);
    let mut bytes = std::fs::read(database(journal.path())).unwrap();
    bytes[60..64].copy_from_slice(&2_u32.to_be_bytes());
    std::fs::write(database(journal.path()), bytes).unwrap();
    let contents =
        || files(journal.path()).iter().map(|it| std::fs::read(it).unwrap()).collect::<Vec<_>>();
    let before = contents();

    let ran = recover(journal.path(), &receiver);
    assert!(ran.status == Some(1) && ran.err.contains("version 2"), "{ran:?}");
    assert!(before == contents() && receiver.requests().is_empty());
}

#[test]
fn past_its_limit_spans_wait_in_memory() {
    let (journal, receiver) = (tempfile::tempdir().unwrap(), Receiver::down());
    let mut limits = Limits::default();
    limits.journal_bytes = 50_000;
    let exporter = Exporter::builder().endpoint(receiver.url()).build().unwrap();
    let sink = Sink::builder().exporter(exporter).limits(limits).journal(journal.path());
    let (sink, mut runs) = (sink.build().unwrap(), 0);
    eventually(|| {
        (runs..runs + 50).for_each(|n| sink.run(format!("run-{n}")).complete());
        runs += 50;
        std::thread::sleep(Duration::from_millis(5));
        (sink.stats().count(Anomaly::Journal) > 0).then_some(())
    });
    receiver.listen(None);
    sink.shutdown(PATIENCE).unwrap();
    assert_eq!(arrived(&receiver).spans.len(), runs);
}
