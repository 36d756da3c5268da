//! Totals for each value of a key, and for a bounded number of them.

use std::collections::BTreeMap;

use compact_str::CompactString;

use super::figures::{Group, Report};
use super::totals::Totals;
use crate::model::names::OTHER_NAME;
use crate::report::spans::Span;

pub(crate) const MAX_GROUPS: usize = 100;

/// The values that sort first get a group, so the result does not depend on the order of the spans.
#[derive(Debug, Default)]
pub(super) struct Groups {
    pub(super) key: Option<String>,
    valued: BTreeMap<CompactString, Totals>,
    others: Option<Totals>,
    /// Without a key, all spans are here.
    missing: Option<Totals>,
}

impl Groups {
    pub(super) fn of(&mut self, span: &Span) -> &mut Totals {
        let Some(value) = self.key.as_ref().and_then(|key| span.value(key)) else {
            return self.missing.get_or_insert_default();
        };
        if self.valued.len() >= MAX_GROUPS && !self.valued.contains_key(&value) {
            let others = self.others.get_or_insert_default();
            match self.valued.last_entry().filter(|last| *last.key() > value) {
                Some(last) => others.merge(&last.remove()),
                None => return others,
            }
        }
        self.valued.entry(value).or_default()
    }

    pub(super) fn into_report(self, partial: Vec<String>) -> Report {
        if self.key.is_none() {
            return Report { partial, ..self.missing.unwrap_or_default().into_report() };
        }
        let valued = self.valued.into_iter().map(|(value, totals)| (Some(value.into()), totals));
        let others = self.others.map(|totals| (Some(OTHER_NAME.to_owned()), totals));
        let all = valued.chain(others).chain(self.missing.map(|totals| (None, totals)));
        let mut whole = Totals::default();
        let group = |(value, totals): (_, Totals)| {
            whole.merge(&totals);
            Group { value, report: Report { partial: partial.clone(), ..totals.into_report() } }
        };
        let groups = all.map(group).collect();
        Report { partial, grouped_by: self.key, groups, ..whole.into_report() }
    }
}
