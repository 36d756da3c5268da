//! Ids that follow from what a span is, so that the same input always gives the same trace.
//!
//! Stored spans depend on these derivations: a replay must never give an old span a new id.

use opentelemetry::{SpanId, TraceId};
use xxhash_rust::xxh3::{xxh3_64_with_seed, xxh3_128_with_seed};

use crate::pairing::timeline::{CallIdentity, Subject};
use crate::trace_id;
use crate::util::clock::Nanos;
use crate::util::text::prefix;

const DIGEST_DIGITS: usize = 32;

pub(crate) fn span_id(
    subject: Subject<'_>,
    parent: SpanId,
    start: Nanos,
    tie_break: u32,
) -> SpanId {
    let parent = u64::from_be_bytes(parent.to_bytes());
    let of_name = |name: &str, seed| xxh3_64_with_seed(name.as_bytes(), seed);
    let of_call = |call: &CallIdentity| {
        of_name(call.id.as_deref().unwrap_or_default(), of_name(&call.tool, parent))
    };
    let (kind, identity, attempt) = match subject {
        Subject::Run(run) => (0, of_name(run.id, parent), 0),
        Subject::Call(CallIdentity { span_id: Some(id), .. }) => return id.get().into(),
        Subject::Call(call) => (1, of_call(call), 0),
        Subject::Phase { phase, attempt, .. } => (2, of_name(phase, parent), attempt),
        Subject::LateError(_) => (3, parent, 0),
        Subject::ModelCall(call) => (4, of_call(call), 0),
    };
    let numbers = u128::from(start) << 64 | u128::from(attempt) << 32 | u128::from(tie_break);
    // Zero is no valid id.
    xxh3_64_with_seed(&numbers.to_le_bytes(), identity.wrapping_add(kind)).max(1).into()
}

/// The id of the `number`th notice of a span.
pub(crate) fn notice_id(span: SpanId, number: u32) -> SpanId {
    xxh3_64_with_seed(&span.to_bytes(), number.into()).max(1).into()
}

/// The trace id of a span that has no parent.
pub(crate) fn root_trace_id(
    run_id: &str,
    name_bytes: usize,
    span: SpanId,
    start: Nanos,
) -> TraceId {
    if run_id.is_empty() {
        return xxh3_128_with_seed(&span.to_bytes(), start).max(1).into();
    }
    split(run_id, name_bytes)
        .and_then(|(_, digest)| TraceId::from_hex(digest).ok())
        .unwrap_or_else(|| trace_id(run_id))
}

/// Replaces a name that is longer than `limit` by its beginning and the [`trace_id`] of all of it.
/// So it takes bounded memory, still pairs by its full value, and is known by being over the limit.
#[cold]
pub(crate) fn shorten_name(name: &mut String, limit: usize) {
    *name = format!("{}{}", prefix(name, limit), trace_id(name));
}

/// What to show of a name that was shortened, or `None` if it is whole.
pub(crate) fn shortened(name: &str, limit: usize) -> Option<&str> {
    Some(split(name, limit)?.0)
}

fn split(name: &str, limit: usize) -> Option<(&str, &str)> {
    if name.len() <= limit {
        return None;
    }
    name.split_at_checked(name.len().checked_sub(DIGEST_DIGITS)?)
}
