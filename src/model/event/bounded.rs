//! Reads JSON into a [`Value`] of bounded size. A tree can take a hundred times the memory of its
//! text, so what does not fit stays text.

use jiter::{Jiter, JiterResult};
use serde_json::{Map, Value};

use crate::util::json::quote_long_integers;

/// What one field's tree may take besides its text.
const MAX_BYTES: usize = 4 << 20;

/// About what a tree takes for each object, each array and each item.
const OBJECT_BYTES: usize = 640;
const ARRAY_BYTES: usize = 128;
const ITEM_BYTES: usize = 64;

/// The key of the text of an object's remaining fields.
const REST: &str = "…";

/// About what the tree of `json` takes besides its text. Punctuation inside strings counts too.
fn tree_bytes(json: &str) -> usize {
    let count = |byte| memchr::memchr_iter(byte, json.as_bytes()).count();
    count(b'{') * OBJECT_BYTES + count(b'[') * ARRAY_BYTES + count(b',') * ITEM_BYTES
}

pub(super) fn value(json: &str) -> Value {
    if json.len() <= MAX_BYTES / OBJECT_BYTES {
        return whole(json);
    }
    within(json, &mut { MAX_BYTES })
}

fn whole(json: &str) -> Value {
    serde_json::from_str(&quote_long_integers(json)).unwrap_or_else(|_| json.into())
}

/// Takes what it uses from `room`.
fn within(json: &str, room: &mut usize) -> Value {
    let needed = if json.starts_with(['{', '[']) { tree_bytes(json) } else { 0 };
    if let Some(left) = room.checked_sub(needed) {
        *room = left;
        return whole(json);
    }
    let tree = if json.starts_with('{') { object(json, room) } else { array(json, room) };
    tree.unwrap_or_else(|_| json.into())
}

fn object(json: &str, room: &mut usize) -> JiterResult<Value> {
    let (mut parser, mut fields) = (Jiter::new(json.as_bytes()), Map::new());
    *room = room.saturating_sub(OBJECT_BYTES);
    let (mut read, mut key) = (1, parser.next_object()?.map(str::to_owned));
    while let Some(name) = key {
        if *room < OBJECT_BYTES {
            fields.insert(REST.into(), rest('{', &json[read..]));
            break;
        }
        fields.insert(name, item(json, &mut parser, room)?);
        (read, key) = (parser.current_index(), parser.next_key()?.map(str::to_owned));
    }
    Ok(fields.into())
}

fn array(json: &str, room: &mut usize) -> JiterResult<Value> {
    let (mut parser, mut items) = (Jiter::new(json.as_bytes()), Vec::new());
    *room = room.saturating_sub(ARRAY_BYTES);
    let mut next = parser.next_array()?;
    while next.is_some() {
        if *room < OBJECT_BYTES {
            items.push(rest('[', &json[parser.current_index()..]));
            break;
        }
        items.push(item(json, &mut parser, room)?);
        next = parser.array_step()?;
    }
    Ok(items.into())
}

/// An item gets half of the room, so that a small one after it, such as a password, is still read.
fn item(json: &str, parser: &mut Jiter<'_>, room: &mut usize) -> JiterResult<Value> {
    let (kind, start) = (parser.peek()?, parser.current_index());
    parser.known_skip(kind)?;
    let (kept, mut share) = (*room / 2, *room / 2);
    let value = within(&json[start..parser.current_index()], &mut share);
    *room = (kept + share).saturating_sub(ITEM_BYTES);
    Ok(value)
}

fn rest(bracket: char, json: &str) -> Value {
    let json = json.trim_ascii_start().trim_start_matches(',');
    let mut text = String::with_capacity(json.len() + 1);
    text.push(bracket);
    text.push_str(json);
    text.into()
}
