//! What the timeline's decisions look like in OpenTelemetry: ids, spans, attributes and metrics.

mod bounded;
mod describe;
mod detail;
mod ids;
mod intern;
mod key_cache;
mod labels;
mod metadata;
mod metrics;
mod policy;
mod scrub;
mod span;
mod spans;
mod traceparent;

pub(crate) use self::detail::Detail;
pub use self::ids::{IdGenerator, trace_id};
pub(crate) use self::metrics::Metrics;
pub(crate) use self::policy::Policy;
pub use self::scrub::Scrubbing;
pub(crate) use self::spans::{Output, Spans};
pub(crate) use self::traceparent::parse_traceparent;
pub use self::traceparent::traceparent;
