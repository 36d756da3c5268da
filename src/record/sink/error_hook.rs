//! The hook for hosts that report tool errors as an `OnToolErrorContext`.

use serde::Serialize;

use super::Sink;
use crate::Anomaly;
use crate::model::event::{Event, Reading};
use crate::pairing::intake::{Input, Intake};

/// Records an `OnToolErrorContext`, or anything else with the fields of a [`ToolError`](crate::model::event::ToolError).
///
/// That context has no run id and no call id, so its call is found by the tool's name. Bind the
/// hook [to a run](Self::for_run) where you can: errors are then never confused across runs.
///
/// ```
/// # fn wire(sink: &phasetrace::Sink) {
/// let hook = sink.error_hook().for_run("run-7");
/// hook.record_json(r#"{"tool_name": "fetch", "error": "timed out", "metadata": {"tries": 3}}"#);
/// # }
/// ```
#[derive(Clone, Debug)]
pub struct ErrorHook {
    sink: Sink,
    run_id: Option<String>,
}

impl ErrorHook {
    pub(super) fn new(sink: &Sink) -> Self {
        Self { sink: sink.clone(), run_id: None }
    }

    /// Gives errors that name no run this one.
    #[must_use]
    pub fn for_run(mut self, run_id: impl Into<String>) -> Self {
        self.run_id = Some(run_id.into());
        self
    }

    /// Records the context as a value, such as agy-bridge's struct or a `serde_json::Value`.
    pub fn record(&self, context: &impl Serialize) {
        self.sink.submit(|intake| {
            self.read(&serde_json::to_string(context).unwrap_or_default(), intake)
        });
    }

    /// Records the context from its JSON.
    pub fn record_json(&self, json: &str) {
        self.sink.submit(|intake| self.read(json, intake));
    }

    fn read(&self, json: &str, intake: &Intake) -> Option<Input> {
        let reading = Reading { assumed_kind: Some("tool_error"), ..Reading::default() };
        let Ok(Event::ToolError(mut error)) = reading.event(json) else {
            return intake.reject(Anomaly::InvalidEvent);
        };
        error.run_id = error.run_id.or_else(|| self.run_id.clone());
        Some(intake.tool_error(error, None))
    }
}
