//! Brings together the spans of a run that lie in several traces.
//!
//! Most input needs none of this. Where it does, the spans are sorted once more: the traces of one
//! conversation into one group, and each call that is another's twin under that twin.

mod matching;

use xxhash_rust::xxh3::xxh3_64;

use self::matching::{Guest, Matcher};
use super::sort::{Sorted, Sorter};
use super::spans::{Seen, Spans, group_of};
use crate::model::span::{Flags, Role, Span};

/// Spans under the keys of their groups.
#[derive(Default)]
struct Groups {
    sorter: Sorter,
    count: u64,
}

impl Groups {
    fn add(&mut self, group: u64, spans: &[Span]) {
        for span in spans {
            self.count += 1;
            self.sorter.records().push((group, self.count), span);
        }
    }
}

pub(super) fn is_needed(seen: Seen) -> bool {
    seen.flags.intersects(Flags::JOINED | Flags::DEFERRED | Flags::RUNLESS)
        || (seen.has_own_calls && seen.has_other_calls)
}

/// Also returns the reasons why the result may be wrong.
pub(super) fn regroup(spans: &Spans, own_only: bool) -> (Sorted, Vec<String>) {
    let (mut groups, mut matcher) = (Groups::default(), Matcher::default());
    let mut trouble = spans.for_each_group(
        |spans| divide(spans, own_only),
        |Divided { group, staying, guests }| {
            let is_host = |it: &&Span| it.role == Role::Call && !it.is_ours() && !own_only;
            staying.iter().filter(is_host).for_each(|host| matcher.add_host(group, host));
            guests.into_iter().for_each(|guest| matcher.add_guest(guest));
            groups.add(group, &staying);
        },
    );
    let matched = matcher.finish(|guest| groups.add(guest.group, &guest.spans));
    trouble.extend(matched.err().map(|error| format!("calls could not be matched: {error}")));
    (groups.sorter.finish(), trouble)
}

/// The spans of a trace.
struct Divided {
    group: u64,
    staying: Vec<Span>,
    guests: Vec<Guest>,
}

fn divide(spans: Vec<Span>, own_only: bool) -> Divided {
    let runless = spans.iter().filter(|it| it.has(Flags::RUNLESS) && !it.conversation().is_empty());
    let group = match runless.min_by_key(|span| (span.start, span.id)) {
        Some(first) => xxh3_64(first.conversation().as_bytes()),
        None => spans.first().map_or(0, |span| group_of(span.trace)),
    };

    let under_ours = branches(&spans, |span| span.role == Role::Call && span.is_ours());
    let outside = || spans.iter().zip(&under_ours).filter(|it| it.1.is_none()).map(|it| it.0);
    let has_other_work = !own_only && outside().any(|span| span.is_work() && !span.is_ours());
    let has_our_run = outside().any(|span| span.role == Role::Run && span.is_ours());
    // Where the host's work is in the same trace, the tree finds the twins.
    let tops = match has_other_work {
        true => branches(&spans, |span| span.has(Flags::DEFERRED)),
        false => under_ours,
    };

    let (mut staying, mut leaving) = (Vec::new(), Vec::new());
    for (index, (span, top)) in spans.into_iter().zip(tops).enumerate() {
        match top {
            Some(top) => leaving.push(((top, index != top), span)),
            None => staying.push(span),
        }
    }
    leaving.sort_by_key(|it| it.0);
    let mut guests = Vec::<Guest>::new();
    for ((_, is_below), mut span) in leaving {
        match guests.last_mut() {
            Some(guest) if is_below => guest.spans.push(span),
            // Its host's spans are not in the input, so it goes back to its own run.
            _ if span.has(Flags::JOINED) && !has_our_run => {
                let trace = u128::from_be_bytes(crate::trace_id(span.run_id()).to_bytes());
                span.parent = 0;
                guests.push(Guest { group: group_of(trace), spans: vec![span] });
            }
            _ => guests.push(Guest { group, spans: vec![span] }),
        }
    }
    Divided { group, staying, guests }
}

/// For each span, the first one that `is_top` among itself and those above it.
fn branches(spans: &[Span], is_top: impl Fn(&Span) -> bool) -> Vec<Option<usize>> {
    let mut by_parent: Vec<_> = spans.iter().map(|span| span.parent).zip(0..).collect();
    by_parent.sort_unstable();
    let mut tops: Vec<_> = (0..spans.len()).filter(|&it| is_top(&spans[it])).collect();
    tops.sort_by_key(|&it| (spans[it].start, std::cmp::Reverse(spans[it].end)));

    let mut found = vec![None; spans.len()];
    for top in tops {
        let mut stack = Vec::from_iter(found[top].is_none().then_some(top));
        while let Some(index) = stack.pop() {
            found[index] = Some(top);
            let first = by_parent.partition_point(|it| it.0 < spans[index].id);
            let children = by_parent[first..].iter().take_while(|it| it.0 == spans[index].id);
            stack.extend(children.map(|it| it.1).filter(|&child| found[child].is_none()));
        }
    }
    found
}
