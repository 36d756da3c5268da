//! Spans as any tracer writes them: their formats, and what their attributes mean.

#[cfg(feature = "cli")]
mod copy;
pub(crate) mod dialects;
pub(crate) mod formats;
mod keys;
mod payload;
mod reader;
mod value;
mod wire;

#[cfg(feature = "cli")]
pub(crate) use self::copy::{Copier, Keep};
pub(crate) use self::reader::SpanReader;
pub(crate) use self::wire::{Item, id, time};
