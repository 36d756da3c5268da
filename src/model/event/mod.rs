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
mod field;
mod kinds;
pub(crate) mod log_time;
mod model;
#[cfg(feature = "report")]
pub(crate) mod outline;
#[cfg(feature = "report")]
mod plain;
mod read;
pub(crate) mod time;
mod vocabulary;
mod write;

use std::time::SystemTime;

use serde::Serialize;

pub use self::kinds::{Progress, RunEnd, RunStart, ToolEnd, ToolError, ToolStart};
pub use self::model::{ModelEnd, ModelStart, Usage};
pub use self::read::ParseError;
pub(crate) use self::read::Reading;
pub use self::vocabulary::{Outcome, Status};

/// The key under which progress may have its `phase_id` in metadata.
pub(crate) const PHASE_ID: &str = "phase_id";

/// The field, or the key in metadata, that says `true` of work that waits for a person.
pub(crate) const WAITING: &str = "waiting_for_user";

/// Anything that a [`Sink`](crate::Sink) can record.
#[derive(Clone, Debug, PartialEq, Serialize)]
// Each kind writes its own `type`.
#[serde(untagged)]
#[non_exhaustive]
pub enum Event {
    /// A phase began, moved on or ended.
    Progress(Progress),
    /// A call failed.
    ToolError(ToolError),
    /// A call began.
    ToolStart(ToolStart),
    /// A call ended.
    ToolEnd(ToolEnd),
    /// A run began.
    RunStart(RunStart),
    /// A run ended.
    RunEnd(RunEnd),
    /// A request to a model began.
    ModelStart(ModelStart),
    /// A request to a model ended.
    ModelEnd(ModelEnd),
}

/// Declares builder methods. Each sets the field that its parameter is named after.
macro_rules! setters {
    ($($method:ident($field:ident: $type:ty) = $value:expr,)*) => {$(
        #[doc = concat!("Sets [`", stringify!($field), "`](Self::", stringify!($field), ").")]
        #[must_use]
        pub fn $method(mut self, $field: $type) -> Self {
            self.$field = $value;
            self
        }
    )*};
}

use setters;

/// Gives every kind what they all share: a timestamp, and the way into and out of [`Event`].
macro_rules! event_kinds {
    ($($kind:ident = $tag:literal),*) => {
        impl Event {
            /// When it happened, if the host said so.
            pub fn timestamp(&self) -> Option<SystemTime> {
                match self {
                    $(Self::$kind(event) => event.timestamp),*
                }
            }
        }

        $(
            impl $kind {
                /// Says when it happened. Otherwise it takes the time at which it is recorded.
                #[must_use]
                pub fn at(mut self, timestamp: SystemTime) -> Self {
                    self.timestamp = Some(timestamp);
                    self
                }
            }

            impl From<$kind> for Event {
                fn from(event: $kind) -> Self {
                    Self::$kind(event)
                }
            }

            impl<'de> serde::Deserialize<'de> for $kind {
                fn deserialize<D: serde::Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
                    let reading = Reading { assumed_kind: Some($tag), ..Reading::default() };
                    match reading.deserialize(input)? {
                        Event::$kind(event) => Ok(event),
                        _ => Err(serde::de::Error::custom(concat!("`type` is not `", $tag, "`"))),
                    }
                }
            }
        )*
    };
}

event_kinds!(
    Progress = "progress",
    ToolError = "tool_error",
    ToolStart = "tool_start",
    ToolEnd = "tool_end",
    RunStart = "run_start",
    RunEnd = "run_end",
    ModelStart = "model_start",
    ModelEnd = "model_end"
);

/// Any JSON as a tree of bounded size, even with what only Python or JavaScript would accept.
#[cfg(all(feature = "cli", unix))]
pub(crate) fn lenient_value(json: &str) -> serde_json::Value {
    bounded::value(crate::util::json::mend(json).as_deref().unwrap_or(json))
}
