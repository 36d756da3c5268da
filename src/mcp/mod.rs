//! Follows a Model Context Protocol connection, and records its tool calls.
//!
//! A [`Session`] is a state machine with no I/O and no clock: a transport gives it each message and
//! the time, and is told what to pass on. It goes by a message's shape, never by the revision.

mod call;
mod calls;
mod json;
mod naming;
mod request;
mod session;
mod task;

pub(crate) use self::session::{ClosedBy, Forward, Options, ServerFilter, Session};
