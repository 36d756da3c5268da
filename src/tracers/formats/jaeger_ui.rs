//! What "Trace JSON" saves in Jaeger's UI: one trace, or a list of them under `data`. Its times are
//! whole microseconds.

use super::{Take, kind, parts, printed_time, status_code};
use crate::model::names::attr;
use crate::tracers::value::{Attributes, Value};
use crate::tracers::wire::{Item, Origin, Status, WireSpan, id};
use crate::util::json::{Cursor, Members, Parsed, items, string};

pub(super) fn fits(object: &Members<'_>) -> bool {
    let is_trace = |it: &Members<'_>| it.get("spans").and(it.get("processes")).is_some();
    let list = object.get("data").filter(|list| list.contains("\"processes\""));
    is_trace(object) || items(list.unwrap_or_default()).iter().any(|it| is_trace(&Members::of(it)))
}

pub(super) fn read(json: &str, take: Take<'_>) -> Parsed {
    let top = Members::of(json);
    let listed = items(top.get("data").unwrap_or_default()).into_iter().map(Members::of);
    listed.chain([top]).try_for_each(|trace| read_trace(&trace, take))
}

fn read_trace(trace: &Members<'_>, take: Take<'_>) -> Parsed {
    let (processes, mut current) = (Members::of(trace.get("processes").unwrap_or_default()), None);
    Cursor::new(trace.get("spans").unwrap_or("[]")).list(|cursor| {
        let (span, process) = span(cursor)?;
        if current.replace(process) != Some(process) {
            let process =
                Members::of(string(process).and_then(|id| processes.get(&id)).unwrap_or(""));
            let mut resource =
                Attributes::parse(&mut Cursor::new(process.get("tags").unwrap_or("[]")))?;
            process
                .get("serviceName")
                .inspect(|name| resource.push(attr::SERVICE, Value::Json(name)));
            take(Item::Origin(&Origin { resource, ..Origin::default() }));
        }
        take(Item::Span(&span));
        Ok(())
    })
}

/// Also gives the JSON of its process's id.
fn span<'a>(cursor: &mut Cursor<'a>) -> Parsed<(WireSpan<'a>, &'a str)> {
    let (mut span, mut length, mut process) = (WireSpan::default(), Some(0), "");
    cursor.object(|cursor, key| {
        match &*key {
            "traceID" => span.trace = id(&cursor.text()?),
            "spanID" => span.id = id(&cursor.text()?),
            "references" => span.parent = parent(cursor.raw()?),
            "startTime" => span.start = printed_time(&cursor.text()?),
            "duration" => length = printed_time(&cursor.text()?),
            "operationName" => span.name = cursor.text()?,
            "tags" => span.attributes = Attributes::parse(cursor)?,
            "logs" => span.events = parts(cursor)?,
            "processID" => process = cursor.raw()?,
            _ => cursor.skip()?,
        }
        Ok(())
    })?;
    span.end = span.start.zip(length).and_then(|(start, length)| start.checked_add(length));
    let text = |list: &Attributes<'_>, key| list.text(key).unwrap_or_default().into_owned();
    let tag = |key| text(&span.attributes, key);
    let code =
        if tag("error") == "true" { Status::ERROR } else { status_code(&tag("otel.status_code")) };
    span.status = Status { code, message: tag("otel.status_description").into() };
    span.kind = kind(&tag("span.kind").to_uppercase());
    span.events.list.iter_mut().for_each(|it| it.name = text(&it.attributes, "event").into());
    Ok((span, process))
}

fn parent(references: &str) -> Option<u64> {
    let mut references = items(references).into_iter().map(Members::of);
    let parent = references.find(|it| it.get("refType") == Some(r#""CHILD_OF""#));
    id(&parent.and_then(|it| string(it.get("spanID")?)).unwrap_or_default())
}
