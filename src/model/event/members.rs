//! Finds the members of a JSON object, each as its key and the text of its value.

use jiter::{Jiter, JiterError};
use wide::u8x16;

/// Deeper values and longer numbers are left to the full parser.
const MAX_DEPTH: u8 = 8;
const MAX_DIGITS: usize = 40;

/// It fails unless all of `json` is one sound object. Members may then have been given already, and
/// a member may be given twice. It returns true if it has seen that no string has an escape.
#[inline]
pub(super) fn for_each_member<'a>(
    json: &'a str,
    mut take: impl FnMut(&[u8], &'a str),
) -> Result<bool, JiterError> {
    if scan_simple(json.trim_ascii_end(), &mut take).is_some() {
        return Ok(true);
    }
    parse(json, take).map(|()| false)
}

#[inline(never)]
fn parse<'a>(json: &'a str, mut take: impl FnMut(&[u8], &'a str)) -> Result<(), JiterError> {
    let mut parser = Jiter::new(json.as_bytes());
    let mut next = parser.next_object()?.map(compact_str::CompactString::from);
    while let Some(key) = next {
        let (value, start) = (parser.peek()?, parser.current_index());
        parser.known_skip(value)?;
        take(key.as_bytes(), &json[start..parser.current_index()]);
        next = parser.next_key()?.map(Into::into);
    }
    parser.finish()
}

/// Nearly all events are on one line and have no escape. A string then ends at the next quote,
/// which makes this several times faster than a parser. It gives up on anything else.
#[inline]
fn scan_simple<'a>(json: &'a str, take: &mut impl FnMut(&[u8], &'a str)) -> Option<()> {
    // Without an early exit, this compiles to vector instructions.
    if json.bytes().fold(false, |found, byte| found | (byte < b' ') | (byte == b'\\')) {
        return None;
    }
    let mut member = |key, value: &[u8], rest: &[u8]| {
        take(key, json.get(json.len() - value.len()..json.len() - rest.len())?);
        Some(())
    };
    object(json.as_bytes(), MAX_DEPTH, &mut member)?.is_empty().then_some(())
}

// Each of the following takes a text that begins with what it is named for, and returns the rest.

/// `member` is given each key, and the text from its value on and after its value.
#[inline(always)]
fn object<'a>(
    text: &'a [u8],
    depth: u8,
    member: &mut impl FnMut(&'a [u8], &'a [u8], &'a [u8]) -> Option<()>,
) -> Option<&'a [u8]> {
    list(text, *b"{}", |text| {
        let (key, rest) = string(text)?;
        let start = separator(rest, b':')?;
        let rest = value(start, depth)?;
        member(key, start, rest).map(|()| rest)
    })
}

#[inline(always)]
fn list<'a>(
    text: &'a [u8],
    [open, close]: [u8; 2],
    mut item: impl FnMut(&'a [u8]) -> Option<&'a [u8]>,
) -> Option<&'a [u8]> {
    let mut text = byte(text, open)?;
    if let Some(rest) = byte(text, close) {
        return Some(rest);
    }
    loop {
        let rest = item(text)?;
        let Some(next) = separator(rest, b',') else { return byte(rest, close) };
        text = next;
    }
}

#[inline(always)]
fn value(text: &[u8], depth: u8) -> Option<&[u8]> {
    match text.first()? {
        b'"' => Some(string(text)?.1),
        b'-' | b'0'..=b'9' => number(text),
        _ => other_value(text, depth.checked_sub(1)?),
    }
}

fn other_value(text: &[u8], depth: u8) -> Option<&[u8]> {
    match text.first()? {
        b'{' => object(text, depth, &mut |_, _, _| Some(())),
        b'[' => list(text, *b"[]", |item| value(item, depth)),
        b't' => text.strip_prefix(b"true"),
        b'f' => text.strip_prefix(b"false"),
        _ => text.strip_prefix(b"null"),
    }
}

/// Also returns what is between its quotes.
#[inline(always)]
fn string(text: &[u8]) -> Option<(&[u8], &[u8])> {
    let text = byte(text, b'"')?;
    let (inside, rest) = text.split_at_checked(position(text, b'"')?)?;
    Some((inside, rest.get(1..)?))
}

/// One with an exponent is refused by whatever is expected next.
#[inline(always)]
fn number(text: &[u8]) -> Option<&[u8]> {
    let text = byte(text, b'-').unwrap_or(text);
    let rest = byte(text, b'0').or_else(|| digits(text))?;
    byte(rest, b'.').map_or(Some(rest), digits)
}

#[inline(always)]
fn digits(text: &[u8]) -> Option<&[u8]> {
    let count = text.iter().take_while(|byte| byte.is_ascii_digit()).count();
    (1..=MAX_DIGITS).contains(&count).then(|| &text[count..])
}

/// Python writes a space after it.
#[inline(always)]
fn separator(text: &[u8], wanted: u8) -> Option<&[u8]> {
    let rest = byte(text, wanted)?;
    Some(byte(rest, b' ').unwrap_or(rest))
}

#[inline(always)]
fn byte(text: &[u8], wanted: u8) -> Option<&[u8]> {
    text.split_first().filter(|(first, _)| **first == wanted).map(|(_, rest)| rest)
}

/// `memchr` for texts so short that calling it would take longer than the search.
#[inline(always)]
fn position(bytes: &[u8], wanted: u8) -> Option<usize> {
    let mut rest = bytes;
    while let Some((&chunk, after)) = rest.split_first_chunk() {
        let found = u8x16::from_array(chunk).simd_eq(u8x16::splat(wanted)).to_bitmask();
        if found != 0 {
            return Some(bytes.len() - rest.len() + found.trailing_zeros() as usize);
        }
        rest = after;
    }
    Some(bytes.len() - rest.len() + rest.iter().position(|&byte| byte == wanted)?)
}

#[cfg(test)]
mod tests {
    use super::*;

    const LINE: &str = r#"{"a":"é, long: }", "n": -10.25,"z":0,"m":{"l":[1,[],{},true,null,"x"],"f":false},"":""}"#;

    /// Every change of one byte into one that means something in JSON, and every removal.
    #[test]
    fn what_the_scanner_takes_the_parser_takes_in_the_same_way() {
        let mut taken = 0;
        for (at, old) in LINE.char_indices() {
            for new in r#"" \ { } [ ] , : . - 0 7 e t"#.split(' ').chain(["", " ", "\n"]) {
                let line = [&LINE[..at], new, &LINE[at + old.len_utf8()..]].concat();
                let (mut scanned, mut parsed) = (Vec::new(), Vec::new());
                if scan_simple(&line, &mut |key, it| scanned.push((key.to_owned(), it))).is_some() {
                    parse(&line, |key, it| parsed.push((key.to_owned(), it))).expect(&line);
                    assert_eq!(scanned, parsed, "{line}");
                    taken += 1;
                }
            }
        }
        assert!(taken > 200, "{taken}");
    }
}
