//! A turn's tokens. No hook is told of them, so they come from the agent's running total.

use std::sync::Arc;

use agy_bridge::UsageMetadata;

use super::agent::Agent;
use super::turn::Turn;
use crate::model::event::Usage;

/// Keeps the next turn's end from being recorded until this is dropped.
pub(super) struct Counting<'a>(&'a Agent);

impl<'a> Counting<'a> {
    pub(super) fn start(agent: &'a Agent) -> Self {
        *agent.counted.lock() = Some(None);
        Self(agent)
    }

    /// Gives the turn what the totals gained.
    pub(super) fn finish(self, before: &UsageMetadata, after: &UsageMetadata) {
        let gain = |count: fn(&UsageMetadata) -> Option<u64>| {
            count(after)?.checked_sub(count(before).unwrap_or(0))
        };
        let thoughts = gain(|total| total.thoughts_token_count).filter(|&count| count > 0);
        let usage = Usage {
            input_tokens: gain(|total| total.prompt_token_count),
            output_tokens: gain(|total| total.candidates_token_count)
                .map(|count| count.saturating_add(thoughts.unwrap_or(0))),
            cache_read_tokens: gain(|total| total.cached_content_token_count).filter(|&n| n > 0),
            cache_write_tokens: None,
            reasoning_tokens: thoughts,
        };
        self.turn().inspect(|turn| turn.count(usage));
    }

    fn turn(&self) -> Option<Arc<Turn>> {
        self.0.counted.lock().clone().flatten()
    }
}

impl Drop for Counting<'_> {
    fn drop(&mut self) {
        let turn = self.0.counted.lock().take().flatten();
        turn.inspect(|turn| turn.release(&self.0.sink));
    }
}
