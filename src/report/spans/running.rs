//! Stands in for the spans that a trace lacks because they are still open, as its notices show.

use std::time::SystemTime;

use compact_str::CompactString;
use foldhash::{HashMap, HashSet};
use opentelemetry::{SpanId, TraceId};

use super::model::RUNNING;
use super::{Role, Span, SpanKey};
use crate::model::event::Outcome;
use crate::model::names::operation;
use crate::model::names::titled;
use crate::pairing::ids;
use crate::util::clock::MILLISECOND;
use crate::util::clock::{Nanos, unix_nanos};

/// How long a notice may take to arrive. Tempo hides the last 30 seconds.
const GRACE: Nanos = 45_000 * MILLISECOND;

/// Adds each span that has a notice and has not come, and the call and the run above it.
pub(crate) fn add_running(spans: &mut Vec<Span>) {
    if spans.iter().all(|span| span.role != Role::Notice) {
        return;
    }
    let present: HashSet<_> = spans.iter().map(Span::key).collect();
    let mut notices: Vec<_> = spans.iter().filter(|span| span.role == Role::Notice).collect();
    notices.sort_by_key(|notice| notice.start);
    let latest: HashMap<_, _> =
        notices.into_iter().filter_map(|it| Some((it.parent_key()?, it))).collect();
    let missing = latest.into_iter().filter(|(key, _)| !present.contains(key));
    let mut open: Vec<_> = missing.map(|(key, notice)| span_from_notice(key, notice)).collect();
    open.sort_by_key(|span| (span.end, span.id.to_bytes()));

    let newest: HashMap<_, _> = open.iter().map(|span| (span.trace_id, span.clone())).collect();
    spans.append(&mut open);
    add_parents(spans, &newest, Role::Call);
    add_parents(spans, &newest, Role::Run);
}

/// The span that a notice is about, up to that notice.
fn span_from_notice(key: SpanKey, notice: &Span) -> Span {
    let age = notice.open_ms.unwrap_or_default()[0].saturating_mul(MILLISECOND);
    let next_due = notice.start.saturating_add(age).saturating_add(GRACE);
    let is_overdue = next_due < unix_nanos(SystemTime::now());
    let mut span = Span {
        id: key.1,
        parent_id: SpanId::INVALID,
        name: notice
            .name
            .strip_prefix(operation::NOTICE)
            .unwrap_or(&notice.name)
            .trim_start()
            .into(),
        start: notice.start.saturating_sub(age),
        outcome: Some(if is_overdue { Outcome::Unfinished.as_str() } else { RUNNING }.into()),
        open_ms: None,
        ..notice.clone()
    };
    span.role = span.own_role();
    span
}

/// What tells one call, or one run, from another.
type Identity = (TraceId, [Option<CompactString>; 3]);

/// Puts each span that lacks its call, or its run, under a stand-in for it. Only in traces that have
/// a `newest` open span: elsewhere the parent is lost, and not open.
fn add_parents(spans: &mut Vec<Span>, newest: &HashMap<TraceId, Span>, role: Role) {
    let identity = |span: &Span| -> Identity {
        let of_call = |field: &Option<CompactString>| field.clone().filter(|_| role == Role::Call);
        (span.trace_id, [span.run_id.clone(), of_call(&span.tool), of_call(&span.call_id)])
    };
    let present: HashSet<_> = spans.iter().map(Span::key).collect();
    let is_orphan = |span: &Span| match (role, span.role) {
        _ if span.parent_key().is_some_and(|parent| present.contains(&parent)) => false,
        (Role::Call, Role::Attempt) => true,
        (Role::Run, Role::Call | Role::ModelCall) => span.run_id.is_some(),
        _ => false,
    };
    // A parent may have a notice of its own, from before its child opened.
    let open = (0..spans.len()).filter(|&it| spans[it].role == role && spans[it].is_unfinished());
    let mut parents: HashMap<_, _> = open.map(|place| (identity(&spans[place]), place)).collect();

    for place in 0..spans.len() {
        let Some(newest) = newest.get(&spans[place].trace_id).filter(|_| is_orphan(&spans[place]))
        else {
            continue;
        };
        let child = spans[place].clone();
        let parent = *parents.entry(identity(&child)).or_insert_with(|| {
            spans.push(placeholder_parent(&child, role));
            spans.len() - 1
        });
        spans[place].parent_id = spans[parent].id;
        let parent = &mut spans[parent];
        (parent.start, parent.end) = (parent.start.min(child.start), parent.end.max(newest.end));
        parent.outcome.clone_from(&newest.outcome);
        if parent.agent.is_none()
            && role == Role::Run
            && let Some(agent) = child.agent
        {
            (parent.name, parent.agent) = (titled(operation::RUN, &agent).into(), Some(agent));
        }
    }
}

/// Its start is that of its first child, so it is `inferred`.
fn placeholder_parent(child: &Span, role: Role) -> Span {
    let id = child.parent_key().map_or_else(|| ids::notice_id(child.id, 0), |(_, id)| id);
    let mut span =
        Span::new((child.trace_id, id), SpanId::INVALID, operation::RUN, [child.start; 2]);
    (span.role, span.inferred, span.run_id) = (role, true, child.run_id.clone());
    (span.service, span.resource) = (child.service.clone(), child.resource.clone());
    if role == Role::Call {
        span.name = titled(operation::CALL, child.tool.as_deref().unwrap_or_default()).into();
        (span.tool, span.call_id) = (child.tool.clone(), child.call_id.clone());
        span.agent.clone_from(&child.agent);
    }
    span
}
