//! Span names and metric labels: a bounded number of them, each worked out once.

use foldhash::{HashMap, HashSet};

use crate::ids;
use crate::intake::{Interned, intern};
use crate::names::{OTHER_NAME, operation};
use crate::timeline::Name;

/// Error types multiply the series of every tool, so fewer of them are let in.
const MAX_ERROR_TYPES: usize = 64;

/// How `N` names appear in a span's name and in metric labels.
pub(crate) struct Label<const N: usize> {
    pub(crate) span_name: Interned,
    pub(crate) names: [Interned; N],
    /// Whether the names are as the host gave them, and so will do as attributes too.
    pub(crate) is_verbatim: bool,
    /// Whether they are `_other`, for lack of room.
    pub(crate) is_other: bool,
}

impl<const N: usize> Label<N> {
    fn new(names: [&str; N], name_bytes: usize, span_name: impl Fn([&str; N]) -> String) -> Self {
        let shown = names.map(|name| ids::shortened(name, name_bytes).unwrap_or(name));
        let span_name = intern(&span_name(shown));
        Self { span_name, names: shown.map(intern), is_verbatim: shown == names, is_other: false }
    }

    fn other(span_name: impl Fn([&str; N]) -> String) -> Self {
        Self {
            is_verbatim: false,
            is_other: true,
            ..Self::new([OTHER_NAME; N], usize::MAX, span_name)
        }
    }
}

pub(crate) struct Labels {
    pub(crate) agents: Titles,
    pub(crate) tools: Titles,
    pub(crate) models: Titles,
    pub(crate) providers: Titles,
    pub(crate) pairs: Pairs,
    error_types: HashSet<Name>,
    max_error_types: usize,
}

impl Labels {
    pub(crate) fn new(limit: usize, name_bytes: usize) -> Self {
        let titles = |operation| Titles {
            operation,
            known: HashMap::default(),
            other: Label::other(|[name]| titled(operation, name)),
            limit,
            name_bytes,
        };
        Self {
            agents: titles(operation::RUN),
            tools: titles(operation::CALL),
            models: titles(operation::MODEL_CALL),
            providers: titles(""),
            pairs: Pairs {
                by_tool: HashMap::default(),
                labels: Vec::new(),
                other: Label::other(phase_name),
                limit,
                name_bytes,
            },
            error_types: HashSet::default(),
            max_error_types: limit.min(MAX_ERROR_TYPES),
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
    known: HashMap<Box<str>, Label<1>>,
    other: Label<1>,
    limit: usize,
    name_bytes: usize,
}

impl Titles {
    pub(crate) fn get(&mut self, name: &str) -> &Label<1> {
        if !self.known.contains_key(name) && (self.known.len() < self.limit || name.is_empty()) {
            let label = Label::new([name], self.name_bytes, |[name]| titled(self.operation, name));
            self.known.insert(name.into(), label);
        }
        self.known.get(name).unwrap_or(&self.other)
    }
}

/// The labels of phases, by tool.
pub(crate) struct Pairs {
    /// Indices into `labels`.
    by_tool: HashMap<Box<str>, HashMap<Box<str>, usize>>,
    labels: Vec<Label<2>>,
    other: Label<2>,
    limit: usize,
    name_bytes: usize,
}

impl Pairs {
    pub(crate) fn get(&mut self, tool: &str, phase: &str) -> &Label<2> {
        let index = match self.by_tool.get(tool).and_then(|phases| phases.get(phase)) {
            Some(&index) => index,
            None if self.labels.len() >= self.limit => return &self.other,
            None => {
                self.by_tool
                    .entry(tool.into())
                    .or_default()
                    .insert(phase.into(), self.labels.len());
                self.labels.push(Label::new([tool, phase], self.name_bytes, phase_name));
                self.labels.len() - 1
            }
        };
        &self.labels[index]
    }
}

pub(crate) fn titled(operation: &str, name: &str) -> String {
    if name.is_empty() { operation.to_owned() } else { format!("{operation} {name}") }
}

fn phase_name([tool, phase]: [&str; 2]) -> String {
    format!("{tool}/{phase}")
}
