//! Goes through the open spans, a few at a time, so that no caller holds the timeline for long.

use super::state::{CallKey, CallState, RunKey};
use super::{CallKind, Nanos, Recorder, Timeline};
use crate::model::event::Outcome;

/// Calls or runs in one turn.
const KEYS_PER_TURN: usize = 256;

/// How far a pass has got. Calls come before runs.
#[derive(Clone, Copy, Default)]
pub(crate) struct Cursor {
    key: usize,
    is_at_runs: bool,
    /// It leaves out what has not changed since the last such pass.
    is_for_changes: bool,
}

impl Cursor {
    pub(crate) fn changes() -> Self {
        Self { is_for_changes: true, ..Self::default() }
    }
}

/// What an open span stands for. Each is `None` where it does not apply, or is not known.
#[derive(Clone, Copy, Default)]
pub(crate) struct Names<'a> {
    pub(crate) run: Option<&'a str>,
    pub(crate) agent: Option<&'a str>,
    pub(crate) tool: Option<&'a str>,
    pub(crate) phase: Option<&'a str>,
    pub(crate) model: Option<&'a str>,
}

/// What is known of an open span.
#[derive(Clone, Copy)]
pub(crate) struct OpenView<'a> {
    pub(crate) names: Names<'a>,
    pub(crate) is_run: bool,
    pub(crate) start: Nanos,
    pub(crate) last_activity: Nanos,
    /// On the steady clock.
    pub(crate) quiet: Nanos,
    pub(crate) is_inferred: bool,
    /// Whether nothing under it is under way.
    pub(crate) is_innermost: bool,
    /// Set if it looks finished at its last activity, or has ended and is only held.
    pub(crate) outcome: Option<Outcome>,
}

impl OpenView<'_> {
    pub(crate) fn age(&self) -> Nanos {
        self.quiet.saturating_add(self.last_activity.saturating_sub(self.start))
    }

    /// Whether it is the very thing that its run is doing.
    pub(crate) fn is_current(&self) -> bool {
        self.is_innermost && self.outcome.is_none()
    }
}

impl<R: Recorder> Timeline<R> {
    /// Takes one turn of a pass, and says where the next begins. A span that opens or ends between
    /// two turns may be missed.
    pub(crate) fn visit_open(
        &mut self,
        cursor: Cursor,
        now: Nanos,
        visit: &mut impl FnMut(&mut R::Span, OpenView<'_>),
    ) -> Option<Cursor> {
        let Cursor { key: first, is_at_runs, is_for_changes } = cursor;
        for key in first..first + KEYS_PER_TURN {
            let is_changed = match is_at_runs {
                true => self.runs.get_mut(key).map(|run| &mut run.is_changed),
                false => self.calls.get_mut(key).map(|call| &mut call.is_changed),
            };
            match is_changed.is_some_and(|changed| !is_for_changes || std::mem::take(changed)) {
                true if is_at_runs => self.visit_run(key, now, visit),
                true => self.visit_call(key, now, visit),
                false => {}
            }
        }
        let key = first + KEYS_PER_TURN;
        match is_at_runs {
            false if key >= self.calls.capacity() => {
                Some(Cursor { key: 0, is_at_runs: true, ..cursor })
            }
            true if key >= self.runs.capacity() => None,
            _ => Some(Cursor { key, ..cursor }),
        }
    }

    fn visit_run(
        &mut self,
        key: RunKey,
        now: Nanos,
        visit: &mut impl FnMut(&mut R::Span, OpenView<'_>),
    ) {
        let run = &self.runs[key];
        let is_idle = || run.live.iter().all(|&call| self.calls[call].looks_finished());
        let is_innermost = run.open.is_some() && run.sub_runs.is_empty() && is_idle();
        let run = &mut self.runs[key];
        let Some(open) = &mut run.open else { return };
        let seen = OpenView {
            names: Names { run: Some(&run.id), ..Names::default() },
            is_run: true,
            start: open.start,
            last_activity: run.last_activity,
            quiet: now.saturating_sub(self.deadlines.run_quiet_since(key)),
            is_inferred: open.inferred,
            is_innermost,
            outcome: (is_innermost && !open.has_start).then_some(Outcome::Completed),
        };
        visit(&mut open.span, seen);
    }

    fn visit_call(
        &mut self,
        key: CallKey,
        now: Nanos,
        visit: &mut impl FnMut(&mut R::Span, OpenView<'_>),
    ) {
        let call = &mut self.calls[key];
        let (outcome, is_innermost) =
            (call.looks_finished().then_some(Outcome::Completed), call.is_idle());
        let name = Some(&*call.identity.tool).filter(|name| !name.is_empty());
        let run = Some(&*call.identity.run).filter(|id| !id.is_empty());
        let of_run =
            Names { run, agent: call.identity.context.agent.as_deref(), ..Names::default() };
        let of_call = OpenView {
            names: match call.kind {
                CallKind::Tool => Names { tool: name, ..of_run },
                CallKind::Model => Names { model: name, ..of_run },
            },
            is_run: false,
            start: call.start,
            last_activity: call.last_activity,
            quiet: now.saturating_sub(self.deadlines.call_quiet_since(key)),
            is_inferred: !call.has_start,
            is_innermost,
            outcome,
        };
        if let CallState::Open(span) = &mut call.state {
            visit(span, of_call);
        }
        if call.open_attempts + call.held_attempts == 0 {
            return;
        }
        for (name, phase) in call.phases.iter_mut() {
            let seen = |start, last_activity: Nanos, is_inferred, outcome| OpenView {
                names: Names { phase: Some(name), ..of_call.names },
                start,
                last_activity,
                quiet: of_call
                    .quiet
                    .saturating_add(of_call.last_activity.saturating_sub(last_activity)),
                is_inferred,
                is_innermost: true,
                outcome,
                ..of_call
            };
            for attempt in &mut phase.open {
                let [start, last] = [attempt.start_marker, attempt.last_marker]
                    .map(|it| call.start.saturating_add(it));
                visit(&mut attempt.span, seen(start, last, attempt.inferred, None));
            }
            for held in &mut phase.held {
                visit(&mut held.span, seen(held.end, held.end, false, Some(held.ending.outcome)));
            }
        }
    }
}
