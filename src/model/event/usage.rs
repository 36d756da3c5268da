//! The tokens of a model call, or of a run.

use serde::Serialize;

use super::declare::setter;

/// Counts of tokens. Each is `None` if it is not known.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Usage {
    /// All of the input, whether it was cached or not.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub input_tokens: Option<u64>,
    /// All of the output, with the reasoning.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub output_tokens: Option<u64>,
    /// The part of the input that was read from a cache.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cache_read_tokens: Option<u64>,
    /// The part of the input that was written to a cache.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cache_write_tokens: Option<u64>,
    /// The part of the output that was reasoning.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reasoning_tokens: Option<u64>,
}

impl Usage {
    /// The two totals.
    pub fn new(input_tokens: u64, output_tokens: u64) -> Self {
        let (input_tokens, output_tokens) = (Some(input_tokens), Some(output_tokens));
        Self { input_tokens, output_tokens, ..Self::default() }
    }

    setter!(cache_read_tokens = with_cache_read_tokens(u64));
    setter!(cache_write_tokens = with_cache_write_tokens(u64));
    setter!(reasoning_tokens = with_reasoning_tokens(u64));

    /// The sum of each count that either knows.
    pub(crate) fn plus(self, more: Self) -> Self {
        let sum = |count: fn(Self) -> Option<u64>| {
            count(self).into_iter().chain(count(more)).reduce(u64::saturating_add)
        };
        Self {
            input_tokens: sum(|usage| usage.input_tokens),
            output_tokens: sum(|usage| usage.output_tokens),
            cache_read_tokens: sum(|usage| usage.cache_read_tokens),
            cache_write_tokens: sum(|usage| usage.cache_write_tokens),
            reasoning_tokens: sum(|usage| usage.reasoning_tokens),
        }
    }
}
