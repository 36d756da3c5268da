//! Reads saved or piped input, and pairs its events into spans for a report or a waterfall.

mod feed;
mod items;

use std::io;

use opentelemetry_sdk::trace::{Sampler, SdkTracerProvider, SpanLimits};

pub(crate) use self::feed::Feed;
pub use self::items::Skipped;
pub(crate) use self::items::{Item, read_items};
use crate::event::Reading;
use crate::query::{Span, SpanBuffer};
use crate::timeline::Source;
use crate::{IdGenerator, Sink, Stats};

/// Who a replay is for.
pub(crate) trait Audience: Send {
    /// How much of an event it needs.
    const READING: Reading;

    /// Takes a span made from events. Each comes once, and a call after its attempts.
    fn paired(&mut self, span: Span);
    /// Takes a span from OTLP/JSON. They come in any order, perhaps twice.
    fn stored(&mut self, span: Span);
}

/// Runs what `read` feeds it through a real sink, so that events give exactly the spans that an
/// export would. Pairing takes about as long as parsing, so it has a thread of its own.
pub(crate) fn replay<T>(
    audience: &mut impl Audience,
    read: impl FnOnce(&Feed) -> T,
) -> io::Result<(T, Stats)> {
    let ended = SpanBuffer::default();
    // The `OTEL_*` variables are for exports: they must not thin out a report.
    let provider = SdkTracerProvider::builder()
        .with_sampler(Sampler::AlwaysOn)
        .with_span_limits(SpanLimits::default())
        .with_id_generator(IdGenerator::default())
        .with_span_processor(ended.clone())
        .build();
    let sink = Sink::builder()
        .tracer_provider(&provider)
        .build_for(Source::Replay)
        .map_err(io::Error::other)?;

    let (feed, batches) = Feed::new();
    let pair = || {
        for batch in batches {
            for item in batch {
                match item {
                    Item::Event(event) => sink.record(event),
                    Item::Spans { spans, .. } => {
                        spans.into_iter().for_each(|span| audience.stored(span))
                    }
                }
            }
            ended.drain(|span| audience.paired(span));
        }
        sink.end_input();
        ended.drain(|span| audience.paired(span));
    };
    let read = std::thread::scope(|scope| {
        std::thread::Builder::new().spawn_scoped(scope, pair)?;
        // Dropping the feed ends the thread.
        io::Result::Ok(read(&{ feed }))
    })?;
    Ok((read, sink.stats()))
}
