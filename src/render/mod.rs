//! Lays figures and spans out, for people and for programs.

mod csv;
mod grid;
mod json;
mod rows;
mod table;
mod text;
mod waterfall;

pub use self::table::Table;
pub use self::waterfall::Waterfall;
