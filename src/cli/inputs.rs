//! The files and pipes that a command reads.

use std::fmt;
use std::fs::{self, File};
use std::io::{self, IsTerminal, Read};
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};

use same_file::Handle;

use super::args::InputArgs;
use super::{Console, Exit};
use crate::replay::{Audience, Item, Replay, Skipped, read_items};

/// Less than this is read before a progress bar could be.
const WORTH_A_BAR: u64 = 8 << 20;

pub(super) struct Inputs {
    inputs: Vec<Input>,
    strict: bool,
}

struct Input {
    /// `None` for standard input.
    path: Option<PathBuf>,
    /// Known for a regular file.
    bytes: Option<u64>,
}

/// How reading went.
#[derive(Clone, Copy, Default)]
pub(super) struct Reading {
    used: u64,
    skipped: u64,
    strict: bool,
}

impl Inputs {
    /// Checks that each file is there, before anything is sent or overwritten.
    pub(super) fn check(args: &InputArgs) -> Result<Self, Exit> {
        let standard_input = [PathBuf::from("-")];
        let paths = if args.files.is_empty() { &standard_input[..] } else { &args.files };
        let inputs = paths.iter().map(|path| Input::check(path)).collect::<Result<_, _>>()?;
        Ok(Self { inputs, strict: args.strict })
    }

    /// Whether all of it is in files, which end, rather than in pipes, which may not.
    pub(super) fn are_files(&self) -> bool {
        self.inputs.iter().all(|input| input.bytes.is_some())
    }

    /// Whether the file at `path` is one of them, under any name.
    pub(super) fn include(&self, path: &Path) -> bool {
        // Opening anything else may block.
        let Some(file) = path.is_file().then(|| Handle::from_path(path).ok()).flatten() else {
            return false;
        };
        let mut files = self.inputs.iter().filter(|input| input.bytes.is_some());
        files.any(|input| {
            let handle = input.path.as_ref().map_or_else(Handle::stdin, Handle::from_path);
            handle.is_ok_and(|handle| handle == file)
        })
    }

    /// Gives each item to `take` until `go_on` says no, and names what either has to skip.
    pub(super) fn read(
        &self,
        console: &Console,
        mut take: impl FnMut(Item) -> Result<(), Skipped>,
        mut go_on: impl FnMut(Reading) -> bool,
    ) -> Result<Reading, Exit> {
        let bytes: Option<u64> = self.inputs.iter().map(|input| input.bytes).sum();
        let bar = bytes.filter(|&bytes| bytes >= WORTH_A_BAR).map(|bytes| {
            let bar = console.progress("reading {wide_bar} {bytes}/{total_bytes}, {eta} left");
            bar.set_length(bytes);
            bar
        });
        let mut reading = Reading { strict: self.strict, ..Reading::default() };
        for input in &self.inputs {
            if !go_on(reading) {
                break;
            }
            let mut reader = input.open(console).map_err(|error| Exit::io(input, &error))?;
            if let Some(bar) = &bar {
                reader = Box::new(bar.wrap_read(reader));
            }
            let read = read_items(reader, |item| {
                match item.and_then(&mut take) {
                    Ok(()) => reading.used += 1,
                    Err(skipped) => {
                        reading.skipped += 1;
                        console.line(format_args!("{input}:{skipped}"));
                    }
                }
                if go_on(reading) { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
            });
            read.map_err(|error| Exit::io(input, &error))?;
        }
        Ok(reading)
    }

    /// Reads all of it as spans, pairing any events.
    pub(super) fn replay(
        &self,
        console: &Console,
        audience: &mut impl Audience,
    ) -> Result<Reading, Exit> {
        let mut replay = Replay::new(audience).map_err(Exit::failure)?;
        let add = |item| {
            replay.add(item);
            Ok(())
        };
        let reading = self.read(console, add, |_| true)?;
        console.anomalies(&replay.finish());
        reading.found_something()?;
        Ok(reading)
    }
}

impl Reading {
    pub(super) fn found_something(self) -> Result<(), Exit> {
        if self.used == 0 && self.skipped > 0 {
            return Err(Exit::failure("the input holds no event"));
        }
        Ok(())
    }

    pub(super) fn was_strict_enough(self) -> Result<(), Exit> {
        match self.skipped {
            1 if self.strict => Err(Exit::failure("1 line was skipped")),
            lines @ 2.. if self.strict => {
                Err(Exit::failure(format_args!("{lines} lines were skipped")))
            }
            _ => Ok(()),
        }
    }
}

impl Input {
    fn check(path: &Path) -> Result<Self, Exit> {
        let size = |metadata: fs::Metadata| metadata.is_file().then_some(metadata.len());
        if path == "-" {
            let metadata = Handle::stdin().and_then(|stdin| stdin.as_file().metadata());
            return Ok(Self { path: None, bytes: metadata.ok().and_then(size) });
        }
        let metadata = fs::metadata(path).map_err(|error| Exit::io(path.display(), &error))?;
        if metadata.is_dir() {
            return Err(Exit::io(path.display(), &io::ErrorKind::IsADirectory.into()));
        }
        Ok(Self { path: Some(path.to_owned()), bytes: size(metadata) })
    }

    fn open(&self, console: &Console) -> io::Result<Box<dyn Read>> {
        if let Some(path) = &self.path {
            return Ok(Box::new(File::open(path)?));
        }
        if io::stdin().is_terminal() {
            console.remark("Reading events from the terminal. Name a file, or end with Ctrl-D.");
        }
        Ok(Box::new(io::stdin()))
    }
}

impl fmt::Display for Input {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.path {
            Some(path) => path.display().fmt(f),
            None => f.write_str("<stdin>"),
        }
    }
}
