//! Adds trees up into figures, and judges them. Nothing here prints.

mod budget;
mod compare;
mod explain;
mod gate;
mod latency;
mod multiset;
mod report;
mod rows;
mod runs;
mod standout;
mod traits;
mod trend;

pub(crate) use self::budget::{Amount, BudgetRow};
pub use self::budget::{Budget, BudgetError};
pub use self::compare::Comparison;
pub(crate) use self::compare::{Change, Verdict};
pub(crate) use self::explain::{Cause, Explanation, Loss, Mark, Step};
pub use self::gate::Gate;
pub(crate) use self::latency::{BUCKET_EDGES, Latency};
pub use self::report::Report;
pub(crate) use self::report::ReportQuery;
pub(crate) use self::rows::{Kind, Row, RowId, Rows};
pub(crate) use self::runs::RunRow;
pub use self::runs::{RunList, RunQuery};
pub(crate) use self::standout::Standout;
pub(crate) use self::traits::Trait;
