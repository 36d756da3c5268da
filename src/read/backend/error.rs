//! Why a backend gave no answer, or only part of one.

use std::fmt;
use std::time::SystemTime;

use jiff::Timestamp;
use opentelemetry::TraceId;

/// A backend could not be read. No variant holds a header value or a URL's credentials.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum BackendError {
    /// The base URL cannot be used.
    #[error("invalid backend URL: {reason}")]
    #[non_exhaustive]
    Url {
        /// What is wrong with it.
        reason: String,
    },
    /// A header cannot be sent.
    #[error("invalid header: {reason}")]
    #[non_exhaustive]
    Header {
        /// What is wrong with it.
        reason: String,
    },
    /// No reply came, even after retries.
    #[error("no reply from {url}: {reason}")]
    #[non_exhaustive]
    Unreachable {
        /// Where the request went.
        url: String,
        /// What stopped the last try.
        reason: String,
    },
    /// The backend refused the request.
    #[error("{url} answered {status}: {message}")]
    #[non_exhaustive]
    Refused {
        /// Where the request went.
        url: String,
        /// The HTTP status.
        status: u16,
        /// The start of the reply.
        message: String,
    },
    /// The reply is not what this backend's API sends.
    #[error("cannot read the reply from {url}: {reason}")]
    #[non_exhaustive]
    Unreadable {
        /// Where the request went.
        url: String,
        /// What is wrong with the reply.
        reason: String,
    },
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
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Partial {
    /// More traces share a moment than the backend would return at once.
    Crowded(SystemTime),
    /// Tempo gave up part of the search that starts at this time.
    SearchUnfinished(SystemTime),
    /// The window reaches into the last 30 seconds, which Tempo hides from search.
    Recent,
    /// The window has no start, and Tempo was searched no further back than this.
    Horizon(SystemTime),
    /// The backend returned only part of this trace.
    TraceCut(TraceId),
    /// A search found this trace, but the backend then did not have it.
    TraceMissing(TraceId),
    /// The trace with this id, in hexadecimal, is too large to be returned.
    TraceTooLarge(String),
    /// A span has a bad id or time. This names the first such span, and what is wrong with it.
    DamagedSpan(String),
}

impl fmt::Display for Partial {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let utc = |time: &SystemTime| Timestamp::try_from(*time).unwrap_or(Timestamp::MAX);
        match self {
            Self::Crowded(at) => write!(f, "more traces at {} than one search returns", utc(at)),
            Self::SearchUnfinished(from) => {
                write!(f, "Tempo did not finish the search from {}", utc(from))
            }
            Self::Recent => f.write_str("Tempo hides the last 30 seconds from search"),
            Self::Horizon(at) => {
                write!(f, "no start time was given, so the search began at {}", utc(at))
            }
            Self::TraceCut(id) => write!(f, "only part of trace {id} was returned"),
            Self::TraceMissing(id) => write!(f, "trace {id} was found but could not be fetched"),
            Self::TraceTooLarge(id) => write!(f, "trace {id} is too large to be returned"),
            Self::DamagedSpan(damage) => f.write_str(damage),
        }
    }
}
