//! The shapes of a page's charts. All their coordinates are from 0 to 100.

use std::fmt::Write;

use super::name;
use crate::report::analysis::{Comparison, Kind, Latency, Report, Row};
use crate::report::render::text::{percent, short_duration, utc_seconds};
use crate::util::clock::Nanos;
use crate::util::text::plural;

const MAX_SPLITS: usize = 16;
const PHASE_COLORS: [&str; 4] = ["c1", "c3", "c4", "c5"];
const MAX_DISTRIBUTIONS: usize = 60;
const TRENDS_OF_A_KIND: usize = 2;
const BINS: usize = 50;
const MAX_TICKS: usize = 6;

/// How the time of an agent's runs, or of a tool's calls, divides.
pub(super) struct Split {
    pub(super) name: String,
    pub(super) facts: String,
    pub(super) parts: Vec<Part>,
    /// Whether its parts overlap in time, so that each needs a bar of its own.
    pub(super) is_parallel: bool,
}

pub(super) struct Part {
    pub(super) name: String,
    pub(super) class: &'static str,
    pub(super) width: f64,
    pub(super) share: String,
}

impl Part {
    fn new(title: &str, class: &'static str, share: f64) -> Self {
        Self { name: name(title), class, width: 100.0 * share, share: percent(share) }
    }
}

impl Split {
    /// Those with the most time, and how many more there are.
    pub(super) fn all(report: &Report) -> (Vec<Self>, usize) {
        let agents = report.rows.of(Kind::Agent).iter().filter(|agent| agent.total > 0);
        let tools: Vec<_> = report.rows.tools().filter(|(tool, _)| tool.total > 0).collect();
        let count = agents.clone().count() + tools.len();
        let agents = agents.take(MAX_SPLITS - tools.len().min(MAX_SPLITS / 2)).map(Self::of_agent);
        let tools = tools.iter().map(|(tool, phases)| Self::of_tool(tool, phases));
        (agents.chain(tools).take(MAX_SPLITS).collect(), count.saturating_sub(MAX_SPLITS))
    }

    fn of_agent(agent: &Row) -> Self {
        let parts = [
            ("model", "c2", agent.in_models),
            ("tools", "c1", agent.in_tools),
            ("waiting for a person", "c3", agent.waited),
            ("other", "c0", agent.own_time().saturating_sub(agent.waited)),
        ];
        Self::of(agent, "run", parts.into())
    }

    fn of_tool(tool: &Row, phases: &[&Row]) -> Self {
        let phases: Vec<_> = phases.iter().filter(|phase| phase.share.is_some()).collect();
        let colored =
            phases.iter().zip(PHASE_COLORS).map(|(it, class)| (&*it.id.phase, class, it.in_phases));
        let others = phases
            .iter()
            .skip(PHASE_COLORS.len())
            .map(|it| it.in_phases)
            .fold(0, Nanos::saturating_add);
        let rest = [("other phases", "c2", others), ("in no phase", "c0", tool.own_time())];
        Self::of(tool, "call", colored.chain(rest).collect())
    }

    fn of(row: &Row, noun: &str, parts: Vec<(&str, &'static str, Nanos)>) -> Self {
        let parts = parts.into_iter().filter(|part| part.2 > 0);
        let parts: Vec<_> = parts
            .map(|(title, class, time)| Part::new(title, class, time as f64 / row.total as f64))
            .collect();
        Self {
            name: name(&row.id.name()),
            facts: format!("{} · {} in all", plural(row.measured, noun), short_duration(row.total)),
            is_parallel: parts.iter().map(|part| part.width).sum::<f64>() > 102.0,
            parts,
        }
    }
}

/// Histograms on one logarithmic axis.
pub(super) struct Distributions {
    pub(super) is_comparison: bool,
    pub(super) ticks: Vec<(f64, String)>,
    pub(super) rows: Vec<Distribution>,
}

pub(super) struct Distribution {
    pub(super) name: String,
    pub(super) facts: String,
    pub(super) is_alarming: bool,
    /// One, or that of the base and then the new one.
    pub(super) curves: Vec<Curve>,
}

pub(super) struct Curve {
    pub(super) outline: String,
    pub(super) p50: f64,
    pub(super) p95: f64,
}

/// From one power of ten of nanoseconds to another.
#[derive(Clone, Copy)]
struct Decades(u32, u32);

impl Decades {
    fn around<'a>(latencies: impl Iterator<Item = &'a Latency>) -> Option<Self> {
        let ends = latencies.map(|latency| {
            let shortest = latency.durations.ascending().find(|&time| time > 0);
            (shortest.unwrap_or(1_000_000).ilog10(), latency.max.max(1).ilog10() + 1)
        });
        let (low, high) = ends.reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)))?;
        Some(Self(low, high.max(low + 1)))
    }

    fn place(self, time: Nanos) -> f64 {
        let decades = (time as f64).log10() - f64::from(self.0);
        (100.0 * decades / f64::from(self.1 - self.0)).clamp(0.0, 100.0)
    }

    fn ticks(self) -> Vec<(f64, String)> {
        let step = ((self.1 - self.0 + 1) as usize).div_ceil(MAX_TICKS);
        let times = (self.0..=self.1).step_by(step).filter_map(|power| 10_u64.checked_pow(power));
        times.map(|time| (self.place(time), short_duration(time))).collect()
    }

    /// Heights go by the square root, and a single span still shows: the tail is what people look for.
    fn curve(self, latency: &Latency) -> Curve {
        let mut bins = [0_u64; BINS];
        for time in latency.durations.ascending() {
            bins[((self.place(time) / 100.0 * BINS as f64) as usize).min(BINS - 1)] += 1;
        }
        let tallest = bins.into_iter().max().unwrap_or(1) as f64;
        let mut outline = "M0 100".to_owned();
        for (count, bin) in bins.into_iter().zip(1..) {
            let height =
                if count == 0 { 0.0 } else { (95.0 * (count as f64 / tallest).sqrt()).max(6.0) };
            let _ = write!(outline, "V{:.0}H{}", 100.0 - height, bin * 100 / BINS);
        }
        let [p50, p95] = [latency.p50, latency.p95].map(|time| self.place(time));
        Curve { outline: outline + "V100", p50, p95 }
    }
}

