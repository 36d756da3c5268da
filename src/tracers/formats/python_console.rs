//! What the `ConsoleSpanExporter` of OpenTelemetry for Python prints: an object for each span. Its
//! times are whole microseconds.

use super::{Take, kind, part, parts, printed_time, status};
use crate::tracers::value::Attributes;
use crate::tracers::wire::{Item, Origin, WireSpan, id};
use crate::util::json::{Cursor, Members, Parsed};

pub(super) fn fits(object: &Members<'_>) -> bool {
    let has_ids = object.get("context").is_some_and(|context| context.contains("\"span_id\""));
    has_ids && object.get("start_time").and(object.get("end_time")).is_some()
}

pub(super) fn read(json: &str, take: Take<'_>) -> Parsed {
    let (mut span, mut origin) = (WireSpan::default(), Origin::default());
    Cursor::new(json).object(|cursor, key| {
        match &*key {
            "context" => cursor.object(|cursor, key| match &*key {
                "trace_id" => cursor.text().map(|text| span.trace = id(&text)),
                "span_id" => cursor.text().map(|text| span.id = id(&text)),
                _ => cursor.skip(),
            })?,
            "parent_id" => span.parent = id(&cursor.text()?),
            "start_time" => span.start = printed_time(&cursor.text()?),
            "end_time" => span.end = printed_time(&cursor.text()?),
            "name" => span.name = cursor.text()?,
            "attributes" => span.attributes = Attributes::parse(cursor)?,
            "kind" => span.kind = kind(&cursor.text()?),
            "events" => span.events = parts(cursor)?,
            "status" => span.status = status(cursor)?,
            "resource" => origin.resource = part(cursor)?.attributes,
            _ => cursor.skip()?,
        }
        Ok(())
    })?;
    take(Item::Origin(&origin));
    take(Item::Span(&span));
    Ok(())
}
