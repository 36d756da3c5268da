//! Looks for work that has been open for long, and exports a `still_open` span for it.

use std::time::Duration;

use opentelemetry_sdk::trace::SdkTracer;

use super::Engine;
use crate::pairing::draft::Censor;
use crate::pairing::timeline::Cursor;
use crate::record::telemetry::Notice;
use crate::util::clock::nanos;

/// The rest wait for the next look, so that a mass of stuck spans does not fill the queue at once.
const NOTICES_PER_LOOK: usize = 2_000;

/// Exports `still_open` spans.
pub(super) struct Notices {
    pub(super) tracer: SdkTracer,
    pub(super) censor: Censor,
    pub(super) stall_after: Duration,
}

impl Notices {
    /// How often to look. `None` if they are turned off.
    pub(super) fn period(&self) -> Option<Duration> {
        let period = (self.stall_after / 8).clamp(Duration::from_millis(5), Duration::from_secs(1));
        (self.stall_after != Duration::MAX).then_some(period)
    }

    pub(super) fn export_due(&self, engine: &Engine) {
        // Markers may claim any age, but nothing has been open for longer than the sink.
        if engine.uptime() < self.stall_after {
            return;
        }
        let mut due = Vec::new();
        engine.visit_open(Cursor::default(), &mut |span, open| {
            if due.len() < NOTICES_PER_LOOK {
                due.extend(Notice::due(span, open, nanos(self.stall_after), &self.censor));
            }
        });
        for notice in due {
            engine.catch_panics(|| notice.export(&self.tracer));
        }
    }
}
