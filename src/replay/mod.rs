//! Reads saved or piped input, and pairs its events into spans for a report or a waterfall.

mod items;

use opentelemetry_sdk::trace::{Sampler, SdkTracerProvider, SpanLimits};
use serde_json::Value;

pub use self::items::Skipped;
pub(crate) use self::items::{Item, read_items};
use crate::event::Event;
use crate::query::{Span, SpanBuffer};
use crate::timeline::Source;
use crate::{BuildError, IdGenerator, Sink, Stats};

/// Who a replay is for.
pub(crate) trait Audience {
    /// If not, phases are spared the work of scrubbing theirs.
    const READS_METADATA: bool;

    /// Takes a span made from events. Each comes once, and a call after its attempts.
    fn paired(&mut self, span: Span);
    /// Takes a span from OTLP/JSON. They come in any order, perhaps twice.
    fn stored(&mut self, span: Span);
}

/// Runs events through a real sink, so that they give exactly the spans that an export would.
pub(crate) struct Replay<'a, A> {
    audience: &'a mut A,
    sink: Sink,
    ended: SpanBuffer,
}

impl<'a, A: Audience> Replay<'a, A> {
    pub(crate) fn new(audience: &'a mut A) -> Result<Self, BuildError> {
        let ended = SpanBuffer::default();
        // The `OTEL_*` variables are for exports: they must not thin out a report.
        let provider = SdkTracerProvider::builder()
            .with_sampler(Sampler::AlwaysOn)
            .with_span_limits(SpanLimits::default())
            .with_id_generator(IdGenerator::default())
            .with_span_processor(ended.clone())
            .build();
        let sink = Sink::builder().tracer_provider(&provider).build_for(Source::Replay)?;
        Ok(Self { audience, sink, ended })
    }

    pub(crate) fn add(&mut self, item: Item) {
        match item {
            Item::Event(mut event) => {
                if let (Event::Progress(progress), false) = (&mut event, A::READS_METADATA) {
                    progress.metadata = Value::Null;
                }
                self.sink.record(event);
                self.hand_over();
            }
            Item::Spans { spans, .. } => {
                spans.into_iter().for_each(|span| self.audience.stored(span))
            }
        }
    }

    pub(crate) fn finish(mut self) -> Stats {
        self.sink.end_input();
        self.hand_over();
        self.sink.stats()
    }

    fn hand_over(&mut self) {
        self.ended.drain(|span| self.audience.paired(span));
    }
}
