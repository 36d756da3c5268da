//! Small operations on text.

/// Stands where a secret was.
pub(crate) const REDACTED: &str = "[redacted]";

/// The longest beginning of `text` that has whole characters and at most `limit` bytes.
pub(crate) fn prefix(text: &str, limit: usize) -> &str {
    &text[..text.floor_char_boundary(limit)]
}

/// The last `limit` bytes of `text`, cut at a character boundary.
pub(crate) fn suffix(text: &str, limit: usize) -> &str {
    &text[text.ceil_char_boundary(text.len().saturating_sub(limit))..]
}

/// Cuts `text` to `limit` bytes, gives back the memory, and says whether it was too long.
pub(crate) fn cut(text: &mut String, limit: usize) -> bool {
    let too_long = text.len() > limit;
    if too_long {
        *text = prefix(text, limit).to_owned();
    }
    too_long
}

/// Such as `1 run` or `2,643 spans`.
pub(crate) fn plural(count: u64, noun: &str) -> String {
    let mut digits = count.to_string();
    (1..digits.len()).rev().skip(2).step_by(3).for_each(|at| digits.insert(at, ','));
    format!("{digits} {noun}{}", if count == 1 { "" } else { "s" })
}
