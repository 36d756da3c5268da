//! The files and pipes that a command reads.

use std::fmt;
use std::fs::{self, File};
use std::io::{self, IsTerminal, Read};
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};

use parking_lot::Mutex;
use same_file::Handle;

use super::args::InputArgs;
use super::{Console, Exit};
use crate::anomaly::happened;
use crate::replay::{Item, Purpose, Replayed, Skipped, read_items, replay};

/// Less than this is read before a progress bar could be.
const WORTH_A_BAR: u64 = 8 << 20;

pub(super) struct Inputs {
    inputs: Vec<InputFile>,
    /// Their total size, if all are regular files.
    bytes: Option<u64>,
    counts: Mutex<ReadCounts>,
}

struct InputFile {
    /// `None` for standard input.
    path: Option<PathBuf>,
    /// Known for a regular file.
    bytes: Option<u64>,
}

/// How reading went.
#[derive(Clone, Copy, Default)]
pub(super) struct ReadCounts {
    events: u64,
    /// Of OTLP/JSON.
    documents: u64,
    skipped: u64,
    pub(super) lost_end: bool,
    strict: bool,
}

impl Inputs {
    /// Checks that each file is there, before anything is sent or overwritten.
    pub(super) fn check(args: &InputArgs) -> Result<Self, Exit> {
        let standard_input = [PathBuf::from("-")];
        let paths = if args.files.is_empty() { &standard_input[..] } else { &args.files };
        let inputs: Vec<_> =
            paths.iter().map(|path| InputFile::check(path)).collect::<Result<_, _>>()?;
        let bytes = inputs.iter().map(|input| input.bytes).sum();
        let counts = Mutex::new(ReadCounts { strict: args.strict, ..ReadCounts::default() });
        Ok(Self { inputs, bytes, counts })
    }

    /// Whether all of it is in files, which end, rather than in pipes, which may not.
    pub(super) fn are_files(&self) -> bool {
        self.bytes.is_some()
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

    /// How much has been read so far.
    pub(super) fn counts(&self) -> ReadCounts {
        *self.counts.lock()
    }

    /// Hands items to `take` until it has had enough, and names what has to be skipped.
    pub(super) fn read(
        &self,
        console: &Console,
        purpose: Purpose,
        mut take: impl FnMut(Vec<Item>) -> ControlFlow<()>,
    ) -> Result<(), Exit> {
        let bar = self.bytes.filter(|&bytes| bytes >= WORTH_A_BAR).map(|bytes| {
            let bar = console.progress("reading {wide_bar} {bytes}/{total_bytes}, {eta} left");
            bar.set_length(bytes);
            bar
        });
        let mut flow = ControlFlow::Continue(());
        for input in &self.inputs {
            let mut reader = input.open(console).map_err(|error| Exit::io(input, &error))?;
            if let Some(bar) = &bar {
                reader = Box::new(bar.wrap_read(reader));
            }
            let read = read_items(reader, purpose, |items, skipped| {
                self.counts.lock().add(&items, skipped.as_ref());
                skipped.inspect(|skipped| console.line(format_args!("{input}:{skipped}")));
                flow = take(items);
                flow
            });
            read.map_err(|error| Exit::io(input, &error))?;
            if flow.is_break() {
                break;
            }
        }
        Ok(())
    }

    /// Reads all of it as spans, pairing any events.
    pub(super) fn replay(
        &self,
        console: &Console,
        purpose: Purpose,
        on_span: impl FnMut(Replayed) + Send,
    ) -> Result<ReadCounts, Exit> {
        let read = |feed: &dyn Fn(Vec<Item>)| {
            self.read(console, purpose, |items| {
                feed(items);
                ControlFlow::Continue(())
            })
        };
        let (read, anomalies) = replay(read, on_span).map_err(Exit::failure)?;
        read?;
        console.anomalies(happened(anomalies));
        self.counts().found_something()?;
        Ok(self.counts())
    }
}

impl ReadCounts {
    fn add(&mut self, items: &[Item], skipped: Option<&Skipped>) {
        let events = items.iter().filter(|item| matches!(item, Item::Event(_))).count();
        self.events += events as u64;
        self.documents += (items.len() - events) as u64;
        self.skipped += u64::from(skipped.is_some());
        self.lost_end |= skipped.is_some_and(|skipped| skipped.is_lost_end);
    }

    pub(super) fn found_something(self) -> Result<(), Exit> {
        if self.events + self.documents == 0 && self.skipped > 0 {
            return Err(Exit::failure("the input holds no event"));
        }
        Ok(())
    }

    pub(super) fn is_mixed(self) -> bool {
        self.events > 0 && self.documents > 0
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

impl InputFile {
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

impl fmt::Display for InputFile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.path {
            Some(path) => path.display().fmt(f),
            None => f.write_str("<stdin>"),
        }
    }
}
