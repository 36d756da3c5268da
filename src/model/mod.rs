//! What every other part speaks of: events, finished spans, and their names, ids and limits.

pub(crate) mod anomaly;
pub mod event;
#[cfg(feature = "report")]
pub(crate) mod filter;
pub(crate) mod limits;
pub(crate) mod names;
pub(crate) mod open_work;
#[cfg(feature = "report")]
pub(crate) mod span;
pub(crate) mod trace_id;
pub(crate) mod traceparent;
#[cfg(feature = "report")]
pub(crate) mod traits;
