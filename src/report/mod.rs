//! Where the time of runs went, and what happened in one run.
//!
//! [`Span`]s come from the SDK, from OTLP/JSON, or from a [`Backend`]. A [`Tally`] adds them up into
//! a [`Report`] with exact percentiles, and a [`Waterfall`] draws them. [`Runs`] lists runs, a
//! [`Comparison`] tells what changed between two reports, and a [`Budget`] sets a limit on one.
//!
//! ```no_run
//! use std::time::{Duration, SystemTime};
//! use phasetrace::report::{Backend, Filter, Tally};
//!
//! let last_hour = Filter::new().since(SystemTime::now() - Duration::from_secs(3600));
//! let mut tally = Tally::new(last_hour);
//! tally.read(&Backend::jaeger("http://localhost:16686")?, |_progress| {})?;
//! print!("{}", tally.finish().table());
//! # Ok::<(), phasetrace::report::BackendError>(())
//! ```

pub(crate) mod analysis;
pub(crate) mod render;
pub(crate) mod spans;

pub use crate::read::backend::{Backend, BackendError, Fetched, FoundRun, Partial};
pub use crate::read::replay::Skipped;
pub use crate::report::analysis::{
    AgentRow, Bucket, Budget, BudgetError, BudgetRow, Change, Comparison, Figures, Gate, Group,
    Kind, Latency, ModelRow, PhaseRow, Report, RunList, RunQuery, RunRow, Runs, Tally, ToolRow,
    Verdict,
};
pub use crate::report::render::{Table, Waterfall};
pub use crate::report::spans::{Filter, LookupError, OtlpJsonError, Span, SpanBuffer};
