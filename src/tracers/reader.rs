//! Turns a stored span into a [`Span`]. Any tracer may have written it under any rules, so all of
//! its text is scrubbed here, before it is cut.

use std::borrow::Cow;
use std::sync::Arc;

use compact_str::CompactString;
use xxhash_rust::xxh3::xxh3_64;

use super::dialects::{Dialect, Fact, Subject};
use super::formats::Take;
use super::keys::{Key, Keys};
use super::payload::{self, ErrorResult};
use super::value::{Attributes, Value};
use super::wire::{Item, Place, Status, WireSpan};
use crate::model::event::Outcome;
use crate::model::names::attr;
use crate::model::span::{Flags, Role, Span, SpanError, Text, Tokens, pack};
use crate::model::traits::TraitKey;
use crate::pairing::scrub::{Scrubber, Secret};
use crate::util::json::Members;
use crate::util::text::{REDACTED, prefix};

/// Of a name, and of an attribute's value.
const NAME_BYTES: usize = 256;
const MESSAGE_BYTES: usize = 8 << 10;

/// The exceptions by which Python and JavaScript cancel work.
const CANCELLATIONS: [&str; 2] = ["CancelledError", "AbortError"];

/// Several tracers keep their metadata under this key, as a JSON object in a text.
pub(super) const METADATA_OBJECT: &str = "metadata";

#[derive(Clone, Debug)]
pub(crate) struct SpanReader {
    pub(crate) scrubber: Arc<Scrubber>,
    keys: Keys,
    /// The keys that will be looked up. With any, a span keeps the other keys too, without values.
    pub(crate) wanted_keys: Vec<String>,
    /// Whether to keep the values that may be traits.
    pub(crate) keeps_traits: bool,
    /// Whether to make a digest of each call's arguments.
    pub(crate) digests_arguments: bool,
}

impl Default for SpanReader {
    fn default() -> Self {
        Self::new(Arc::default())
    }
}

impl SpanReader {
    pub(crate) fn new(scrubber: Arc<Scrubber>) -> Self {
        Self {
            keys: Keys::new(&scrubber),
            scrubber,
            wanted_keys: Vec::new(),
            keeps_traits: false,
            digests_arguments: false,
        }
    }

    fn keeps_attributes(&self) -> bool {
        self.keeps_traits || !self.wanted_keys.is_empty()
    }

