//! The timeline's recorder: names each span and starts it in the SDK.

use std::panic::{AssertUnwindSafe, catch_unwind};

use opentelemetry::trace::{
    Link, Span as _, SpanBuilder, SpanContext, SpanKind, TraceContextExt, Tracer,
};
use opentelemetry::{Context, KeyValue, SpanId, StringValue};
use opentelemetry_sdk::trace::{SdkTracer, Span as SdkSpan};
use smallvec::SmallVec;

use super::describe::Description;
use super::labels::Labels;
use super::metrics::Kind;
use super::span::{Ended, OpenSpan};
use super::{Budget, id_generator};
use crate::clock::{Nanos, system_time};
use crate::event::Outcome;
use crate::intake::Detail;
use crate::names::{OTHER_ERROR, attr};
use crate::timeline::{Closing, Opening, Recorder, RunIdentity, Subject};
use crate::{Anomaly, Limits, ids};

/// What must be done once the timeline's lock is released.
#[derive(Default)]
pub(crate) struct Output {
    pub(crate) ended: SmallVec<[Ended; 1]>,
    pub(crate) anomalies: Vec<Anomaly>,
}

impl Output {
    pub(crate) fn is_empty(&self) -> bool {
        self.ended.is_empty() && self.anomalies.is_empty()
    }
}

pub(crate) struct SdkRecorder {
    pub(crate) output: Output,
    tracer: SdkTracer,
    name_bytes: usize,
    budget: Budget,
    labels: Labels,
    measured: bool,
}

impl SdkRecorder {
    /// `measured` says whether anyone records metrics.
    pub(crate) fn new(tracer: SdkTracer, limits: &Limits, measured: bool) -> Self {
        Self {
            output: Output::default(),
            tracer,
            name_bytes: limits.name_bytes,
            budget: Budget::new(limits),
            labels: Labels::new(limits.distinct_names, limits.name_bytes),
            measured,
        }
    }

    /// Fills in a description.
    #[inline]
    fn describe_with(
        &mut self,
        describe: impl FnOnce(&mut Description, &mut Labels),
    ) -> Description {
        let mut description = Description::new(self.name_bytes, self.measured);
        describe(&mut description, &mut self.labels);
        if description.is_other {
            self.count(Anomaly::TooManyNames);
        }
        description
    }

    /// Stands in for a span whose start panicked. With telemetry suppressed, the SDK gives an empty
    /// one and runs nobody's code.
    #[cold]
    fn lost_span(&mut self) -> SdkSpan {
        self.count(Anomaly::Panic);
        let suppressed = Context::new().with_telemetry_suppressed();
        self.tracer.build_with_context(SpanBuilder::default(), &suppressed)
    }
}

impl Recorder for SdkRecorder {
    type Span = Box<OpenSpan>;
    type Handle = Context;
    type HostSpan = SpanContext;
    type Detail = Detail;

    fn open(&mut self, opening: Opening<'_, Context>) -> Box<OpenSpan> {
        let Opening { subject, parent, links, start, tie_break, late } = opening;
        let Description { name, mut attributes, series, truncated, .. } =
            self.describe_with(|description, labels| description.subject(subject, labels));
        if late {
            attributes.push(KeyValue::new(attr::LATE, true));
            self.count(Anomaly::LateSpan);
        }

        let root = Context::new();
        let parent = parent.unwrap_or(&root);
        let parent_id = parent.span().span_context().span_id();
        let span_id = ids::span_id(subject, parent_id, start, tie_break);
        let trace_id = (parent_id == SpanId::INVALID)
            .then(|| ids::root_trace_id(subject.run_id(), self.name_bytes, span_id, start));
        let _chosen = id_generator::choose(trace_id, span_id);

        // This runs the host's sampler and processors.
        let started = catch_unwind(AssertUnwindSafe(|| {
            let link = |link: &Context| Link::with_context(link.span().span_context().clone());
            let builder = SpanBuilder {
                name,
                start_time: Some(system_time(start)),
                attributes: Some(attributes),
                links: (!links.is_empty()).then(|| links.iter().map(link).collect()),
                span_kind: matches!(subject, Subject::ModelCall(_)).then_some(SpanKind::Client),
                events: None,
            };
            OpenSpan::new(self.tracer.build_with_context(builder, parent), start)
        }));
        if started.as_ref().is_ok_and(|span| span.sdk.span_context().span_id() == SpanId::INVALID) {
            self.count(Anomaly::ProviderShutDown);
        }
        let mut span = started.unwrap_or_else(|_| OpenSpan::new(self.lost_span(), start));
        (span.series, span.contents.detail.truncated) = (series, truncated);
        span
    }

    fn handle(span: &Box<OpenSpan>) -> Context {
        Self::adopt(span.sdk.span_context())
    }

    fn adopt(span: &SpanContext) -> Context {
        Context::new().with_remote_span_context(span.clone())
    }

    fn introduce(&mut self, span: &mut Box<OpenSpan>, run: RunIdentity<'_>, links: &[Context]) {
        let Description { name, attributes, series, truncated, .. } =
            self.describe_with(|description, labels| description.agent(run, labels));
        span.sdk.update_name(name);
        span.sdk.set_attributes(attributes);
        for link in links {
            span.sdk.add_link(link.span().span_context().clone(), Vec::new());
        }
        span.series = series;
        span.contents.detail.truncated |= truncated;
    }

    fn describe(&mut self, span: &mut Box<OpenSpan>, detail: &mut Detail) {
        if span.sdk.is_recording() {
            span.contents.describe(detail, &mut self.budget);
        } else {
            span.contents.detail.absorb_figures(detail);
        }
    }

    fn progress(&mut self, span: &mut Box<OpenSpan>, at: Nanos, detail: &mut Detail) {
        if span.sdk.is_recording() && span.contents.add_progress(at, detail, &mut self.budget) {
            self.count(Anomaly::ProgressDropped);
        }
    }

    fn close(&mut self, mut span: Box<OpenSpan>, closing: Closing<'_>) {
        self.output.anomalies.extend(closing.anomaly());
        self.budget.refund(&span.contents);
        let Closing { end, ending, inferred, unverified, correlation } = closing;
        span.contents.detail.unverified |= unverified;
        let outcome = ending.outcome;
        let error_type = (outcome == Outcome::Failed)
            .then(|| ending.error_type.clone().unwrap_or_else(|| OTHER_ERROR.into()));
        if span.contents.detail.truncated {
            self.count(Anomaly::Truncated);
        }
        if let Some(series) = &mut span.series {
            series.labels.push(KeyValue::new(attr::OUTCOME, outcome.as_str()));
            let model = span.contents.detail.model.as_ref();
            if let Some(provider) = model.and_then(|model| model.provider.as_ref()) {
                let [label] = self.labels.providers.get(provider).names.clone();
                series.labels.push(KeyValue::new(attr::PROVIDER, label));
            }
            if let (Some(name), Kind::Run | Kind::Call | Kind::ModelCall) =
                (&error_type, series.kind)
            {
                let mut label = StringValue::from(name.clone());
                if !self.labels.admit_error_type(name) {
                    self.count(Anomaly::TooManyNames);
                    label = OTHER_ERROR.into();
                }
                series.labels.push(KeyValue::new(attr::ERROR_TYPE, label));
            }
        }
        self.output.ended.push(Ended { span, end, outcome, error_type, inferred, correlation });
    }

    fn count(&mut self, anomaly: Anomaly) {
        self.output.anomalies.push(anomaly);
    }
}
