//! All input: logs, files of spans, Jaeger and Tempo.
//!
//! A [`Collector`] takes any of these in any order. It sorts the events by time and pairs them, and
//! sorts all spans by trace. That gives [`Spans`]: whole traces with each span once, and an
//! [`Account`] of what is missing. Both sorts go on in a temporary file, so memory stays bounded.

mod account;
mod arrival;
#[cfg(feature = "cli")]
pub(crate) mod backend;
mod collector;
mod events;
#[cfg(feature = "cli")]
pub(crate) mod files;
#[cfg(feature = "cli")]
pub(crate) mod follow;
mod input;
#[cfg(feature = "cli")]
pub(crate) mod live;
mod parser;
mod regroup;
mod skipped;
mod sort;
mod spans;

pub(crate) use self::account::Account;
pub(crate) use self::collector::Collector;
pub(crate) use self::parser::Needs;
pub use self::skipped::Skipped;
pub(crate) use self::spans::Spans;
