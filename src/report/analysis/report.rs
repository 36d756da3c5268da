//! Adds up the spans that a filter selects, in all and for each value of a key.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use compact_str::CompactString;
use foldhash::HashMap;

use super::budget::BudgetRow;
use super::compare::Samples;
use super::rows::{Rows, Totals};
use super::runs::{RunQuery, Top};
use crate::model::filter::Filter;
use crate::model::names::OTHER_NAME;
use crate::report::select::{self, Caveats, values};
use crate::report::tree::{Forest, Tree};
use crate::util::clock::Nanos;

const MAX_GROUPS: usize = 100;

/// How many values are in the running for a group. With more, those with the least time so far are
/// forgotten.
const MAX_CANDIDATES: usize = 50_000;

/// How many of the slowest runs, and of the failed ones, a page draws.
const EXAMPLES: usize = 5;

/// Latency by agent, model, tool and phase. Make one with a [`Tally`](crate::report::Tally).
#[derive(Clone, Debug, Default)]
pub struct Report {
    pub(crate) rows: Rows,
    pub(crate) caveats: Caveats,
    pub(crate) grouped_by: Option<String>,
    /// By their values, then `_other`, and then the one without a value.
    pub(crate) groups: Vec<(Option<String>, Rows)>,
    pub(crate) budgets: Vec<BudgetRow>,
    /// The slowest runs, and the latest that failed.
    pub(crate) examples: [Vec<Tree>; 2],
    pub(super) samples: Samples,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct ReportQuery {
    pub(crate) filter: Filter,
    pub(crate) by: Option<String>,
    /// Whether to keep what a page needs for its charts.
    pub(crate) has_charts: bool,
    /// Whether to keep what a comparison needs.
    pub(crate) has_samples: bool,
}

#[derive(Default)]
struct Groups {
    valued: BTreeMap<CompactString, Totals>,
    others: Option<Totals>,
    missing: Option<Totals>,
    /// The time of each value.
    times: HashMap<CompactString, Nanos>,
}

impl Report {
    pub(crate) fn of(forest: &dyn Forest, query: &ReportQuery) -> Self {
        let mut groups = Groups::default();
        let mut report = Self::add_up(forest, query, &mut groups);
        if groups.others.is_some() {
            // Which values have the most time is known only at the end, so it takes a second pass.
            let chosen =
                most_time(groups.times, MAX_GROUPS).map(|(value, _)| (value, Totals::default()));
            groups = Groups { valued: chosen.collect(), ..Groups::default() };
            report = Self::add_up(forest, query, &mut groups);
            report.caveats.warnings.push(format!(
                "the {MAX_GROUPS} values with the most time have groups, and the rest share `{OTHER_NAME}`"
            ));
        }
        let valued = groups.valued.into_iter().map(|(value, totals)| (Some(value.into()), totals));
        let others = groups.others.map(|totals| (Some(OTHER_NAME.to_owned()), totals));
        let all = valued.chain(others).chain(groups.missing.map(|totals| (None, totals)));
        Self { groups: all.map(|(value, totals)| (value, totals.finish())).collect(), ..report }
    }

    fn add_up(forest: &dyn Forest, query: &ReportQuery, groups: &mut Groups) -> Self {
        let (few, mut totals) = (RunQuery::new().limit(EXAMPLES), Totals::default());
        let mut examples = [few.slowest(), few.failed()].map(Top::new);
        let mut samples = Samples::default();
        let caveats = select::for_each(forest, &query.filter, query.by.as_deref(), |selection| {
            let tree = selection.tree;
            let mut values = query.by.as_ref().map(|key| values(tree, key));
            for index in selection.spans() {
                totals.add(tree, index, query);
                if let Some(values) = &mut values {
                    let group = groups.of(values[index].take(), tree.spans[index].length());
                    group.add(tree, index, query);
                }
            }
            for run in selection.runs().take_while(|_| query.has_charts) {
                examples.iter_mut().for_each(|top| top.offer(tree, run, || tree.branch(run)));
            }
            if query.has_samples {
                samples.add(selection);
            }
            selection.spans().next().is_some()
        });
        let (rows, examples) = (totals.finish(), examples.map(Top::into_kept));
        Self { rows, caveats, grouped_by: query.by.clone(), examples, samples, ..Self::default() }
    }

    /// Why its figures may be wrong. Empty if nothing is known to be missing or guessed.
    pub fn partial(&self) -> &[String] {
        &self.caveats.partial
    }
}

impl Groups {
    fn of(&mut self, value: Option<CompactString>, time: Nanos) -> &mut Totals {
        let Some(value) = value else { return self.missing.get_or_insert_default() };
        if self.times.len() >= MAX_CANDIDATES {
            self.times = most_time(std::mem::take(&mut self.times), MAX_CANDIDATES / 2).collect();
        }
        let total = self.times.entry(value.clone()).or_default();
        *total = total.saturating_add(time);
        match self.valued.len() < MAX_GROUPS || self.valued.contains_key(&value) {
            true => self.valued.entry(value).or_default(),
            false => self.others.get_or_insert_default(),
        }
    }
}

fn most_time(
    times: HashMap<CompactString, Nanos>,
    count: usize,
) -> impl Iterator<Item = (CompactString, Nanos)> {
    let mut times: Vec<_> = times.into_iter().map(|(value, time)| (Reverse(time), value)).collect();
    times.sort_unstable();
    times.into_iter().take(count).map(|(Reverse(time), value)| (value, time))
}
