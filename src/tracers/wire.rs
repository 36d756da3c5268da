//! A span as it was sent or stored, in one form for all formats. It borrows from its document.

use std::borrow::Cow;

use base64::Engine;
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE};

use super::value::Attributes;
use crate::model::names::{attr, event};
use crate::pairing::scrub::Scrubber;
use crate::util::clock::Nanos;
use crate::util::text::prefix;

/// A span that starts at 0 and ends within this is from a clock that starts at 0 too.
const YEAR: Nanos = 365 * 86_400 * 1_000_000_000;

/// In attributes, where an event counts for ten.
const MAX_PARTS_SIZE: usize = 200_000;

/// What a format hands over, in the order of its document.
pub(crate) enum Item<'a, 'd> {
    /// It holds for the spans that follow.
    Origin(&'a Origin<'d>),
    Span(&'a WireSpan<'d>),
}

#[derive(Default)]
pub(crate) struct Origin<'a> {
    pub(super) resource: Attributes<'a>,
    pub(super) scope: Part<'a>,
}

/// An id or a time that cannot be read is `None`, so that it costs only its span.
pub(crate) struct WireSpan<'a> {
    pub(super) trace: Option<u128>,
    pub(super) id: Option<u64>,
    pub(super) parent: Option<u64>,
    pub(super) start: Option<Nanos>,
    pub(super) end: Option<Nanos>,
    pub(super) name: Cow<'a, str>,
    pub(super) attributes: Attributes<'a>,
    pub(super) events: Parts<'a>,
    pub(super) links: Parts<'a>,
    /// As OTLP numbers them.
    pub(super) kind: i32,
    pub(super) status: Status<'a>,
}

#[derive(Default)]
pub(super) struct Status<'a> {
    /// As OTLP numbers them.
    pub(super) code: i32,
    pub(super) message: Cow<'a, str>,
}

impl Status<'_> {
    pub(super) const ERROR: i32 = 2;
}

/// An event, a link, a scope or a resource. Each has its own few of these fields.
#[derive(Default)]
pub(super) struct Part<'a> {
    pub(super) name: Cow<'a, str>,
    pub(super) version: Cow<'a, str>,
    pub(super) time: Nanos,
    pub(super) trace: u128,
    pub(super) id: u64,
    pub(super) attributes: Attributes<'a>,
}

/// A span's events, or its links. Past a limit the rest are left out, as an SDK does.
#[derive(Default)]
pub(super) struct Parts<'a> {
    pub(super) list: Vec<Part<'a>>,
    size: usize,
}

impl<'a> Parts<'a> {
    pub(super) fn push(&mut self, part: Part<'a>) {
        self.size += 10 + part.attributes.0.len();
        if self.size <= MAX_PARTS_SIZE {
            self.list.push(part);
        }
    }
}

/// The ids and times of a span that has sound ones.
pub(super) struct Place {
    pub(super) trace: u128,
    pub(super) id: u64,
    pub(super) parent: u64,
    pub(super) start: Nanos,
    pub(super) end: Nanos,
}

impl Default for WireSpan<'_> {
    fn default() -> Self {
        Self {
            trace: Some(0),
            id: Some(0),
            parent: Some(0),
            start: Some(0),
            end: Some(0),
            name: Cow::default(),
            attributes: Attributes::default(),
            events: Parts::default(),
            links: Parts::default(),
            kind: 0,
            status: Status::default(),
        }
    }
}

impl<'a> WireSpan<'a> {
    /// Fails with a sentence on why the span cannot be counted or drawn.
    pub(super) fn place(&self, scrubber: &Scrubber) -> Result<Place, String> {
        self.sound_place().map_err(|defect| {
            format!("span `{}` is set aside: {defect}", prefix(&scrubber.text(&self.name), 100))
        })
    }

    /// Whether phasetrace made it. Only its notices have no outcome.
    pub(super) fn is_ours(&self) -> bool {
        self.attributes.get(attr::OUTCOME).or_else(|| self.attributes.get(attr::OPEN_MS)).is_some()
    }

    fn sound_place(&self) -> Result<Place, &'static str> {
        let ((trace, id), parent) = self.trace.zip(self.id).zip(self.parent).ok_or(
            "an id is not 16 bytes (`traceId`) or 8 (`spanId`, `parentSpanId`) of hex or base64",
        )?;
        match self.start.zip(self.end).ok_or("a time is not whole nanoseconds below 2^64")? {
            _ if trace == 0 || id == 0 => Err("its `traceId` or `spanId` is empty"),
            (0, 0 | YEAR..) => Err("its start time is 0"),
            (start, end) => Ok(Place { trace, id, parent, start, end }),
        }
    }

    pub(super) fn exceptions(&self) -> impl Iterator<Item = &Attributes<'a>> {
        self.events.list.iter().filter(|it| it.name == event::EXCEPTION).map(|it| &it.attributes)
    }
}

/// An id in hex, perhaps without its leading zeros, or in base64. An empty one is 0.
pub(crate) fn id<T: TryFrom<u128>>(text: &str) -> Option<T> {
    let digits = text.strip_prefix("0x").unwrap_or(text);
    let number = match digits.len() {
        0 => 0,
        // Base64 of 8 or 16 bytes ends in `=`, so it is never mistaken for hex.
        _ if text.ends_with('=') => {
            let bytes = BASE64_STANDARD.decode(text).or_else(|_| BASE64_URL_SAFE.decode(text));
            return id_of_bytes(&bytes.ok()?);
        }
        length if length <= 2 * size_of::<T>() => u128::from_str_radix(digits, 16).ok()?,
        _ => return None,
    };
    number.try_into().ok()
}

/// An empty one is 0.
pub(super) fn id_of_bytes<T: TryFrom<u128>>(bytes: &[u8]) -> Option<T> {
    let number = || bytes.iter().fold(0, |number, &byte| number << 8 | u128::from(byte));
    (bytes.len() == size_of::<T>() || bytes.is_empty()).then(number)?.try_into().ok()
}

/// A whole number, or 0 if there is none. A float is refused: it has already lost digits.
pub(crate) fn time(digits: &str) -> Option<Nanos> {
    if digits.is_empty() { Some(0) } else { digits.parse().ok() }
}
