//! Limits that a report's rows must keep to.

use std::fmt;
use std::str::FromStr;

use super::{Gate, Kind, Latency, Report, Row};
use crate::report::select::Suggestions;
use crate::util::clock::{Nanos, nanos, parse_duration};

/// A limit on one figure of the agent, model, tool or phase with a name.
///
/// It is parsed from text such as `search/query:p95<300ms` or `search:failed<=2%`. The figures are
/// `p50`, `p95`, `p99`, `max` and `failed`, which is a count or a percentage.
#[derive(Clone, Debug, PartialEq)]
pub struct Budget {
    text: String,
    name: String,
    /// `None` for failures, and 100 for the maximum.
    percentile: Option<u8>,
    limit: Amount,
    allows_limit: bool,
}

/// A text is not a [`Budget`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct BudgetError(&'static str);

#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub(crate) enum Amount {
    Time(Nanos),
    Count(u64),
    Percent(f64),
}

/// How a row did against its budget. `Display` says it in words.
#[derive(Clone, Debug)]
pub(crate) struct BudgetRow {
    pub(crate) budget: Budget,
    /// `None` if no row has the budget's name.
    pub(crate) kind: Option<Kind>,
    pub(crate) gate: Gate,
    pub(crate) actual: Option<Amount>,
    /// What its verdict rests on, if not on `actual` alone. If there is no such row, those there are.
    pub(crate) remark: String,
}

impl FromStr for Budget {
    type Err = BudgetError;

    fn from_str(text: &str) -> Result<Self, BudgetError> {
        let form = || BudgetError("expected NAME:FIGURE<LIMIT, such as 'search/query:p95<300ms'");
        let (left, limit) = text.rsplit_once('<').ok_or_else(form)?;
        let (name, figure) = left.rsplit_once(':').ok_or_else(form)?;
        let (allows_limit, limit) = limit.strip_prefix('=').map_or((false, limit), |it| (true, it));
        let figures = [("p50", 50), ("p95", 95), ("p99", 99), ("max", 100)];
        let percentile = figures.into_iter().find(|it| it.0 == figure.trim()).map(|it| it.1);
        let limit = match (percentile, figure.trim()) {
            (Some(_), _) => time(limit.trim()),
            (None, "failed") => failures(limit.trim()),
            (None, _) => Err("the figures are p50, p95, p99, max and failed"),
        };
        let (text, name) = (text.trim().to_owned(), name.trim().to_owned());
        Ok(Self { text, name, percentile, limit: limit.map_err(BudgetError)?, allows_limit })
    }
}

fn time(text: &str) -> Result<Amount, &'static str> {
    parse_duration(text)
        .map(|limit| Amount::Time(nanos(limit)))
        .ok_or("expected a duration with its unit, such as 300ms or 1.5s")
}

fn failures(text: &str) -> Result<Amount, &'static str> {
    let percent = text.strip_suffix('%').and_then(|number| number.trim().parse().ok());
    let percent = percent.filter(|it| (0.0..=100.0).contains(it)).map(Amount::Percent);
    let count = text.parse().ok().map(Amount::Count);
    percent.or(count).ok_or("expected a number of failures, or a percentage such as 2%")
}

impl fmt::Display for Budget {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

impl Budget {
    fn judge(&self, row: &Row) -> BudgetRow {
        let (actual, gate, remark) = match self.percentile {
            Some(percentile) => self.judge_latency(row, percentile),
            None => self.judge_failures(row),
        };
        BudgetRow {
            budget: self.clone(),
            kind: Some(row.id.kind),
            gate,
            actual,
            remark: remark.to_owned(),
        }
    }

    fn is_broken_by(&self, actual: Option<Amount>) -> bool {
        actual.is_some_and(|it| it > self.limit || (it == self.limit && !self.allows_limit))
    }

    /// Work that was cut off is often the slowest that there is, so it must not help to keep a budget.
    fn judge_latency(&self, row: &Row, percentile: u8) -> (Option<Amount>, Gate, &'static str) {
        let figure = |latency: &Latency| Amount::Time(latency.percentile(percentile));
        let with_cut_off = |length_of_unfinished: fn(Nanos) -> Nanos| {
            let [stopped, unfinished] = row.cut_off_lengths.each_ref().map(|it| it.ascending());
            let measured = row.latency.iter().flat_map(|it| it.durations.ascending());
            let all = measured.chain(stopped).chain(unfinished.map(length_of_unfinished));
            Latency::of(all.collect()).as_ref().map(figure)
        };
        let (measured, reached) = (row.latency.as_ref().map(figure), with_cut_off(|length| length));
        if self.is_broken_by(measured) {
            (measured, Gate::Failed, "")
        } else if self.is_broken_by(reached) {
            (reached, Gate::Failed, ", with the work that was cut off")
        } else if self.is_broken_by(with_cut_off(|_| Nanos::MAX)) {
            (measured, Gate::Undecided, ", as unfinished work could break it")
        } else {
            (measured, if measured.is_some() { Gate::Passed } else { Gate::Undecided }, "")
        }
    }

    fn judge_failures(&self, row: &Row) -> (Option<Amount>, Gate, &'static str) {
        let failed = row.failed + row.unplaced_errors;
        let actual = (row.all() + failed > 0).then(|| match self.limit {
            Amount::Count(_) => Amount::Count(failed),
            _ => Amount::Percent(100.0 * failed as f64 / row.all().max(failed) as f64),
        });
        match actual {
            _ if self.is_broken_by(actual) => (actual, Gate::Failed, ""),
            None => (None, Gate::Undecided, ""),
            _ if row.may_hide_failures => {
                (actual, Gate::Undecided, ", as its tracer does not record every failure")
            }
            _ => (actual, Gate::Passed, ""),
        }
    }
}

impl Report {
    /// Holds each row with the budget's name to it, and adds the result to the report.
    pub fn check(&mut self, budget: &Budget) {
        let named = self.rows.0.iter().filter(|row| row.id.name() == budget.name);
        let mut rows: Vec<_> = named.map(|row| budget.judge(row)).collect();
        if rows.is_empty() {
            let mut names = Suggestions::new(&budget.name);
            self.rows.0.iter().for_each(|row| names.add(&row.id.name()));
            let (budget, remark) = (budget.clone(), names.offer("rows"));
            rows.push(BudgetRow {
                budget,
                kind: None,
                gate: Gate::Undecided,
                actual: None,
                remark,
            });
        }
        self.budgets.append(&mut rows);
    }

    /// The worst result of its budgets. It cannot pass on partial data, or with no budget.
    pub fn gate(&self) -> Gate {
        let doubt = (!self.partial().is_empty()).then_some(Gate::Undecided);
        self.budgets.iter().map(|row| row.gate).chain(doubt).min().unwrap_or(Gate::Undecided)
    }
}
