//! Tells what each piece of the input is, taking off wrappers until it finds an event or spans.

use std::hash::BuildHasher;
use std::sync::Arc;

use foldhash::quality::FixedState;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::events::{Logged, RunSample};
use super::input::wrappers::{self, Contents};
use super::input::{Block, Cause, Documents, Fragments, Piece};
use super::skipped::{Loss, Skipped};
use super::sort::Records;
use crate::Limits;
use crate::model::event::log_time::LogTime;
use crate::model::event::outline::{self, About, Outline, Wanted};
use crate::model::names::{SCOPE, short_key};
use crate::model::span::{EncodedSpans, Span};
use crate::tracers::SpanReader;
use crate::tracers::formats::{self, Format};
#[cfg(feature = "cli")]
use crate::tracers::{Copier, formats::otlp_writer::Request};
use crate::util::clock::{Now, nanos};
use crate::util::json::{Members, mend};

const NOT_EVENTS: &str = "this command reads events, and these are spans";

/// More than any real log has. Each one means reading the text again.
const MAX_WRAPPERS: u8 = 6;

/// All the metadata of an input's first lines is read, to know which keys there are.
const SAMPLE_LINES: u64 = 1_000;

/// What a command needs of the input besides names, times and outcomes. The rest is skipped unread.
#[derive(Clone, Debug, Default)]
pub(crate) struct Needs {
    /// The keys that it looks up.
    pub(crate) keys: Vec<String>,
    /// Whether each span is shown by itself, with its ids and the metadata of its failure.
    pub(crate) is_drawn: bool,
    /// Set if it searches all keys for those that mark some runs.
    pub(crate) traits: Option<Arc<RunSample>>,
    /// Whether it looks for calls that repeat their arguments.
    pub(crate) has_arguments: bool,
}

impl Needs {
    pub(crate) fn with_traits(self) -> Self {
        Self { traits: Some(Arc::default()), ..self }
    }

    pub(super) fn attributes(&self) -> bool {
        self.traits.is_some() || !self.keys.is_empty()
    }

    /// Whether a phase's metadata, which is this JSON, may bear on one of the keys.
    fn includes(&self, metadata: &str, line: u64) -> bool {
        let bears_on = |key: &str| {
            // A key may be that of a nested object, and JSON may spell any character as an escape.
            let last = key.rsplit(|it: char| !it.is_ascii_alphanumeric()).next();
            key.starts_with(SCOPE)
                || metadata.contains(last.unwrap_or(key))
                || metadata.contains("\\u")
        };
        self.is_drawn
            || self.keys.iter().any(|key| line <= SAMPLE_LINES || bears_on(short_key(key)))
    }
}

#[derive(Clone, Debug, Default)]
pub(super) struct Parser {
    pub(super) needs: Needs,
    /// `None` if spans are not wanted for an answer.
    pub(super) spans: Option<SpanReader>,
    /// Set if they are wanted to be sent on.
    #[cfg(feature = "cli")]
    pub(super) copier: Option<Copier>,
}

/// What was in a block.
#[derive(Default)]
pub(super) struct Parsed {
    /// Each is a [`Logged`], under its time.
    pub(super) events: Records,
    pub(super) zoneless_events: u64,
    pub(super) spans: Vec<Span>,
    /// Spans to be sent on.
    pub(super) requests: Vec<EncodedSpans>,
    pub(super) skipped: Vec<Skipped>,
    /// The lines that go on in the next block.
    pub(super) fragments: Fragments,
}

impl Parser {
    /// `fragments` are those that the last block left. At the end of the input they are read as they are.
    pub(super) fn parse(&self, block: Option<&Block>, fragments: Fragments, now: Now) -> Parsed {
        let events = Records::with_capacity(block.map_or(0, Block::len));
        let parsed = Parsed { events, fragments, ..Parsed::default() };
        let mut walk =
            Walk { parser: self, parsed, now, max_marker: nanos(Limits::default().marker) };
        for piece in block.iter().flat_map(|block| block.pieces()) {
            if walk.piece(&piece).is_err() {
                walk.scan_again(&piece);
            }
        }
        while block.is_none()
            && let Some((line, joined)) = walk.parsed.fragments.pop()
        {
            walk.joined(Origin::of(line), joined);
        }
        walk.parsed
    }
}

