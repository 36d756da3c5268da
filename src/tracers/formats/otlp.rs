//! OTLP/JSON: a request, a line of a collector's file, or a reply of Jaeger or Tempo.

use super::{Take, kind, part, parts, status};
use crate::tracers::value::Attributes;
use crate::tracers::wire::{Item, Origin, WireSpan, id, time};
use crate::util::json::{Cursor, Members, Parsed};

fn lists_resources(key: &str) -> bool {
    matches!(key, "resourceSpans" | "resource_spans" | "batches")
}

fn lists_scopes(key: &str) -> bool {
    matches!(key, "scopeSpans" | "scope_spans" | "instrumentationLibrarySpans")
}

/// Jaeger wraps a document in `result`, and Tempo in `trace`.
fn is_wrapper(key: &str) -> bool {
    matches!(key, "result" | "trace")
}

pub(super) fn fits(object: &Members<'_>) -> bool {
    let lists_spans = |(key, value): &(std::borrow::Cow<'_, str>, &str)| match &**key {
        "batches" => value.contains("Spans\""),
        key => lists_resources(key) || lists_scopes(key),
    };
    let mut wrapped = object.0.iter().filter(|member| is_wrapper(&member.0));
    object.0.iter().any(lists_spans)
        || wrapped.any(|(_, inner)| Members::of(inner).0.iter().any(lists_spans))
}

pub(crate) fn read(json: &str, take: Take<'_>) -> Parsed {
    let (mut cursor, mut is_one_resource) = (Cursor::new(json), false);
    cursor.object(|cursor, key| match is_wrapper(&key) {
        true => cursor.object(|cursor, key| resources(cursor, &key, take)),
        false => {
            is_one_resource |= lists_scopes(&key);
            resources(cursor, &key, take)
        }
    })?;
    cursor.finish()?;
    // That is how Java's logging exporter prints them.
    if is_one_resource { resource(&mut Cursor::new(json), take) } else { Ok(()) }
}

fn resources(cursor: &mut Cursor<'_>, key: &str, take: Take<'_>) -> Parsed {
    if lists_resources(key) { cursor.list(|cursor| resource(cursor, take)) } else { cursor.skip() }
}

fn resource(cursor: &mut Cursor<'_>, take: Take<'_>) -> Parsed {
    // Spans that come before their resource are read after it.
    let (mut origin, mut early) = (None, None);
    cursor.object(|cursor, key| match (&*key, &mut origin) {
        ("resource", _) => part(cursor)
            .map(|it| origin = Some(Origin { resource: it.attributes, ..Origin::default() })),
        (key, Some(origin)) if lists_scopes(key) => scopes(cursor, origin, take),
        (key, None) if lists_scopes(key) => cursor.raw().map(|json| early = Some(json)),
        _ => cursor.skip(),
    })?;
    early.map_or(Ok(()), |it| scopes(&mut Cursor::new(it), &mut origin.unwrap_or_default(), take))
}

fn scopes<'a>(cursor: &mut Cursor<'a>, origin: &mut Origin<'a>, take: Take<'_>) -> Parsed {
    cursor.list(|cursor| {
        origin.scope = Default::default();
        cursor.object(|cursor, key| match &*key {
            "scope" => part(cursor).map(|scope| origin.scope = scope),
            "spans" => {
                take(Item::Origin(origin));
                cursor.list(|cursor| span(cursor).map(|it| take(Item::Span(&it))))
            }
            _ => cursor.skip(),
        })
    })
}

fn span<'a>(cursor: &mut Cursor<'a>) -> Parsed<WireSpan<'a>> {
    let mut span = WireSpan::default();
    cursor.object(|cursor, key| {
        match &*key {
            "traceId" | "trace_id" => span.trace = id(&cursor.text()?),
            "spanId" | "span_id" => span.id = id(&cursor.text()?),
            "parentSpanId" | "parent_span_id" => span.parent = id(&cursor.text()?),
            "startTimeUnixNano" | "start_time_unix_nano" => span.start = time(&cursor.text()?),
            "endTimeUnixNano" | "end_time_unix_nano" => span.end = time(&cursor.text()?),
            "name" => span.name = cursor.text()?,
            "attributes" => span.attributes = Attributes::parse(cursor)?,
            "kind" => span.kind = kind(&cursor.text()?),
            "events" => span.events = parts(cursor)?,
            "links" => span.links = parts(cursor)?,
            "status" => span.status = status(cursor)?,
            _ => cursor.skip()?,
        }
        Ok(())
    })?;
    Ok(span)
}
