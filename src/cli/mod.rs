//! The `phasetrace` command. It is here for the binary alone, and is no part of the library's API.

mod args;
#[cfg(unix)]
mod child;
mod compare;
mod console;
mod explain;
mod export;
mod inputs;
#[cfg(unix)]
mod mcp;
mod messages;
#[cfg(unix)]
mod record;
mod recover;
mod replaced_file;
mod report;
mod runs;
mod screen;
mod sending;
mod show;
mod signals;
mod source;
#[cfg(unix)]
mod switches;
mod top;
mod values;

use std::fmt::Display;
use std::io;
use std::process::ExitCode;
use std::time::Duration;

use clap::{CommandFactory, Parser};

use self::args::{Cli, Command, SecretArgs};
use self::console::Console;

/// Runs the command that the process's arguments ask for.
pub fn main() -> ExitCode {
    let Cli { command, color, quiet } = Cli::parse();
    console::set_color(color);
    let console =
        Console::new(quiet, command.secrets().map(SecretArgs::scrubbing).unwrap_or_default());
    let outcome = match command {
        Command::Export(args) => export::run(&args, &console),
        Command::Explain(args) => explain::run(&args, &console),
        Command::Show(args) => show::run(&args, &console),
        Command::Report(args) => report::run(&args, &console),
        Command::Runs(args) => runs::run(&args, &console),
        Command::Compare(args) => compare::run(&args, &console),
        Command::Top(args) => top::run(&args, &console),
        #[cfg(unix)]
        Command::Mcp(args) => mcp::run(&args, &console),
        #[cfg(unix)]
        Command::Record(args) => record::run(&args, &console),
        Command::Recover(args) => recover::run(&args, &console),
        Command::Completions { shell } => {
            // It would panic on a closed pipe.
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "phasetrace", &mut script);
            console.print(|out| out.write_all(&script))
        }
        Command::TraceId { run_id } => {
            console.print(|out| writeln!(out, "{}", crate::trace_id(&run_id)))
        }
    };
    console.clear_progress();
    let status = outcome.err().map_or(0, |Exit { status, message }| {
        console.error(message);
        status
    });
    console.flush(Duration::from_secs(1));
    ExitCode::from(status)
}

/// Why a command did not succeed.
struct Exit {
    status: u8,
    message: String,
}

impl Exit {
    fn failure(message: impl Display) -> Self {
        Self { status: 1, message: message.to_string() }
    }

    fn usage(message: impl Display) -> Self {
        Self { status: 2, message: message.to_string() }
    }

    /// A gate has found what it looks for.
    fn gate(message: impl Display) -> Self {
        Self { status: 3, message: message.to_string() }
    }

    fn io(what: impl Display, error: &io::Error) -> Self {
        Self::failure(format_args!("{what}: {error}"))
    }
}
