//! Finds where a value ends, in text whose language is unknown. In doubt it takes more.

use std::ops::Range;

use super::values::MAX_JUDGED;

/// What the key says of the text around it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Syntax {
    /// The key was in quotes.
    Json,
    /// The value may hold spaces and separators.
    Header,
    /// The key was a tag.
    Element,
    /// The pair came after a `;`, so the value may hold spaces up to the next.
    ConnectionString,
    Plain,
}

/// What `Debug` puts around a value.
const WRAPPERS: [&[u8]; 2] = [b"Some(", b"String("];

/// The indented lines of a YAML block value, if `text` begins with one. The key came after `before`.
pub(super) fn of_block(before: &str, text: &str) -> Option<Range<usize>> {
    let body = text.trim_start_matches(['|', '>', '-', '+', '\r']).strip_prefix('\n')?;
    let indent = |line: &str| line.len() - line.trim_start_matches(' ').len();
    let key_indent = indent(before.rsplit('\n').next()?);
    let lines = body.split_inclusive('\n');
    let lines = lines.take_while(|line| indent(line) > key_indent || line.trim().is_empty());
    let block = body[..lines.map(str::len).sum()].trim_end();
    let start = text.len() - body.len();
    (!block.is_empty()).then(|| start + indent(block)..start + block.len())
}

/// The value at the start of `text`. Both ends are at ASCII bytes or at the end.
pub(super) fn of_value(text: &[u8], syntax: Syntax) -> Range<usize> {
    let run = |from: usize, of: fn(&u8) -> bool| {
        from + text[from..].iter().take_while(|&byte| of(byte)).count()
    };
    if syntax == Syntax::Element {
        let end = run(0, |byte| *byte != b'<');
        // A character takes up to 4 bytes, so this is a text that fills the view.
        let is_long = end + 4 > MAX_JUDGED;
        return if is_long || text[end..].starts_with(b"</") { 0..end } else { 0..0 };
    }
    let mut start = if syntax == Syntax::Json { run(0, u8::is_ascii_whitespace) } else { 0 };
    while let Some(wrapper) = WRAPPERS.iter().find(|wrapper| text[start..].starts_with(wrapper)) {
        start = run(start + wrapper.len(), u8::is_ascii_whitespace);
    }

    // A word may lead up to the value: `b'x'`, `Secret { .. }`, `str = "x"`.
    let mut word = run(start, |byte| byte.is_ascii_alphabetic() || *byte == b'_');
    if word > start && text[word..].starts_with(b" = ") {
        word += " = ".len();
    } else if word > start && text[word..].starts_with(b" {") {
        word += " ".len();
    }
    let escapes = run(word, |byte| *byte == b'\\') - word;
    // After any other word, a quote closes the text that the pair is in.
    let may_open = matches!(&text[start..word], b"" | b"b" | b"f" | b"r" | b"u" | [.., b' ']);
    match (text.get(word + escapes), escapes) {
        (Some(&quote @ (b'"' | b'\'' | b'`')), _) if may_open => {
            let inside = word + escapes + 1;
            let end = inside + quoted_len(&text[inside..], quote, escapes);
            if word == start { inside..end } else { start..text.len().min(end + escapes + 1) }
        }
        (Some(b'{' | b'[' | b'('), 0) => {
            // Text right after the closing bracket may be more of a password.
            let end = word + bracketed_len(&text[word..]);
            start..end + bare_len(&text[end..], syntax == Syntax::Json)
        }
        _ if syntax == Syntax::Header => start..start + line_len(&text[start..]),
        _ => {
            let end = word + bare_len(&text[word..], syntax == Syntax::Json);
            let more = (syntax == Syntax::ConnectionString)
                .then(|| run(end, |byte| !b";=\n\"'".contains(byte)))
                .filter(|&more| text.get(more) == Some(&b';'));
            start..more.unwrap_or(end)
        }
    }
}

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
            b'{' | b'[' | b'(' => depth += 1,
            b'}' | b']' | b')' if depth <= 1 => return index,
            b'}' | b']' | b')' => depth -= 1,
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
            b'"' | b'\'' if opens_value(text, index) => {
                index += quoted_len(&text[index + 1..], byte, 0) + 2;
            }
            b'\n' | b'\r' | b'"' | b'\'' => return index,
            _ => index += 1,
        }
    }
    text.len()
}

/// Whether a quote opens a value after `=`, rather than closes one that ends in base64's padding.
fn opens_value(text: &[u8], quote: usize) -> bool {
    text[..quote].ends_with(b"=")
        && text.get(quote + 1).is_some_and(|next| !next.is_ascii_whitespace())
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
