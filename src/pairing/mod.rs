//! From events to spans, with no SDK, clock or I/O. Recording and reading both use it.
//!
//! [`intake`] checks an event and has it scrubbed, the [`timeline`] decides which spans open and
//! close, and a [`draft`] holds what each span is called and has gathered.

pub(crate) mod digest;
pub(crate) mod draft;
pub(crate) mod ids;
pub(crate) mod intake;
pub(crate) mod scrub;
pub(crate) mod timeline;
