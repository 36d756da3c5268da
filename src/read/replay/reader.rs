//! Tells what each piece of the input is, taking off wrappers until it finds an event or spans.

use super::skipped::{Loss, Skipped};
use super::{Batch, Entry, Item};
use crate::Limits;
use crate::model::event::log_time::LogTime;
use crate::model::event::{Event, Logged, ParseError, Reading};
use crate::model::names::short_key;
use crate::read::input::wrappers::{self, Contents};
use crate::read::input::{Cause, Fragments, Piece};
use crate::report::spans::formats::{self, ReadSpans};
use crate::report::spans::{OtlpJsonError, Span};
use crate::util::clock::Now;

const NOT_EVENTS: &str =
    "this command reads events; spans are for `show`, `report`, `runs` and `compare`";

/// More than any real log has. Each one means reading the text again.
const MAX_WRAPPERS: u8 = 6;

/// All the metadata of an input's first lines is read, to know which keys there are.
const SAMPLE_LINES: u64 = 1_000;

/// What the input is read for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Purpose<'a> {
    /// It takes only events.
    Events,
    Draw,
    /// It needs only the attributes that these keys name.
    Count(&'a [String]),
}

impl Purpose<'_> {
    pub(super) fn needs_attributes(self) -> bool {
        self != Self::Count(&[])
    }

    /// What the text of metadata has in it if it holds one of the keys. `None` if all is needed.
    fn wanted_metadata(self) -> Option<Vec<String>> {
        let Self::Count(keys) = self else { return None };
        // A key may be that of a nested object, and JSON may spell other characters as escapes.
        let part = |key| short_key(key).split(|c: char| !c.is_ascii_alphanumeric()).next_back();
        Some(keys.iter().filter_map(|key| part(key)).map(str::to_owned).collect())
    }
}

/// What a [`Purpose`] asks of a reader.
#[derive(Clone)]
pub(super) struct Rules {
    takes_spans: bool,
    needs_attributes: bool,
    wanted_metadata: Option<Vec<String>>,
    limits: Limits,
}

impl From<Purpose<'_>> for Rules {
    fn from(purpose: Purpose<'_>) -> Self {
        Self {
            takes_spans: purpose != Purpose::Events,
            needs_attributes: purpose.needs_attributes(),
            wanted_metadata: purpose.wanted_metadata(),
            limits: Limits::default(),
        }
    }
}

/// Where a text was found.
#[derive(Clone, Copy)]
struct Origin {
    line: u64,
    /// The best that its wrappers have.
    time: Option<LogTime>,
    wrappers: u8,
    /// A digest of the text around it.
    surroundings: u64,
}

impl Origin {
    fn of(line: u64) -> Self {
        Self { line, time: None, wrappers: 0, surroundings: 0 }
    }

    fn inside(self, text: &[u8]) -> Self {
        Self { surroundings: xxhash_rust::xxh3::xxh3_64_with_seed(text, self.surroundings), ..self }
    }

    fn with_time(self, inner: Option<LogTime>) -> Self {
        Self { time: LogTime::best(inner, self.time), ..self }
    }
}

/// Why an object could not be parsed. It is not yet noted as skipped, as it may be only the first
/// line of a sound one.
#[derive(Debug, thiserror::Error)]
enum Invalid {
    #[error(transparent)]
    Event(ParseError),
    #[error(transparent)]
    Spans(OtlpJsonError),
}

/// Fills one batch.
pub(super) struct Reader<'a> {
    pub(super) batch: Batch,
    fragments: &'a mut Fragments,
    rules: &'a Rules,
}

impl<'a> Reader<'a> {
    pub(super) fn new(rules: &'a Rules, fragments: &'a mut Fragments, now: Now) -> Self {
        Self { batch: Batch::new(now), fragments, rules }
    }

    /// Reads a piece, or notes why it is skipped.
    pub(super) fn take(&mut self, piece: Piece<'_>) {
        let (line, text) = (piece.line, piece.text);
        if let Err(error) = self.piece(piece) {
            self.skip(line, error, Loss::guess(text));
        }
    }

    /// Reads a line that may be only the first of an object. Returns whether it stood by itself.
    pub(super) fn try_line(&mut self, line: Piece<'_>) -> bool {
        self.piece(line).is_ok()
    }

    /// At the end of the input, reads a split line whose end never came. Returns whether there was one.
    pub(super) fn take_unfinished(&mut self) -> bool {
        self.fragments.pop().map(|(line, joined)| self.joined(Origin::of(line), joined)).is_some()
    }

    fn piece(&mut self, Piece { line, document, text }: Piece<'_>) -> Result<(), Invalid> {
        let origin = Origin::of(line);
        match document {
            Ok(json) => return self.object(origin, json),
            Err(Cause::NotAnObject) => match wrappers::cri(text) {
                Some(contents) => self.contents(origin, contents),
                None => self.text(origin, text),
            },
            Err(cause) => self.skip_malformed(line, cause, text),
        }
        Ok(())
    }

