//! Works out a span's name, its attributes and its metric labels.

use opentelemetry::{KeyValue, StringValue};

use super::bounded;
use super::labels::Labels;
use super::metrics::{Kind, Series};
use crate::Anomaly;
use crate::names::{OTHER_NAME, attr, operation};
use crate::timeline::{CallIdentity, Name, RunIdentity, Subject};

/// Room for a span's own attributes and a little metadata, so that few lists have to grow.
const USUAL_ATTRIBUTES: usize = 10;

pub(super) struct Describer<'a> {
    labels: &'a mut Labels,
    anomalies: &'a mut Vec<Anomaly>,
    name_bytes: usize,
    measured: bool,
    pub(super) attributes: Vec<KeyValue>,
    pub(super) series: Option<Series>,
    pub(super) truncated: bool,
}

impl<'a> Describer<'a> {
    pub(super) fn new(
        labels: &'a mut Labels,
        anomalies: &'a mut Vec<Anomaly>,
        name_bytes: usize,
        measured: bool,
    ) -> Self {
        let attributes = Vec::with_capacity(USUAL_ATTRIBUTES);
        Self { labels, anomalies, name_bytes, measured, attributes, series: None, truncated: false }
    }

    /// Returns the span's name.
    pub(super) fn subject(&mut self, subject: Subject<'_>) -> String {
        self.set(attr::RUN_ID, subject.run_id());
        match subject {
            Subject::Run(run) => {
                self.attributes.push(KeyValue::new(attr::OPERATION, operation::RUN));
                self.agent(run)
            }
            Subject::Call(call) => {
                self.attributes.push(KeyValue::new(attr::OPERATION, operation::CALL));
                let tool = self.tool(call);
                self.measure(Kind::Call, &[(attr::TOOL, tool)]);
                titled(operation::CALL, tool)
            }
            Subject::LateError(call) => titled(operation::LATE_ERROR, self.tool(call)),
            Subject::Phase { call, phase, attempt } => {
                self.call(call);
                let shown = self.shown(phase);
                self.attributes.push(KeyValue::new(attr::PHASE, shown));
                self.attributes.push(KeyValue::new(attr::ATTEMPT, i64::from(attempt)));
                let admitted = self.labels.admit_pair(&call.tool, phase);
                let [tool, phase] = self.labelled(admitted, [&call.tool, phase]);
                self.measure(Kind::Phase { attempt }, &[(attr::TOOL, tool), (attr::PHASE, phase)]);
                [tool, "/", phase].concat()
            }
        }
    }

    /// Describes what only a `run_start` knows, and returns the run's name.
    pub(super) fn agent(&mut self, run: RunIdentity<'_>) -> String {
        let agent = run.agent.unwrap_or_default();
        self.set(attr::AGENT, &agent.into());
        self.set(attr::PARENT_RUN_ID, &run.parent_id.unwrap_or_default().into());
        let admitted = agent.is_empty() || self.labels.agents.admit(agent);
        let [agent] = self.labelled(admitted, [agent]);
        self.measure(Kind::Run, &[(attr::AGENT, agent)]);
        titled(operation::RUN, agent)
    }

    /// Describes a call, and returns its tool's label.
    fn tool<'n>(&mut self, call: &'n CallIdentity) -> &'n str {
        self.call(call);
        let admitted = self.labels.tools.admit(&call.tool);
        let [tool] = self.labelled(admitted, [&call.tool]);
        tool
    }

    fn call(&mut self, call: &CallIdentity) {
        self.set(attr::TOOL, &call.tool);
        if let Some(id) = &call.id {
            self.set(attr::CALL_ID, id);
        }
    }

    /// Sets an attribute, unless its value is empty.
    fn set(&mut self, key: &'static str, name: &Name) {
        if !name.is_empty() {
            let shown = self.shown(name);
            self.attributes.push(KeyValue::new(key, shown));
        }
    }

    fn shown(&mut self, name: &Name) -> StringValue {
        match bounded::shortened(name, self.name_bytes) {
            Some(beginning) => {
                self.truncated = true;
                beginning.to_owned().into()
            }
            None => name.clone().into(),
        }
    }

    /// Names as they appear in span names and metric labels.
    fn labelled<'n, const N: usize>(
        &mut self,
        admitted: bool,
        names: [&'n str; N],
    ) -> [&'n str; N] {
        if !admitted {
            self.anomalies.push(Anomaly::TooManyNames);
            return [OTHER_NAME; N];
        }
        names.map(|name| bounded::shortened(name, self.name_bytes).unwrap_or(name))
    }

    fn measure(&mut self, kind: Kind, names: &[(&'static str, &str)]) {
        if self.measured {
            // With room for the outcome and the error's type.
            let mut labels = Vec::with_capacity(names.len() + 2);
            let named = names.iter().filter(|(_, name)| !name.is_empty());
            labels.extend(named.map(|&(key, name)| KeyValue::new(key, name.to_owned())));
            self.series = Some(Series { kind, labels });
        }
    }
}

fn titled(operation: &str, name: &str) -> String {
    if name.is_empty() { operation.to_owned() } else { [operation, " ", name].concat() }
}
