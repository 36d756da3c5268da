//! The forms in which spans are stored.
//!
//! The types of `opentelemetry-proto` reject a whole document over things that collectors and Tempo
//! write every day: empty arrays, `"NaN"`, enum names, base64 ids. Here a field of the wrong shape
//! reads as missing, so that it costs one fact and not a document.

mod jaeger_ui;
pub(crate) mod otlp;
mod python_console;
pub(crate) mod sdk;

use super::Item;
use super::value::Attributes;
use super::wire::WireEvent;
use crate::util::json::{Cursor, Members, Parsed};

/// Of one span. The rest are left out, as an SDK does past its own limit.
const MAX_EVENTS: usize = 10_000;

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

/// The `attributes` of an object, such as a resource.
fn attributes_in<'a>(cursor: &mut Cursor<'a>) -> Parsed<Attributes<'a>> {
    Ok(event(cursor)?.attributes)
}

fn events<'a>(cursor: &mut Cursor<'a>) -> Parsed<Vec<WireEvent<'a>>> {
    let mut events = Vec::new();
    cursor.list(|cursor| match events.len() {
        MAX_EVENTS => cursor.skip(),
        _ => event(cursor).map(|event| events.push(event)),
    })?;
    Ok(events)
}

fn event<'a>(cursor: &mut Cursor<'a>) -> Parsed<WireEvent<'a>> {
    let mut event = WireEvent::default();
    cursor.object(|cursor, key| match &*key {
        "name" => cursor.text().map(|name| event.name = name),
        "attributes" | "fields" => Attributes::parse(cursor).map(|it| event.attributes = it),
        _ => cursor.skip(),
    })?;
    Ok(event)
}

/// Whether a span's status is Error, and its message.
fn status<'a>(cursor: &mut Cursor<'a>) -> Parsed<(bool, std::borrow::Cow<'a, str>)> {
    let (mut is_error, mut message) = Default::default();
    cursor.object(|cursor, key| match &*key {
        "code" | "status_code" => {
            cursor.text().map(|it| is_error = it == "2" || it.ends_with("ERROR"))
        }
        "message" | "description" => cursor.text().map(|text| message = text),
        _ => cursor.skip(),
    })?;
    Ok((is_error, message))
}
