//! Where the time of runs went, and what happened in one run.
//!
//! A [`Tally`] reads events or spans, and adds them up into a [`Report`] with exact percentiles.
//! [`Runs`] lists runs, and a [`Waterfall`] draws them. A [`Comparison`] tells what changed between two
//! reports, and a [`Budget`] sets a limit on one. Each can be written as JSON, which has its figures.
//!
//! ```no_run
//! use phasetrace::report::{Filter, Tally};
//!
//! let mut tally = Tally::new(Filter::new().matching("region", "eu"));
//! tally.read_json(std::fs::File::open("events.jsonl")?, |skipped| eprintln!("{skipped}"))?;
//! print!("{}", tally.finish().table());
//! # Ok::<(), std::io::Error>(())
//! ```

// Nothing in this folder does I/O or reads a clock. `library` connects it to the input.
pub(crate) mod analysis;
pub(crate) mod render;
pub(crate) mod select;
mod statistics;
pub(crate) mod tree;

pub use self::analysis::{Budget, BudgetError, Comparison, Gate, Report, RunList, RunQuery};
pub use self::render::{Table, Waterfall};
pub use self::select::LookupError;
pub use crate::library::{Runs, Skipped, SpanBuffer, Tally};
pub use crate::model::filter::Filter;
pub use crate::model::span::Span;
