//! A span as it was sent or stored, in one form for all formats. It borrows from its document.

use std::borrow::Cow;

use base64::Engine;
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE};

use super::value::Attributes;
use crate::model::names::event;
use crate::util::clock::Nanos;

/// A span that starts at 0 and ends within this is from a clock that starts at 0 too.
const YEAR: Nanos = 365 * 86_400 * 1_000_000_000;

/// What a format hands over, in the order of its document.
pub(crate) enum Item<'a, 'd> {
    /// It holds for the spans that follow.
    Origin(&'a Origin<'d>),
    Span(&'a WireSpan<'d>),
}

#[derive(Default)]
pub(crate) struct Origin<'a> {
    pub(super) resource: Attributes<'a>,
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
    pub(super) events: Vec<WireEvent<'a>>,
    pub(super) is_error: bool,
    /// Of its status.
    pub(super) message: Cow<'a, str>,
}

#[derive(Default)]
pub(super) struct WireEvent<'a> {
    pub(super) name: Cow<'a, str>,
    pub(super) attributes: Attributes<'a>,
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
            events: Vec::new(),
            is_error: false,
            message: Cow::default(),
        }
    }
}

impl<'a> WireSpan<'a> {
    /// Fails with the reason why the span cannot be counted or drawn.
    pub(super) fn place(&self) -> Result<Place, &'static str> {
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
        self.events.iter().filter(|it| it.name == event::EXCEPTION).map(|it| &it.attributes)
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
            id_of_bytes::<T>(&bytes.ok()?)?
        }
        length if length <= 2 * size_of::<T>() => u128::from_str_radix(digits, 16).ok()?,
        _ => return None,
    };
    number.try_into().ok()
}

fn id_of_bytes<T>(bytes: &[u8]) -> Option<u128> {
    let number = || bytes.iter().fold(0, |number, &byte| number << 8 | u128::from(byte));
    (bytes.len() == size_of::<T>()).then(number)
}

/// A whole number, or 0 if there is none. A float is refused: it has already lost digits.
pub(crate) fn time(digits: &str) -> Option<Nanos> {
    if digits.is_empty() { Some(0) } else { digits.parse().ok() }
}
