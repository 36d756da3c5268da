//! What hosts report, in one neutral form.
//!
//! Each type (de)serializes as one JSON object. [`Progress`] and [`ToolError`] read what entelix
//! and agy-bridge write. The other kinds are optional: progress alone gives a whole trace.
//!
//! ```
//! use phasetrace::event::{Event, Progress, Status};
//! use std::time::Duration;
//!
//! let line = r#"{"run_id": "r", "tool_use_id": "c", "tool_name": "search",
//!                "phase": "rank", "status": "started", "dispatch_elapsed_ms": 12}"#;
//! let built = Progress::new("r", "c", "search", "rank", Status::Started, Duration::from_millis(12));
//! assert_eq!(line.parse::<Event>()?, built.into());
//! # Ok::<(), phasetrace::event::ParseError>(())
//! ```

mod bounded;
mod declare;
mod field;
mod kinds;
pub(crate) mod log_time;
#[cfg(feature = "report")]
pub(crate) mod outline;
#[cfg(feature = "report")]
mod plain;
mod read;
pub(crate) mod time;
mod usage;
mod vocabulary;
mod write;

pub use self::kinds::{
    Event, ModelEnd, ModelStart, Progress, RunEnd, RunStart, ToolEnd, ToolError, ToolStart,
};
pub use self::read::ParseError;
pub(crate) use self::read::Reading;
pub use self::usage::Usage;
pub use self::vocabulary::{Outcome, Status};

/// The key under which progress may have its `phase_id` in metadata.
pub(crate) const PHASE_ID: &str = "phase_id";

/// The field, or the key in metadata, that says `true` of work that waits for a person.
pub(crate) const WAITING: &str = "waiting_for_user";

/// Any JSON as a tree of bounded size, even with what only Python or JavaScript would accept.
#[cfg(all(feature = "cli", unix))]
pub(crate) fn lenient_value(json: &str) -> serde_json::Value {
    bounded::value(crate::util::json::mend(json).as_deref().unwrap_or(json))
}
