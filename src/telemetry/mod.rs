//! What the timeline's decisions look like in OpenTelemetry: spans, attributes and metrics.

mod contents;
mod describe;
mod id_generator;
mod labels;
mod metrics;
mod recorder;
mod span;

pub(crate) use self::contents::{Budget, Contents};
pub use self::id_generator::IdGenerator;
pub(crate) use self::labels::{Labels, titled};
pub(crate) use self::metrics::Metrics;
pub(crate) use self::recorder::{Output, SdkRecorder};
pub(crate) use self::span::model_attributes;
