//! Adds spans up into figures, and judges them. Nothing here prints.

mod aggregator;
mod budget;
mod compare;
mod evidence;
mod figures;
mod gate;
mod groups;
mod intervals;
mod multiset;
mod rollup;
mod row_stats;
mod rows;
mod runs;
#[cfg(test)]
mod simulation;
mod tally;
mod totals;
mod trend;

pub(crate) use self::budget::Amount;
pub use self::budget::{Budget, BudgetError, BudgetRow};
pub use self::compare::{Change, Comparison, Verdict};
pub use self::figures::{AgentRow, Bucket, Group, Latency, ModelRow, PhaseRow, Report, ToolRow};
pub use self::gate::Gate;
pub(crate) use self::groups::MAX_GROUPS;
pub(crate) use self::rows::UNNAMED;
pub use self::rows::{Figures, Kind};
pub(crate) use self::runs::Example;
pub use self::runs::{RunList, RunQuery, RunRow};
pub use self::tally::{Runs, Tally};
