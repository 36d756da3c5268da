//! Connects the input to the answers. The commands and the public API both go through it.

mod buffer;
mod source;
mod tally;

pub use self::buffer::SpanBuffer;
pub(crate) use self::source::{Source, needs};
pub use self::tally::{Runs, Tally};
pub use crate::read::Skipped;
