//! Why a backend gave no answer, or only part of one.

use crate::util::clock::{Nanos, timestamp};

/// A backend could not be read. No variant holds a header value or a URL's credentials.
#[derive(Clone, Debug, thiserror::Error)]
pub(crate) enum BackendError {
    #[error("invalid backend URL: {reason}")]
    Url { reason: String },
    #[error("no reply from {url}: {reason}")]
    Unreachable { url: String, reason: String },
    #[error("{url} answered {status}: {message}")]
    Refused { url: String, status: u16, message: String },
    #[error("cannot read the reply from {url}: {reason}")]
    Unreadable { url: String, reason: String },
}

/// A reply is held in memory whole.
pub(super) const MAX_REPLY_BYTES: u64 = 512 << 20;
pub(super) const REPLY_TOO_LARGE: &str = "it is over 512 MiB";

impl BackendError {
    /// Whether the reply was too large: for us, for the backend, or for gRPC between its parts.
    pub(super) fn is_too_large(&self) -> bool {
        let phrases = ["larger than max", "larger than the max", "exceeds max size"];
        match self {
            Self::Refused { status, message, .. } => {
                *status == 413 || phrases.iter().any(|phrase| message.contains(phrase))
            }
            Self::Unreadable { reason, .. } => reason == REPLY_TOO_LARGE,
            _ => false,
        }
    }
}

/// A reason why spans may be missing from an answer.
#[derive(Clone, Debug, thiserror::Error)]
pub(super) enum Partial {
    #[error("more traces at {} than one search returns", timestamp(*.0))]
    Crowded(Nanos),
    #[error("Tempo did not finish the search from {}", timestamp(*.0))]
    SearchUnfinished(Nanos),
    #[error("Tempo hides the last 30 seconds from search")]
    Recent,
    #[error("no start time was given, so the search began at {}", timestamp(*.0))]
    Horizon(Nanos),
    #[error("only part of trace {0:032x} was returned")]
    TraceCut(u128),
    #[error("trace {0:032x} was found but could not be fetched")]
    TraceMissing(u128),
    #[error("trace {0:032x} is too large to be returned")]
    TraceTooLarge(u128),
    /// It names the first span that has a bad id or time.
    #[error("{0}")]
    DamagedSpan(String),
}
