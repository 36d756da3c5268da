//! The terms in which a dialect is written.

use std::borrow::Cow;

use crate::model::span::{Flags, Role};
use crate::tracers::value::Value;
use crate::tracers::wire::WireSpan;
use crate::util::json::{Members, string};

/// A span that is being asked about.
pub(in crate::tracers) struct Subject<'a, 'd> {
    pub(in crate::tracers) wire: &'a WireSpan<'d>,
    pub(in crate::tracers) service: &'a str,
}

/// What a span stands for.
#[derive(Clone, Copy)]
pub(super) struct Kind {
    pub(super) role: Role,
    pub(super) flags: Flags,
}

impl Kind {
    pub(super) const RUN: Self = Self::of(Role::Run);
    pub(super) const CALL: Self = Self::of(Role::Call);
    pub(super) const MODEL_CALL: Self = Self::of(Role::ModelCall);
    /// Any other span. Inside a call it is a phase.
    pub(super) const STEP: Self = Self::of(Role::Other);
    /// It is never a phase, and what is under it counts as under its parent.
    pub(super) const WRAPPER: Self = Self::STEP.with(Flags::WRAPPER);
    /// A wrapper whose failure is its call's.
    pub(super) const EXECUTION: Self = Self::WRAPPER.with(Flags::EXECUTION);
    /// A phase in which its call waits for a person.
    pub(super) const WAIT: Self = Self::STEP.with(Flags::WAITING);

    const fn of(role: Role) -> Self {
        Self { role, flags: Flags::empty() }
    }

    pub(super) const fn with(self, flags: Flags) -> Self {
        Self { flags: self.flags.union(flags), ..self }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::tracers) enum Fact {
    /// The name of a run's agent.
    RunName,
    /// The agent that some work says it is of.
    Agent,
    Tool,
    Phase,
    Model,
    /// Work under a call that has another is a sub-agent's, even if that has no span.
    RunId,
    CallId,
    ResponseId,
    Conversation,
    InputTokens,
    OutputTokens,
    CacheReadTokens,
    CacheWriteTokens,
    Arguments,
    Result,
}

pub(super) enum Test {
    Always,
    Has(&'static str),
    Lacks(&'static str),
    Is(&'static str, &'static str),
    StartsWith(&'static str, &'static str),
    EndsWith(&'static str, &'static str),
    Named(&'static str),
    NameStarts(&'static str),
    /// Its name is the value that it has there.
    NamedAs(Source),
    ServiceStarts(&'static str),
    All(&'static [Self]),
}

impl Test {
    pub(super) fn passes(&self, span: &Subject<'_, '_>) -> bool {
        let WireSpan { name, attributes, .. } = span.wire;
        match *self {
            Self::Always => true,
            Self::Has(key) => attributes.get(key).is_some(),
            Self::Lacks(key) => attributes.get(key).is_none(),
            Self::Is(key, value) => attributes.text(key).is_some_and(|it| it == value),
            Self::StartsWith(key, start) => {
                attributes.text(key).is_some_and(|it| it.starts_with(start))
            }
            Self::EndsWith(key, end) => attributes.text(key).is_some_and(|it| it.ends_with(end)),
            Self::Named(wanted) => name == wanted,
            Self::NameStarts(start) => name.starts_with(start),
            Self::NamedAs(ref source) => source.text(span).is_some_and(|it| it == *name),
            Self::ServiceStarts(start) => span.service.starts_with(start),
            Self::All(tests) => tests.iter().all(|test| test.passes(span)),
        }
    }

    /// An attribute that a span must have to pass.
    pub(super) fn key(&self) -> Option<&'static str> {
        match *self {
            Self::Has(key) | Self::Is(key, _) | Self::EndsWith(key, _) => Some(key),
            Self::All(tests) => tests.iter().find_map(Self::key),
            _ => None,
        }
    }
}

/// Where a fact may be.
pub(super) enum Source {
    Key(&'static str),
    /// A member of the JSON object that an attribute holds as text.
    Member(&'static str, &'static str),
    /// An attribute of the last event with this name.
    Event(&'static str, &'static str),
    /// The span's name, unless it is this.
    NameUnless(&'static str),
    /// The span's name, without this at its end.
    NameWithout(&'static str),
    /// What follows the first space of the span's name, as in `chat gpt-5`.
    Title,
    Fixed(&'static str),
}

impl Source {
    pub(super) fn key(&self) -> Option<&'static str> {
        match *self {
            Self::Key(key) | Self::Member(key, _) | Self::Event(_, key) => Some(key),
            _ => None,
        }
    }

    /// The attribute in which it is.
    pub(super) fn value<'a, 'd>(&self, span: &Subject<'a, 'd>) -> Option<&'a Value<'d>> {
        let attributes = match *self {
            Self::Event(name, _) => {
                &span.wire.events.list.iter().rfind(|it| it.name == name)?.attributes
            }
            _ => &span.wire.attributes,
        };
        attributes.get(self.key()?)
    }

    /// Never empty.
    pub(super) fn text<'a>(&self, span: &Subject<'a, '_>) -> Option<Cow<'a, str>> {
        let name = &*span.wire.name;
        let text = match *self {
            Self::Key(_) | Self::Event(..) => self.value(span)?.text(),
            Self::Member(_, member) => {
                let object = self.value(span)?.text();
                let json = Members::of(&object).get(member)?;
                string(json).map_or_else(|| json.to_owned(), Cow::into_owned).into()
            }
            Self::NameUnless(other) => Some(name).filter(|&it| it != other)?.into(),
            Self::NameWithout(end) => name.strip_suffix(end).unwrap_or(name).into(),
            Self::Title => {
                let (operation, subject) = name.split_once(' ')?;
                let is_operation = operation.contains(['_', '/']) || operation == "chat";
                is_operation.then_some(subject)?.into()
            }
            Self::Fixed(text) => text.into(),
        };
        Some(text).filter(|text| !text.is_empty())
    }
}
