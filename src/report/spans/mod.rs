//! Finished spans in one form, wherever they come from, and the filter that selects among them.

mod assembler;
mod attributes;
mod buffer;
pub(crate) mod dialects;
mod filter;
pub(crate) mod formats;
mod inventory;
mod lookup;
mod model;
mod read;
mod roles;
mod run_spans;
mod running;
mod secrets;
mod spool;
mod suggestions;
mod trace;
mod tree;

pub(crate) use self::assembler::TraceAssembler;
pub(crate) use self::attributes::Attributes;
pub use self::buffer::SpanBuffer;
pub use self::filter::Filter;
pub use self::formats::OtlpJsonError;
pub(crate) use self::inventory::Inventory;
pub(crate) use self::lookup::Lookup;
pub use self::lookup::LookupError;
pub use self::model::Span;
pub(crate) use self::model::{Role, SpanError, SpanKey, Tokens};
pub(crate) use self::roles::assign_roles;
pub(crate) use self::run_spans::RunSpans;
pub(crate) use self::running::add_running;
pub(crate) use self::spool::Spool;
pub(crate) use self::suggestions::Suggestions;
pub(crate) use self::trace::Trace;
pub(crate) use self::tree::{Node, arrange};
