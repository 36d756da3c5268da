//! Trouble with the journal is told and counted, and the host goes on.

use std::path::{Path, PathBuf};
use std::time::Duration;

use phasetrace::export::Exporter;
use phasetrace::{Anomaly, Limits, Sink};

use super::host::{Export, arrived, crash, files, recover};
use super::recovery::HUNG;
use crate::support::command::clean;
use crate::support::receiver::{Behaviour, Receiver};
use crate::support::{PATIENCE, eventually};

/// Such as a process gives its journal.
const NAME: &str = "20260101T000000-1-0000000a";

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
        shell.args(["-c", r#"ulimit -f "$0"; exec "$@""#, blocks]);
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
    let stored = include_bytes!("../../released/journal-v1/hung.journal");
    let overwritten = [&stored[..200], &vec![0x55; stored.len() - 200]].concat();
    for damaged in [&b"not a database"[..], &stored[..5_000], &overwritten] {
        let (journal, receiver) =
            (tempfile::tempdir().unwrap(), Receiver::start(Behaviour::Accept));
        crash(journal.path(), HUNG, 1);
        std::fs::write(journal.path().join(format!("{NAME}.journal")), damaged).unwrap();
        let ran = recover(journal.path(), &receiver);
        assert!(ran.status == Some(1) && ran.err.contains(NAME), "{ran:?}");
        assert_eq!(arrived(&receiver).spans.len(), 4);
        assert_eq!(files(journal.path()), [journal.path().join(format!("{NAME}.damaged"))]);
        recover(journal.path(), &receiver).ok();
    }
}

#[test]
fn a_journal_of_a_newer_version_is_left_untouched() {
    let (journal, receiver) = (tempfile::tempdir().unwrap(), Receiver::start(Behaviour::Accept));
    crash(journal.path(), HUNG, 1);
    let mut bytes = std::fs::read(database(journal.path())).unwrap();
    bytes[60..64].copy_from_slice(&3_u32.to_be_bytes());
    std::fs::write(database(journal.path()), bytes).unwrap();
    let before = contents(journal.path());

    let ran = recover(journal.path(), &receiver);
    assert!(ran.status == Some(1) && ran.err.contains("version 3"), "{ran:?}");
    assert!(before == contents(journal.path()) && receiver.requests().is_empty());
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

#[test]
fn other_programs_files_are_not_touched() {
    let (journal, receiver) = (tempfile::tempdir().unwrap(), Receiver::start(Behaviour::Accept));
    let notes = rusqlite::Connection::open(journal.path().join("notes.journal")).unwrap();
    notes.execute_batch("CREATE TABLE notes (text); INSERT INTO notes VALUES ('mine')").unwrap();
    for (name, text) in
        [("2026.journal", "Dear diary"), ("empty.journal", ""), ("a.journal-lock", "")]
    {
        std::fs::write(journal.path().join(name), text).unwrap();
    }
    let before = contents(journal.path());
    crash(journal.path(), HUNG, 1);
    recover(journal.path(), &receiver).ok();
    assert_eq!(arrived(&receiver).spans.len(), 4);
    assert!(before == contents(journal.path()));
}

fn contents(journal: &Path) -> Vec<(PathBuf, Vec<u8>)> {
    files(journal).into_iter().map(|path| (path.clone(), std::fs::read(path).unwrap())).collect()
}

#[test]
fn an_emptied_database_keeps_its_log() {
    let (journal, receiver) = (tempfile::tempdir().unwrap(), Receiver::start(Behaviour::Accept));
    crash(journal.path(), HUNG, 1);
    std::fs::write(database(journal.path()), "").unwrap();
    let before = contents(journal.path());
    let ran = recover(journal.path(), &receiver);
    assert!(ran.status == Some(1) && ran.err.contains("-wal"), "{ran:?}");
    assert!(before == contents(journal.path()));
}

/// A kill while a journal is being made or removed leaves these.
#[test]
fn a_lone_lock_and_a_half_made_database_are_cleared_away() {
    let (journal, receiver) = (tempfile::tempdir().unwrap(), Receiver::start(Behaviour::Accept));
    let half_made = &include_bytes!("../../released/journal-v1/hung.journal")[..4_096];
    for left in [
        &[("-lock", &b""[..])][..],
        &[("-lock", b"\0\0"), ("", half_made)],
        &[("-lock", b"\0\0"), ("-wal", b"x")],
    ] {
        for (suffix, bytes) in left {
            std::fs::write(journal.path().join(format!("{NAME}.journal{suffix}")), bytes).unwrap();
        }
        recover(journal.path(), &receiver).ok();
        assert!(files(journal.path()).is_empty());
    }
}

#[test]
fn spans_stay_until_they_are_delivered_or_refused_for_their_content() {
    std::thread::scope(|scope| {
        for (status, kept) in [(500, 2), (401, 2), (404, 2), (408, 2), (400, 0)] {
            scope.spawn(move || {
                let journal = tempfile::tempdir().unwrap();
                let receiver = Receiver::start(Behaviour::Status(status));
                let mut export =
                    Export::start(journal.path(), &receiver, &["--give-up-after", "1s"]);
                export.play(&calls(1));
                assert_eq!(export.finish().status, Some(1));
                receiver.behave(Behaviour::Accept);
                recover(journal.path(), &receiver).ok();
                assert_eq!(arrived(&receiver).spans.len(), kept, "{status}");
            });
        }
    });
}

#[test]
fn a_live_host_delivers_once_its_receiver_takes_its_key() {
    let (journal, receiver) =
        (tempfile::tempdir().unwrap(), Receiver::start(Behaviour::Status(401)));
    let mut export = Export::start(journal.path(), &receiver, &[]);
    export.play(&calls(1));
    eventually(|| (!receiver.requests().is_empty()).then_some(()));
    receiver.behave(Behaviour::Accept);
    export.finish().ok();
    assert_eq!(arrived(&receiver).spans.len(), 2);
}
