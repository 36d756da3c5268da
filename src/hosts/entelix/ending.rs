//! What an entelix error means for its span.

use entelix_core::{ErrorEnvelope, ToolErrorKind};
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use crate::event::Outcome;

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

/// The outcome of an error that is only a signal. Its code alone tells; its kind is `internal`.
pub(super) fn stopped(envelope: &ErrorEnvelope) -> Option<Outcome> {
    match envelope.wire_code {
        "cancelled" => Some(Outcome::Cancelled),
        "interrupted" => Some(Outcome::Interrupted),
        _ => None,
    }
}

/// A schema error begins by quoting the offending argument, and arguments are opt-in.
pub(super) fn without_quoted_argument(mut message: String) -> String {
    let quoted = || {
        let path = message.find("input failed schema validation at '")?;
        let start = path + message[path..].find("': ")? + "': ".len();
        let mut values =
            serde_json::Deserializer::from_str(&message[start..]).into_iter::<IgnoredAny>();
        values.next()?.ok()?;
        let end = start + values.byte_offset();
        // This one quotes the schema instead.
        (!message[end..].starts_with(" is a required property")).then_some(start..end)
    };
    if let Some(argument) = quoted() {
        message.replace_range(argument, "the value");
    }
    message
}
