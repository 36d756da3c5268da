//! All the spans that were read: each once, and a group at a time. A group is a trace, with
//! what [`regroup`] has added to it.

use std::ops::ControlFlow;

use xxhash_rust::xxh3::xxh3_64;

use super::sort::{Records, Sorted, Sorter};
use super::{Account, regroup};
use crate::model::span::{Flags, Role, Span};
use crate::util::parallel::map_in_order;

/// A trace has to fit in memory, where a span takes about 600 bytes.
const MAX_TRACE_SPANS: usize = 1_500_000;
const TOO_LARGE: &str =
    "a trace has over 1,500,000 spans, so it was read in parts that count apart";

/// Whole traces go to a thread in batches of about this size.
const BATCH_BYTES: usize = 128 << 10;

/// Traces come in an order that is random, but always the same.
#[inline]
pub(super) fn group_of(trace: u128) -> u64 {
    xxh3_64(&trace.to_le_bytes())
}

/// What kinds of spans some input has.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Seen {
    pub(super) flags: Flags,
    pub(super) has_own_calls: bool,
    pub(super) has_other_calls: bool,
}

/// Spans while they are read.
#[derive(Debug, Default)]
pub(super) struct SpanSorter {
    sorter: Sorter,
    seen: Seen,
}

impl SpanSorter {
    /// The key puts a trace's spans together, and the copies of a span next to each other.
    #[inline]
    pub(super) fn add(&mut self, span: &Span) {
        self.seen.flags |= span.flags;
        self.seen.has_own_calls |= span.role == Role::Call && span.is_ours();
        self.seen.has_other_calls |= span.role == Role::Call && !span.is_ours();
        self.sorter.records().push((group_of(span.trace), span.id), span);
    }

    pub(super) fn finish(self, account: Account, own_only: bool) -> Spans {
        let mut spans = Spans { sorted: self.sorter.finish(), account };
        if regroup::is_needed(self.seen) {
            let trouble;
            (spans.sorted, trouble) = regroup::regroup(&spans, own_only);
            trouble.into_iter().for_each(|reason| spans.account.mark_partial(reason));
        }
        spans
    }
}

#[derive(Debug)]
pub(crate) struct Spans {
    sorted: Sorted,
    pub(crate) account: Account,
}

impl Spans {
    /// Applies `work` to the spans of each group, on all cores, and hands over the results, always
    /// in the same order. Returns the reasons, besides those of its account, why they may be wrong.
    pub(crate) fn for_each_group<T: Send>(
        &self,
        work: impl Fn(Vec<Span>) -> T + Sync,
        mut take: impl FnMut(T),
    ) -> Vec<String> {
        let work_on = |batch: Records| -> Vec<T> {
            let traces = batch.index.chunk_by(|a, b| a.0.0 == b.0.0).map(|trace| {
                let mut spans = Vec::with_capacity(trace.len());
                spans.extend(trace.iter().filter_map(|(_, place)| decode(batch.get(place))));
                spans
            });
            traces.map(&work).collect()
        };
        let trouble = map_in_order(
            |send| self.batches(send),
            work_on,
            |results| results.into_iter().for_each(&mut take),
        );
        trouble.into_iter().collect()
    }

    /// Cuts the spans into batches between traces, and keeps one copy of each.
    fn batches(&self, send: &mut dyn FnMut(Records, usize)) -> Option<String> {
        let (mut batch, mut trouble) = (Records::default(), None);
        let mut flush = |batch: &mut Records| {
            let size = batch.size();
            send(batch.take(), size);
        };
        let read = self.sorted.for_each(|key, span| {
            match batch.index.last() {
                Some((last, place)) if *last == key => {
                    if !is_more_complete(span, batch.get(place)) {
                        return ControlFlow::Continue(());
                    }
                    batch.pop();
                }
                Some((last, _)) if last.0 != key.0 && batch.size() >= BATCH_BYTES => {
                    flush(&mut batch)
                }
                Some(_) if batch.index.len() >= MAX_TRACE_SPANS => {
                    trouble = Some(TOO_LARGE.to_owned());
                    flush(&mut batch);
                }
                _ => {}
            }
            batch.push_bytes(key, span);
            ControlFlow::Continue(())
        });
        flush(&mut batch);
        read.err()
            .map(|error| format!("a temporary file could not be read back: {error}"))
            .or(trouble)
    }
}

/// Between copies that are as complete, their bytes decide, so that their order does not.
fn is_more_complete(one: &[u8], other: &[u8]) -> bool {
    let rank = |copy| (decode(copy).map(|span| span.completeness()), copy.len(), copy);
    one != other && rank(one) > rank(other)
}

/// `None` only if the temporary file was damaged.
fn decode(span: &[u8]) -> Option<Span> {
    borsh::from_slice(span).ok()
}
