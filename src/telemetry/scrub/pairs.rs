//! Keys and their values inside text: query strings, headers, flags, embedded JSON, `Debug` output.

use std::ops::Range;

use regex::Regex;

/// Matches a key that contains one of the `hints`, up to where its value begins.
pub(super) fn finder(hints: &[String]) -> Result<Regex, regex::Error> {
    let key = format!("[A-Za-z0-9_.-]*(?i-u:{})[A-Za-z0-9_.-]*", hints.join("|"));
    let separator = r#"(?:\\*["'])?\]?[ \t]*(?:=>|[:=]|%3[ADad])[ \t]*"#;
    Regex::new(&format!(
        r"(?:((?:(?i-u:api|private|access) )?{key}){separator})|(?:(--{key})[ \t]+)"
    ))
}

pub(super) fn find(
    finder: &Regex,
    text: &str,
    names_secret: impl Fn(&str) -> bool,
    secrets: &mut Vec<Range<usize>>,
) {
    if !finder.is_match(text) {
        return;
    }
    let mut from = 0;
    while let Some(found) = finder.captures_at(text, from) {
        let (whole, key) = (found.get_match(), found.get(1).or(found.get(2)));
        from = whole.end();
        let key = key.map_or("", |key| key.as_str());
        let rest = &text.as_bytes()[from..];
        // `secret::Store` is a path, and `--password --verbose` gives no value.
        let is_no_value = (whole.as_str().ends_with(':') && rest.starts_with(b":"))
            || (key.starts_with("--") && rest.starts_with(b"--"));
        if names_secret(key) && !is_no_value {
            let value = value_in(rest, takes_whole_line(key), whole.as_str().contains(['"', '\'']));
            secrets.push(from + value.start..from + value.end);
            from += value.end;
        }
    }
}

/// These headers hold spaces and separators in their values.
fn takes_whole_line(key: &str) -> bool {
    let key = key.to_ascii_lowercase();
    key.ends_with("authorization") || key.ends_with("cookie")
}

/// The value at the start of `text`. Both ends are at ASCII bytes or at the end.
fn value_in(text: &[u8], whole_line: bool, key_is_quoted: bool) -> Range<usize> {
    let mut start =
        text.iter().take_while(|byte| key_is_quoted && byte.is_ascii_whitespace()).count();
    while let Some(wrapper) = WRAPPERS.iter().find(|wrapper| text[start..].starts_with(wrapper)) {
        start += wrapper.len();
    }
    let escapes = text[start..].iter().take_while(|&&byte| byte == b'\\').count();
    match (text.get(start + escapes), escapes) {
        (Some(&quote @ (b'"' | b'\'' | b'`')), _) => {
            let start = start + escapes + 1;
            start..start + quoted_len(&text[start..], quote, escapes)
        }
        (Some(b'{' | b'['), 0) => start..start + bracketed_len(&text[start..]),
        _ if whole_line && !key_is_quoted => start..start + line_len(&text[start..]),
        _ => start..start + bare_len(&text[start..], key_is_quoted),
    }
}

/// What `Debug` puts around a value.
const WRAPPERS: [&[u8]; 2] = [b"Some(", b"String("];

/// Up to the closing quote. JSON inside JSON closes with as many `escapes` as it opened with.
fn quoted_len(text: &[u8], quote: u8, escapes: usize) -> usize {
    let mut backslashes = 0;
    for (index, &byte) in text.iter().enumerate() {
        if byte == quote && backslashes % (2 * escapes + 2) == escapes {
            return index - escapes;
        }
        backslashes = if byte == b'\\' { backslashes + 1 } else { 0 };
    }
    text.len()
}

fn bracketed_len(text: &[u8]) -> usize {
    let (mut depth, mut index) = (0_usize, 0);
    while let Some(&byte) = text.get(index) {
        index += 1;
        match byte {
            b'{' | b'[' => depth += 1,
            b'}' | b']' if depth <= 1 => return index,
            b'}' | b']' => depth -= 1,
            b'"' | b'\'' => {
                let before = text[..index - 1].iter().rev();
                let escapes = before.take_while(|&&byte| byte == b'\\').count();
                index += quoted_len(&text[index..], byte, escapes) + escapes + 1;
            }
            _ => {}
        }
    }
    text.len()
}

/// To the end of the line, or of the quotes that the whole header is in.
fn line_len(text: &[u8]) -> usize {
    let mut index = 0;
    while let Some(&byte) = text.get(index) {
        match byte {
            b'"' if text[..index].ends_with(b"=") => {
                index += quoted_len(&text[index + 1..], byte, 0) + 2;
            }
            b'\n' | b'\r' | b'"' | b'\'' => return index,
            _ => index += 1,
        }
    }
    text.len()
}

/// To the next space or the next pair. Other punctuation may be part of a password.
fn bare_len(text: &[u8], in_json: bool) -> usize {
    let ends_at = |index: usize| match text[index] {
        b',' | b'}' | b']' if in_json => true,
        b'&' | b';' | b',' => starts_pair(&text[index + 1..]),
        b'"' | b'\'' => !text.get(index + 1).is_some_and(u8::is_ascii_alphanumeric),
        byte => byte.is_ascii_whitespace(),
    };
    let word = &text[..(0..text.len()).find(|&index| ends_at(index)).unwrap_or(text.len())];
    word.len() - word.iter().rev().take_while(|byte| b",;)\\".contains(byte)).count()
}

fn starts_pair(text: &[u8]) -> bool {
    let is_key = |byte: &&u8| byte.is_ascii_alphanumeric() || b"_.-".contains(byte);
    let key = text.iter().take_while(is_key).count();
    key > 0 && text.get(key) == Some(&b'=')
}
