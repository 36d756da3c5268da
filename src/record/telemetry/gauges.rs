//! Gauges of what is open now.

use std::sync::Arc;

use foldhash::HashMap;
use opentelemetry::KeyValue;
use opentelemetry::metrics::Meter;
use parking_lot::Mutex;

use super::OpenSpan;
use super::metrics::{Series, kind_label};
use crate::model::names::metric;
use crate::pairing::timeline::OpenView;
use crate::util::clock::Nanos;

#[derive(Clone, Copy, Default)]
struct Level {
    spans: u32,
    oldest: Nanos,
}

/// Labels stay once they have been seen, since a backend keeps a series' last value: it has to be 0.
type Levels = HashMap<Vec<KeyValue>, Level>;

/// `visit_open` goes through all open spans.
pub(crate) fn observe_open(
    meter: &Meter,
    visit_open: impl Fn(&mut dyn FnMut(&mut OpenSpan, OpenView<'_>)) + Send + Sync + 'static,
) {
    let visit_open = Arc::new(visit_open);
    let gauge = |name, description, unit, read: fn(Level) -> f64| {
        let (visit_open, levels) = (Arc::clone(&visit_open), Mutex::new(Levels::default()));
        let gauge = meter.f64_observable_gauge(name).with_description(description).with_unit(unit);
        let gauge = gauge.with_callback(move |observer| {
            let mut levels = levels.lock();
            levels.values_mut().for_each(|level| *level = Level::default());
            visit_open(&mut |span, open| add(&mut levels, span, open));
            levels.iter().for_each(|(labels, &level)| observer.observe(read(level), labels));
        });
        gauge.build();
    };
    gauge(metric::OPEN, "Spans that are open now", "{span}", |level| level.spans.into());
    gauge(metric::OLDEST, "Age of the oldest open span", "s", |level| level.oldest as f64 / 1e9);
}

fn add(levels: &mut Levels, span: &OpenSpan, open: OpenView<'_>) {
    if let Some(series) =
        open.outcome.is_none().then(|| Series::of(&span.draft.description)).flatten()
    {
        let labels = series.labels.into_iter().chain([kind_label(series.kind)]);
        let level = levels.entry(labels.collect()).or_default();
        *level = Level { spans: level.spans + 1, oldest: level.oldest.max(open.age()) };
    }
}
