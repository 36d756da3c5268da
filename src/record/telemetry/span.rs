//! A span while it is open, and the forms that it is handed on in.

use opentelemetry::trace::{Link, SpanContext, Status};
use opentelemetry::{KeyValue, SpanId};
use opentelemetry_sdk::trace::{Span as SdkSpan, SpanData};

use super::scope;
use crate::model::event::Outcome;
use crate::model::names::attr;
use crate::pairing::draft::{Contents, Draft, gathered};
use crate::pairing::timeline::OpenView;
use crate::util::clock::system_time;

pub(crate) struct OpenSpan {
    pub(super) context: SpanContext,
    pub(super) draft: Draft,
    pub(super) body: Body,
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
        let Contents { detail, progress, .. } = &self.draft.contents;
        progress.last().map_or(&detail.metadata.attributes, |event| &event.attributes)
    }

    /// The span as it began, without what it has gathered since.
    pub(super) fn as_started(&self) -> Option<SpanData> {
        match &self.body {
            Body::Sdk(span) => span.exported_data(),
            Body::Direct(ancestry) => {
                Some(self.data(ancestry.clone(), self.draft.description.attributes()))
            }
            Body::Unrecorded => None,
        }
    }

    #[inline(always)]
    pub(super) fn data(&self, ancestry: Ancestry, attributes: Vec<KeyValue>) -> SpanData {
        let start = system_time(self.draft.start);
        let mut links = opentelemetry_sdk::trace::SpanLinks::default();
        if !ancestry.links.is_empty() {
            links.links = ancestry.links.into();
        }
        SpanData {
            span_context: self.context.clone(),
            parent_span_id: ancestry.parent,
            parent_span_is_remote: ancestry.is_parent_remote,
            span_kind: self.draft.description.span_kind(),
            name: self.draft.description.name(),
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
        let Contents { detail, progress, .. } = &self.draft.contents;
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
        data.end_time = system_time(open.last_activity.max(self.draft.start));
        Some(data)
    }
}
