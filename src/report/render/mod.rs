//! Lays figures and spans out, for people and for programs.
//!
//! An answer is laid out once, as [`section::Section`]s. The terminal, Markdown and HTML each bring
//! only their own markup and escapes.

mod comparison;
mod csv;
mod grid;
mod html;
mod json;
mod markdown;
mod open;
mod report;
mod rows;
mod runs;
mod section;
mod span_text;
mod table;
mod text;
mod waterfall;

pub(crate) use self::json::write_open_json;
pub(crate) use self::open::open_table;
pub use self::table::Table;
pub(crate) use self::text::{WIDTH, plural};
pub use self::waterfall::Waterfall;
