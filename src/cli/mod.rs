//! The `phasetrace` command. It is here for the binary alone, and is no part of the library's API.

mod args;
mod backend;
mod console;
mod export;
mod files;
mod inputs;
mod live;
mod reading;
mod report;
mod run_spans;
mod show;
mod signals;
mod values;

use std::fmt::Display;
use std::io;
use std::process::ExitCode;

use clap::Parser;

use self::args::{Cli, Command};
use self::console::Console;

/// Runs the command that the process's arguments ask for.
pub fn main() -> ExitCode {
    let command = Cli::parse().command;
    let console = Console::new();
    let outcome = match command {
        Command::Export(args) => export::run(&args, &console),
        Command::Show(args) => show::run(&args, &console),
        Command::Report(args) => report::run(&args, &console),
        Command::TraceId { run_id } => {
            console.print(|out| writeln!(out, "{}", crate::trace_id(&run_id)))
        }
    };
    console.clear_progress();
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(Exit { status, message }) => {
            console.error(message);
            ExitCode::from(status)
        }
    }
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

    fn io(what: impl Display, error: &io::Error) -> Self {
        Self::failure(format_args!("{what}: {error}"))
    }
}
