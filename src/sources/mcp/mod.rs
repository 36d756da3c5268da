//! Follows a Model Context Protocol connection, and records its tool calls.
//!
//! A transport asks [`RequestEditor`] and [`ProgressFilter`] what to pass on of each message, and
//! later gives the message and its time to a [`Session`]. None of them does I/O. They go by a
//! message's shape, never by the revision.

mod call;
mod calls;
mod connection;
mod forward;
mod json;
mod naming;
mod request;
mod session;
pub(crate) mod stdio;
mod task;
mod vocabulary;

pub(crate) use self::connection::Connection;
use self::forward::{Forward, ProgressFilter, RequestEditor};
use self::request::Additions;
pub(crate) use self::session::{ClosedBy, Session};
