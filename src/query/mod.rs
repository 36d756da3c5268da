//! Reads spans back: from the SDK, from OTLP/JSON, and from Jaeger or Tempo.

mod backend;
mod buffer;
mod crawl;
mod error;
mod filter;
mod http;
mod jaeger;
mod otlp;
mod printable;
mod search;
mod span;
mod tempo;

pub use backend::{Backend, FoundRun};
pub use buffer::SpanBuffer;
pub use crawl::Fetched;
pub use error::{BackendError, Partial};
pub use filter::Filter;
pub use otlp::OtlpJsonError;
pub(crate) use printable::{is_unprintable, printable};
pub use span::Span;
pub(crate) use span::{Nanos, Outcome, Role, SpanKey};
