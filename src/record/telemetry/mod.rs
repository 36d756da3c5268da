//! What the timeline's decisions look like in OpenTelemetry: spans, attributes and metrics.

mod ended;
mod gauges;
mod id_generator;
mod metrics;
mod notice;
mod recorder;
mod route;
mod span;

pub(crate) use self::gauges::observe_open;
pub use self::id_generator::IdGenerator;
pub(crate) use self::metrics::Metrics;
pub(crate) use self::notice::Notice;
pub(crate) use self::recorder::{Output, SdkRecorder};
pub(crate) use self::route::{Route, sampled_context, scope};
pub(crate) use self::span::OpenSpan;
