//! What every row of a report has: its spans' counts and durations.

use std::cmp::Reverse;
use std::time::Duration;

use opentelemetry::TraceId;

use super::figures::Latency;
use super::multiset::Multiset;
use super::trend::Trend;
use crate::report::spans::Span;
use crate::util::clock::Nanos;

#[derive(Debug, Default)]
pub(super) struct RowStats {
    /// Of the measured spans.
    durations: Multiset,
    trend: Trend,
    slowest: Option<(Nanos, Reverse<[u8; 16]>)>,
    pub(super) total: Duration,
    pub(super) unmeasured: u64,
    pub(super) failed: u64,
}

impl RowStats {
    /// Returns `is_measured`.
    pub(super) fn add(&mut self, span: &Span, is_measured: bool, has_trend: bool) -> bool {
        self.failed += u64::from(span.failure.is_some());
        self.unmeasured += u64::from(!is_measured);
        if is_measured {
            self.durations.insert(span.nanos());
            accrue(&mut self.total, span.duration());
            self.slowest =
                self.slowest.max(Some((span.nanos(), Reverse(span.trace_id.to_bytes()))));
        }
        if is_measured && has_trend {
            self.trend.add(span.start, span.nanos());
        }
        is_measured
    }

    pub(super) fn merge(&mut self, other: &Self) {
        self.durations.merge(&other.durations);
        self.trend.merge(&other.trend);
        self.slowest = self.slowest.max(other.slowest);
        accrue(&mut self.total, other.total);
        self.unmeasured += other.unmeasured;
        self.failed += other.failed;
    }

    pub(super) fn measured(&self) -> u64 {
        self.durations.len()
    }

    pub(super) fn all(&self) -> u64 {
        self.measured() + self.unmeasured
    }

    pub(super) fn latency(&mut self) -> Option<Latency> {
        let (_, Reverse(trace_id)) = self.slowest?;
        Some(Latency::of(&mut self.durations, TraceId::from_bytes(trace_id), self.trend.clone()))
    }
}

pub(super) fn accrue(total: &mut Duration, more: Duration) {
    *total = total.saturating_add(more);
}
