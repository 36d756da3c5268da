//! What the hooks and the wrapped tools of one agent share.

use std::sync::Arc;

use agy_bridge::hooks::OnToolErrorContext;
use parking_lot::Mutex;

use super::echoes::Echoes;
use super::turn::{Origin, Turn};
use crate::Sink;
use crate::model::event::ToolError;
use crate::record::sink::adapter::Adapter;
use crate::sources::serde_error;

/// No lock is held while the sink is called, because the host's own code runs in there.
pub(super) struct Agent {
    pub(super) sink: Sink,
    pub(super) echoes: Echoes,
    name: String,
    prepared: Mutex<Option<Origin>>,
    /// There is at most one: sub-agents have no turn hooks, and work within their parent's turn.
    turn: Mutex<Option<Arc<Turn>>>,
    /// Set while tokens are being counted. It holds their turn once that has started.
    pub(super) counted: Mutex<Option<Option<Arc<Turn>>>>,
}

impl Agent {
    pub(super) fn new(sink: Sink, name: String) -> Self {
        Self {
            sink,
            echoes: Echoes::default(),
            name,
            prepared: Mutex::default(),
            turn: Mutex::default(),
            counted: Mutex::default(),
        }
    }

    pub(super) fn prepare_turn(&self) -> String {
        let origin = Origin::here(&self.sink);
        let run_id = origin.run_id.clone();
        *self.prepared.lock() = Some(origin);
        run_id
    }

    pub(super) fn start_turn(&self) {
        self.abandon_turn();
        let prepared = self.prepared.lock().take();
        let origin = prepared.unwrap_or_else(|| Origin::here(&self.sink));
        let turn = Arc::new(Turn::start(&self.sink, &self.name, origin));
        if let Some(counted @ None) = &mut *self.counted.lock() {
            turn.hold();
            *counted = Some(Arc::clone(&turn));
        }
        *self.turn.lock() = Some(turn);
    }

    pub(super) fn turn(&self) -> Option<Arc<Turn>> {
        self.turn.lock().clone()
    }

    pub(super) fn end_turn(&self) {
        if let Some(turn) = self.take_turn() {
            turn.end(&self.sink);
        }
    }

    /// Ends the open turn, if any, now that its `PostTurn` can no longer come.
    pub(super) fn abandon_turn(&self) {
        if let Some(turn) = self.take_turn() {
            turn.abandon(&self.sink);
        }
    }

    fn take_turn(&self) -> Option<Arc<Turn>> {
        self.turn.lock().take()
    }

    /// Records an error from the hook, unless a wrapper already has.
    pub(super) fn tool_error(&self, context: &OnToolErrorContext) {
        if self.echoes.take(&context.tool_name, &context.error) {
            return;
        }
        let turn = self.turn();
        let error =
            ToolError::new(&context.tool_name, serde_error::without_value(context.error.clone()))
                .with_run_id(turn.as_deref().map_or("", Turn::run_id))
                .with_tool_args(context.tool_args.clone())
                .with_metadata(context.metadata.clone());
        // The bridge keeps these two in one slot per agent, which any call may overwrite. Only the
        // hooks around each call could show that none did, and those are not safe to register.
        // An open call of this tool is a wrapped one, and reports its own failure.
        Adapter(&self.sink).unverified_error(error);
    }
}

impl Drop for Agent {
    fn drop(&mut self) {
        self.abandon_turn();
    }
}
