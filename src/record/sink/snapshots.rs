//! Gives the journal the spans that are open.

use std::sync::Weak;

use super::Engine;
use super::open_work::describe;
use crate::pairing::draft::Censor;
use crate::pairing::timeline::{Cursor, OpenView};
use crate::record::journal::{OpenSpans, Snapshot};
use crate::record::telemetry::OpenSpan;

pub(super) struct Snapshots(pub(super) Weak<Engine>, pub(super) Censor);

impl OpenSpans for Snapshots {
    fn collect(&self, is_all: bool, cut: &mut dyn FnMut()) -> Vec<Snapshot> {
        let mut snapshots = Vec::new();
        let mut note = |span: &mut OpenSpan, open: OpenView<'_>| {
            snapshots.extend(span.as_recovered(open).map(|recovered| Snapshot {
                recovered,
                is_finished: open.outcome.is_some(),
                is_current: open.is_current(),
                work: describe(span, open, &self.1),
            }));
        };
        let cursor = if is_all { Cursor::default() } else { Cursor::changes() };
        self.0.upgrade().and_then(|engine| {
            // This pass lets other threads record, and leaves the next one little to do.
            engine.visit_open(cursor, &mut note)?;
            engine.visit_changes_at_rest(&mut note, cut)
        });
        snapshots
    }
}
