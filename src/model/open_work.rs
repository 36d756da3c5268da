//! What a run is doing at this moment.

use std::time::Duration;

/// An innermost open span: a phase, a call or a model call with nothing open under it, or a run
/// between its calls. [`Sink::open_work`](crate::Sink::open_work) lists them.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct OpenWork {
    /// `None` outside a run.
    pub run_id: Option<String>,
    /// Set for a call or a phase.
    pub tool: Option<String>,
    /// Set for a phase.
    pub phase: Option<String>,
    /// Set for a model call.
    pub model: Option<String>,
    /// How long it has been open.
    pub age: Duration,
    /// How long ago it was last heard of.
    pub quiet: Duration,
    /// The metadata of its latest progress, or else its own, as `key=value` and scrubbed.
    pub progress: Option<String>,
    /// Whether its process has stopped. Its times are then those of that moment.
    pub(crate) is_stopped: bool,
}
