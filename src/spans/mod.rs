//! Finished spans in one form, wherever they come from, and the filter that selects among them.

mod buffer;
mod dialects;
mod filter;
mod inventory;
mod model;
pub(crate) mod otlp;
mod roles;
mod spool;
mod tree;

pub use self::buffer::SpanBuffer;
pub use self::filter::Filter;
pub(crate) use self::inventory::Inventory;
pub use self::model::Span;
pub(crate) use self::model::{Role, SpanError, SpanKey, Tokens};
pub use self::otlp::OtlpJsonError;
pub(crate) use self::roles::{assign_roles, counted};
pub(crate) use self::spool::Spool;
pub(crate) use self::tree::{Node, arrange};
