//! The causes by which losses and repairs are counted.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use crate::util::warning::{NOW_AND_THEN, Warning};
use crate::util::words::words;

macro_rules! anomalies {
    ($($(#[doc = $doc:literal])+ $variant:ident = $label:literal,)*) => {
        words! {
            /// Something that the sink had to drop, cut or repair. [`Stats`](crate::Stats) counts
            /// each, and its word is its label in warnings and metrics.
            #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
            #[non_exhaustive]
            pub enum Anomaly {
                $($(#[doc = $doc])+ $variant = $label,)*
            }
        }

        impl Anomaly {
            /// A sentence for people: the variant's documentation.
            pub(crate) fn meaning(self) -> &'static str {
                match self {
                    $(Self::$variant => concat!($($doc),+).trim_ascii_start(),)*
                }
            }
        }
    };
}

anomalies! {
    /// An event could not be read, or named no run where it must, and was dropped.
    InvalidEvent = "invalid_event",
    /// An event's marker was past the limit, and the event was dropped.
    MarkerTooHigh = "marker_too_high",
    /// A call's reported length was past the limit on markers, and was ignored.
    DurationTooHigh = "duration_too_high",
    /// An unknown status was treated as `running`.
    UnknownStatus = "unknown_status",
    /// A `traceparent` could not be read, so the run kept its own trace.
    InvalidTraceparent = "invalid_traceparent",
    /// An event repeated an earlier one, and was ignored.
    Duplicate = "duplicate",
    /// A `running` event came for an attempt that had ended, and was ignored.
    StaleProgress = "stale_progress",
    /// A run's start was reported after its first call, too late to time or to place the run.
    LateStart = "late_start",
    /// An end was reported for a span that had already been ended without it.
    LateEnd = "late_end",
    /// An attempt had no start, or a start came after its end, so a span is `inferred`.
    InferredStart = "inferred_start",
    /// An attempt began again before it ended, so its span is `superseded`.
    Superseded = "superseded",
    /// A span's end was never reported, so it is `unfinished`.
    Unfinished = "unfinished",
    /// A span began after its parent had ended, so it is `late`.
    LateSpan = "late_span",
    /// A call's id was used again while the call was still under way.
    ReusedId = "reused_id",
    /// An error fitted several calls, and got a span of its own.
    AmbiguousError = "ambiguous_error",
    /// An error fitted no call, and got a span of its own.
    UnmatchedError = "unmatched_error",
    /// A limit cut something from a span, so it is `truncated`.
    Truncated = "truncated",
    /// A `progress` event was dropped from a span that had too many.
    ProgressDropped = "progress_dropped",
    /// There are too many distinct names, so a span or a label is named `_other`.
    TooManyNames = "too_many_names",
    /// A call had so many phases that the ended ones were forgotten; their attempts count anew.
    PhasesForgotten = "phases_forgotten",
    /// Sub-agents were nested too deeply, so a run got a trace of its own.
    TooDeep = "too_deep",
    /// Too many spans were open, so the quietest run or call was ended.
    Evicted = "evicted",
    /// An event came after shutdown, and was dropped.
    AfterShutdown = "after_shutdown",
    /// The host's tracer provider was shut down before the sink, and a span was lost.
    ProviderShutDown = "provider_shut_down",
    /// A sampler, processor or log layer kept calling back into the sink, and an event was dropped.
    Recursion = "recursion",
    /// A sampler, processor or log layer panicked. The panic was contained; a span may be lost.
    Panic = "panic",
    /// A run or a call had neither timestamps nor a duration, so its length is not known.
    Untimed = "untimed",
    /// An event came too long after later ones to be put in order, so it may be paired wrongly.
    OutOfOrder = "out_of_order",
    /// A journal could not be written or read, or is full, so a crash may lose spans.
    Journal = "journal",
}

/// How often each anomaly has happened, in the order of [`Anomaly::ALL`].
pub(crate) type Counts = [u64; Anomaly::ALL.len()];

/// Counts anomalies, and warns of each kind now and then.
pub(crate) struct Anomalies([(AtomicU64, Warning); Anomaly::ALL.len()]);

impl Anomalies {
    pub(crate) fn new() -> Self {
        Self(std::array::from_fn(|_| Default::default()))
    }

    /// This runs the host's log layers, so no lock of ours may be held.
    pub(crate) fn note(&self, anomaly: Anomaly) {
        let (count, warning) = &self.0[anomaly as usize];
        let (cause, total) = (anomaly.as_str(), count.fetch_add(1, Relaxed) + 1);
        let warn = || tracing::warn!(target: "phasetrace", cause, total, "{}", anomaly.meaning());
        if warning.log(NOW_AND_THEN, warn).is_err() {
            self.0[Anomaly::Panic as usize].0.fetch_add(1, Relaxed);
        }
    }

    pub(crate) fn counts(&self) -> Counts {
        self.0.each_ref().map(|(count, _)| count.load(Relaxed))
    }
}

/// The anomalies that have happened, with their counts.
pub(crate) fn happened(counts: Counts) -> impl Iterator<Item = (Anomaly, u64)> {
    Anomaly::ALL.into_iter().zip(counts).filter(|&(_, count)| count > 0)
}
