//! An error, as a host hands it to a guard.

use std::fmt::Display;

use serde_json::Value;

use super::Detail;
use super::policy::ERROR_KIND;
use crate::model::event::{ModelEnd, Outcome, RunEnd};
use crate::model::names::attr;

/// How a guard, or a call of another process, ends.
pub(crate) type End = Result<Outcome, Failure>;

/// Why a run, a call or a phase failed. Anything that implements `Display` converts into one.
#[derive(Clone, Debug)]
pub struct Failure {
    pub(super) message: String,
    pub(super) error_type: Option<String>,
    pub(super) metadata: Value,
}

impl Failure {
    /// A failure with only a message.
    pub fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), error_type: None, metadata: Value::Null }
    }

    /// Sets `error.type`. Keep it to a few distinct values: it is a metric label.
    #[must_use]
    pub fn with_error_type(mut self, error_type: impl Into<String>) -> Self {
        self.error_type = Some(error_type.into());
        self
    }

    /// Adds metadata.
    #[must_use]
    pub fn with_metadata(mut self, metadata: Value) -> Self {
        self.metadata = metadata;
        self
    }

    pub(crate) fn panic() -> Self {
        Self::new("panicked").with_error_type("panic")
    }

    /// Its guard may have been given an `error_kind` before it failed.
    pub(crate) fn or_kind_in(mut self, gathered: &Detail) -> Self {
        if self.error_type.as_ref().is_none_or(String::is_empty)
            && self.metadata.get(ERROR_KIND).is_none()
        {
            self.error_type =
                gathered.metadata.text_of(&format!("{}.{ERROR_KIND}", attr::METADATA));
        }
        self
    }

    /// Makes `end` the end of a run that failed like this.
    pub(crate) fn end_run(self, end: RunEnd) -> RunEnd {
        let Self { message, error_type, metadata } = self;
        RunEnd { error: Some(message), error_type, metadata, ..end }
    }

    /// Puts this failure on the end of a model call.
    pub(crate) fn end_model_call(self, end: ModelEnd) -> ModelEnd {
        let Self { message, error_type, metadata } = self;
        ModelEnd { error: Some(message), error_type, metadata, ..end }
    }
}

impl<E: Display> From<E> for Failure {
    fn from(error: E) -> Self {
        // The alternate form has the causes, for errors that know them.
        Self::new(format!("{error:#}"))
    }
}

impl From<&Failure> for Failure {
    fn from(failure: &Failure) -> Self {
        failure.clone()
    }
}
