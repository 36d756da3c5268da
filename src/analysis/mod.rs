//! Adds spans up into figures. Nothing here prints.

mod figures;
mod multiset;
mod tally;

pub use self::figures::{Bucket, Latency, PhaseRow, Report, ToolRow};
pub use self::tally::Tally;
