//! Reads a command's files and pipes, and keeps count of how that goes.

use std::cell::RefCell;
use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};

use indicatif::ProgressBar;
use same_file::Handle;

use super::args::{InputArgs, SecretArgs};
use super::files::InputFile;
use super::reading::ReadCounts;
use super::{Console, Exit, live};
use crate::model::anomaly::happened;
use crate::read::replay::{ArrivalClock, Batch, Entry, Items, Purpose, Replayed, Unopened, Window};
use crate::read::replay::{merge, replay, start_of};

/// Less than this is read before a progress bar could be.
const WORTH_A_BAR: u64 = 8 << 20;

const WORTH_THREADS: u64 = 1 << 20;

/// More would only wait for the one thread that pairs.
const MAX_THREADS: usize = 8;

pub(super) struct Inputs<'a> {
    files: Vec<InputFile>,
    secrets: &'a SecretArgs,
    console: &'a Console,
    bar: Option<ProgressBar>,
    clock: ArrivalClock,
    counts: RefCell<ReadCounts>,
    /// Why the first of the named files could not be read.
    failure: RefCell<Option<Exit>>,
}

impl<'a> Inputs<'a> {
    /// Checks that each file is there, before anything is sent or overwritten.
    pub(super) fn check(args: &'a InputArgs, console: &'a Console) -> Result<Self, Exit> {
        let standard_input = [PathBuf::from("-")];
        let mut files = Vec::new();
        for path in if args.files.is_empty() { &standard_input[..] } else { &args.files } {
            files.extend(InputFile::list(path)?);
        }
        let bytes: Option<u64> = files.iter().map(|file| file.bytes).sum();
        let bar = bytes.filter(|&bytes| bytes >= WORTH_A_BAR).map(|bytes| {
            let bar = console.progress("reading {wide_bar} {bytes}/{total_bytes}, {eta} left");
            bar.set_length(bytes);
            bar
        });
        Ok(Self {
            files,
            secrets: &args.secrets,
            console,
            bar,
            clock: ArrivalClock::new(),
            counts: RefCell::new(ReadCounts::new(args.strict)),
            failure: RefCell::default(),
        })
    }

    /// Whether all of it is in files, which end, rather than in pipes, which may not.
    pub(super) fn are_files(&self) -> bool {
        !self.files.iter().any(InputFile::is_pipe)
    }

    /// Whether the file at `path` is one of them, under any name.
    pub(super) fn include(&self, path: &Path) -> bool {
        // Opening anything else may block.
        let handle = path.is_file().then(|| Handle::from_path(path).ok()).flatten();
        handle.is_some_and(|handle| self.files.iter().any(|file| file.is(&handle)))
    }

    /// Hands over entries in order and without delay, until the input ends or it `must_stop`.
    pub(super) fn read_events(
        &self,
        must_stop: &dyn Fn() -> bool,
        take: impl FnMut(Entry),
    ) -> Result<ReadCounts, Exit> {
        merge(self.plan(Purpose::Events, must_stop), take);
        self.outcome()
    }

    /// Reads all of it as spans, pairing any events.
    pub(super) fn replay(
        &self,
        purpose: Purpose<'_>,
        on_span: impl FnMut(Replayed) + Send,
    ) -> Result<ReadCounts, Exit> {
        let anomalies =
            replay(self.plan(purpose, &|| false), purpose, self.secrets.scrubbing(), on_span)
                .map_err(Exit::failure)?;
        let counts = self.outcome()?;
        self.console.anomalies(happened(anomalies));
        counts.check_not_empty()?;
        Ok(counts)
    }

    /// Reads it once more, and tells nothing that the first reading has told. Returns whether it could:
    /// standard input and pipes can be read only once.
    pub(super) fn replay_again(
        self,
        purpose: Purpose<'_>,
        on_span: impl FnMut(Replayed) + Send,
    ) -> Result<bool, Exit> {
        if self.files.iter().any(|file| file.is_pipe() || file.path.is_none()) {
            return Ok(false);
        }
        let console = self.console.quiet();
        Inputs { console: &console, bar: None, ..self }.replay(purpose, on_span).map(|_| true)
    }

