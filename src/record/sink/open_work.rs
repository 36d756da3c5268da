//! Tells a host what is under way.

use std::collections::BTreeMap;
use std::time::Duration;

use super::Sink;
use crate::OpenWork;
use crate::model::names::{attr, short_key};
use crate::pairing::draft::Censor;
use crate::pairing::timeline::{Cursor, OpenView};
use crate::record::telemetry::OpenSpan;
use crate::util::clock::Nanos;
use crate::util::text::cut;

const PROGRESS_BYTES: usize = 200;

impl Sink {
    /// What is under way now, the oldest first and `limit` at most, as for a health page.
    ///
    /// It holds up recording only for a few spans at a time. What looks finished is left out.
    pub fn open_work(&self, limit: usize) -> Vec<OpenWork> {
        self.open_work_at(limit, |open| open.quiet)
    }

    /// The open work, where `quiet` says how long ago a span was last heard of.
    pub(crate) fn open_work_at(
        &self,
        limit: usize,
        quiet: impl Fn(&OpenView<'_>) -> Nanos,
    ) -> Vec<OpenWork> {
        let (mut oldest, mut seen) = (BTreeMap::new(), 0_u64);
        let censor = Censor::new(&self.intake().policy);
        let mut note = |span: &mut OpenSpan, open: OpenView<'_>| {
            let open = OpenView { quiet: quiet(&open), ..open };
            seen += 1;
            let rank = (open.age(), u64::MAX - seen);
            let has_room = oldest.len() < limit;
            let youngest = oldest.first_entry().filter(|it| !has_room && *it.key() < rank);
            if open.is_current() && (has_room || youngest.map(|it| it.remove()).is_some()) {
                oldest.insert(rank, describe(span, open, &censor));
            }
        };
        self.catch_panics(|engine| engine.visit_open(Cursor::default(), &mut note));
        oldest.into_values().rev().collect()
    }
}

pub(super) fn describe(span: &OpenSpan, open: OpenView<'_>, censor: &Censor) -> OpenWork {
    let shown = |name| censor.name(name).into_owned();
    let pairs = span
        .latest_metadata()
        .iter()
        .filter(|it| it.key.as_str().starts_with(attr::METADATA))
        .map(|it| format!("{}={}", short_key(it.key.as_str()), it.value));
    let mut progress = pairs.collect::<Vec<_>>().join(" ");
    cut(&mut progress, PROGRESS_BYTES);
    OpenWork {
        run_id: open.names.run.map(|id| censor.id(id).into_owned()),
        tool: open.names.tool.map(shown),
        phase: open.names.phase.map(shown),
        model: open.names.model.map(shown),
        age: Duration::from_nanos(open.age()),
        quiet: Duration::from_nanos(open.quiet),
        progress: Some(progress).filter(|text| !text.is_empty()),
        is_stopped: false,
    }
}
