//! Tells whether two calls had the same arguments, or two spans the same address, and nothing else.

use std::hash::{BuildHasher, RandomState};

use foldhash::quality::FixedState;
use serde_json::Value;

/// What lies deeper is left out, so that no value can overflow the stack.
const MAX_DEPTH: usize = 128;

/// Its random key is never written, so nobody can test a guess against a digest.
#[derive(Clone, Debug, Default)]
pub(crate) struct Digester(RandomState);

impl Digester {
    /// It has 52 bits, so that it stays exact as a number in JavaScript.
    pub(crate) fn of(&self, arguments: &Value) -> i64 {
        (self.0.hash_one(summary(arguments, 0)) >> 12) as i64
    }
}

/// A quick hash that keeps nothing secret. The order of an object's keys does not change it.
fn summary(value: &Value, depth: usize) -> u64 {
    let quick = FixedState::default();
    match value {
        _ if depth > MAX_DEPTH => 0,
        Value::Object(members) => members.iter().fold(1, |sum, (key, value)| {
            sum.wrapping_add(quick.hash_one((key, summary(value, depth + 1))))
        }),
        Value::Array(items) => {
            items.iter().fold(2, |hash, item| quick.hash_one((hash, summary(item, depth + 1))))
        }
        scalar => quick.hash_one(scalar),
    }
}
