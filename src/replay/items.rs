//! Tells what each JSON object of the input is.

use std::fmt;
use std::io::{self, Read};

use super::{ArrivalClock, Batch, Item, Line};
use crate::Limits;
use crate::event::{Event, Reading};
use crate::input::{Cause, Documents, Piece};
use crate::spans::Span;

const NOT_FOR_EXPORT: &str = "OTLP/JSON is for `show` and `report`; `export` reads events";

/// What the input is read for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Purpose {
    /// It takes only events.
    Export,
    Draw,
    /// It needs no metadata of phases.
    Count,
}

/// A part of the input that could not be used. It displays as `line: cause`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Skipped {
    line: u64,
    cause: String,
    /// Whether it stands for the lost end of an archive, and not for one line.
    pub(crate) is_lost_end: bool,
}

impl Skipped {
    fn new(line: u64, cause: impl fmt::Display) -> Self {
        Self { line, cause: cause.to_string(), is_lost_end: false }
    }

    /// The line that it starts on, counting from 1.
    pub fn line(&self) -> u64 {
        self.line
    }
}

impl fmt::Display for Skipped {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.line, self.cause)
    }
}

/// The items of one input, in the order in which they were written.
pub(crate) struct Items<'r> {
    documents: Documents<'r>,
    purpose: Purpose,
    limits: Limits,
    clock: ArrivalClock,
}

impl<'r> Items<'r> {
    pub(crate) fn new(input: impl Read + 'r, purpose: Purpose, clock: &ArrivalClock) -> Self {
        Self {
            documents: Documents::new(input),
            purpose,
            limits: Limits::default(),
            clock: clock.clone(),
        }
    }

    /// Waits for one piece of the input, and takes all that has arrived with it. An error ends the
    /// input.
    pub(crate) fn next_batch(&mut self) -> io::Result<Option<Batch>> {
        let Some(Piece { line, document }) = self.documents.next_piece()? else { return Ok(None) };
        let mut batch = Batch::new(self.clock.now());
        let now = batch.now;
        let parse = |line, json: &str| {
            parse(line, json, self.purpose, &self.limits).map(|item| Line::new(item, json, now))
        };
        let first = document
            .map_err(|cause| Skipped {
                is_lost_end: cause == Cause::CutArchive,
                ..Skipped::new(line, cause)
            })
            .and_then(|json| parse(line, json));
        batch.skipped = first.map(|line| batch.lines.push(line)).err();
        while let Some(line) = self.documents.next_line_as(|line, json| parse(line, json).ok()) {
            batch.lines.push(line);
        }
        Ok(Some(batch))
    }
}

fn parse(line: u64, json: &str, purpose: Purpose, limits: &Limits) -> Result<Item, Skipped> {
    let spans = || match purpose {
        Purpose::Export => Err(Skipped::new(line, NOT_FOR_EXPORT)),
        _ => Span::from_otlp_json(json).map(Item::Spans).map_err(|error| Skipped::new(line, error)),
    };
    // The usual form, which then needs parsing only once.
    if json.starts_with(r#"{"resourceSpans":"#) {
        return spans();
    }
    match (Reading { skip_phase_metadata: purpose == Purpose::Count, ..Reading::default() })
        .event(json)
    {
        // The sink would only count it. Here it can be named.
        Ok(Event::Progress(progress)) if progress.dispatch_elapsed > limits.marker => {
            let days = limits.marker.as_secs() / (24 * 60 * 60);
            let cause = format!(
                "`dispatch_elapsed_ms` is over {days} days: it must count from the call's start"
            );
            Err(Skipped::new(line, cause))
        }
        Ok(event) => Ok(Item::Event(event)),
        Err(_) if Span::is_otlp_json(json) => spans(),
        Err(error) => Err(Skipped::new(line, error)),
    }
}
