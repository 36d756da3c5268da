//! The rows of a report in one form, whatever their kind.

use std::time::Duration;

use super::figures::{Latency, Report};

pub(crate) const UNNAMED: &str = "(unnamed)";

/// What a row is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Kind {
    /// An agent's runs.
    Agent,
    /// A model's calls.
    Model,
    /// A tool's calls.
    Tool,
    /// The attempts at one phase of one tool.
    Phase,
}

impl Kind {
    /// `agent`, `model`, `tool` or `phase`.
    pub fn as_str(self) -> &'static str {
        ["agent", "model", "tool", "phase"][self as usize]
    }
}

/// What rows of all kinds have.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Figures {
    /// Measured spans.
    pub count: u64,
    /// Failed spans, measured or not.
    pub failed: u64,
    /// Spans that are not measured.
    pub unmeasured: u64,
    /// The sum of the measured spans.
    pub total: Duration,
    /// `None` if none is measured.
    pub latency: Option<Latency>,
}

impl Figures {
    pub(crate) fn all(&self) -> u64 {
        self.count + self.unmeasured
    }

    /// From 0 to 1.
    pub(crate) fn failure_rate(&self) -> f64 {
        self.failed as f64 / self.all().max(1) as f64
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct RowId<'a> {
    pub(crate) kind: Kind,
    /// For a phase, its tool's.
    pub(crate) owner: &'a str,
    phase: Option<&'a str>,
}

impl RowId<'_> {
    /// Such as `search` or `search/query`.
    pub(crate) fn name(self) -> String {
        let owner = if self.owner.is_empty() { UNNAMED } else { self.owner };
        self.phase.map_or_else(|| owner.to_owned(), |phase| format!("{owner}/{phase}"))
    }
}

impl Report {
    pub(crate) fn rows(&self) -> impl Iterator<Item = (RowId<'_>, Figures)> {
        macro_rules! rows {
            ($list:ident, $kind:ident, |$row:ident| $owner:expr, $phase:expr, $all:expr) => {
                self.$list.iter().map(|$row| {
                    let figures = Figures {
                        count: $all - $row.unmeasured,
                        failed: $row.failed,
                        unmeasured: $row.unmeasured,
                        total: $row.total,
                        latency: $row.latency.clone(),
                    };
                    (RowId { kind: Kind::$kind, owner: $owner, phase: $phase }, figures)
                })
            };
        }
        rows!(agents, Agent, |it| it.agent.as_deref().unwrap_or_default(), None, it.runs)
            .chain(rows!(models, Model, |it| &it.model, None, it.calls))
            .chain(rows!(tools, Tool, |it| &it.tool, None, it.calls))
            .chain(rows!(phases, Phase, |it| &it.tool, Some(&it.phase), it.count + it.unmeasured))
    }
}