/// A line of the input, to ask what is wanted of it.
struct Line<'a> {
    parser: &'a Parser,
    number: u64,
}

impl Wanted for Line<'_> {
    #[inline]
    fn metadata(&self, run_id: &str, about: About, json: &str) -> bool {
        let needs = &self.parser.needs;
        let is_sampled =
            needs.traits.as_ref().is_some_and(|it| about != About::Phase || it.offer(run_id));
        is_sampled || needs.includes(json, self.number)
    }

    /// Unless they are compared, arguments matter only for the secrets that an error may quote.
    fn arguments(&self, json: &str) -> bool {
        self.parser.needs.has_arguments
            || self.parser.spans.as_ref().is_none_or(|reader| reader.scrubber.suspects(json))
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
        Self { surroundings: xxh3_64_with_seed(text, self.surroundings), ..self }
    }

    fn with_time(self, inner: Option<LogTime>) -> Self {
        Self { time: LogTime::best(inner, self.time), ..self }
    }
}

/// Why an object is not valid JSON.
type Invalid = String;

struct Walk<'a> {
    parser: &'a Parser,
    parsed: Parsed,
    now: Now,
    max_marker: u64,
}

impl Walk<'_> {
    fn piece(&mut self, &Piece { line, document, text }: &Piece<'_>) -> Result<(), Invalid> {
        let origin = Origin::of(line);
        match document {
            Ok(json) => return self.object(origin, json),
            Err(Cause::NotAnObject) => match wrappers::cri(text) {
                Some(contents) => self.contents(origin, contents),
                None => self.text(origin, text),
            },
            Err(cause) => self.parsed.skipped.push(Skipped::malformed(line, cause, text)),
        }
        Ok(())
    }

    /// A line that only looked like one object may hold several, or a torn one.
    fn scan_again(&mut self, whole: &Piece<'_>) {
        let (mut documents, mut block) = (Documents::new(whole.text), Block::default());
        while documents.take_piece(&mut block).unwrap_or(false) {}
        for piece in block.pieces() {
            let piece = Piece { line: whole.line + piece.line - 1, ..piece };
            if let Err(cause) = self.piece(&piece) {
                self.skip(piece.line, cause, Loss::guess(piece.text));
            }
        }
    }

    fn contents(&mut self, origin: Origin, contents: Contents<'_>) {
        if let Some((line, joined)) = self.parsed.fragments.join(origin.line, contents) {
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
        let malformed = |cause| Skipped::malformed(origin.line, cause, text);
        let Some((time, objects)) = wrappers::prefixed(text) else {
            return self.parsed.skipped.push(malformed(Cause::NotAnObject));
        };
        // The scanner takes a first `[` for that of a list.
        let origin =
            origin.inside(text.strip_prefix(b"[").unwrap_or(text).trim_ascii()).with_time(time);
        for object in objects {
            match object {
                Ok(json) => self.inner_object(origin, json),
                Err(cause) => self.parsed.skipped.push(malformed(cause)),
            }
        }
    }

    fn inner_object(&mut self, origin: Origin, json: &str) {
        if let Err(cause) = self.object(origin, json) {
            self.skip(origin.line, cause, Loss::guess(json.as_bytes()));
        }
    }

    fn object(&mut self, origin: Origin, json: &str) -> Result<(), Invalid> {
        // The usual form, which then needs parsing only once.
        if json[1..].trim_ascii_start().starts_with(r#""resourceSpans""#) {
            return self.spans(origin.line, json, formats::otlp::read);
        }
        let wanted = Line { parser: self.parser, number: origin.line };
        match outline::read(json, origin.time, &wanted, |it| self.event(origin, json, it)) {
            Ok(()) => Ok(()),
            Err(error) if error.is_invalid_json() => Err(error.to_string()),
            Err(error) if error.is_other_json() => self.other_object(origin, json, &error),
            Err(error) => {
                self.skip(origin.line, error, Loss::Item);
                Ok(())
            }
        }
    }

    fn other_object(
        &mut self,
        origin: Origin,
        json: &str,
        why_no_event: &dyn std::fmt::Display,
    ) -> Result<(), Invalid> {
        let mended = Members::of(json).0.is_empty().then(|| mend(json)).flatten();
        let json = mended.as_deref().unwrap_or(json);
        let (members, can_unwrap) = (Members::of(json), origin.wrappers < MAX_WRAPPERS);
        if let Some(format) = formats::of(&members) {
            self.spans(origin.line, json, format)?;
        } else if let Some(lookalike) = Skipped::lookalike(origin.line, json.as_bytes()) {
            self.parsed.skipped.push(lookalike);
        } else if can_unwrap && let Some(contents) = wrappers::record(&members) {
            self.contents(origin.inside(json.as_bytes()), contents);
        } else if can_unwrap && let records @ [_, ..] = &wrappers::page(&members)[..] {
            let origin = Origin { wrappers: origin.wrappers + 1, ..origin };
            records.iter().for_each(|record| self.inner_object(origin, record));
        } else {
            self.skip(origin.line, why_no_event, Loss::Nothing);
        }
        Ok(())
    }

    #[inline]
    fn event(&mut self, origin: Origin, json: &str, outline: Outline<'_>) {
        // The sink would only count it. Here it can be named.
        if outline.about == About::Phase && outline.marker > Some(self.max_marker) {
            let days = Limits::default().marker.as_secs() / (24 * 60 * 60);
            let cause = "it must count from the call's start";
            let cause = format_args!("`dispatch_elapsed_ms` is over {days} days: {cause}");
            return self.skip(origin.line, cause, Loss::Item);
        }
        // Without a run's id, many hosts write the same text. Only a prefix tells them apart.
        let is_anonymous =
            outline.run.is_empty() && matches!(outline.about, About::Call | About::AnyCall);
        if is_anonymous && let Some(payload) = Skipped::lookalike(origin.line, json.as_bytes()) {
            return self.parsed.skipped.push(payload);
        }
        let digest = FixedState::default().hash_one(json)
            ^ if is_anonymous { origin.surroundings } else { 0 };
        let logged =
            Logged { digest, arrived: outline.time.is_none().then_some(self.now), outline };
        self.parsed.zoneless_events += u64::from(outline.is_zoneless);
        let key = (outline.time.unwrap_or(Logged::UNTIMED), 0);
        self.parsed.events.push_with(key, |out| logged.encode(out));
    }

    fn spans(&mut self, line: u64, json: &str, format: Format) -> Result<(), Invalid> {
        let mut read = |json: &str| {
            let Parsed { spans, requests, skipped, .. } = &mut self.parsed;
            let before = (spans.len(), requests.len(), skipped.len());
            let mut skip = |why: String| skipped.push(Skipped::new(line, why, Loss::Item));
            let read = match self.parser {
                Parser { spans: Some(reader), .. } => reader.each(
                    |take| format(json, take),
                    |span| span.map_or_else(&mut skip, |span| spans.push(span)),
                ),
                #[cfg(feature = "cli")]
                Parser { copier: Some(copier), .. } => {
                    let mut add = |copied: Result<Request, String>| {
                        copied
                            .and_then(Request::encoded)
                            .map_or_else(&mut skip, |it| requests.push(it));
                    };
                    let (read, last) = copier.each(|take| format(json, take), &mut add);
                    last.map(Ok).map(add);
                    read
                }
                _ => {
                    skip(NOT_EVENTS.to_owned());
                    Ok(())
                }
            };
            read.inspect_err(|_| {
                spans.truncate(before.0);
                requests.truncate(before.1);
                skipped.truncate(before.2);
            })
        };
        let read = read(json).or_else(|error| read(&mend(json).ok_or(error)?));
        read.map_err(|error| format!("not valid OTLP/JSON: {error}"))
    }

    fn skip(&mut self, line: u64, cause: impl std::fmt::Display, loss: Loss) {
        self.parsed.skipped.push(Skipped::new(line, cause, loss));
    }
}
