//! An OTLP request in protobuf, a span at a time.
//!
//! The generated types would copy every prompt, and can take fifty times the memory of a request.
//! The numbers here are those of the fields in `trace.proto` and `common.proto`.

use std::borrow::Cow;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use prost::bytes::Buf;
use prost::encoding::{WireType, decode_key, decode_varint};
use serde_json::Value as Tree;

use super::Take;
use crate::tracers::value::{Attributes, Value};
use crate::tracers::wire::{Item, Origin, Part, WireSpan, id_of_bytes};

const MAX_DEPTH: usize = 32;

#[derive(Clone, Copy)]
enum Field<'a> {
    Number(u64),
    Bytes(&'a [u8]),
}

use Field::{Bytes, Number};

/// Hands over the spans of a request. If it is malformed, some may have been handed over already.
pub(crate) fn read(request: &[u8], take: Take<'_>) -> Option<()> {
    each(request, 1, |resource_spans| {
        let mut origin = Origin::default();
        each(resource_spans, 1, |resource| {
            each(resource, 1, |it| attribute(it, &mut origin.resource))
        })?;
        each(resource_spans, 2, |scope_spans| {
            origin.scope = Part::default();
            each(scope_spans, 1, |it| scope(it).map(|scope| origin.scope = scope))?;
            take(Item::Origin(&origin));
            each(scope_spans, 2, |it| span(it).map(|span| take(Item::Span(&span))))
        })
    })
}

fn scope(message: &[u8]) -> Option<Part<'_>> {
    filled(message, |scope: &mut Part<'_>, field| {
        match field {
            (1, Bytes(name)) => scope.name = text(name),
            (2, Bytes(version)) => scope.version = text(version),
            (3, Bytes(pair)) => attribute(pair, &mut scope.attributes)?,
            _ => {}
        }
        Some(())
    })
}

fn span(message: &[u8]) -> Option<WireSpan<'_>> {
    filled(message, |span: &mut WireSpan<'_>, field| {
        match field {
            (1, Bytes(id)) => span.trace = id_of_bytes(id),
            (2, Bytes(id)) => span.id = id_of_bytes(id),
            (4, Bytes(id)) => span.parent = id_of_bytes(id),
            (5, Bytes(name)) => span.name = text(name),
            (6, Number(kind)) => span.kind = kind as i32,
            (7, Number(time)) => span.start = Some(time),
            (8, Number(time)) => span.end = Some(time),
            (9, Bytes(pair)) => attribute(pair, &mut span.attributes)?,
            (11, Bytes(it)) => span.events.push(event(it)?),
            (13, Bytes(it)) => span.links.push(link(it)?),
            (15, Bytes(status)) => fields(status, |field| {
                match field {
                    (2, Bytes(message)) => span.status.message = text(message),
                    (3, Number(code)) => span.status.code = code as i32,
                    _ => {}
                }
                Some(())
            })?,
            _ => {}
        }
        Some(())
    })
}

fn event(message: &[u8]) -> Option<Part<'_>> {
    filled(message, |event: &mut Part<'_>, field| {
        match field {
            (1, Number(time)) => event.time = time,
            (2, Bytes(name)) => event.name = text(name),
            (3, Bytes(pair)) => attribute(pair, &mut event.attributes)?,
            _ => {}
        }
        Some(())
    })
}

fn link(message: &[u8]) -> Option<Part<'_>> {
    filled(message, |link: &mut Part<'_>, field| {
        match field {
            (1, Bytes(id)) => link.trace = id_of_bytes(id).unwrap_or(0),
            (2, Bytes(id)) => link.id = id_of_bytes(id).unwrap_or(0),
            (4, Bytes(pair)) => attribute(pair, &mut link.attributes)?,
            _ => {}
        }
        Some(())
    })
}

fn attribute<'a>(pair: &'a [u8], attributes: &mut Attributes<'a>) -> Option<()> {
    key_and_value(pair).map(|(key, value)| attributes.push(key, Value::Protobuf(value)))
}

fn key_and_value(pair: &[u8]) -> Option<(Cow<'_, str>, &[u8])> {
    filled(pair, |(key, value): &mut (_, &[u8]), field| {
        match field {
            (1, Bytes(bytes)) => *key = text(bytes),
            (2, Bytes(bytes)) => *value = bytes,
            _ => {}
        }
        Some(())
    })
}

/// The text of an `AnyValue` that is a string.
pub(in crate::tracers) fn string(mut value: &[u8]) -> Option<Cow<'_, str>> {
    if let (1, Bytes(bytes)) = next(&mut value)? { Some(text(bytes)) } else { None }
}

/// An `AnyValue` as plain JSON. What is malformed is null.
pub(in crate::tracers) fn tree(mut value: &[u8], depth: usize) -> Tree {
    let mut items = Vec::new();
    let inner = |value| tree(value, depth + 1);
    match next(&mut value).filter(|_| depth < MAX_DEPTH) {
        Some((1, Bytes(bytes))) => text(bytes).into(),
        Some((2, Number(flag))) => (flag != 0).into(),
        Some((3, Number(integer))) => integer.cast_signed().into(),
        Some((4, Number(bits))) => match f64::from_bits(bits) {
            number if number.is_finite() => number.into(),
            other => other.to_string().into(),
        },
        Some((field @ (5 | 6), Bytes(list))) => {
            each(list, 1, |item| {
                items.push(item);
                Some(())
            });
            let members = items.iter().filter_map(|pair| key_and_value(pair));
            match field {
                5 => items.into_iter().map(inner).collect(),
                _ => Tree::Object(members.map(|(key, value)| (key.into(), inner(value))).collect()),
            }
        }
        Some((7, Bytes(bytes))) => BASE64_STANDARD.encode(bytes).into(),
        _ => Tree::Null,
    }
}

fn text(bytes: &[u8]) -> Cow<'_, str> {
    simdutf8::basic::from_utf8(bytes).map_or_else(|_| String::from_utf8_lossy(bytes), Cow::Borrowed)
}

fn filled<'a, T: Default>(
    message: &'a [u8],
    mut fill: impl FnMut(&mut T, (u32, Field<'a>)) -> Option<()>,
) -> Option<T> {
    let mut value = T::default();
    fields(message, |field| fill(&mut value, field)).map(|()| value)
}

/// Visits the messages under one field's number.
fn each<'a>(
    message: &'a [u8],
    number: u32,
    mut visit: impl FnMut(&'a [u8]) -> Option<()>,
) -> Option<()> {
    fields(message, |field| match field {
        (found, Bytes(inner)) if found == number => visit(inner),
        (found, _) => (found != number).then_some(()),
    })
}

fn fields<'a>(
    mut message: &'a [u8],
    mut visit: impl FnMut((u32, Field<'a>)) -> Option<()>,
) -> Option<()> {
    while !message.is_empty() {
        visit(next(&mut message)?)?;
    }
    Some(())
}

fn next<'a>(message: &mut &'a [u8]) -> Option<(u32, Field<'a>)> {
    let (number, wire_type) = decode_key(message).ok()?;
    let field = match wire_type {
        WireType::Varint => Number(decode_varint(message).ok()?),
        WireType::SixtyFourBit => Number(message.try_get_u64_le().ok()?),
        WireType::ThirtyTwoBit => Number(message.try_get_u32_le().ok()?.into()),
        WireType::LengthDelimited => {
            let length = decode_varint(message).ok()?.try_into().ok()?;
            Bytes(message.split_off(..length)?)
        }
        WireType::StartGroup | WireType::EndGroup => return None,
    };
    Some((number, field))
}
