//! What each tracer's spans mean, as data. To add a tracer, write a file like `vercel.rs` and list it
//! in [`ALL`]. The rules that turn spans into runs are the same for all, and are in `report/tree`.

mod adk;
mod claude_code;
mod codex;
mod gemini_cli;
mod genai;
mod opencode;
mod openinference;
mod openllmetry;
mod pydantic_ai;
mod strands;
mod terms;
mod vercel;

use std::borrow::Cow;

pub(super) use self::terms::{Fact, Subject};
use self::terms::{Kind, Source, Test};
use crate::model::event::Outcome;
use crate::model::span::{Flags, Role};

/// A span is of the first of these whose marks it has. Programs come before the libraries that they use.
const ALL: [&Dialect; 10] = [
    &claude_code::DIALECT,
    &codex::DIALECT,
    &gemini_cli::DIALECT,
    &opencode::DIALECT,
    &openinference::DIALECT,
    &openllmetry::DIALECT,
    &vercel::DIALECT,
    &adk::DIALECT,
    &pydantic_ai::DIALECT,
    &strands::DIALECT,
];

pub(super) struct Dialect {
    /// A span that passes any of these is this tracer's.
    marks: &'static [Test],
    /// What a span stands for. The first row that fits decides.
    kinds: &'static [(Test, Kind)],
    /// How a span has ended, where its status does not say.
    outcomes: &'static [(Test, Outcome)],
    /// Where each fact is, the best place first.
    facts: &'static [(Fact, &'static [Source])],
    /// The keys of prompts, replies, tool definitions, arguments and results. Each also stands for
    /// the keys that continue it after a dot.
    content: &'static [&'static str],
    /// What holds for all its spans.
    flags: Flags,
    /// Where to look for what this one does not say.
    based_on: Option<&'static Self>,
}

impl Dialect {
    const DEFAULT: Self = Self { based_on: Some(&genai::DIALECT), ..Self::EMPTY };

    const EMPTY: Self = Self {
        marks: &[],
        kinds: &[],
        outcomes: &[],
        facts: &[],
        content: &[],
        flags: Flags::empty(),
        based_on: None,
    };

    pub(super) fn of(span: &Subject<'_, '_>) -> &'static Self {
        let is_marked = |dialect: &&Self| dialect.marks.iter().any(|mark| mark.passes(span));
        ALL.into_iter().find(is_marked).unwrap_or(&genai::DIALECT)
    }

    fn with_bases(&self) -> impl Iterator<Item = &Self> {
        std::iter::successors(Some(self), |dialect| dialect.based_on)
    }

    fn all() -> impl Iterator<Item = &'static Self> {
        ALL.into_iter().chain([&genai::DIALECT])
    }

    pub(super) fn kind(&self, span: &Subject<'_, '_>) -> (Role, Flags) {
        let mut rows = self.with_bases().flat_map(|dialect| dialect.kinds);
        let kind = rows.find(|(test, _)| test.passes(span)).map_or(Kind::STEP, |row| row.1);
        (kind.role, kind.flags | self.flags)
    }

    pub(super) fn outcome(&self, span: &Subject<'_, '_>) -> Option<Outcome> {
        let mut rows = self.with_bases().flat_map(|dialect| dialect.outcomes);
        rows.find(|(test, _)| test.passes(span)).map(|row| row.1)
    }

    fn sources(&self, fact: Fact) -> impl Iterator<Item = &Source> {
        let rows = self.with_bases().flat_map(|dialect| dialect.facts);
        rows.filter(move |row| row.0 == fact).flat_map(|row| row.1)
    }

    pub(super) fn fact<'a>(&self, fact: Fact, span: &Subject<'a, '_>) -> Option<Cow<'a, str>> {
        self.sources(fact).find_map(|source| source.text(span))
    }

    /// False if `word` is not in the fact. This parses nothing.
    pub(super) fn may_mention(&self, fact: Fact, span: &Subject<'_, '_>, word: &str) -> bool {
        self.sources(fact).any(|source| source.value(span).is_some_and(|it| it.may_mention(word)))
    }

    /// Whether `fact` may be under this key, of a span or of one of its events.
    pub(super) fn has_under(&self, fact: Fact, key: &str) -> bool {
        self.sources(fact).any(|source| source.key() == Some(key))
    }
}

/// Every key that any tracer has for content.
pub(super) fn content_keys() -> impl Iterator<Item = &'static str> {
    Dialect::all().flat_map(|dialect| dialect.content).copied()
}

/// Whether any tracer has `fact` under this key.
pub(super) fn may_hold(key: &str, fact: Fact) -> bool {
    Dialect::all().any(|dialect| dialect.has_under(fact, key))
}

/// The attributes that may name a tool.
pub(crate) fn tool_keys() -> Vec<&'static str> {
    unique(Dialect::all().flat_map(|dialect| dialect.sources(Fact::Tool)).filter_map(Source::key))
}

/// Attributes of which every trace with a run, a call or a model call has one.
pub(crate) fn role_keys() -> Vec<&'static str> {
    let rows = Dialect::all().flat_map(|dialect| dialect.kinds);
    unique(rows.filter(|row| row.1.role != Role::Other).filter_map(|row| row.0.key()))
}

fn unique(keys: impl Iterator<Item = &'static str>) -> Vec<&'static str> {
    keys.collect::<indexmap::IndexSet<_>>().into_iter().collect()
}
