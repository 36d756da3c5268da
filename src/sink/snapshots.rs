//! Gives the journal the spans that are open.

use std::sync::Weak;

use super::Engine;
use super::open_work::describe;
use crate::export::{OpenSpans, Snapshot};
use crate::telemetry::OpenSpan;
use crate::timeline::{Cursor, OpenView};

impl OpenSpans for Weak<Engine> {
    fn collect(&self, is_all: bool) -> Vec<Snapshot> {
        let mut snapshots = Vec::new();
        let mut note = |span: &mut OpenSpan, open: OpenView<'_>| {
            snapshots.extend(span.as_recovered(open).map(|recovered| Snapshot {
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
