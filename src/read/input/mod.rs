//! Finds the JSON objects in a stream, however it was saved.
//!
//! [`decode`] undoes compression, UTF-16 and foreign line ends, [`scan`] finds where one object ends,
//! and [`Documents`] decides what to do between objects and after a broken one. [`wrappers`] knows
//! what loggers put around an object.

mod block;
mod decode;
mod decompress;
mod documents;
mod fragments;
mod parts;
mod scan;
#[cfg(test)]
mod tests;
pub(crate) mod wrappers;

pub(crate) use self::block::Block;
pub(crate) use self::documents::Documents;
pub(crate) use self::fragments::Fragments;

/// The most that one object or line may take.
const MAX_BYTES: usize = 16 << 20;

/// One stretch of the input: a JSON object, or something that was skipped.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Piece<'a> {
    /// The line that it starts on, counting from 1.
    pub(crate) line: u64,
    /// The object's text, which is the parser's to check.
    pub(crate) document: Result<&'a str, Cause>,
    /// Its bytes, even if it is skipped. Empty if they are no longer held.
    pub(crate) text: &'a [u8],
}

/// Why a piece was skipped.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum Cause {
    #[error("not a JSON object")]
    NotAnObject,
    #[error("the JSON object is quoted in a sentence, so it is no event")]
    Quoted,
    #[error("what follows the object is not a JSON object, so the rest of the line is skipped")]
    Trailing,
    #[error("malformed JSON: expected {0}, so the rest of the line is skipped")]
    Expected(&'static str),
    #[error("the JSON object is cut off")]
    Torn,
    #[error("the JSON object is nested more than {} levels deep", scan::MAX_DEPTH)]
    TooDeep,
    #[error("the JSON object is larger than the limit of {0} bytes")]
    TooLarge(usize),
    #[error("the JSON object is not valid UTF-8")]
    NotUtf8,
    #[error(
        "some of the input is not text: unpack it unless it is gzip or zstd, and save UTF-16 with a byte order mark"
    )]
    NotText,
    #[error("the JSON array is never closed, so its end may be missing")]
    OpenArray,
    #[error(
        "in a document this large, `resource` must come before its spans, so some lack their service"
    )]
    LateResource,
    #[error("the compressed input is cut off, so its end is missing")]
    CutArchive,
    #[error("the compressed input is damaged, so what was read may be wrong or incomplete")]
    DamagedArchive,
}
