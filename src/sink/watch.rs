//! Tells of spans while they are open: to the host, to the backend, and to the journal.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use opentelemetry::metrics::Meter;
use opentelemetry_sdk::trace::SdkTracer;

use super::{Engine, Sink};
use crate::OpenWork;
use crate::clock::{Nanos, nanos};
use crate::names::{attr, short_key};
use crate::telemetry::{Notice, OpenSpan, observe_open};
use crate::timeline::{Cursor, Open};

const PROGRESS_BYTES: usize = 200;

/// The rest wait for the next look, so that a mass of stuck spans does not fill the queue at once.
const NOTICES_PER_LOOK: usize = 2_000;

impl Sink {
    /// What is under way now, the oldest first and `limit` at most, as for a health page.
    ///
    /// It holds up recording only for a few spans at a time. What looks finished is left out.
    pub fn open_work(&self, limit: usize) -> Vec<OpenWork> {
        self.open_work_at(limit, |open| open.quiet)
    }

    /// The same, where `quiet` says how long ago a span was last heard of.
    pub(crate) fn open_work_at(
        &self,
        limit: usize,
        quiet: impl Fn(&Open<'_>) -> Nanos,
    ) -> Vec<OpenWork> {
        let (mut oldest, mut seen) = (BTreeMap::new(), 0_u64);
        let mut note = |span: &mut OpenSpan, open: Open<'_>| {
            let open = Open { quiet: quiet(&open), ..open };
            seen += 1;
            let rank = (open.age(), u64::MAX - seen);
            let has_room = oldest.len() < limit;
            let youngest = oldest.first_entry().filter(|it| !has_room && *it.key() < rank);
            if open.is_current() && (has_room || youngest.map(|it| it.remove()).is_some()) {
                oldest.insert(rank, describe(span, open));
            }
        };
        self.contain(|engine| engine.visit_open(Cursor::default(), &mut note));
        oldest.into_values().rev().collect()
    }
}

fn describe(span: &OpenSpan, open: Open<'_>) -> OpenWork {
    let pairs = span
        .latest_metadata()
        .iter()
        .filter(|it| it.key.as_str().starts_with(attr::METADATA))
        .map(|it| format!("{}={}", short_key(it.key.as_str()), it.value));
    let mut progress = pairs.collect::<Vec<_>>().join(" ");
    progress.truncate(progress.floor_char_boundary(PROGRESS_BYTES));
    OpenWork {
        run_id: open.names.run.map(str::to_owned),
        tool: open.names.tool.map(str::to_owned),
        phase: open.names.phase.map(str::to_owned),
        model: open.names.model.map(str::to_owned),
        age: Duration::from_nanos(open.age()),
        quiet: Duration::from_nanos(open.quiet),
        progress: Some(progress).filter(|text| !text.is_empty()),
        is_stopped: false,
    }
}

/// Exports `still_open` spans.
pub(super) struct Notices {
    pub(super) tracer: SdkTracer,
    pub(super) stall_after: Duration,
}

impl Notices {
    /// How often to look. `None` if they are turned off.
    pub(super) fn period(&self) -> Option<Duration> {
        let period = (self.stall_after / 8).clamp(Duration::from_millis(5), Duration::from_secs(1));
        (self.stall_after != Duration::MAX).then_some(period)
    }

    pub(super) fn export_due(&self, engine: &Engine) {
        // Markers may claim any age, but nothing has been open for longer than the sink.
        if engine.uptime() < self.stall_after {
            return;
        }
        let mut due = Vec::new();
        engine.visit_open(Cursor::default(), &mut |span, open| {
            if due.len() < NOTICES_PER_LOOK {
                due.extend(Notice::due(span, open, nanos(self.stall_after)));
            }
        });
        for notice in due {
            engine.contain(|| notice.export(&self.tracer));
        }
    }
}

pub(super) fn export_gauges(engine: &Arc<Engine>, meter: &Meter) {
    let engine = Arc::downgrade(engine);
    observe_open(meter, move |visit| {
        engine.upgrade().and_then(|engine| engine.visit_open(Cursor::default(), visit));
    });
}

#[cfg(feature = "_journal")]
impl crate::export::OpenSpans for std::sync::Weak<Engine> {
    fn collect(&self, is_all: bool) -> Vec<crate::export::Snapshot> {
        let mut snapshots = Vec::new();
        let mut note = |span: &mut OpenSpan, open: Open<'_>| {
            snapshots.extend(span.as_recovered(open).map(|recovered| crate::export::Snapshot {
                recovered,
                is_finished: open.outcome.is_some(),
                is_current: open.is_current(),
                work: describe(span, open),
            }));
        };
        let cursor = if is_all { Cursor::default() } else { Cursor::changes() };
        self.upgrade().and_then(|engine| engine.visit_open(cursor, &mut note));
        snapshots
    }
}
