//! Keeps open and undelivered spans on disk, so that they outlast their process.
//!
//! One thread does all of the I/O. In each turn it copies the open spans that have changed, and then
//! takes those that have ended, and writes both in one transaction. Only then are the ended ones
//! sent. In that order, no span can be stored as open after its end was.

mod files;
mod outbox;
mod reader;
mod store;
mod thread;

use opentelemetry_sdk::trace::SpanData;

pub(crate) use self::reader::{has_journal, read_open};
pub(super) use self::thread::spawn;
use crate::OpenWork;

/// An open span.
pub(crate) struct Snapshot {
    /// As it would be recovered, but ending at its last activity.
    pub(crate) recovered: SpanData,
    pub(crate) is_finished: bool,
    pub(crate) is_current: bool,
    pub(crate) work: OpenWork,
}

pub(crate) trait OpenSpans: Send + 'static {
    /// All of them, or those that have changed since the last time.
    fn collect(&self, is_all: bool) -> Vec<Snapshot>;
}
