//! Reads a command's files and pipes, and tells the user how that goes.

use std::io::{self, IsTerminal, Read};
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};

use indicatif::ProgressBar;
use same_file::Handle;

use super::args::InputArgs;
use super::signals::Stop;
use super::{Console, Exit};
use crate::Sink;
use crate::read::files::InputFile;
use crate::read::{Account, Collector, Skipped};
use crate::record::sink::replay::Replay;
use crate::util::text::plural;

/// Less than this is read before a progress bar could be.
const WORTH_A_BAR: u64 = 8 << 20;

/// How many skipped lines are named. Each kind has its own share, so that a log's other lines cannot
/// crowd out a lost event.
const NAMED_OTHER_LINES: u64 = 3;
const NAMED_LOSSES: u64 = 20;

pub(super) struct Inputs<'a> {
    files: Vec<InputFile>,
    console: &'a Console,
    bar: ProgressBar,
}

impl<'a> Inputs<'a> {
    /// Checks that each file is there, before anything is sent or overwritten.
    pub(super) fn check(paths: &[PathBuf], console: &'a Console) -> Result<Self, Exit> {
        let (standard_input, mut files) = ([PathBuf::from("-")], Vec::new());
        for path in if paths.is_empty() { &standard_input[..] } else { paths } {
            files.extend(InputFile::list(path).map_err(|error| Exit::io(path.display(), &error))?);
        }
        if files.iter().any(|file| file.path.is_none()) && io::stdin().is_terminal() {
            console.remark("Reading from the terminal. Name a file, or end with Ctrl-D.");
        }
        let bytes: Option<u64> = files.iter().map(|file| file.bytes).sum();
        let bar =
            bytes.filter(|&bytes| bytes >= WORTH_A_BAR).map_or_else(ProgressBar::hidden, |bytes| {
                let bar = console.progress("reading {wide_bar} {bytes}/{total_bytes}, {eta} left");
                bar.set_length(bytes);
                bar
            });
        Ok(Self { files, console, bar })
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

    /// Reads all of it to its end.
    pub(super) fn collect(&self, collector: &mut Collector) -> Result<(), Exit> {
        self.read(&self.files, collector, &Stop::default())?;
        self.conclude(&collector.account)
    }

    /// Gives its events to `sink`: those of all files in order, and then those of each pipe as they come.
    pub(super) fn feed(
        &self,
        mut collector: Collector,
        sink: &Sink,
        stop: &Stop,
    ) -> Result<Account, Exit> {
        let replay = Replay(sink);
        let (pipes, files): (Vec<_>, Vec<_>) =
            self.files.iter().cloned().partition(InputFile::is_pipe);
        let read = self.read(&files, &mut collector, stop);
        let sorted = collector.replay(replay.anomalies(), |event, arrived| {
            replay.record(Some(event), arrived);
            if stop.is_asked() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        });
        if stop.is_asked() && !files.is_empty() {
            return Err(Exit::failure("interrupted before the end of the input"));
        }
        read.and(sorted.map_err(|error| Exit::io("a temporary file", &error)))?;

        for pipe in pipes {
            let (name, record) = (pipe.clone(), |event, now| replay.record(event, now));
            let tell = |it, account: &_| {
                message(&name, &it, account).into_iter().for_each(|it| self.console.line(it))
            };
            collector
                .follow(move || pipe.open(), replay.anomalies(), || stop.is_asked(), tell, record)
                .map_err(|error| Exit::io(&name, &error))?;
        }
        self.conclude(&collector.account).map(|()| collector.account)
    }

    fn read(
        &self,
        files: &[InputFile],
        collector: &mut Collector,
        stop: &Stop,
    ) -> Result<(), Exit> {
        let (mut messages, mut failure) = (Vec::new(), None);
        for file in files {
            let on_skip = |it, account: &_| messages.extend(message(file, &it, account));
            let reader = file.open().map(|reader| Stoppable(self.bar.wrap_read(reader), stop));
            match reader.and_then(|reader| collector.read(reader, file.is_pipe(), on_skip)) {
                Ok(()) => {}
                Err(_) if stop.is_asked() => return Ok(()),
                // One bad file in a folder must not cost the answer from all the others.
                Err(error) if file.is_found => {
                    self.console.line(format_args!("{file}: {error}"));
                    collector.account.unreadable_files += 1;
                }
                Err(error) => _ = failure.get_or_insert_with(|| Exit::io(file, &error)),
            }
        }
        // What is wrong with each line of the wrong kind of input would only confuse.
        if !(collector.account.has_nothing() && collector.account.lookalike.is_some()) {
            messages.iter().for_each(|message| self.console.line(message));
        }
        failure.map_or(Ok(()), Err)
    }

    /// Gives the counts of which only a few were named, and refuses input that is of no use.
    fn conclude(&self, account: &Account) -> Result<(), Exit> {
        let &Account { other_lines, losses, .. } = account;
        if other_lines > NAMED_OTHER_LINES && !account.has_nothing() {
            self.console
                .line(format_args!("{other_lines} lines in all are not events, and were skipped"));
        }
        if losses > NAMED_LOSSES {
            self.console
                .warning(format_args!("{losses} events, spans or documents in all were skipped"));
        }
        if account.zoneless_events > 0 {
            self.console.warning("the log's times have no zone, and are read as UTC");
        }
        account.refusal().map_or(Ok(()), |why| Err(Exit::failure(why)))
    }
}

/// `None` once enough skipped lines of its kind have been named.
fn message(file: &InputFile, skipped: &Skipped, account: &Account) -> Option<String> {
    let is_named = match skipped.is_loss() {
        true => account.losses <= NAMED_LOSSES,
        false => account.other_lines <= NAMED_OTHER_LINES,
    };
    is_named.then(|| format!("{file}:{skipped}"))
}

struct Stoppable<'a, R>(R, &'a Stop);

impl<R: Read> Read for Stoppable<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.1.is_asked() { Err(io::Error::other("interrupted")) } else { self.0.read(buffer) }
    }
}

impl InputArgs {
    pub(super) fn check_strict(&self, account: &Account) -> Result<(), Exit> {
        Err(Exit::failure(match (account.other_lines + account.losses, account.unreadable_files) {
            _ if !self.strict => return Ok(()),
            (0, 0) => return Ok(()),
            (0, files) => format!("{} could not be read", plural(files, "file")),
            (1, _) => "1 line was skipped".to_owned(),
            (lines, _) => format!("{lines} lines were skipped"),
        }))
    }
}
