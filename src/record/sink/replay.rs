//! A sink as `phasetrace export` drives it: by the clock of its input, and to the input's end.

use std::time::Duration;

use super::Sink;
use crate::model::anomaly::Anomalies;
use crate::model::event::Event;
use crate::record::export::Undelivered;
use crate::util::clock::Now;

/// For a sink that was built for a replay.
pub(crate) struct Replay<'a>(pub(crate) &'a Sink);

impl<'a> Replay<'a> {
    pub(crate) fn anomalies(&self) -> &'a Anomalies {
        &self.0.intake().anomalies
    }

    /// Without an event, it ends what has been quiet for too long by then.
    pub(crate) fn record(&self, event: Option<Event>, arrived: Now) {
        let Some(event) = event else {
            return self.0.shared.engine.iter().for_each(|engine| engine.catch_up(arrived.steady));
        };
        self.0.catch_panics(|engine| {
            let mut input = self.0.intake().event(event, || self.0.shared.host_spans.of_run());
            engine.submit(&mut input, arrived);
            Some(())
        });
    }

    /// Ends each open span at its last activity, and waits for as long as delivery makes progress.
    pub(crate) fn finish(self, patience: Duration) -> Result<(), Undelivered> {
        self.0.shared.engine.iter().for_each(|engine| engine.finish(None, Duration::ZERO)());
        self.0.shared.pipeline.own().map_or(Ok(()), |own| own.drain(patience))
    }
}
