//! Tells what is evidence from what is chance. Nothing here knows of spans or prints, and the same
//! input always gives the same result.

mod marks;
mod shuffle;

pub(super) use self::marks::{Candidate, marks};
pub(super) use self::shuffle::{Scores, Shift, shifts};
