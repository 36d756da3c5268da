//! A program under `record` behaves as it does without it, in a real shell with job control.

#![cfg(target_os = "linux")]

use std::fs::File;
use std::io::{Read, Write};
use std::process::Child;
use std::sync::Arc;

use parking_lot::Mutex;
use rustix::pty::{self, OpenptFlags};

use super::PHASETRACE;
use crate::support::command::clean;
use crate::support::eventually;

/// It answers each line, counts Ctrl-C, and can stop itself alone or ignore Ctrl-Z.
const PROGRAM: &str = r#"trap 'count=$((count + 1)); woken=1; echo "interrupt $count."' INT
[ -t 0 ] && [ -t 1 ] && echo "ready in a terminal."
while woken=; read -r line || [ "$woken" ]; do
    case $line in
    '') continue ;;
    stop) kill -STOP $$ ;;
    stay) trap '' TSTP ;;
    die) trap - INT ;;
    quit) exit 5 ;;
    esac
    echo "got $line after ${count:-0}."
done"#;

struct Shell {
    process: Child,
    keyboard: File,
    screen: Arc<Mutex<String>>,
}

impl Shell {
    fn start(folder: &std::path::Path) -> Self {
        let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC;
        let keyboard = File::from(pty::openpt(flags).unwrap());
        pty::grantpt(&keyboard).and_then(|()| pty::unlockpt(&keyboard)).unwrap();
        let device = File::from(pty::ioctl_tiocgptpeer(&keyboard, flags).unwrap());
        let [input, output] = [(); 2].map(|()| device.try_clone().unwrap());
        // A test that runs in the background would hand down ignored signals.
        let mut shell = clean("env");
        shell.args(["--default-signal", "setsid", "--ctty", "bash", "--norc", "--noediting", "-i"]);
        shell.env("PS1", "prompt $?> ").env("HISTFILE", "").current_dir(folder);
        let process = shell.stdin(input).stdout(output).stderr(device).spawn().unwrap();

        let screen = Arc::new(Mutex::new(String::new()));
        let (mut output, shown, mut bytes) =
            (keyboard.try_clone().unwrap(), Arc::clone(&screen), [0; 4096]);
        std::thread::spawn(move || {
            while let Ok(count @ 1..) = output.read(&mut bytes) {
                shown.lock().push_str(&String::from_utf8_lossy(&bytes[..count]));
            }
        });
        Self { process, keyboard, screen }
    }

    /// Types `keys`, and waits until `expected` is shown.
    fn press(&mut self, keys: &str, expected: &str) {
        println!("{keys:?} should show {expected:?}");
        self.keyboard.write_all(keys.as_bytes()).unwrap();
        eventually(|| {
            let mut screen = self.screen.lock();
            screen.find(expected).map(|at| drop(screen.drain(..at + expected.len())))
        });
    }
}

impl Drop for Shell {
    fn drop(&mut self) {
        println!("{}", self.screen.lock());
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

#[test]
fn input_interrupts_suspending_and_the_exit_status_are_as_without_it() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("program"), PROGRAM).unwrap();
    for start in ["sh program\n".to_owned(), format!("{PHASETRACE} record -- sh program\n")] {
        let mut shell = Shell::start(folder.path());
        shell.press(&start, "ready in a terminal.");
        shell.press("hello\n", "got hello after 0.");
        shell.press("\x03", "interrupt 1.");
        shell.press("\x1a", "Stopped");
        shell.press("fg\nback\n", "got back after 1.");
        shell.press("stop\n", "Stopped");
        shell.press("fg\n", "got stop after 1.");
        shell.press("stay\n", "got stay after 1.");
        shell.press("\x1a", "^Z");
        shell.press("still\n", "got still after 1.");
        shell.press("quit\n", "prompt 5> ");

        shell.press(&start, "ready in a terminal.");
        shell.press("die\n", "got die after 0.");
        shell.press("\x03", "prompt 130> ");
    }
}
