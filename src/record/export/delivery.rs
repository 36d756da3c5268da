//! What became of the spans.

use std::fmt;

/// What has become of every span that an [`Exporter`](super::Exporter) was given.
///
/// The counts are taken at one instant, so
/// `ended == delivered + lost() + unconfirmed + queued`, exactly.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Delivery {
    /// Sampled spans that have ended.
    pub ended: u64,
    /// Accepted by the receiver, or written and flushed.
    pub delivered: u64,
    /// Waiting to be sent, or to be answered. Once the exporter is closed, those that stay in its
    /// journal, if it has one.
    pub queued: u64,
    /// Sent, but still unanswered when the exporter closed. They may have arrived.
    pub unconfirmed: u64,
    /// Lost because the queue had no room.
    pub queue_full: u64,
    /// Lost because the span alone exceeds the queue's, a request's or the receiver's limit.
    pub too_large: u64,
    /// Lost because the receiver rejected them while accepting the rest of their request.
    pub rejected: u64,
    /// Lost because the receiver refused their request for good, or the file could not be written.
    pub refused: u64,
    /// Lost because they were still in the queue when the exporter closed.
    pub abandoned: u64,
    /// Lost because they ended after the exporter had begun to close.
    pub after_close: u64,
    /// The part of `ended` that was taken over from the journals of processes that had died.
    pub recovered: u64,
}

impl Delivery {
    /// The spans that are lost, whatever the cause.
    pub fn lost(&self) -> u64 {
        self.losses().map(|(_, spans)| spans).sum()
    }

    /// The lost spans that never got into the queue.
    pub(in crate::record) fn dropped(&self) -> u64 {
        self.queue_full + self.too_large
    }

    /// Every cause of loss, named as its field is, with its count.
    pub(crate) fn losses(&self) -> impl Iterator<Item = (&'static str, u64)> + use<> {
        [
            ("queue_full", self.queue_full),
            ("too_large", self.too_large),
            ("rejected", self.rejected),
            ("refused", self.refused),
            ("abandoned", self.abandoned),
            ("after_close", self.after_close),
        ]
        .into_iter()
    }
}

/// Some spans were not delivered. The message says how many, where to, and why.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Undelivered {
    /// No count is zero.
    pub(super) causes: Vec<(&'static str, u64)>,
    pub(super) destination: String,
    pub(super) last_failure: Option<String>,
}

impl Undelivered {
    /// How many spans are lost, unconfirmed or still queued.
    pub fn spans(&self) -> u64 {
        self.causes.iter().map(|(_, spans)| spans).sum()
    }
}

impl fmt::Display for Undelivered {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.spans() {
            1 => f.write_str("1 span was")?,
            spans => write!(f, "{spans} spans were")?,
        }
        let causes: Vec<_> = self
            .causes
            .iter()
            .map(|(cause, spans)| format!("{}: {spans}", cause.replace('_', " ")))
            .collect();
        write!(f, " not delivered to {} ({})", self.destination, causes.join(", "))?;
        match &self.last_failure {
            Some(failure) => write!(f, "; last failure: {failure}"),
            None => Ok(()),
        }
    }
}

impl std::error::Error for Undelivered {}
