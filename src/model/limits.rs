//! The bounds on what a sink holds, and for how long.

use std::time::Duration;

const MINUTE: u64 = 60;

/// The bounds on what a [`Sink`](crate::Sink) holds, and for how long.
///
/// ```
/// let mut limits = phasetrace::Limits::default();
/// limits.value_bytes = 512;
/// let builder = phasetrace::Sink::builder().limits(limits);
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Limits {
    /// A longer string value is cut on a character boundary. An error's message loses its middle.
    /// Default: 2,048.
    pub value_bytes: usize,
    /// A longer name, id or key is cut in the output, but still paired by all of it. Default: 256.
    pub name_bytes: usize,
    /// Metadata keys on one span or event. Default: 64.
    pub metadata_keys: usize,
    /// Items of one array in metadata. Default: 64.
    pub array_items: usize,
    /// `progress` events on one span. The first ones and the latest stay. Default: 32.
    pub progress_events: usize,
    /// One span with its events. Past it metadata is dropped, that of progress events first.
    /// Default: 256 KiB.
    pub span_bytes: usize,
    /// Distinct (tool, phase) pairs in span names and metric labels; likewise distinct tools, and
    /// distinct agents. Later ones are named `_other`. Default: 1,000.
    pub distinct_names: usize,
    /// Spans open at once. Past it the quietest run is ended and exported. Default: 100,000.
    pub open_spans: usize,
    /// The metadata of all open spans together. Past it, more metadata is dropped and its span is
    /// `truncated`. Default: 256 MiB.
    pub open_bytes: usize,
    /// The undelivered spans in the journal of one process, compressed. Past it, they wait only in
    /// memory. Default: 1 GiB.
    pub journal_bytes: u64,
    /// Ended runs, calls and phases that are remembered for late events. Default: 25,000.
    pub remembered: usize,
    /// An event with a higher marker is rejected. Default: 30 days.
    pub marker: Duration,
    /// The quiet after which a call with no start and no open phase is `completed`.
    /// Default: 2 minutes.
    pub call_quiet: Duration,
    /// The quiet after which a run with no start and no open call is `completed`.
    /// Default: 15 minutes.
    pub run_quiet: Duration,
    /// The quiet after which anything still open is `unfinished`. Default: 1 hour.
    pub unfinished_quiet: Duration,
    /// How long ended calls and runs are remembered. Default: 10 minutes.
    pub remember_for: Duration,
    /// How long after its last activity a call that looks finished can still be the cause of an
    /// error or a sub-agent. Default: 2 seconds.
    pub error_window: Duration,
    /// How long work is open before it gets its first `still_open` span. `Duration::MAX` turns
    /// those off. Default: 1 minute.
    pub stall_after: Duration,
}

impl Limits {
    pub(crate) const DEFAULT_NAME_BYTES: usize = 256;
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            value_bytes: 2_048,
            name_bytes: Self::DEFAULT_NAME_BYTES,
            metadata_keys: 64,
            array_items: 64,
            progress_events: 32,
            span_bytes: 256 << 10,
            distinct_names: 1_000,
            open_spans: 100_000,
            open_bytes: 256 << 20,
            journal_bytes: 1 << 30,
            remembered: 25_000,
            marker: Duration::from_secs(30 * 24 * 60 * MINUTE),
            call_quiet: Duration::from_secs(2 * MINUTE),
            run_quiet: Duration::from_secs(15 * MINUTE),
            unfinished_quiet: Duration::from_secs(60 * MINUTE),
            remember_for: Duration::from_secs(10 * MINUTE),
            error_window: Duration::from_secs(2),
            stall_after: Duration::from_secs(MINUTE),
        }
    }
}
