//! An OTLP receiver that only appends to a file. HTTP and gRPC share its ports.
//!
//! `server` accepts connections, `exchange` takes one request and answers it, and `recording` copies
//! its spans into the file.

mod body;
mod exchange;
mod recording;
mod reply;
mod server;

pub(crate) use self::recording::{Counts, Recording};
pub(crate) use self::server::{Receiver, listen};
