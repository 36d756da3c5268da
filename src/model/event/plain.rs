//! The quick way to the outline of a plain event, which is what most lines of a log are.
//!
//! Such an event is one line with no escape, so a string ends at the next quote. It is progress, or
//! the start or the end of a call, with nothing to scrub or to count. On anything else this gives up,
//! and the full parser decides.

use jiff::civil::DateTime;
use jiff::tz::Offset;
use wide::u8x16;

use super::log_time::TIME_KEYS;
use super::outline::{About, Edge, Outline, Wanted};
use super::{PHASE_ID, WAITING, time};
use crate::Limits;
use crate::util::clock::{MILLISECOND, Nanos};

/// Deeper values and longer numbers are left to the full parser.
const MAX_DEPTH: u8 = 8;
const MAX_DIGITS: usize = 20;

/// The keys that would give a plain event more to say, or another time.
const OTHER_KEYS: [&str; 8] =
    ["error", "outcome", PHASE_ID, WAITING, "traceparent", "args", "r#type", "name"];

#[inline]
pub(super) fn outline<'a>(json: &'a str, wanted: &impl Wanted) -> Option<Outline<'a>> {
    if has_escape(json.as_bytes())? {
        return None;
    }
    let [mut kind, mut run, mut id, mut tool, mut phase, mut status, mut time] = [&[][..]; 7];
    let [mut marker, mut duration, mut metadata, mut arguments] = [&[][..]; 4];
    let rest = list(json.as_bytes(), *b"{}", |text| {
        // Comparing with a known key is quicker than looking for the end of this one.
        macro_rules! known {
            ($($key:literal => $field:ident),*) => {$(
                if let Some(start) = text.strip_prefix(concat!('"', $key, "\":").as_bytes()) {
                    let start = byte(start, b' ').unwrap_or(start);
                    let rest = value(start, MAX_DEPTH)?;
                    $field = &start[..start.len() - rest.len()];
                    return Some(rest);
                }
            )*};
        }
        known!(
            "run_id" => run, "type" => kind, "timestamp" => time, "tool_use_id" => id, "tool_name" => tool,
            "phase" => phase, "status" => status, "dispatch_elapsed_ms" => marker, "metadata" => metadata,
            "duration_ms" => duration, "tool_args" => arguments
        );
        let (key, rest) = string(text)?;
        let is_harmless = !OTHER_KEYS.iter().chain(&TIME_KEYS).any(|it| it.as_bytes() == key);
        value(separator(rest, b':').filter(|_| is_harmless)?, MAX_DEPTH)
    })?;

    let (about, edge, millis) = match (kind, status) {
        (b"" | br#""progress""#, _) if marker.is_empty() => return None,
        (b"" | br#""progress""#, br#""started""#) => (About::Phase, Edge::Start, marker),
        (b"" | br#""progress""#, br#""running""#) => (About::Phase, Edge::Inside, marker),
        (b"" | br#""progress""#, br#""completed""#) => (About::Phase, Edge::End, marker),
        (br#""tool_start""#, _) => (About::Call, Edge::Start, &[][..]),
        (br#""tool_end""#, _) => (About::Call, Edge::End, duration),
        _ => return None,
    };
    let text =
        |part: &[u8]| json.get(part.as_ptr().addr() - json.as_ptr().addr()..)?.get(..part.len());
    let name = |part| text(unquoted(part).filter(|it| it.len() <= Limits::DEFAULT_NAME_BYTES)?);
    let run = name(run)?;
    let has_more = !rest.trim_ascii().is_empty()
        || (!metadata.is_empty()
            && text(metadata).is_none_or(|it| wanted.metadata(run, about, it)))
        || (!arguments.is_empty() && text(arguments).is_none_or(|it| wanted.arguments(it)));
    if has_more || time.is_empty() {
        return None;
    }
    let tool =
        if (about, edge) == (About::Call, Edge::End) && tool.is_empty() { "" } else { name(tool)? };
    let time = unquoted(time).unwrap_or(time);
    Some(Outline {
        time: Some(in_utc(time).or_else(|| time::unix_nanos(text(time)?).ok())?),
        phase: if about == About::Phase { name(phase)? } else { "" },
        marker: if millis.is_empty() { None } else { Some(whole(millis)? * MILLISECOND) },
        ..Outline::new(about, edge, [run, name(id)?, tool], None)
    })
}

/// Control characters count too. `None` if it is too short to be an event.
#[inline(always)]
fn has_escape(json: &[u8]) -> Option<bool> {
    let odd = |chunk: &[u8; 16]| {
        let bytes = u8x16::from_array(*chunk);
        bytes.simd_eq(u8x16::splat(b'\\')) | bytes.min(u8x16::splat(b' ' - 1)).simd_eq(bytes)
    };
    let chunks = json.as_chunks().0.iter();
    Some(chunks.fold(odd(json.last_chunk()?), |found, chunk| found | odd(chunk)).any())
}

#[inline(always)]
fn unquoted(json: &[u8]) -> Option<&[u8]> {
    json.strip_prefix(b"\"")?.strip_suffix(b"\"")
}

/// A number of up to nine digits.
#[inline(always)]
fn whole(digits: &[u8]) -> Option<u64> {
    let add = |sum, digit: &u8| digit.is_ascii_digit().then(|| sum * 10 + u64::from(digit - b'0'));
    Some(digits).filter(|it| (1..=9).contains(&it.len()))?.iter().try_fold(0, add)
}

/// A time in the form that most writers use: `2026-01-02T03:04:05.678Z`.
#[inline(always)]
fn in_utc(text: &[u8]) -> Option<Nanos> {
    let (
        &[y0, y1, y2, y3, b'-', m0, m1, b'-', d0, d1, b'T', h0, h1, b':', n0, n1, b':', s0, s1],
        rest,
    ) = text.split_first_chunk()?
    else {
        return None;
    };
    let nanos = match rest {
        b"Z" => 0,
        [b'.', digits @ .., b'Z'] => whole(digits)? * 10_u64.pow(9 - digits.len() as u32),
        _ => return None,
    };
    let two = |digits: [u8; 2]| whole(&digits).map(|number| number as i8);
    let year = whole(&[y0, y1, y2, y3]).filter(|year| (1970..2262).contains(year))? as i16;
    let (month, day) = (two([m0, m1])?, two([d0, d1])?);
    let time = DateTime::new(year, month, day, two([h0, h1])?, two([n0, n1])?, two([s0, s1])?, 0);
    let seconds = Offset::UTC.to_timestamp(time.ok()?).ok()?.as_second();
    Some(Nanos::try_from(seconds).ok()? * 1_000 * MILLISECOND + nanos)
}

// Each of the following takes a text that begins with what it is named for, and returns the rest.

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
        b'{' => list(text, *b"{}", |member| {
            let (key, rest) = string(member)?;
            let has_meaning = key == PHASE_ID.as_bytes() || key == WAITING.as_bytes();
            value(separator(rest, b':').filter(|_| !has_meaning)?, depth)
        }),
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
    use super::super::outline;
    use super::*;

    const LINES: [&str; 3] = [
        r#"{"timestamp":"2026-01-02T03:04:05.678Z", "run_id":"é, long: }","tool_use_id":"c","tool_name":"t","phase":"p","status":"started","dispatch_elapsed_ms":70,"metadata":{"l":[1,[],{},true,null,-10.25]}}"#,
        r#"{"type":"tool_start","timestamp":1767225600000,"run_id":"r","tool_use_id":"","tool_name":"t","tool_args":{"q":"x"},"z":0}"#,
        r#"{"type":"tool_end","timestamp":1767225600.5,"run_id":"r","tool_use_id":"c","duration_ms":17}"#,
    ];

    struct Nothing;

    impl Wanted for Nothing {
        fn metadata(&self, _: &str, _: About, _: &str) -> bool {
            false
        }

        fn arguments(&self, _: &str) -> bool {
            false
        }
    }

    /// Every change of one byte into one that means something in JSON, and every removal.
    #[test]
    fn what_it_takes_the_parser_takes_in_the_same_way() {
        let mut taken = 0;
        for (sound, (at, old)) in
            LINES.iter().flat_map(|it| it.char_indices().map(move |c| (it, c)))
        {
            for new in r#"" \ { } [ ] , : . - 0 7 e t"#.split(' ').chain(["", " ", "\n"]) {
                let line = [&sound[..at], new, &sound[at + old.len_utf8()..]].concat();
                let Some(quick) = outline(&line, &Nothing) else { continue };
                let check =
                    |full: Outline<'_>| assert_eq!(Outline { json: None, ..full }, quick, "{line}");
                outline::parse(&line, None, &Nothing, check).expect(&line);
                taken += 1;
            }
        }
        assert!(taken > 1_000, "{taken}");
    }
}
