//! Adds spans up into figures. Nothing here prints.

mod figures;
mod intervals;
mod multiset;
mod rollup;
mod tally;
mod totals;

pub use self::figures::{AgentRow, Bucket, Latency, ModelRow, PhaseRow, Report, ToolRow};
pub use self::tally::Tally;
