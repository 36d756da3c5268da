//! Finished spans in one form, wherever they come from, and the filter that selects among them.

mod buffer;
mod filter;
mod inventory;
mod model;
pub(crate) mod otlp;

pub use self::buffer::SpanBuffer;
pub use self::filter::Filter;
pub(crate) use self::inventory::Inventory;
pub use self::model::Span;
pub(crate) use self::model::{Role, SpanError, SpanKey};
pub use self::otlp::OtlpJsonError;
