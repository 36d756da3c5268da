//! Stands in for the spans that a trace lacks because they are still open, as its notices show.

use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};

use crate::model::event::Outcome;
use crate::model::names::{operation, titled};
use crate::model::span::{Flags, Role, Span, Text};
use crate::util::clock::{MILLISECOND, Nanos};

/// How long a notice may take to arrive. Tempo hides the last 30 seconds.
const GRACE: Nanos = 45_000 * MILLISECOND;

/// Adds each span that has a notice and has not come, and the call and the run above it.
pub(super) fn add_open_spans(spans: &mut Vec<Span>, now: Nanos) {
    let mut notices: Vec<_> = spans.iter().filter(|span| span.role == Role::Notice).collect();
    if notices.is_empty() {
        return;
    }
    let present: HashSet<_> = spans.iter().map(|span| span.id).chain([0]).collect();
    notices.retain(|notice| !present.contains(&notice.parent));
    notices.sort_by_key(|notice| (notice.start, notice.id));
    let Some(newest) = notices.last().map(|notice| open_span(notice, now)) else { return };
    let latest: BTreeMap<_, _> =
        notices.into_iter().map(|notice| (notice.parent, notice)).collect();
    let mut open: Vec<_> = latest.into_values().map(|notice| open_span(notice, now)).collect();

    spans.append(&mut open);
    add_parents(spans, &newest, Role::Call);
    add_parents(spans, &newest, Role::Run);
}

/// The span that a notice is about, up to that notice.
fn open_span(notice: &Span, now: Nanos) -> Span {
    let age = notice.open_ms[0].saturating_mul(MILLISECOND);
    let name = notice.name().strip_prefix(operation::NOTICE).unwrap_or(notice.name());
    let mut span = Span {
        id: notice.parent,
        parent: 0,
        start: notice.start.saturating_sub(age),
        outcome: Outcome::Unfinished,
        ..notice.clone()
    };
    span.set(Text::Name, name.trim_start());
    let next_notice = notice.start.saturating_add(age).saturating_add(GRACE);
    span.flags.set(Flags::RUNNING, now <= next_notice);
    span.role = span.own_role(!span.phase().is_empty());
    span
}

/// Puts each span that lacks its call, or its run, under a stand-in that is open until `newest` is.
fn add_parents(spans: &mut Vec<Span>, newest: &Span, role: Role) {
    let identity = |span: &Span| match role {
        Role::Call => [span.run_id(), span.tool(), span.call_id()].map(str::to_owned),
        _ => [span.run_id(), "", ""].map(str::to_owned),
    };
    let present: HashSet<_> = spans.iter().map(|span| span.id).collect();
    let is_orphan = |span: &Span| match (role, span.role) {
        _ if present.contains(&span.parent) || !span.is_ours() => false,
        (Role::Call, Role::Attempt) => true,
        (Role::Run, Role::Call | Role::ModelCall) => !span.run_id().is_empty(),
        _ => false,
    };
    // A parent may have a notice of its own, from before its child opened.
    let is_open = |span: &Span| span.role == role && span.outcome == Outcome::Unfinished;
    let open = spans.iter().zip(0..).filter(|(span, _)| is_open(span));
    let mut parents: HashMap<_, _> = open.map(|(span, index)| (identity(span), index)).collect();

    for index in 0..spans.len() {
        if !is_orphan(&spans[index]) {
            continue;
        }
        let child = spans[index].clone();
        let parent = *parents.entry(identity(&child)).or_insert_with(|| {
            spans.push(stand_in(&child, role));
            spans.len() - 1
        });
        spans[index].parent = spans[parent].id;
        let parent = &mut spans[parent];
        (parent.start, parent.end) = (parent.start.min(child.start), parent.end.max(newest.end));
        parent.flags.set(Flags::RUNNING, newest.has(Flags::RUNNING));
        if role == Role::Run && parent.agent().is_empty() {
            parent.set(Text::Name, &titled(operation::RUN, child.agent()));
            parent.set(Text::Agent, child.agent());
        }
    }
}

/// Its start is that of its first child, so it is `inferred`.
fn stand_in(child: &Span, role: Role) -> Span {
    let mut span = child.inferred_run(child.agent(), child.start..child.start, Outcome::Unfinished);
    (span.role, span.flags) = (role, Flags::OURS | Flags::INFERRED);
    if child.parent != 0 {
        span.id = child.parent;
    }
    if role == Role::Call {
        span.set(Text::Name, &titled(operation::CALL, child.tool()));
        span.copy(&[Text::Tool, Text::CallId], child);
    }
    span
}
