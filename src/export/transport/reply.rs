//! What came of one attempt, in terms common to all transports.

use std::error::Error;
use std::time::Duration;

use opentelemetry_proto::tonic::collector::trace::v1::ExportTraceServiceResponse;
use prost::Message;

use crate::http::root_cause;

#[derive(Debug)]
pub(crate) struct Reply {
    pub(crate) verdict: Verdict,
    /// For people: the status, and what the receiver had to say.
    pub(crate) detail: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Verdict {
    /// Taken, apart from `rejected` spans or points.
    Accepted { rejected: u64 },
    /// Worth another try, `after` a delay if the receiver named one. A request that is `in_doubt`
    /// may have arrived all the same.
    Retry { after: Option<Duration>, in_doubt: bool },
    /// Worth another try in smaller parts.
    TooLarge,
    /// The receiver does not take this signal.
    Unsupported,
    /// Not worth another try.
    Refused,
}

impl Reply {
    pub(super) fn new(verdict: Verdict, detail: impl Into<String>) -> Self {
        Self { verdict, detail: detail.into() }
    }

    /// A `status`, and the receiver's `message` if it gave one.
    pub(super) fn with_status(verdict: Verdict, status: String, message: &str) -> Self {
        match message.trim() {
            "" => Self::new(verdict, status),
            message => Self::new(verdict, format!("{status}: {message}")),
        }
    }

    pub(super) fn accepted(rejected: i64, message: &str) -> Self {
        let rejected = u64::try_from(rejected).unwrap_or(0);
        let status = format!("the receiver rejected {rejected} in a partial success");
        Self::with_status(Verdict::Accepted { rejected }, status, message)
    }

    /// Reads the body of a success. The responses for traces and metrics are alike on the wire.
    pub(super) fn accepted_in_protobuf(body: &[u8]) -> Self {
        let response = ExportTraceServiceResponse::decode(body).unwrap_or_default();
        let partial = response.partial_success.unwrap_or_default();
        Self::accepted(partial.rejected_spans, &partial.error_message)
    }

    pub(crate) fn unanswered(detail: impl Into<String>) -> Self {
        Self::new(Verdict::Retry { after: None, in_doubt: true }, detail)
    }

    pub(super) fn timed_out(timeout: Duration) -> Self {
        Self::unanswered(format!("no answer within {timeout:?}"))
    }

    pub(super) fn network_error(error: &(dyn Error + 'static), while_connecting: bool) -> Self {
        let cause = root_cause(error);
        if while_connecting {
            let verdict = Verdict::Retry { after: None, in_doubt: false };
            Self::new(verdict, format!("cannot connect: {cause}"))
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
