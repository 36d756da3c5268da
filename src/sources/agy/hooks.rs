//! The hooks that the tracer registers. Each gives the answer that changes nothing.
//!
//! `PreToolCallDecide` and `PostToolCall` are left out on purpose. The harness exits if a turn is
//! halted while it waits for a hook, and `finish_on_tools` halts at just the moment it calls those.

use std::sync::Arc;

use agy_bridge::{HookResult, Hooks, StopHookResult};

use super::agent::Agent;

const NAME: &str = "phasetrace";

pub(super) fn observing(agent: &Arc<Agent>) -> Hooks {
    let mut hooks = Hooks::new();
    hooks.on_pre_turn(NAME, {
        let agent = Arc::clone(agent);
        move |_| {
            agent.start_turn();
            HookResult::allow()
        }
    });
    hooks.on_tool_error(NAME, {
        let agent = Arc::clone(agent);
        move |context| {
            agent.tool_error(context);
            None
        }
    });
    hooks.on_stop(NAME, {
        let agent = Arc::clone(agent);
        move |stop| {
            if let Some(turn) = agent.turn() {
                turn.stopped(&stop.error_message);
            }
            StopHookResult::allow()
        }
    });
    hooks.on_post_turn(NAME, {
        let agent = Arc::clone(agent);
        move |_| agent.end_turn()
    });
    hooks.on_session_end(NAME, {
        let agent = Arc::clone(agent);
        move |_| agent.abandon_turn()
    });
    hooks
}