impl Distributions {
    /// Of the models and the phases, and of the tools that have no phases.
    pub(super) fn of_report(report: &Report) -> Option<Self> {
        let bare_tools = report.rows.tools().filter(|it| it.1.is_empty()).map(|(tool, _)| tool);
        let rows = [Kind::Model, Kind::Phase]
            .into_iter()
            .flat_map(|kind| report.rows.of(kind))
            .chain(bare_tools);
        let mut rows: Vec<_> =
            rows.filter_map(|it| Some((&it.id, it.total, it.latency.as_ref()?))).collect();
        rows.sort_by_key(|(_, total, _)| std::cmp::Reverse(*total));
        let rows = rows.into_iter().map(|(id, _, latency)| {
            let facts = format!(
                "p50 {} · p95 {}",
                short_duration(latency.p50),
                short_duration(latency.p95)
            );
            (id.name(), facts, false, vec![latency])
        });
        Self::of(rows.take(MAX_DISTRIBUTIONS).collect(), false)
    }

    pub(super) fn of_comparison(comparison: &Comparison) -> Option<Self> {
        let rows = comparison.changes.iter().filter_map(|change| {
            let [base, new] = [&change.base, &change.new].map(|it| it.as_ref()?.latency.as_ref());
            let facts = format!(
                "{} · {}",
                change.id.kind.as_str(),
                change.verdict().as_str().replace('_', " ")
            );
            Some((change.id.name(), facts, change.verdict().is_regression(), vec![base?, new?]))
        });
        Self::of(rows.take(MAX_DISTRIBUTIONS).collect(), true)
    }

    fn of(rows: Vec<(String, String, bool, Vec<&Latency>)>, is_comparison: bool) -> Option<Self> {
        let axis = Decades::around(rows.iter().flat_map(|row| row.3.iter().copied()))?;
        let rows = rows.into_iter().map(|(title, facts, is_alarming, sides)| {
            let curves = sides.into_iter().map(|side| axis.curve(side)).collect();
            Distribution { name: name(&title), facts, is_alarming, curves }
        });
        Some(Self { is_comparison, ticks: axis.ticks(), rows: rows.collect() })
    }
}

/// A row's mean and maximum over time.
pub(super) struct Trend {
    pub(super) name: String,
    pub(super) kind: &'static str,
    pub(super) top: String,
    pub(super) from: String,
    pub(super) to: String,
    pub(super) means: String,
    pub(super) maxima: String,
}

impl Trend {
    pub(super) fn all(report: &Report) -> Vec<Self> {
        let of_kind = |kind| {
            let trends = report.rows.of(kind).iter().filter_map(Self::of);
            trends.take(if kind == Kind::Phase { 2 * TRENDS_OF_A_KIND } else { TRENDS_OF_A_KIND })
        };
        Kind::ALL.into_iter().flat_map(of_kind).collect()
    }

    fn of(Row { id, trend, latency, .. }: &Row) -> Option<Self> {
        let max = latency.as_ref()?.max;
        let mut bins = trend.bins();
        let ((first, _), (last, _)) = (bins.next()?, bins.next_back()?);
        let point = |start: Nanos, time: Nanos| {
            let x = 100.0 * (start - first) as f64 / (last - first) as f64;
            format!("{x:.1} {:.1}", 100.0 - 100.0 * time as f64 / max.max(1) as f64)
        };
        Some(Self {
            name: name(&id.name()),
            kind: id.kind.as_str(),
            top: short_duration(max),
            from: utc_seconds(first),
            to: utc_seconds(last),
            means: trend.bins().map(|(start, bin)| point(start, bin.mean()) + " ").collect(),
            maxima: trend
                .bins()
                .map(|(start, bin)| format!("M{}h0", point(start, bin.max)))
                .collect(),
        })
    }
}
