//! Keeps texts and names within their limits.
//!
//! A name past its limit is replaced by its beginning and a digest of all of it. So it takes
//! bounded memory, still pairs by its full value, and is the only kind that is longer than the
//! limit.

use opentelemetry::TraceId;

use super::ids::trace_id;

const DIGEST_DIGITS: usize = 32;

/// The longest beginning of `text` that has whole characters and at most `limit` bytes.
pub(super) fn prefix(text: &str, limit: usize) -> &str {
    &text[..text.floor_char_boundary(limit)]
}

/// Cuts `text` to `limit` bytes, gives back the memory, and says whether it was too long.
pub(super) fn cut(text: &mut String, limit: usize) -> bool {
    let too_long = text.len() > limit;
    if too_long {
        *text = prefix(text, limit).to_owned();
    }
    too_long
}

/// Shortens a name that is longer than `limit`.
#[cold]
pub(super) fn shorten_name(name: &mut String, limit: usize) {
    *name = format!("{}{}", prefix(name, limit), trace_id(name));
}

/// What to show of a name that was shortened, or `None` if it is whole.
pub(super) fn shortened(name: &str, limit: usize) -> Option<&str> {
    Some(split(name, limit)?.0)
}

/// The trace id of a run, from its id whether shortened or whole.
pub(super) fn run_trace_id(run_id: &str, limit: usize) -> TraceId {
    split(run_id, limit)
        .and_then(|(_, digest)| TraceId::from_hex(digest).ok())
        .unwrap_or_else(|| trace_id(run_id))
}

fn split(name: &str, limit: usize) -> Option<(&str, &str)> {
    if name.len() <= limit {
        return None;
    }
    name.split_at_checked(name.len().checked_sub(DIGEST_DIGITS)?)
}
