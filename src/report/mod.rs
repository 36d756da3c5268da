//! Which phase of which tool is slow, and what happened in one run.
//!
//! [`Span`]s come from the SDK, from OTLP/JSON, or from a [`Backend`]. A [`Tally`] adds them up into
//! a [`Report`] with exact percentiles, and a [`Waterfall`] draws them.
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

mod data;
mod figures;
mod multiset;
mod table;
mod tally;
mod text;
mod tree;
mod waterfall;

pub use crate::query::{
    Backend, BackendError, Fetched, Filter, FoundRun, OtlpJsonError, Partial, Span, SpanBuffer,
};
pub use crate::replay::Skipped;
pub use figures::{Bucket, Latency, PhaseRow, Report, ToolRow};
pub use table::Table;
pub use tally::Tally;
pub use waterfall::Waterfall;
