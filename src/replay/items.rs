//! Tells what each JSON object of the input is.

use std::fmt;
use std::io::{self, Read};
use std::ops::ControlFlow;

use crate::Limits;
use crate::event::{Event, Reading};
use crate::input::{Cause, Documents, Piece};
use crate::query::Span;

pub(crate) enum Item {
    Event(Event),
    /// An OTLP/JSON document.
    Spans {
        #[cfg_attr(not(feature = "cli"), expect(dead_code))]
        line: u64,
        spans: Vec<Span>,
    },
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
    pub(crate) fn new(line: u64, cause: impl fmt::Display) -> Self {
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

/// Hands over each item as soon as it has arrived, until the input ends or `take` has had enough.
pub(crate) fn read_items(
    input: impl Read,
    reading: Reading,
    mut take: impl FnMut(Result<Item, Skipped>) -> ControlFlow<()>,
) -> io::Result<()> {
    let (mut documents, limits) = (Documents::new(input), Limits::default());
    let parse = |line, json: &str| parse(line, json, reading, &limits);
    loop {
        let item = match documents.next_line_as(|line, json| parse(line, json).ok()) {
            Some(item) => Ok(item),
            None => match documents.next_piece()? {
                Some(Piece { line, document: Ok(json) }) => parse(line, json),
                Some(Piece { line, document: Err(cause) }) => Err(Skipped {
                    is_lost_end: cause == Cause::CutArchive,
                    ..Skipped::new(line, cause)
                }),
                None => return Ok(()),
            },
        };
        if take(item).is_break() {
            return Ok(());
        }
    }
}

fn parse(line: u64, json: &str, reading: Reading, limits: &Limits) -> Result<Item, Skipped> {
    match reading.event(json) {
        // The sink would only count it. Here it can be named.
        Ok(Event::Progress(progress)) if progress.dispatch_elapsed > limits.marker => {
            let days = limits.marker.as_secs() / (24 * 60 * 60);
            let cause = format!(
                "`dispatch_elapsed_ms` is over {days} days: it must count from the call's start"
            );
            Err(Skipped::new(line, cause))
        }
        Ok(event) => Ok(Item::Event(event)),
        Err(_) if Span::is_otlp_json(json) => match Span::from_otlp_json(json) {
            Ok(spans) => Ok(Item::Spans { line, spans }),
            Err(error) => Err(Skipped::new(line, error)),
        },
        Err(error) => Err(Skipped::new(line, error)),
    }
}