    /// Gives `take` each span that `read` hands over, or else a sentence on why it is set aside.
    pub(crate) fn each<T>(
        &self,
        read: impl FnOnce(Take<'_>) -> T,
        mut take: impl FnMut(Result<Span, String>),
    ) -> T {
        let (mut service, mut resource) = (CompactString::default(), String::new());
        read(&mut |item| match item {
            Item::Origin(origin) => {
                service = self.name(&origin.resource.text(attr::SERVICE).unwrap_or_default());
                resource = self.kept(&origin.resource, |key, _| key == attr::SERVICE);
            }
            Item::Span(wire) => {
                take(self.span(&Subject { wire, service: &service }).map(|mut span| {
                    span.set(Text::Service, &service);
                    span.set(Text::Resource, &resource);
                    span
                }))
            }
        })
    }

    fn span(&self, subject: &Subject<'_, '_>) -> Result<Span, String> {
        let wire = subject.wire;
        let Place { trace, id, parent, start, end } = wire.place(&self.scrubber)?;
        let mut span = Span { parent, ..Span::new(trace, id, &self.name(&wire.name), start, end) };
        let attributes = match wire.is_ours() {
            true => self.read_ours(wire, &mut span),
            false => self.read_other(subject, &mut span),
        };
        span.set(Text::Attributes, &attributes);
        if end == 0 && span.outcome != Outcome::Failed {
            (span.outcome, span.flags) = (Outcome::Unfinished, span.flags | Flags::ENDLESS);
        }
        // A span that runs backwards must not pass for an instant.
        span.flags.set(Flags::UNVERIFIED, end < start || span.has(Flags::UNVERIFIED));
        Ok(span)
    }

    /// Returns the attributes to keep.
    fn read_ours(&self, wire: &WireSpan<'_>, span: &mut Span) -> String {
        let kept = self.kept(&wire.attributes, |key, value| {
            !key.starts_with(attr::METADATA) && span.take_attribute(key, &value.text())
        });
        span.flags |= Flags::OURS;
        span.role = match wire.attributes.get(attr::OUTCOME) {
            Some(_) => span.own_role(wire.attributes.get(attr::PHASE).is_some()),
            None => Role::Notice,
        };
        for text in Text::NAMES.into_iter().chain(Text::IDS) {
            if let Cow::Owned(clean) = self.scrubbed(text, span.text(text)) {
                span.set(text, &clean);
            }
        }
        if span.outcome == Outcome::Failed {
            span.failure = Some(Box::new(self.failure(wire, &[])));
        }
        kept
    }

    /// Returns the attributes to keep.
    fn read_other(&self, subject: &Subject<'_, '_>, span: &mut Span) -> String {
        let (wire, dialect) = (subject.wire, Dialect::of(subject));
        (span.role, span.flags) = dialect.kind(subject);
        for &(text, fact) in facts_of(span) {
            if let Some(value) = dialect.fact(fact, subject) {
                span.set(text, &self.scrubbed(text, &value));
            }
        }
        if matches!(span.role, Role::Run | Role::ModelCall) || span.has(Flags::USAGE) {
            span.tokens = tokens(|fact| count(&dialect.fact(fact, subject)?));
        }
        let is_call = span.role == Role::Call;
        let arguments = || payload::arguments(dialect, subject).filter(|_| is_call);
        if is_call && self.digests_arguments {
            let stored = wire.attributes.text(attr::ARGUMENTS_DIGEST);
            let text = stored.or_else(|| Some(arguments()?.to_string().into()));
            span.arguments = text.map_or(0, |it| xxh3_64(it.as_bytes()));
        }

        span.outcome = match dialect.outcome(subject) {
            _ if span.has(Flags::DEFERRED) => Outcome::Interrupted,
            Some(outcome) => outcome,
            None if wire.status.code == Status::ERROR => Outcome::Failed,
            None => Outcome::Completed,
        };
        let secrets = || arguments().map(|it| self.scrubber.secrets_in(&it)).unwrap_or_default();
        if span.outcome == Outcome::Failed {
            match self.failure(wire, &secrets()) {
                error if CANCELLATIONS.iter().any(|it| error.error_type.ends_with(it)) => {
                    span.outcome = Outcome::Cancelled;
                }
                error => span.failure = Some(Box::new(error)),
            }
        } else if is_call
            && span.outcome == Outcome::Completed
            && let Some(ErrorResult { is_by_field, message }) = ErrorResult::of(dialect, subject)
        {
            let (error_type, message) =
                (payload::ERROR_TYPE.into(), self.message(&message, &secrets()));
            span.failure =
                Some(Box::new(SpanError { error_type, message, ..SpanError::default() }));
            span.outcome = Outcome::Failed;
            span.flags.set(Flags::ERROR_IN_RESULT, is_by_field);
        }
        if self.keeps_attributes() {
            self.kept(&wire.attributes, |key, _| key == attr::ARGUMENTS_DIGEST)
        } else {
            String::new()
        }
    }

    /// The attributes to keep, packed. `take` gets each first, and says whether it has kept it.
    fn kept(
        &self,
        attributes: &Attributes<'_>,
        mut take: impl FnMut(&str, &Value<'_>) -> bool,
    ) -> String {
        let mut kept = String::new();
        let mut keep = |name: &str, value: &Value<'_>| {
            let key = self.keys.get(name);
            let is_wanted = self.wanted_keys.iter().any(|it| name.ends_with(it.as_str()));
            let may_be_trait = self.keeps_traits && key.as_trait != TraitKey::Never;
            if (may_be_trait || !self.wanted_keys.is_empty()) && !key.is_content(value) {
                let text = (is_wanted || may_be_trait).then(|| value.text());
                let text =
                    text.filter(|it| is_wanted || key.as_trait.allows(it)).unwrap_or_default();
                let name = if key.is_clean { name.into() } else { self.scrubber.text(name) };
                let shown = (!text.is_empty()).then(|| self.value(key, &text, &[], NAME_BYTES));
                pack(&mut kept, &name, &shown.unwrap_or_default());
            }
        };
        for (name, value) in
            attributes.0.iter().filter(|it| !take(&it.0, &it.1) && self.keeps_attributes())
        {
            let object = if name == METADATA_OBJECT { value.text() } else { "".into() };
            match Members::of(&object).0 {
                members if members.is_empty() => keep(name, value),
                members => members.iter().for_each(|(member, json)| {
                    let value = match json.starts_with(['[', '{']) {
                        true => Value::Tree(
                            serde_json::from_str(prefix(json, MESSAGE_BYTES)).unwrap_or_default(),
                        ),
                        false => Value::Json(json),
                    };
                    keep(&format!("{name}.{member}"), &value);
                }),
            }
        }
        kept
    }

    fn failure(&self, wire: &WireSpan<'_>, secrets: &[Secret]) -> SpanError {
        let message = self.message(&wire.status.message, secrets);
        let mut failure = SpanError { message, ..Default::default() };
        let attributes =
            [&wire.attributes].into_iter().chain(wire.exceptions()).flat_map(|it| &it.0);
        for (key, value) in attributes.filter(|it| SpanError::takes(&it.0)) {
            let value = match &**key {
                attr::EXCEPTION_MESSAGE => self.message(&value.text(), secrets),
                _ => self.value(self.keys.get(key), &value.text(), secrets, MESSAGE_BYTES).into(),
            };
            failure.set(&self.scrubber.text(key), &value);
        }
        failure
    }

    /// It is borrowed exactly if it stays as it is.
    fn scrubbed<'a>(&self, text: Text, value: &'a str) -> Cow<'a, str> {
        let clean = if Text::IDS.contains(&text) {
            self.scrubber.id(value)
        } else {
            self.scrubber.text(value)
        };
        if clean.len() > 4 * NAME_BYTES {
            prefix(&clean, 4 * NAME_BYTES).to_owned().into()
        } else {
            clean
        }
    }

    fn name(&self, name: &str) -> CompactString {
        self.scrubbed(Text::Name, name).into()
    }

    fn message(&self, text: &str, secrets: &[Secret]) -> String {
        let mut text = text.to_owned();
        self.scrubber.clean_message(&mut text, secrets, MESSAGE_BYTES);
        text
    }

    fn value<'a>(
        &self,
        key: Key,
        value: &'a str,
        secrets: &[Secret],
        limit: usize,
    ) -> Cow<'a, str> {
        if key.secrecy.hides_text(value) {
            REDACTED.into()
        } else {
            self.scrubber.cleaned(value, secrets, limit)
        }
    }
}

