//! Span names and metric labels: a bounded number of them, each worked out once.

use std::borrow::Cow;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use crate::model::names::{OTHER_NAME, operation, titled};
use crate::pairing::ids;
use crate::pairing::intake::{Interned, Policy, intern};
use crate::pairing::scrub::Scrubber;
use crate::pairing::timeline::{Name, Subject};

/// Error types multiply the series of every tool, so fewer of them are let in.
const MAX_ERROR_TYPES: usize = 64;

const CLEAN_IDS: usize = 251;

/// How the name of an agent, a tool or a model appears, and after it that of a phase.
#[derive(Clone)]
pub(crate) struct Label {
    pub(crate) span_name: Interned,
    /// In metric labels.
    pub(crate) names: [Interned; 2],
    /// In attributes. They hold for every span that has the label only if it `is_verbatim`.
    pub(crate) values: [Interned; 2],
    /// Whether the names are whole.
    pub(crate) is_verbatim: bool,
    /// Whether they are `_other`, for lack of room.
    pub(crate) is_other: bool,
}

/// Turns names and ids as they are paired into what a span may show of them.
#[derive(Clone)]
pub(crate) struct Censor {
    scrubber: Arc<Scrubber>,
    name_bytes: usize,
}

impl Censor {
    pub(crate) fn new(policy: &Policy) -> Self {
        Self { scrubber: Arc::clone(&policy.scrubber), name_bytes: policy.limits.name_bytes }
    }

    pub(crate) fn is_cut(&self, name: &str) -> bool {
        name.len() > self.name_bytes
    }

    pub(crate) fn name<'a>(&self, name: &'a str) -> Cow<'a, str> {
        self.scrubber.text(ids::shortened(name, self.name_bytes).unwrap_or(name))
    }

    #[inline]
    pub(crate) fn id<'a>(&self, id: &'a str) -> Cow<'a, str> {
        self.scrubber.id(ids::shortened(id, self.name_bytes).unwrap_or(id))
    }
}

impl Label {
    fn new(given: [&str; 2], censor: &Censor, span_name: impl Fn([&str; 2]) -> String) -> Self {
        let [first, second] = given.map(|name| censor.name(name));
        let is_verbatim = !given.iter().any(|name| censor.is_cut(name));
        Self { is_verbatim, ..Self::showing([&first, &second], span_name) }
    }

    fn showing(shown: [&str; 2], span_name: impl Fn([&str; 2]) -> String) -> Self {
        let (span_name, names) = (intern(&span_name(shown)), shown.map(intern));
        Self { span_name, values: names.clone(), names, is_verbatim: false, is_other: false }
    }

    fn other(span_name: impl Fn([&str; 2]) -> String) -> Arc<Self> {
        Arc::new(Self { is_other: true, ..Self::showing([OTHER_NAME; 2], span_name) })
    }
}

pub(crate) struct Labels {
    pub(crate) censor: Censor,
    agents: Titles,
    tools: Titles,
    models: Titles,
    pub(crate) providers: Titles,
    phases: Phases,
    error_types: HashSet<Name>,
    max_error_types: usize,
    /// Recent ids that have no secret, by their addresses. Each span of a call has the same ones.
    clean_ids: [Option<Name>; CLEAN_IDS],
}

impl Labels {
    pub(crate) fn new(policy: &Policy) -> Self {
        let (limit, censor) = (policy.limits.distinct_names, Censor::new(policy));
        let titles = |operation| Titles {
            operation,
            known: HashMap::default(),
            other: Label::other(|[name, _]| titled(operation, name)),
            limit,
            censor: censor.clone(),
        };
        Self {
            agents: titles(operation::RUN),
            tools: titles(operation::CALL),
            models: titles(operation::MODEL_CALL),
            providers: titles(""),
            phases: Phases {
                by_tool: HashMap::default(),
                labels: Vec::new(),
                other: Label::other(phase_name),
                limit,
                censor: censor.clone(),
            },
            error_types: HashSet::default(),
            max_error_types: limit.min(MAX_ERROR_TYPES),
            censor,
            clean_ids: [const { None }; CLEAN_IDS],
        }
    }

    /// What a span may show of an id. `None` if that is empty.
    #[inline]
    pub(crate) fn id(&mut self, id: &Name) -> Option<Name> {
        let known = &mut self.clean_ids[id.as_ptr().addr() / 16 % CLEAN_IDS];
        if !known.as_ref().is_some_and(|known| Arc::ptr_eq(known, id)) {
            match self.censor.id(id) {
                Cow::Borrowed("") => return None,
                Cow::Borrowed(shown) if shown.len() == id.len() => *known = Some(Name::clone(id)),
                shown => return Some(shown.into()),
            }
        }
        Some(Name::clone(id))
    }

    #[inline]
    pub(crate) fn of(&mut self, subject: Subject<'_>) -> &Arc<Label> {
        match subject {
            Subject::Run(run) => self.agents.get(run.context.agent.as_deref().unwrap_or_default()),
            Subject::Call(call) | Subject::LateError(call) => self.tools.get(&call.tool),
            Subject::ModelCall(call) => self.models.get(&call.tool),
            Subject::Phase { call, phase, .. } => self.phases.get(&call.tool, phase),
        }
    }

    /// Whether an error type may be a label.
    pub(crate) fn admit_error_type(&mut self, name: &Name) -> bool {
        self.error_types.contains(name)
            || (self.error_types.len() < self.max_error_types
                && self.error_types.insert(name.clone()))
    }
}

/// The labels of one kind of name, such as those of tools.
pub(crate) struct Titles {
    operation: &'static str,
    known: HashMap<Box<str>, Arc<Label>>,
    other: Arc<Label>,
    limit: usize,
    censor: Censor,
}

impl Titles {
    pub(crate) fn get(&mut self, name: &str) -> &Arc<Label> {
        if !self.known.contains_key(name) && (self.known.len() < self.limit || name.is_empty()) {
            let label =
                Label::new([name, ""], &self.censor, |[name, _]| titled(self.operation, name));
            self.known.insert(name.into(), label.into());
        }
        self.known.get(name).unwrap_or(&self.other)
    }
}

/// The labels of phases, by tool.
struct Phases {
    /// Indices into `labels`.
    by_tool: HashMap<Box<str>, HashMap<Box<str>, usize>>,
    labels: Vec<Arc<Label>>,
    other: Arc<Label>,
    limit: usize,
    censor: Censor,
}

impl Phases {
    fn get(&mut self, tool: &str, phase: &str) -> &Arc<Label> {
        let index = match self.by_tool.get(tool).and_then(|phases| phases.get(phase)) {
            Some(&index) => index,
            None if self.labels.len() >= self.limit => return &self.other,
            None => {
                self.by_tool
                    .entry(tool.into())
                    .or_default()
                    .insert(phase.into(), self.labels.len());
                self.labels.push(Label::new([tool, phase], &self.censor, phase_name).into());
                self.labels.len() - 1
            }
        };
        &self.labels[index]
    }
}

fn phase_name([tool, phase]: [&str; 2]) -> String {
    format!("{tool}/{phase}")
}
