//! A span while it is open, and the forms that it is handed on in.

use opentelemetry::trace::{Link, SpanContext, Status};
use opentelemetry::{KeyValue, SpanId};
use opentelemetry_sdk::trace::{Span as SdkSpan, SpanData};

use super::describe::Description;
use super::{Contents, scope};
use crate::clock::{Nanos, system_time};
use crate::event::Outcome;
use crate::intake::{Detail, ModelFacts};
use crate::names::attr;
use crate::timeline::OpenView;

pub(crate) struct OpenSpan {
    pub(super) context: SpanContext,
    pub(super) description: Description,
    pub(super) start: Nanos,
    pub(super) body: Body,
    pub(super) contents: Contents,
    /// How many `still_open` spans have been due.
    pub(super) notices: u32,
}

/// What depends on its [`Route`](super::Route).
pub(super) enum Body {
    Sdk(Box<SdkSpan>),
    Direct(Ancestry),
    /// It is not sampled, or its start has failed.
    Unrecorded,
}

#[derive(Clone)]
pub(super) struct Ancestry {
    pub(super) parent: SpanId,
    pub(super) is_parent_remote: bool,
    pub(super) links: thin_vec::ThinVec<Link>,
}

impl OpenSpan {
    pub(super) fn is_recording(&self) -> bool {
        !matches!(self.body, Body::Unrecorded)
    }

    /// That of its latest `running` event, or else its own.
    pub(crate) fn latest_metadata(&self) -> &[KeyValue] {
        let Contents { detail, progress, .. } = &self.contents;
        progress.last().map_or(&detail.metadata.attributes, |event| &event.attributes)
    }

    /// The span as it began, without what it has gathered since.
    pub(super) fn as_started(&self) -> Option<SpanData> {
        match &self.body {
            Body::Sdk(span) => span.exported_data(),
            Body::Direct(ancestry) => {
                Some(self.data(ancestry.clone(), self.description.attributes()))
            }
            Body::Unrecorded => None,
        }
    }

    #[inline(always)]
    pub(super) fn data(&self, ancestry: Ancestry, attributes: Vec<KeyValue>) -> SpanData {
        let start = system_time(self.start);
        let mut links = opentelemetry_sdk::trace::SpanLinks::default();
        if !ancestry.links.is_empty() {
            links.links = ancestry.links.into();
        }
        SpanData {
            span_context: self.context.clone(),
            parent_span_id: ancestry.parent,
            parent_span_is_remote: ancestry.is_parent_remote,
            span_kind: self.description.span_kind(),
            name: self.description.name(),
            start_time: start,
            end_time: start,
            attributes,
            dropped_attributes_count: 0,
            events: Default::default(),
            links,
            status: Status::Unset,
            instrumentation_scope: scope(),
        }
    }

    /// The span as it would be exported if nothing more were heard of it. `None` if it is not sampled.
    pub(crate) fn as_recovered(&self, open: OpenView<'_>) -> Option<SpanData> {
        let mut data = self.as_started().filter(|data| data.span_context.is_sampled())?;
        let Contents { detail, progress, .. } = &self.contents;
        let outcome = open.outcome.unwrap_or(Outcome::Unfinished);
        data.attributes.push(KeyValue::new(attr::OUTCOME, outcome.as_str()));
        data.attributes.push(KeyValue::new(attr::RECOVERED, true));
        data.attributes.extend(gathered(detail, open.is_inferred));
        data.attributes.extend_from_slice(&detail.metadata.attributes);
        data.events.events.extend_from_slice(progress);
        if outcome == Outcome::Failed {
            let message = detail.texts.as_ref().and_then(|texts| texts.message.clone());
            data.status = Status::error(message.unwrap_or_default());
        }
        data.end_time = system_time(open.last_activity.max(self.start));
        Some(data)
    }
}

/// The attributes that few spans have.
pub(super) fn gathered(detail: &Detail, is_inferred: bool) -> impl Iterator<Item = KeyValue> {
    let flags = [
        (attr::INFERRED, is_inferred),
        (attr::TRUNCATED, detail.truncated),
        (attr::UNVERIFIED, detail.unverified),
        (attr::JOINED, detail.joined),
    ];
    let flags = flags.into_iter().filter(|flag| flag.1).map(|(key, _)| KeyValue::new(key, true));
    let texts = detail.texts.iter().flat_map(|texts| {
        [(attr::ARGUMENTS, &texts.arguments), (attr::CONVERSATION_ID, &texts.conversation)]
    });
    let texts = texts.filter_map(|(key, text)| Some(KeyValue::new(key, text.clone()?)));
    flags.chain(texts).chain(detail.model.iter().flat_map(|model| model_attributes(model)))
}

pub(crate) fn model_attributes(model: &ModelFacts) -> impl Iterator<Item = KeyValue> {
    let ModelFacts { provider, response_model, first_chunk, usage } = model;
    let names = [(attr::PROVIDER, provider), (attr::RESPONSE_MODEL, response_model)];
    let counts = [
        (attr::INPUT_TOKENS, usage.input_tokens),
        (attr::OUTPUT_TOKENS, usage.output_tokens),
        (attr::CACHE_READ_TOKENS, usage.cache_read_tokens),
        (attr::CACHE_WRITE_TOKENS, usage.cache_write_tokens),
        (attr::REASONING_TOKENS, usage.reasoning_tokens),
    ];
    let names = names.into_iter().filter_map(|(key, name)| Some(KeyValue::new(key, name.clone()?)));
    let counts = (counts.into_iter())
        .filter_map(|(key, count)| Some(KeyValue::new(key, i64::try_from(count?).ok()?)));
    let first_chunk = first_chunk.map(|wait| KeyValue::new(attr::FIRST_CHUNK, wait.as_secs_f64()));
    names.chain(counts).chain(first_chunk)
}
