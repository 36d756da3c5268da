//! What came of one attempt, in terms common to all transports.

use std::error::Error;
use std::time::Duration;

use opentelemetry_proto::tonic::collector::trace::v1::ExportTraceServiceResponse;

use crate::util::http::root_cause;

#[derive(Debug)]
pub(crate) struct Reply {
    pub(crate) kind: ReplyKind,
    /// For people: the status, and what the receiver had to say.
    pub(crate) detail: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ReplyKind {
    /// Taken, apart from `rejected` spans or points.
    Accepted { rejected: u64 },
    /// Worth another try, `after` a delay if the receiver named one. A request that is `in_doubt`
    /// may have arrived all the same.
    Retry { after: Option<Duration>, in_doubt: bool },
    /// Worth another try: no connection was made, so the request is not the cause.
    Unreachable,
    /// Worth another try in smaller parts.
    TooLarge,
    /// The receiver does not take this signal.
    Unsupported,
    /// Turned down for a cause that is not in the request, such as a wrong key or a full disk.
    Declined,
    /// Turned down for what is in it, so no other try can succeed.
    Refused,
}

impl Reply {
    pub(super) fn new(kind: ReplyKind, detail: impl Into<String>) -> Self {
        Self { kind, detail: detail.into() }
    }

    /// A `status`, and the receiver's `message` if it gave one.
    pub(super) fn with_status(kind: ReplyKind, status: String, message: &str) -> Self {
        match message.trim() {
            "" => Self::new(kind, status),
            message => Self::new(kind, format!("{status}: {message}")),
        }
    }

    pub(super) fn accepted(rejected: i64, message: &str) -> Self {
        let rejected = u64::try_from(rejected).unwrap_or(0);
        let status = format!("the receiver rejected {rejected} in a partial success");
        Self::with_status(ReplyKind::Accepted { rejected }, status, message)
    }

    /// The responses for traces and metrics are alike on the wire.
    pub(super) fn accepted_in_protobuf(response: ExportTraceServiceResponse) -> Self {
        let partial = response.partial_success.unwrap_or_default();
        Self::accepted(partial.rejected_spans, &partial.error_message)
    }

    pub(crate) fn unanswered(detail: impl Into<String>) -> Self {
        Self::new(ReplyKind::Retry { after: None, in_doubt: true }, detail)
    }

    pub(super) fn timed_out(timeout: Duration) -> Self {
        Self::unanswered(format!("no answer within {timeout:?}"))
    }

    pub(super) fn network_error(error: &(dyn Error + 'static), while_connecting: bool) -> Self {
        let cause = root_cause(error);
        if while_connecting {
            Self::new(ReplyKind::Unreachable, format!("cannot connect: {cause}"))
        } else {
            Self::unanswered(format!("connection lost: {cause}"))
        }
    }
}

/// Recognises a refusal for size under a status that also means other things. The phrases are
/// those of the Go, Java and Rust servers.
pub(super) fn complains_of_size(message: &str) -> bool {
    let message = message.to_lowercase();
    ["larger than max", "exceeds maximum size", "too large"]
        .iter()
        .any(|phrase| message.contains(phrase))
}
