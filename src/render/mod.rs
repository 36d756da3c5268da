//! Lays figures and spans out, for people and for programs.

mod csv;
mod json;
mod table;
mod text;
mod tree;
mod waterfall;

pub use self::table::Table;
pub use self::waterfall::Waterfall;
