//! The server's process, which gets our signals, dies with us, and lends us its exit status.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, ErrorKind, Write};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, ChildStdin, ChildStdout, Command, ExitStatus, Stdio};

use rustix::process::{Pid, Signal, kill_process};
use signal_hook::consts::{SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};
use signal_hook::iterator::Signals;

use crate::cli::Exit;

/// Reads a process id, and kills that process unless another line comes before its input ends.
/// That covers even SIGKILL, on any Unix.
const WATCHDOG: &str = r#"read -r server && ! read -r exited && kill -KILL "$server""#;

pub(super) struct Server {
    process: Child,
    /// `None` where there is no shell.
    watchdog: Option<ChildStdin>,
}

impl Server {
    pub(super) fn start(command: &[OsString]) -> Result<(Self, ChildStdin, ChildStdout), Exit> {
        let (program, args) = command.split_first().ok_or_else(|| Exit::usage("name a server"))?;
        let mut shell = Command::new("/bin/sh");
        shell
            .args(["-c", WATCHDOG])
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null());
        // In a group of its own, it outlasts a signal to ours.
        let mut watchdog = shell.process_group(0).spawn().ok().and_then(|shell| shell.stdin);

        let started =
            Command::new(program).args(args).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn();
        let mut process = started.map_err(|error| Exit {
            // As a shell has them.
            status: if error.kind() == ErrorKind::NotFound { 127 } else { 126 },
            message: format!("cannot start the server {}: {error}", program.display()),
        })?;
        let _ = watchdog
            .as_mut()
            .map(|shell| shell.write_all(format!("{}\n", process.id()).as_bytes()));
        let pipes = process.stdin.take().zip(process.stdout.take());
        let (input, output) = pipes.ok_or_else(|| Exit::failure("the server has no pipes"))?;
        Ok((Self { process, watchdog }, input, output))
    }

    /// Passes signals on until it exits. `on_stop` hears of those that ask it to, and whether it is
    /// SIGTERM.
    pub(super) fn supervise(
        mut self,
        on_stop: impl Fn(bool) + Send + 'static,
        on_exit: impl FnOnce(io::Result<ExitStatus>) + Send + 'static,
    ) -> io::Result<()> {
        let mut signals =
            Signals::new([SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2])?;
        // One thread does both, so no signal goes to an id that another process may have by then.
        let supervise = move || {
            let status = loop {
                if let Some(status) = self.process.try_wait().transpose() {
                    break status;
                }
                for signal in signals.wait().filter(|&signal| signal != SIGCHLD) {
                    if matches!(signal, SIGINT | SIGTERM) {
                        on_stop(signal == SIGTERM);
                    }
                    let _ = Signal::from_named_raw(signal)
                        .map(|it| kill_process(Pid::from_child(&self.process), it));
                }
            };
            let _ = self.watchdog.map(|mut shell| shell.write_all(b"\n"));
            on_exit(status);
        };
        std::thread::Builder::new().spawn(supervise).map(drop)
    }
}

/// So that the client sees the end of it while we still deliver.
pub(super) fn close_standard_output() {
    let _ = File::options().write(true).open("/dev/null").map(rustix::stdio::dup2_stdout);
}

pub(super) fn exit_as(status: ExitStatus) -> ! {
    let _ = status.signal().map(signal_hook::low_level::emulate_default_handler);
    std::process::exit(status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(1))
}
