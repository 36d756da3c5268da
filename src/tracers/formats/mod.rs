//! The forms in which spans are stored.
//!
//! The types of `opentelemetry-proto` reject a whole document over things that collectors and Tempo
//! write every day: empty arrays, `"NaN"`, enum names, base64 ids. Here a field of the wrong shape
//! reads as missing, so that it costs one fact and not a document.

mod jaeger_ui;
pub(crate) mod otlp;
#[cfg(feature = "cli")]
pub(crate) mod otlp_writer;
#[cfg(feature = "cli")]
pub(crate) mod protobuf;
mod python_console;
pub(crate) mod sdk;

use super::Item;
use super::value::Attributes;
use super::wire::{Part, Parts, Status, id, time};
use crate::util::clock::Nanos;
use crate::util::json::{Cursor, Members, Parsed};

pub(crate) type Take<'t> = &'t mut dyn FnMut(Item<'_, '_>);

/// Hands over the spans of a document. If it fails, some may have been handed over already.
pub(crate) type Format = fn(&str, Take<'_>) -> Parsed;

/// How to read a JSON object, if it holds spans.
pub(crate) fn of(object: &Members<'_>) -> Option<Format> {
    type Fits = fn(&Members<'_>) -> bool;
    let formats: [(Fits, Format); 3] = [
        (otlp::fits, otlp::read),
        (jaeger_ui::fits, jaeger_ui::read),
        (python_console::fits, python_console::read),
    ];
    formats.into_iter().find(|(fits, _)| fits(object)).map(|(_, read)| read)
}

fn parts<'a>(cursor: &mut Cursor<'a>) -> Parsed<Parts<'a>> {
    let mut parts = Parts::default();
    cursor.list(|cursor| part(cursor).map(|part| parts.push(part)))?;
    Ok(parts)
}

fn part<'a>(cursor: &mut Cursor<'a>) -> Parsed<Part<'a>> {
    let mut part = Part::default();
    cursor.object(|cursor, key| {
        match &*key {
            "name" => part.name = cursor.text()?,
            "version" => part.version = cursor.text()?,
            "timeUnixNano" | "time_unix_nano" => part.time = time(&cursor.text()?).unwrap_or(0),
            "timestamp" => part.time = printed_time(&cursor.text()?).unwrap_or(0),
            "traceId" | "trace_id" => part.trace = id(&cursor.text()?).unwrap_or(0),
            "spanId" | "span_id" => part.id = id(&cursor.text()?).unwrap_or(0),
            "attributes" | "fields" => part.attributes = Attributes::parse(cursor)?,
            _ => cursor.skip()?,
        }
        Ok(())
    })?;
    Ok(part)
}

/// A time as Jaeger's UI has it, in microseconds, or as Python does, in RFC 3339. None is 0.
fn printed_time(text: &str) -> Option<Nanos> {
    match time(text) {
        Some(micros) => micros.checked_mul(1_000),
        None => text.parse::<jiff::Timestamp>().ok()?.as_nanosecond().try_into().ok(),
    }
}

/// The number that OTLP gives to one of `names`, from that number or from a text that ends in the name.
fn numbered(text: &str, names: &[&str]) -> i32 {
    let named = || (1..).zip(names).find(|(_, name)| text.ends_with(*name)).map(|it| it.0);
    text.parse().ok().or_else(named).unwrap_or(0)
}

fn kind(text: &str) -> i32 {
    numbered(text, &["INTERNAL", "SERVER", "CLIENT", "PRODUCER", "CONSUMER"])
}

fn status<'a>(cursor: &mut Cursor<'a>) -> Parsed<Status<'a>> {
    let mut status = Status::default();
    cursor.object(|cursor, key| match &*key {
        "code" | "status_code" => cursor.text().map(|it| status.code = status_code(&it)),
        "message" | "description" => cursor.text().map(|text| status.message = text),
        _ => cursor.skip(),
    })?;
    Ok(status)
}

fn status_code(text: &str) -> i32 {
    numbered(text, &["OK", "ERROR"])
}
