//! What every answer can do, and its formats.

use std::fmt::{self, Debug, Formatter};
use std::io::{self, Write};

use super::csv::Sheet;
use super::html::Page;
use super::json::Json;
use super::section::Section;
use super::text::WIDTH;
use super::{Table, Waterfall, markdown};
use crate::report::analysis::{Comparison, Report, RunList};
use crate::report::select::Caveats;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Format {
    Table,
    Json,
    Csv,
    Markdown,
    Html,
}

/// What a terminal can show.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Look {
    pub(crate) is_styled: bool,
    pub(crate) width: usize,
}

impl Default for Look {
    fn default() -> Self {
        Self { is_styled: false, width: WIDTH }
    }
}

/// Each format adds the caveats by itself.
pub(crate) trait Answer: Debug {
    fn caveats(&self) -> &Caveats;

    fn sections(&self) -> Vec<Section>;

    /// An object. Its `partial` is filled in where it stands, or else added.
    fn json(&self) -> Json;

    fn sheet(&self) -> Sheet {
        Sheet::default()
    }

    /// What its page has besides the sections.
    fn page(&self) -> Page {
        Page::default()
    }

    /// What a terminal shows before the sections.
    fn draw(&self, _: &mut Formatter<'_>, _: Look) -> fmt::Result {
        Ok(())
    }
}

impl Format {
    pub(crate) fn write(
        self,
        answer: &dyn Answer,
        look: Look,
        mut out: impl Write,
    ) -> io::Result<()> {
        match self {
            Self::Table => write!(out, "{}", Table { answer, look }),
            Self::Json => answer.json().with_caveats(answer.caveats()).write(out),
            Self::Csv => answer.sheet().write(answer.caveats(), out),
            Self::Markdown => markdown::write(answer, look, out),
            Self::Html => Page::of(answer).write(out),
        }
    }
}

/// Gives a public answer a method for each of some formats.
macro_rules! writers {
    ($type:ident: $($method:ident as $format:ident $doc:literal),*) => {
        impl $type {$(
            #[doc = $doc]
            ///
            /// # Errors
            ///
            /// Only those of `out`.
            pub fn $method(&self, out: impl Write) -> io::Result<()> {
                Format::$format.write(self, Look::default(), out)
            }
        )*}
    };
    ($($type:ident),*) => {$(
        writers!($type:
            write_json as Json "Writes it as JSON, with the fields that the manual lists.",
            write_markdown as Markdown "Writes it in GitHub's Markdown.",
            write_html as Html "Writes one web page, which needs no other file and no server."
        );
    )*};
}

macro_rules! tables {
    ($($type:ident),*) => {$(
        writers!($type: write_csv as Csv "Writes it as CSV, with a header.");

        impl $type {
            /// As a table, in plain text unless [`Table::styled`] says otherwise.
            pub fn table(&self) -> Table<'_> {
                Table { answer: self, look: Look::default() }
            }
        }
    )*};
}

writers!(Report, RunList, Comparison, Waterfall);
tables!(Report, RunList, Comparison);
