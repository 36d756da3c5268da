//! What an entelix error means for its span.

use std::ops::Range;

use entelix_core::{ErrorEnvelope, InterruptionKind, ToolErrorKind};
use serde::de::IgnoredAny;
use serde_json::{Deserializer, Value, json};

use crate::model::event::{Outcome, WAITING};
use crate::sources::serde_error;

/// How a call ended, when it returned an error.
pub(super) enum CallEnding {
    /// Nothing went wrong: it was cancelled, interrupted or denied.
    Stopped(Outcome),
    Failed {
        message: String,
        error_type: &'static str,
        metadata: Value,
    },
}

impl CallEnding {
    pub(super) fn of(
        tool: &str,
        message: String,
        envelope: &ErrorEnvelope,
        kind: ToolErrorKind,
    ) -> Self {
        if let Some(outcome) = stopped(envelope) {
            return Self::Stopped(outcome);
        }
        // Only its text tells a denial from any other invalid request.
        if message.starts_with(&format!("invalid request: approver rejected tool '{tool}'")) {
            return Self::Stopped(Outcome::Denied);
        }
        Self::Failed {
            message: without_quoted_argument(message),
            error_type: match envelope.wire_code {
                // Its kind is `internal`, which would say the wrong thing.
                code @ "deadline_exceeded" => code,
                _ => kind.wire_id(),
            },
            metadata: json!({
                "error_kind": kind.wire_id(),
                "error_code": envelope.wire_code,
                "error_class": envelope.wire_class,
                "provider_status": envelope.provider_status,
                "retry_after_secs": envelope.retry_after_secs,
            }),
        }
    }
}

/// The outcome of an error that reports a cancel or a pause. Only its code shows that.
pub(super) fn stopped(envelope: &ErrorEnvelope) -> Option<Outcome> {
    match envelope.wire_code {
        "cancelled" => Some(Outcome::Cancelled),
        "interrupted" => Some(Outcome::Interrupted),
        _ => None,
    }
}

/// The metadata of a call or a run that is interrupted for this reason.
pub(super) fn pause_metadata(kind: &InterruptionKind) -> Value {
    match kind {
        InterruptionKind::ApprovalPending { .. } => json!({WAITING: true}),
        _ => Value::Null,
    }
}

/// A schema error quotes the offending argument, and arguments are opt-in.
pub(super) fn without_quoted_argument(mut message: String) -> String {
    if let Some(argument) = quoted_argument(&message) {
        message.replace_range(argument, "the value");
    }
    serde_error::without_value(message)
}

fn quoted_argument(message: &str) -> Option<Range<usize>> {
    let after = |from: usize, text: &str| Some(from + message[from..].find(text)? + text.len());
    let json_at = |start: usize| {
        let mut values = Deserializer::from_str(&message[start..]).into_iter::<IgnoredAny>();
        values.next()?.ok()?;
        Some(start..start + values.byte_offset())
    };
    let reason = after(after(0, "input failed schema validation at '")?, "': ")?;
    let follows = |at: usize, text: &str| message[at..].starts_with(text).then(|| at + text.len());

    let Some(first) = json_at(reason) else {
        let start = follows(reason, "None of ").or(follows(reason, "False schema does not allow "));
        let items = || Some(after(reason, " items are not allowed (")?..message.rfind(')')?);
        return start.and_then(json_at).or_else(items).filter(|range| !range.is_empty());
    };
    // These begin with a part of the schema instead.
    if let Some(second) = follows(first.end, " is not allowed for ") {
        return json_at(second);
    }
    let of_schema =
        follows(first.end, " is a required property").or(follows(first.end, " was expected"));
    of_schema.is_none().then_some(first)
}
