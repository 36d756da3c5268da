//! How the reading of a command's input went, and what to tell of it.

use super::files::InputFile;
use super::{Console, Exit};
use crate::read::replay::{Batch, SkipCounts};
use crate::report::render::plural;

/// How many skipped lines are named. Each kind has its own share, so that a log's other lines cannot
/// crowd out a lost event.
const NAMED_OTHER_LINES: u64 = 3;
const NAMED_LOSSES: u64 = 20;

#[derive(Clone, Default)]
pub(super) struct ReadCounts {
    events: u64,
    /// Of OTLP/JSON.
    pub(super) documents: u64,
    skipped: SkipCounts,
    /// Files of a folder that could not be read to their end.
    pub(super) unreadable: u64,
    assumed_utc: bool,
    strict: bool,
}

impl ReadCounts {
    pub(super) fn new(strict: bool) -> Self {
        Self { strict, ..Self::default() }
    }

    /// Counts a batch, and names the first few lines that have to be skipped.
    pub(super) fn add(&mut self, batch: &Batch, file: &InputFile, console: &Console) {
        let events = batch.entries.iter().filter(|entry| entry.is_event()).count();
        self.events += events as u64;
        self.documents += (batch.entries.len() - events) as u64;
        for skipped in &batch.skipped {
            self.skipped.add(skipped);
            let is_named = match skipped.is_loss() {
                true => self.skipped.losses <= NAMED_LOSSES,
                false => self.skipped.other_lines <= NAMED_OTHER_LINES,
            };
            if is_named {
                console.line(format_args!("{file}:{skipped}"));
            }
        }
        if batch.assumed_utc && !std::mem::replace(&mut self.assumed_utc, true) {
            console
                .warning(format_args!("{file}: the log's times have no zone, and are read as UTC"));
        }
    }

    /// Gives the counts of which only a few were named.
    pub(super) fn summarize(&self, console: &Console) {
        let SkipCounts { other_lines, losses, .. } = self.skipped;
        if other_lines > NAMED_OTHER_LINES {
            console
                .line(format_args!("{other_lines} lines in all are not events, and were skipped"));
        }
        if losses > NAMED_LOSSES {
            console
                .warning(format_args!("{losses} events, spans or documents in all were skipped"));
        }
    }

    /// Why an answer from this input is partial.
    pub(super) fn partial(&self) -> impl Iterator<Item = String> {
        let files = self.unreadable;
        let files = (files > 0).then(|| format!("{files} of the files could not be read"));
        self.skipped.reasons().chain(files)
    }

    /// Warns of what a user may not expect of this input.
    pub(super) fn warn(&self, services: &[String], console: &Console) {
        if let Some(service) = services.first().filter(|_| self.events > 0) {
            console.warning(format_args!(
                "events name no service, so --service {service} leaves none of them out"
            ));
        }
        if self.events > 0 && self.documents > 0 {
            console
                .warning("the input has events and OTLP/JSON: a run that is in both counts twice");
        }
    }

    pub(super) fn check_not_empty(&self) -> Result<(), Exit> {
        match self.events + self.documents {
            0 if self.skipped.losses > 0 => {
                Err(Exit::failure("nothing in the input could be read"))
            }
            0 if self.skipped.other_lines > 0 => Err(Exit::failure("the input holds no event")),
            _ => Ok(()),
        }
    }

    pub(super) fn check_strict(&self) -> Result<(), Exit> {
        match (self.skipped.other_lines + self.skipped.losses, self.unreadable) {
            _ if !self.strict => Ok(()),
            (0, 0) => Ok(()),
            (0, files) => {
                Err(Exit::failure(format_args!("{} could not be read", plural(files, "file"))))
            }
            (1, _) => Err(Exit::failure("1 line was skipped")),
            (lines, _) => Err(Exit::failure(format_args!("{lines} lines were skipped"))),
        }
    }
}
