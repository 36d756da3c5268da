//! Failures that a wrapper has recorded, and that the error hook is about to report again.

use std::collections::VecDeque;

use parking_lot::Mutex;
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

/// An echo comes within milliseconds or, after a cancel, never. So the oldest are safe to forget.
const CAPACITY: usize = 1024;

/// The hook has no call id, so a failure is known by a digest of its tool and its message.
#[derive(Default)]
pub(super) struct Echoes(Mutex<VecDeque<u64>>);

impl Echoes {
    pub(super) fn expect(&self, tool: &str, message: &str) {
        let digest = digest(tool, message);
        let mut expected = self.0.lock();
        if expected.len() == CAPACITY {
            expected.pop_front();
        }
        expected.push_back(digest);
    }

    /// Whether this failure was expected. Each is expected once.
    pub(super) fn take(&self, tool: &str, message: &str) -> bool {
        let digest = digest(tool, message);
        let mut expected = self.0.lock();
        let position = expected.iter().rposition(|&other| other == digest);
        position.and_then(|at| expected.remove(at)).is_some()
    }
}

fn digest(tool: &str, message: &str) -> u64 {
    xxh3_64_with_seed(message.as_bytes(), xxh3_64(tool.as_bytes()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_latest_failures_are_kept() {
        let echoes = Echoes::default();
        for number in 0..=CAPACITY {
            echoes.expect("tool", &number.to_string());
        }
        assert!(!echoes.take("tool", "0"));
        assert!(!echoes.take("other", "1"));
        assert!(echoes.take("tool", "1"));
        assert!(!echoes.take("tool", "1"));
    }
}
