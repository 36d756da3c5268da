//! Finished spans in one form, wherever they come from, and the filter that selects among them.

mod buffer;
pub(crate) mod dialects;
mod filter;
pub(crate) mod formats;
mod inventory;
mod model;
mod roles;
mod spool;
mod tree;

pub use self::buffer::SpanBuffer;
pub use self::filter::Filter;
pub use self::formats::OtlpJsonError;
pub(crate) use self::inventory::Inventory;
pub use self::model::Span;
pub(crate) use self::model::{Role, SpanError, SpanKey, Tokens};
pub(crate) use self::roles::{assign_roles, counted};
pub(crate) use self::spool::Spool;
pub(crate) use self::tree::{Node, arrange};
