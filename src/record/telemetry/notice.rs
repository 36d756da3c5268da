//! `still_open` spans. A backend sees no span before its end, so these tell of one meanwhile.

use opentelemetry::trace::{Span as _, SpanBuilder, SpanContext, TraceContextExt, Tracer};
use opentelemetry::{Context, KeyValue};
use opentelemetry_sdk::trace::SdkTracer;

use super::{OpenSpan, id_generator};
use crate::model::names::{attr, operation};
use crate::pairing::draft::Censor;
use crate::pairing::ids;
use crate::pairing::timeline::OpenView;
use crate::util::clock::MILLISECOND;
use crate::util::clock::{Nanos, system_time};

/// What a notice takes over from its span.
const COPIED: [&str; 5] = [attr::RUN_ID, attr::TOOL, attr::CALL_ID, attr::PHASE, attr::MODEL];

pub(crate) struct Notice {
    parent: SpanContext,
    number: u32,
    name: String,
    at: Nanos,
    attributes: Vec<KeyValue>,
}

impl Notice {
    /// The notice that is due for a span, if any: at the age of `stall_after`, and whenever that has
    /// doubled.
    pub(crate) fn due(
        span: &mut OpenSpan,
        open: OpenView<'_>,
        stall_after: Nanos,
        censor: &Censor,
    ) -> Option<Self> {
        let number = (open.age() / stall_after.max(1)).checked_ilog2()? + 1;
        if open.is_run || !open.is_current() || number <= span.notices {
            return None;
        }
        span.notices = number;
        let data = span.as_started()?;
        let mut attributes = data.attributes;
        attributes.retain(|attribute| COPIED.contains(&attribute.key.as_str()));
        attributes.extend(
            open.names.agent.map(|it| KeyValue::new(attr::AGENT, censor.name(it).into_owned())),
        );
        let times = [(attr::OPEN_MS, open.age()), (attr::QUIET_MS, open.quiet)];
        attributes.extend(times.map(|(key, time)| KeyValue::new(key, (time / MILLISECOND) as i64)));
        attributes.extend_from_slice(span.latest_metadata());
        Some(Self {
            parent: data.span_context,
            number,
            name: format!("{} {}", operation::NOTICE, data.name),
            at: open.start.saturating_add(open.age() / MILLISECOND * MILLISECOND),
            attributes,
        })
    }

    /// This runs the host's sampler and processors, so no lock of ours may be held.
    pub(crate) fn export(self, tracer: &SdkTracer) {
        let at = system_time(self.at);
        let builder = SpanBuilder::from_name(self.name).with_start_time(at);
        let _chosen =
            id_generator::choose(None, ids::notice_id(self.parent.span_id(), self.number));
        let parent = Context::new().with_remote_span_context(self.parent);
        tracer
            .build_with_context(builder.with_attributes(self.attributes), &parent)
            .end_with_timestamp(at);
    }
}
