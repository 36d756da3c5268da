//! Spans as any tracer writes them: their formats, and what their attributes mean.

pub(crate) mod dialects;
pub(crate) mod formats;
mod reader;
mod value;
mod wire;

pub(crate) use self::reader::SpanReader;
pub(crate) use self::wire::{Item, id, time};
