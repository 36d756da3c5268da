//! A tool that does what the model's arguments tell it to.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};

use agy_bridge::prelude::*;
use phasetrace::agy::phases;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::rig::until;

/// Named flags, by which tests and tools put their steps in order without sleeping.
#[derive(Clone, Default)]
pub(crate) struct Signals(Arc<Mutex<BTreeSet<String>>>);

impl Signals {
    pub(crate) fn raise(&self, name: &str) {
        self.0.lock().unwrap().insert(name.to_owned());
    }

    pub(crate) async fn wait(&self, name: &str) {
        until(name, || self.0.lock().unwrap().contains(name)).await;
    }
}

/// What to do, in this order.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub(crate) struct Orders {
    raise: Option<String>,
    wait: Option<String>,
    panic: bool,
    /// The name of a second phase.
    then: Option<String>,
    fail: Option<String>,
    /// Goes into the error's metadata.
    tag: u32,
}

/// Its first phase, `step`, covers the signals and the panic.
pub(crate) struct Work(pub(crate) Signals);

impl RustTool for Work {
    type Params = Orders;
    const NAME: &'static str = "work";
    const DESCRIPTION: &'static str = "Follows orders.";

    async fn call(&self, orders: Orders, context: &ToolContext) -> Result<ToolOutput, ToolError> {
        let step = phases(context).start("step");
        if let Some(signal) = &orders.raise {
            self.0.raise(signal);
        }
        if let Some(signal) = &orders.wait {
            self.0.wait(signal).await;
        }
        assert!(!orders.panic, "on purpose");
        step.complete();
        if let Some(name) = orders.then {
            phases(context).start(name).complete();
        }
        match orders.fail {
            Some(message) => Err(ToolError::new(message)
                .with_meta("error_kind", json!("ordered"))
                .with_meta("tag", json!(orders.tag))),
            None => Ok("worked".into()),
        }
    }
}

pub(crate) fn work(orders: Value) -> (&'static str, Value) {
    (Work::NAME, orders)
}

/// A call of the built-in tool that reads a file.
pub(crate) fn view_file(path: &str) -> (&'static str, Value) {
    let arguments = json!({"AbsolutePath": path, "toolSummary": "File", "toolAction": "Reading"});
    ("view_file", arguments)
}

/// A call of the built-in tool that starts a sub-agent for each prompt.
pub(crate) fn sub_agents(prompts: &[&str]) -> (&'static str, Value) {
    let agents: Vec<_> = (prompts.iter())
        .map(|prompt| json!({"TypeName": "self", "Role": "Worker", "Prompt": prompt}))
        .collect();
    let arguments = json!({"Subagents": agents, "toolSummary": "Work", "toolAction": "Working"});
    ("invoke_subagent", arguments)
}