/// Which facts a span of another tracer has, each with the text that it becomes.
fn facts_of(span: &Span) -> &'static [(Text, Fact)] {
    const AGENT: (Text, Fact) = (Text::Agent, Fact::Agent);
    const MODEL: (Text, Fact) = (Text::Model, Fact::Model);
    const RUN_ID: (Text, Fact) = (Text::RunId, Fact::RunId);
    const CONVERSATION: (Text, Fact) = (Text::Conversation, Fact::Conversation);
    match span.role {
        Role::Run => &[MODEL, (Text::Agent, Fact::RunName), RUN_ID, CONVERSATION],
        Role::Call => {
            &[(Text::Tool, Fact::Tool), AGENT, RUN_ID, (Text::CallId, Fact::CallId), CONVERSATION]
        }
        Role::ModelCall => &[MODEL, AGENT, RUN_ID, (Text::CallId, Fact::ResponseId), CONVERSATION],
        _ if span.has(Flags::RUNLESS) && span.has(Flags::WRAPPER) => &[CONVERSATION],
        _ if span.has(Flags::WRAPPER) => &[],
        _ => &[(Text::Phase, Fact::Phase)],
    }
}

fn tokens(count_of: impl Fn(Fact) -> Option<u64>) -> Tokens {
    let read = count_of(Fact::CacheReadTokens);
    let cached = read.unwrap_or(0).saturating_add(count_of(Fact::CacheWriteTokens).unwrap_or(0));
    // Some tracers leave the cached tokens out of the input.
    let whole = |input: u64| if input < cached { input.saturating_add(cached) } else { input };
    [count_of(Fact::InputTokens).map(whole), count_of(Fact::OutputTokens), read]
}

/// A whole number, whichever type it was written as.
fn count(text: &str) -> Option<u64> {
    text.trim().trim_end_matches(".0").parse().ok()
}
