//! Keeps open and undelivered spans on disk, so that they outlast their process.
//!
//! One thread does all of the I/O. In each turn it takes the open spans that have changed and those
//! that have ended, both as of one instant, and writes them in one transaction. Only then are the
//! ended ones sent. So no span is stored without its parent, or as open after its end.

mod files;
mod outbox;
mod reader;
mod store;
mod thread;

use std::path::PathBuf;
use std::sync::Arc;

use opentelemetry_sdk::trace::SpanData;

pub(crate) use self::reader::{has_journal, read_open};
pub(crate) use self::thread::start;
use crate::OpenWork;
use crate::model::anomaly::Anomalies;

pub(crate) struct JournalOptions {
    pub(crate) folder: PathBuf,
    pub(crate) max_bytes: u64,
    /// The service whose journals are taken over. `None` takes over all, as `recover` does.
    pub(crate) service: Option<String>,
    pub(crate) open: Option<Box<dyn OpenSpans>>,
    pub(crate) anomalies: Arc<Anomalies>,
}

/// An open span.
pub(crate) struct Snapshot {
    /// As it would be recovered, but ending at its last activity.
    pub(crate) recovered: SpanData,
    pub(crate) is_finished: bool,
    pub(crate) is_current: bool,
    pub(crate) work: OpenWork,
}

pub(crate) trait OpenSpans: Send + 'static {
    /// All of them, or those that have changed since the last time. It calls `cut` at the instant
    /// that they are of, when every other span has reached the exporter.
    fn collect(&self, is_all: bool, cut: &mut dyn FnMut()) -> Vec<Snapshot>;
}
