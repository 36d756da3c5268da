//! Lays figures and spans out, for people and for programs.
//!
//! An [`Answer`] is laid out once as sections, to which the terminal, Markdown and HTML each bring
//! only their markup, and once as JSON, from which CSV takes its columns.

mod answer;
mod comparison;
mod csv;
mod explanation;
mod grid;
mod groups;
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

pub(crate) use self::answer::{Answer, Format, Look};
pub(crate) use self::open::OpenList;
pub use self::table::Table;
pub(crate) use self::text::WIDTH;
pub use self::waterfall::Waterfall;