    fn outcome(&self) -> Result<ReadCounts, Exit> {
        let counts = self.counts.borrow().clone();
        counts.summarize(self.console);
        self.failure.take().map_or(Ok(counts), Err)
    }

    /// Finds when each input starts, so that they can be merged.
    fn plan<'s>(
        &'s self,
        purpose: Purpose<'s>,
        must_stop: &'s dyn Fn() -> bool,
    ) -> Vec<Unopened<'s>> {
        let plan = |file: &'s InputFile| {
            let open = move || self.open(file, purpose, must_stop);
            if self.files.len() == 1 || (file.is_pipe() && purpose == Purpose::Events) {
                return Unopened { start: None, open: Box::new(open) };
            }
            if file.is_pipe() || file.path.is_none() {
                // It can be read only once.
                let mut window = open();
                return Unopened { start: start_of(&mut window), open: Box::new(|| window) };
            }
            let start = file.open().ok().and_then(|reader| {
                let mut items = Items::new(reader, Purpose::Count(&[]), &self.clock);
                start_of(&mut Window::new(std::iter::from_fn(move || items.next_batch().ok()?)))
            });
            Unopened { start, open: Box::new(open) }
        };
        self.files.iter().map(plan).collect()
    }

    fn open<'s>(
        &'s self,
        file: &'s InputFile,
        purpose: Purpose<'s>,
        must_stop: &'s dyn Fn() -> bool,
    ) -> Window<'s> {
        if file.path.is_none() && io::stdin().is_terminal() {
            self.console
                .remark("Reading events from the terminal. Name a file, or end with Ctrl-D.");
        }
        if file.is_pipe() && purpose == Purpose::Events {
            let pipe = file.clone();
            return self.counted(file, live::batches(move || pipe.open(), &self.clock, must_stop));
        }
        let threads = self.threads_for(file);
        let mut items = file.open().map(|reader| match &self.bar {
            _ if file.is_pipe() => Items::new(self.clock.watch(reader), purpose, &self.clock),
            Some(bar) => {
                Items::new(bar.wrap_read(reader), purpose, &self.clock).on_threads(threads)
            }
            None => Items::new(reader, purpose, &self.clock).on_threads(threads),
        });
        self.counted(file, move || match &mut items {
            _ if must_stop() => Ok(None),
            Ok(items) => items.next_batch(),
            Err(error) => Err(io::Error::new(error.kind(), error.to_string())),
        })
    }

    /// The large files share the cores, as they may all be open at once.
    fn threads_for(&self, file: &InputFile) -> usize {
        let is_large = |file: &InputFile| file.bytes >= Some(WORTH_THREADS);
        if !is_large(file) {
            return 0;
        }
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        match self.files.iter().filter(|file| is_large(file)).count() {
            _ if cores == 1 => 0,
            large @ ..=MAX_THREADS => (cores.min(MAX_THREADS) / large).max(1),
            _ => 0,
        }
    }

    /// Counts what `next` gives, and names what has to be skipped.
    fn counted<'s>(
        &'s self,
        file: &'s InputFile,
        mut next: impl FnMut() -> io::Result<Option<Batch>> + 's,
    ) -> Window<'s> {
        Window::new(std::iter::from_fn(move || {
            let batch = next().map_err(|error| self.fail(file, &error)).ok()??;
            self.counts.borrow_mut().add(&batch, file, self.console);
            Some(batch)
        }))
    }

    /// One bad file in a folder must not cost the answer from all the others.
    fn fail(&self, file: &InputFile, error: &io::Error) {
        if file.is_found {
            self.console.line(format_args!("{file}: {error}"));
            self.counts.borrow_mut().unreadable += 1;
        } else {
            self.failure.borrow_mut().get_or_insert_with(|| Exit::io(file, error));
        }
    }
}
