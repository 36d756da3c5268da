//! The one account of what was read, and of what was skipped, guessed or missing.

use std::collections::BTreeSet;
use std::fmt::Display;

use super::parser::Parsed;
use super::skipped::{Loss, Skipped};
use crate::Anomaly;
use crate::util::text::plural;

/// These change a count or a length, and leave no flag on a span.
const MISLEADING: [Anomaly; 5] = [
    Anomaly::InvalidEvent,
    Anomaly::MarkerTooHigh,
    Anomaly::DurationTooHigh,
    Anomaly::PhasesForgotten,
    Anomaly::Evicted,
];

#[derive(Clone, Debug, Default)]
pub(crate) struct Account {
    pub(crate) events: u64,
    /// Stored spans, with their repeats.
    pub(crate) spans: u64,
    /// Skipped lines that held nothing of ours.
    pub(crate) other_lines: u64,
    /// Skipped lines that did, or may have.
    pub(crate) losses: u64,
    pub(crate) unreadable_files: u64,
    /// Events that took a logger's time that had no zone.
    pub(crate) zoneless_events: u64,
    /// What pairing had to drop or repair.
    pub(crate) anomalies: Vec<(Anomaly, u64)>,
    /// What the input is, if it only looks as if it would do.
    pub(crate) lookalike: Option<&'static str>,
    lost_items: u64,
    reasons: BTreeSet<String>,
}

impl Account {
    /// Counts what was in a block, and tells `on_skip` of each skipped line once it is counted.
    pub(super) fn count(&mut self, parsed: &Parsed, mut on_skip: impl FnMut(Skipped, &Self)) {
        self.events += parsed.events.index.len() as u64;
        self.spans += parsed.spans.len() as u64;
        self.spans += parsed.requests.iter().map(|it| it.ids.len() as u64).sum::<u64>();
        self.zoneless_events += parsed.zoneless_events;
        for skipped in &parsed.skipped {
            self.skip(skipped);
            on_skip(skipped.clone(), self);
        }
    }

    fn skip(&mut self, skipped: &Skipped) {
        *if skipped.is_loss() { &mut self.losses } else { &mut self.other_lines } += 1;
        match skipped.loss {
            Loss::Nothing => {}
            Loss::Lookalike(what) => self.lookalike = self.lookalike.or(Some(what)),
            Loss::Item => self.lost_items += 1,
            Loss::Unknown(cause) => self.mark_partial(cause),
        }
    }

    pub(crate) fn mark_partial(&mut self, reason: impl Display) {
        self.reasons.insert(reason.to_string());
    }

    pub(crate) fn has_nothing(&self) -> bool {
        self.events + self.spans == 0
    }

    /// Why the input is of no use, unless it is of some, or is empty.
    pub(crate) fn refusal(&self) -> Option<String> {
        match self.lookalike {
            _ if !self.has_nothing() => None,
            Some(what) => Some(format!("the input is {what}")),
            None if self.losses > 0 => Some("nothing in the input could be read".to_owned()),
            None => (self.other_lines > 0).then(|| "the input holds no event or span".to_owned()),
        }
    }

    /// Why an answer from this input may be wrong.
    pub(crate) fn partial(&self) -> Vec<String> {
        let items = match self.lost_items {
            0 => None,
            1 => Some("1 event, span or document could not be read".to_owned()),
            count => Some(format!("{count} events, spans or documents could not be read")),
        };
        let files = self.unreadable_files;
        let files = (files > 0).then(|| format!("{} could not be read", plural(files, "file")));
        let anomalies = self.anomalies.iter().filter(|(anomaly, _)| MISLEADING.contains(anomaly));
        let anomalies = anomalies.map(|(it, count)| format!("{count} × {it}: {}", it.meaning()));
        self.reasons.iter().cloned().chain(items).chain(files).chain(anomalies).collect()
    }
}
