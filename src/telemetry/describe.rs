//! Works out a span's name, its attributes and its metric labels.

use opentelemetry::{KeyValue, StringValue};

use super::labels::{Label, Labels, titled};
use super::metrics::{Kind, Series};
use crate::ids;
use crate::intake::Interned;
use crate::names::{attr, operation};
use crate::timeline::{CallIdentity, Name, RunIdentity, Subject};

/// Room for a span's own attributes, and on a phase for some metadata, so that few lists grow.
const USUAL_ATTRIBUTES: usize = 7;
const USUAL_PHASE_ATTRIBUTES: usize = 14;

#[derive(Default)]
pub(super) struct Description {
    pub(super) name: Interned,
    pub(super) attributes: Vec<KeyValue>,
    pub(super) series: Option<Series>,
    pub(super) truncated: bool,
    /// Whether its name says `_other`.
    pub(super) is_other: bool,
    name_bytes: usize,
    measured: bool,
}

impl Description {
    /// `measured` says whether it needs a series.
    pub(super) fn new(name_bytes: usize, measured: bool) -> Self {
        Self { name_bytes, measured, ..Self::default() }
    }

    pub(super) fn subject(&mut self, subject: Subject<'_>, labels: &mut Labels) {
        let is_phase = matches!(subject, Subject::Phase { .. });
        self.attributes =
            Vec::with_capacity(if is_phase { USUAL_PHASE_ATTRIBUTES } else { USUAL_ATTRIBUTES });
        self.id(attr::RUN_ID, subject.run_id());
        match subject {
            Subject::Run(run) => {
                self.attributes.push(KeyValue::new(attr::OPERATION, operation::RUN));
                self.agent(run, labels);
            }
            Subject::Call(call) => {
                self.attributes.push(KeyValue::new(attr::OPERATION, operation::CALL));
                self.call_id(call);
                self.optional_id(attr::AGENT, &call.context.agent);
                self.named(Kind::Call, labels.tools.get(&call.tool), [(attr::TOOL, &call.tool)]);
            }
            Subject::ModelCall(call) => {
                self.attributes.push(KeyValue::new(attr::OPERATION, operation::MODEL_CALL));
                self.optional_id(attr::AGENT, &call.context.agent);
                self.optional_id(attr::CONVERSATION_ID, &call.context.conversation);
                let label = labels.models.get(&call.tool);
                self.named(Kind::ModelCall, label, [(attr::MODEL, &call.tool)]);
            }
            Subject::LateError(call) => {
                let label = labels.tools.get(&call.tool);
                self.call_id(call);
                self.named(Kind::Call, label, [(attr::TOOL, &call.tool)]);
                // It is not counted as a call.
                (self.name, self.series) =
                    (titled(operation::LATE_ERROR, &label.names[0]).into(), None);
            }
            Subject::Phase { call, phase, attempt } => {
                let label = labels.pairs.get(&call.tool, phase);
                self.call_id(call);
                self.named(
                    Kind::Phase { attempt },
                    label,
                    [(attr::TOOL, &call.tool), (attr::PHASE, phase)],
                );
                self.attributes.push(KeyValue::new(attr::ATTEMPT, i64::from(attempt)));
            }
        }
    }

    /// What only a `run_start` knows.
    pub(super) fn agent(&mut self, run: RunIdentity<'_>, labels: &mut Labels) {
        let agent = run.context.agent.as_deref().unwrap_or_default();
        self.named(Kind::Run, labels.agents.get(agent), [(attr::AGENT, agent)]);
        self.optional_id(attr::CONVERSATION_ID, &run.context.conversation);
        if let Some(parent) = run.parent_id {
            self.id(attr::PARENT_RUN_ID, &parent.into());
        }
    }

    fn call_id(&mut self, call: &CallIdentity) {
        self.optional_id(attr::CALL_ID, &call.id);
    }

    fn optional_id(&mut self, key: &'static str, id: &Option<Name>) {
        if let Some(id) = id {
            self.id(key, id);
        }
    }

    fn id(&mut self, key: &'static str, id: &Name) {
        if !id.is_empty() {
            let value = self.cut(id).unwrap_or_else(|| id.clone().into());
            self.attributes.push(KeyValue::new(key, value));
        }
    }

    /// Takes the span's name and its metric labels from `label`. Attributes keep the true `names`.
    fn named<const N: usize>(
        &mut self,
        kind: Kind,
        label: &Label<N>,
        names: [(&'static str, &str); N],
    ) {
        (self.name, self.is_other) = (label.span_name.clone(), label.is_other);
        // With room for the outcome and the error's type.
        self.series = self.measured.then(|| Series { kind, labels: Vec::with_capacity(N + 2) });
        for ((key, name), labelled) in names.into_iter().zip(&label.names) {
            // An unknown name is left out, but a phase is a phase even if its name is empty.
            if name.is_empty() && key != attr::PHASE {
                continue;
            }
            let value = match label.is_verbatim {
                true => labelled.clone().into(),
                false => self.cut(name).unwrap_or_else(|| name.to_owned().into()),
            };
            self.attributes.push(KeyValue::new(key, value));
            if let Some(series) = &mut self.series {
                series.labels.push(KeyValue::new(key, labelled.clone()));
            }
        }
    }

    /// The beginning of a name, if it is too long.
    fn cut(&mut self, name: &str) -> Option<StringValue> {
        let beginning = ids::shortened(name, self.name_bytes)?;
        self.truncated = true;
        Some(beginning.to_owned().into())
    }
}