    fn contents(&mut self, origin: Origin, contents: Contents<'_>) {
        if let Some((line, joined)) = self.fragments.join(origin.line, contents) {
            self.joined(Origin { line, wrappers: origin.wrappers + 1, ..origin }, joined);
        }
    }

    fn joined(&mut self, origin: Origin, joined: Result<Contents<'_>, Cause>) {
        match joined {
            Ok(contents) if contents.text.trim_ascii().is_empty() => {}
            Ok(contents) => self.text(origin.with_time(contents.time), &contents.text),
            Err(cause) => self.skip(origin.line, cause, Loss::Item),
        }
    }

    fn text(&mut self, origin: Origin, text: &[u8]) {
        let Some((time, objects)) = wrappers::prefixed(text) else {
            return self.skip_malformed(origin.line, Cause::NotAnObject, text);
        };
        let origin =
            origin.inside(text.trim_ascii_start().strip_prefix(b"[").unwrap_or(text).trim_ascii());
        for object in objects {
            match object.map(|json| (json, self.object(origin.with_time(time), json))) {
                Ok((_, Ok(()))) => {}
                Ok((json, Err(error))) => {
                    self.skip(origin.line, error, Loss::guess(json.as_bytes()))
                }
                Err(cause) => self.skip_malformed(origin.line, cause, text),
            }
        }
    }

    fn object(&mut self, origin: Origin, json: &str) -> Result<(), Invalid> {
        // The usual form, which then needs parsing only once.
        if json.starts_with(r#"{"resourceSpans":"#) && self.rules.takes_spans {
            return self.spans(origin.line, json, formats::read_otlp);
        }
        let is_sampled = origin.line <= SAMPLE_LINES && self.rules.needs_attributes;
        let wanted_metadata = self.rules.wanted_metadata.as_deref().filter(|_| !is_sampled);
        let reading = Reading { wanted_metadata, assume_utc: true, ..Reading::default() };
        let mut time = origin.time;
        match reading.logged_event(json, &mut time) {
            // The sink would only count it. Here it can be named.
            Ok(event) if marker(&event) > Some(self.rules.limits.marker) => {
                let days = self.rules.limits.marker.as_secs() / (24 * 60 * 60);
                let cause = format!(
                    "`dispatch_elapsed_ms` is over {days} days: it must count from the call's start"
                );
                self.skip(origin.line, cause, Loss::Item);
            }
            Ok(event) => {
                self.batch.assumed_utc |= time.is_some_and(|time| !time.has_zone);
                // Without a run's id, many hosts write the same text. Only a prefix tells them apart.
                let is_anonymous = matches!(&event, Logged::Event(it) if matches!(&**it, Event::ToolError(error) if error.run_id.is_none()));
                let mut entry = Entry::of_event(event, json, self.batch.now);
                entry.digest ^= if is_anonymous { origin.surroundings } else { 0 };
                self.batch.entries.push(entry);
            }
            Err(error) if error.is_invalid_json() => return Err(Invalid::Event(error)),
            Err(error) if !error.is_other_json() => self.skip(origin.line, error, Loss::Item),
            Err(_) if let Some(read) = formats::reader_of(json) => {
                match self.spans(origin.line, json, read) {
                    Ok(()) => {}
                    Err(error) => self.skip(origin.line, error, Loss::Item),
                }
            }
            Err(error) => match wrappers::record(json).filter(|_| origin.wrappers < MAX_WRAPPERS) {
                Some(contents) => self.contents(origin.inside(json.as_bytes()), contents),
                None => self.skip(origin.line, error, Loss::Nothing),
            },
        }
        Ok(())
    }

    fn spans(&mut self, line: u64, json: &str, read: ReadSpans) -> Result<(), Invalid> {
        if !self.rules.takes_spans {
            self.skip(line, NOT_EVENTS, Loss::Item);
            return Ok(());
        }
        let mut spans = read(json).map_err(Invalid::Spans)?;
        for damage in spans.iter().filter_map(Span::defect_message) {
            self.skip(line, damage, Loss::Item);
        }
        spans.retain(|span| span.defect.is_none());
        self.batch.entries.push(Entry::new(Item::Spans(spans), json, self.batch.now));
        Ok(())
    }

    fn skip(&mut self, line: u64, cause: impl std::fmt::Display, loss: Loss) {
        self.batch.skipped.push(Skipped::new(line, cause, loss));
    }

    fn skip_malformed(&mut self, line: u64, cause: Cause, text: &[u8]) {
        self.batch.skipped.push(Skipped::malformed(line, cause, text));
    }
}

fn marker(event: &Logged) -> Option<std::time::Duration> {
    match event {
        Logged::Bare(progress, _) => Some(progress.marker),
        Logged::Event(event) if let Event::Progress(it) = &**event => Some(it.dispatch_elapsed),
        Logged::Event(_) => None,
    }
}
