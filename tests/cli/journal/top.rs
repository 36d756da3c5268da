//! `phasetrace top`, on a pipe and in a pseudo-terminal.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::path::Path;
use std::process::Child;
use std::sync::Arc;

use parking_lot::Mutex;
use rustix::process::{Pid, Signal, kill_process};
use rustix::pty::{self, OpenptFlags};
use rustix::termios::{self, LocalModes, Winsize};
use serde_json::json;

use super::host::{Export, wait_for_open};
use super::recovery::HUNG;
use crate::support::command::{Feed, answered, fields, phasetrace, saved};
use crate::support::receiver::Receiver;
use crate::support::{eventually, script};

const ROWS: u16 = 8;
const COLUMNS: u16 = 90;

/// `top` in a terminal, whose screen an emulator keeps.
struct Terminal {
    top: Child,
    keyboard: File,
    device: File,
    emulator: Arc<Mutex<vt100::Parser>>,
}

impl Terminal {
    fn watch(path: &Path) -> Self {
        let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC;
        let keyboard = File::from(pty::openpt(flags).unwrap());
        pty::grantpt(&keyboard).and_then(|()| pty::unlockpt(&keyboard)).unwrap();
        let size = Winsize { ws_row: ROWS, ws_col: COLUMNS, ws_xpixel: 0, ws_ypixel: 0 };
        termios::tcsetwinsize(&keyboard, size).unwrap();
        let device = File::from(pty::ioctl_tiocgptpeer(&keyboard, flags).unwrap());
        let [input, output] = [(); 2].map(|()| device.try_clone().unwrap());
        let top = phasetrace(&["top"]).arg(path).stdin(input).stdout(output).spawn().unwrap();

        let emulator = Arc::new(Mutex::new(vt100::Parser::new(ROWS, COLUMNS, 0)));
        let (mut output, drawn) = (keyboard.try_clone().unwrap(), Arc::clone(&emulator));
        std::thread::spawn(move || {
            let mut bytes = [0; 4096];
            while let Ok(count @ 1..) = output.read(&mut bytes) {
                drawn.lock().process(&bytes[..count]);
            }
        });
        Self { top, keyboard, device, emulator }
    }

    fn wait_for(&self, is_right: impl Fn(&str) -> bool) -> String {
        eventually(|| Some(self.emulator.lock().screen().contents()).filter(|it| is_right(it)))
    }

    fn assert_it_ends_and_restores_the_terminal(mut self) {
        assert!(eventually(|| self.top.try_wait().unwrap()).success());
        eventually(|| (!self.emulator.lock().screen().alternate_screen()).then_some(()));
        assert!(termios::tcgetattr(&self.device).unwrap().local_modes.contains(LocalModes::ECHO));
    }
}

#[test]
fn it_shows_a_journal_as_it_changes_until_q() {
    let (journal, receiver) = (tempfile::tempdir().unwrap(), Receiver::down());
    let mut terminal = Terminal::watch(journal.path());
    let mut export = Export::start(journal.path(), &receiver, &[]);
    export.play(HUNG);
    terminal.wait_for(|screen| screen.contains("download") && !screen.contains("connect"));
    export.play(r#"c/download running@2 metadata={"done":"\u001b[2J42"}"#);
    terminal.wait_for(|screen| screen.contains("done=") && screen.contains("[2J42"));

    export.play(&(0..30).map(|n| format!("tool_start {n} run_id=later;")).collect::<String>());
    let screen =
        terminal.wait_for(|screen| screen.contains("the 5 oldest") && screen.contains("later"));
    assert!(screen.lines().nth(2).unwrap().contains("download"), "{screen}");
    export.kill();
    terminal.wait_for(|screen| screen.contains("stopped"));

    terminal.keyboard.write_all(b"q").unwrap();
    terminal.assert_it_ends_and_restores_the_terminal();
}

#[test]
fn it_follows_a_log_through_both_kinds_of_rotation_until_a_signal() {
    let folder = tempfile::tempdir().unwrap();
    let log = folder.path().join("events.jsonl");
    let write = |events| fs::write(&log, script::json_lines(events)).unwrap();
    write(HUNG);
    let terminal = Terminal::watch(&log);
    terminal.wait_for(|screen| screen.contains("download"));

    fs::rename(&log, folder.path().join("events.jsonl.1")).unwrap();
    write("c/download completed@5; c/parse started@5; c/parse running@6");
    terminal.wait_for(|screen| screen.contains("parse") && !screen.contains("download"));
    write("c/save started@7");
    terminal.wait_for(|screen| screen.contains("parse") && screen.contains("save"));

    kill_process(Pid::from_child(&terminal.top), Signal::TERM).unwrap();
    terminal.assert_it_ends_and_restores_the_terminal();
}

#[test]
fn a_row_is_an_innermost_open_span_and_the_oldest_comes_first() {
    let events = format!("{HUNG}; model_start m run_id=b; run_start run_id=c");
    let (journal, receiver) = (tempfile::tempdir().unwrap(), Receiver::down());
    let mut export = Export::start(journal.path(), &receiver, &[]);
    export.play(&events);
    let mut rows = fields(&wait_for_open(journal.path(), 3), &["run_id", "tool", "phase", "model"]);
    export.kill();
    rows.as_array_mut().unwrap().sort_by_key(ToString::to_string);
    assert_eq!(
        rows,
        json!([["b", null, null, "x"], ["c", null, null, null], ["r", "t", "download", null]])
    );

    let log = saved(&script::json_lines(
        "c/a started@0 t=0; d/b started@0 t=1000; c/a running@9000 t=9000",
    ));
    let path = log.path().to_str().unwrap();
    let open = &answered(&["top", "--once", path], "")["open"];
    assert_eq!(fields(open, &["phase"]), json!([["a"], ["b"]]));
    let [age, quiet] = ["age_ms", "quiet_ms"].map(|name| open[0][name].as_f64().unwrap());
    assert_eq!((age - quiet).round(), 9_000.0);
    // Without a terminal it prints once.
    assert_eq!(phasetrace(&["top", path]).run().ok().lines().count(), 3);
}
