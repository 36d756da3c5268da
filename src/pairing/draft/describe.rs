//! What a span stands for: its name, its own attributes and its metric labels.

use std::sync::Arc;

use opentelemetry::KeyValue;
use opentelemetry::trace::SpanKind;

use super::labels::{Label, Labels};
use crate::model::names::{attr, operation, titled};
use crate::pairing::intake::{Interned, OWN_ATTRIBUTES};
use crate::pairing::timeline::{Name, Subject};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Run,
    Call,
    ModelCall,
    Phase { attempt: u32 },
}

/// It takes a fraction of the memory of the attributes that it is turned into.
#[derive(Clone)]
pub(crate) struct Description {
    /// `None` for a late error, which is not counted as a call.
    pub(crate) kind: Option<Kind>,
    label: Arc<Label>,
    /// The values of [`Self::id_keys`].
    ids: [Option<Name>; 3],
    pub(crate) is_late: bool,
    pub(crate) is_truncated: bool,
}

impl Description {
    #[inline]
    pub(crate) fn of(subject: Subject<'_>, is_late: bool, labels: &mut Labels) -> Self {
        let parent;
        let (kind, names, ids) = match subject {
            Subject::Run(run) => {
                parent = run.parent_id.map(Name::from);
                let agent = run.context.agent.as_deref().unwrap_or_default();
                (Some(Kind::Run), [agent, ""], [&run.context.conversation, &parent])
            }
            Subject::Call(call) => {
                (Some(Kind::Call), [&*call.tool, ""], [&call.id, &call.context.agent])
            }
            Subject::ModelCall(call) => {
                let ids = [&call.context.agent, &call.context.conversation];
                (Some(Kind::ModelCall), [&*call.tool, ""], ids)
            }
            Subject::LateError(call) => (None, [&*call.tool, ""], [&call.id, &None]),
            Subject::Phase { call, phase, attempt } => {
                (Some(Kind::Phase { attempt }), [&*call.tool, phase], [&call.id, &None])
            }
        };

        let mut label = Arc::clone(labels.of(subject));
        let mut is_truncated = false;
        let mut show = |id: &Name| {
            is_truncated |= labels.censor.is_cut(id);
            labels.id(id)
        };
        let ids = [
            show(subject.run_id()),
            ids[0].as_ref().and_then(&mut show),
            ids[1].as_ref().and_then(show),
        ];
        if !label.is_verbatim {
            let censor = &labels.censor;
            is_truncated |= names.iter().any(|name| censor.is_cut(name));
            Arc::make_mut(&mut label).values = names.map(|it| censor.name(it).into_owned().into());
        }
        Self { kind, label, ids, is_late, is_truncated }
    }

    pub(crate) fn name(&self) -> Interned {
        match self.kind {
            Some(_) => self.label.span_name.clone(),
            None => titled(operation::LATE_ERROR, &self.label.names[0]).into(),
        }
    }

    /// Whether its name says `_other`.
    pub(crate) fn is_other(&self) -> bool {
        self.label.is_other
    }

    pub(crate) fn span_kind(&self) -> SpanKind {
        if self.kind == Some(Kind::ModelCall) { SpanKind::Client } else { SpanKind::Internal }
    }

    /// Adds its names as metrics have them.
    pub(crate) fn add_labels(&self, labels: &mut Vec<KeyValue>) {
        self.add_names(&self.label.names, labels);
    }

    /// The name of its agent, tool or model, and that of its phase.
    pub(crate) fn shown_names(&self) -> &[Interned; 2] {
        &self.label.values
    }

    /// The ids that it has, each with its key.
    pub(crate) fn ids(&self) -> impl Iterator<Item = (&'static str, &str)> {
        self.id_keys()
            .into_iter()
            .zip(&self.ids)
            .filter_map(|(key, id)| Some((key, id.as_deref()?)))
    }

    pub(crate) fn attributes(&self) -> Vec<KeyValue> {
        // With room for some metadata, so that few lists grow.
        let mut attributes = Vec::with_capacity(2 * OWN_ATTRIBUTES + 2);
        self.clone().move_attributes_to(&mut attributes);
        attributes
    }

    /// It gives its ids away, so this is for its span's end.
    #[inline]
    pub(crate) fn move_attributes_to(&mut self, attributes: &mut Vec<KeyValue>) {
        for (key, id) in self.id_keys().into_iter().zip(&mut self.ids) {
            if let Some(id) = id.take() {
                attributes.push(KeyValue::new(key, id));
            }
        }
        self.add_names(&self.label.values, attributes);
        attributes.extend(match self.kind {
            Some(Kind::Run) => Some(KeyValue::new(attr::OPERATION, operation::RUN)),
            Some(Kind::Call) => Some(KeyValue::new(attr::OPERATION, operation::CALL)),
            Some(Kind::ModelCall) => Some(KeyValue::new(attr::OPERATION, operation::MODEL_CALL)),
            Some(Kind::Phase { attempt }) => Some(KeyValue::new(attr::ATTEMPT, i64::from(attempt))),
            None => None,
        });
        if self.is_late {
            attributes.push(KeyValue::new(attr::LATE, true));
        }
    }

    fn id_keys(&self) -> [&'static str; 3] {
        match self.kind {
            Some(Kind::Run) => [attr::RUN_ID, attr::CONVERSATION_ID, attr::PARENT_RUN_ID],
            Some(Kind::ModelCall) => [attr::RUN_ID, attr::AGENT, attr::CONVERSATION_ID],
            _ => [attr::RUN_ID, attr::CALL_ID, attr::AGENT],
        }
    }

    #[inline]
    fn add_names(&self, [name, phase]: &[Interned; 2], list: &mut Vec<KeyValue>) {
        let key = match self.kind {
            Some(Kind::Run) => attr::AGENT,
            Some(Kind::ModelCall) => attr::MODEL,
            _ => attr::TOOL,
        };
        // An unknown name is left out, but a phase is a phase even if its name is empty.
        if !self.label.values[0].is_empty() {
            list.push(KeyValue::new(key, name.clone()));
        }
        if matches!(self.kind, Some(Kind::Phase { .. })) {
            list.push(KeyValue::new(attr::PHASE, phase.clone()));
        }
    }
}
