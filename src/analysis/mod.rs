//! Adds spans up into figures, and judges them. Nothing here prints.

mod budget;
mod compare;
mod counter;
mod evidence;
mod figures;
mod groups;
mod intervals;
mod multiset;
mod rollup;
mod rows;
mod runs;
mod series;
#[cfg(test)]
mod simulation;
mod tally;
mod totals;
mod trend;

pub(crate) use self::budget::Amount;
pub use self::budget::{Budget, BudgetError, BudgetRow, Gate};
pub use self::compare::{Change, Comparison, Verdict};
pub use self::figures::{AgentRow, Bucket, Group, Latency, ModelRow, PhaseRow, Report, ToolRow};
pub(crate) use self::rows::UNNAMED;
pub use self::rows::{Figures, Kind};
pub(crate) use self::runs::Example;
pub use self::runs::{RunList, RunQuery, RunRow};
pub use self::tally::{Runs, Tally};
