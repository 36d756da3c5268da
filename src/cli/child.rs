//! A process that we stand in for: it gets our signals, dies with us, and lends us its exit status.

use std::fs::File;
use std::io::{self, BufRead, BufReader, ErrorKind, Write};
use std::os::unix::process::ExitStatusExt;
use std::process::{self, ChildStdin, ChildStdout, Command, ExitStatus, Stdio};

use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, getpgid, getpgrp, kill_process, waitid};
use rustix::termios::tcgetpgrp;
use signal_hook::consts::{SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP, SIGUSR1, SIGUSR2};
use signal_hook::iterator::Signals;

use super::Exit;

const PASSED_ON: [i32; 6] = [SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2];

/// Takes the child's id, and then the signals to watch for. It prints each signal that it gets, and
/// answers `?` with an empty line. If its input ends before `exit` comes, we were killed, even by
/// SIGKILL, and it kills the child.
const WITNESS: &str = r#"child=$1; shift
for signal; do trap "echo $signal; woken=1" "$signal"; done
while woken=; read -r line || [ "$woken" ]; do
    case $line in exit) exit;; '?') echo;; esac
done
kill -KILL "$child""#;

pub(super) struct Child {
    pub(super) process: process::Child,
    signals: Signals,
    /// Whether we stop when it does.
    is_in_terminal: bool,
    /// `None` where there is no shell.
    witness: Option<Witness>,
}

/// A shell in our process group. A signal to the whole group has reached the child already, and
/// nothing tells such a signal from one to us alone, except that the shell gets it too.
struct Witness {
    questions: ChildStdin,
    answers: BufReader<ChildStdout>,
}

impl Child {
    pub(super) fn start(command: &mut Command) -> Result<Self, Exit> {
        Self::start_with(command, false)
    }

    /// For a program that a person may suspend, and that may have its own way to do that.
    pub(super) fn start_in_terminal(command: &mut Command) -> Result<Self, Exit> {
        Self::start_with(command, true)
    }

    fn start_with(command: &mut Command, is_in_terminal: bool) -> Result<Self, Exit> {
        // Before any handler is set, so that it inherits the signals that we were told to ignore.
        let process = command.spawn().map_err(|error| Exit {
            // As a shell has them.
            status: if error.kind() == ErrorKind::NotFound { 127 } else { 126 },
            message: format!("cannot start {}: {error}", command.get_program().display()),
        })?;
        let passed_on: Vec<_> =
            PASSED_ON.into_iter().chain(is_in_terminal.then_some(SIGTSTP)).collect();
        let signals = Signals::new(passed_on.iter().chain(&[SIGCHLD]));
        let signals = signals.map_err(|error| Exit::io("cannot handle signals", &error))?;
        Ok(Self {
            witness: Witness::start(process.id(), &passed_on),
            process,
            signals,
            is_in_terminal,
        })
    }

    /// Passes signals on until it exits. `on_signal` hears of each.
    pub(super) fn wait(mut self, on_signal: impl Fn(i32)) -> io::Result<ExitStatus> {
        let id = Pid::from_child(&self.process);
        let mut seen_by_group = Vec::new();
        // One thread does both, so no signal goes to an id that another process may have by then.
        let status = loop {
            if let Some(status) = self.process.try_wait().transpose() {
                break status;
            }
            if self.is_in_terminal {
                stop_with(id);
            }
            for signal in self.signals.wait().filter(|&signal| signal != SIGCHLD) {
                on_signal(signal);
                seen_by_group
                    .extend(self.witness.as_mut().and_then(Witness::ask).unwrap_or_default());
                let went_to_group =
                    seen_by_group.extract_if(.., |seen| *seen == signal).count() > 0;
                if !(went_to_group && getpgid(Some(id)) == Ok(getpgrp())) {
                    let _ = Signal::from_named_raw(signal).map(|it| kill_process(id, it));
                }
            }
        };
        // The signal that ended it may have come for us at the same moment.
        self.signals.pending().filter(|&signal| signal != SIGCHLD).for_each(on_signal);
        let _ = self.witness.map(|mut witness| witness.questions.write_all(b"exit\n"));
        status
    }
}

/// If the child has been suspended in a terminal, stops us too, since the shell watches only us.
fn stop_with(child: Pid) {
    let stopped = waitid(WaitId::Pid(child), WaitIdOptions::STOPPED | WaitIdOptions::NOHANG);
    let terminal = || File::open("/dev/tty").ok().and_then(|tty| tcgetpgrp(tty).ok());
    if matches!(stopped, Ok(Some(_))) && terminal() == Some(getpgrp()) {
        let _ = signal_hook::low_level::emulate_default_handler(SIGTSTP);
        // `fg` continues the whole group, but `kill` may have continued only us.
        let _ = kill_process(child, Signal::CONT);
    }
}

impl Witness {
    /// Returns once it is ready.
    fn start(child: u32, signals: &[i32]) -> Option<Self> {
        let mut shell = Command::new("/bin/sh");
        shell
            .args(["-c", WITNESS, "sh", &child.to_string()])
            .args(signals.iter().map(i32::to_string));
        let shell = shell.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
        let process::Child { stdin, stdout, .. } = shell.spawn().ok()?;
        let mut witness = Self { questions: stdin?, answers: BufReader::new(stdout?) };
        witness.ask().map(|_| witness)
    }

    /// The signals that it has had since it was last asked.
    fn ask(&mut self) -> Option<Vec<i32>> {
        self.questions.write_all(b"?\n").ok()?;
        let lines = (&mut self.answers).lines();
        Some(lines.map_while(|line| line.ok()?.parse().ok()).collect())
    }
}

pub(super) fn exit_as(status: ExitStatus) -> ! {
    let _ = status.signal().map(signal_hook::low_level::emulate_default_handler);
    process::exit(status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(1))
}
