//! The timeline's recorder: describes each span, and starts it on its route.

use std::mem::take;
use std::panic::{AssertUnwindSafe, catch_unwind};

use opentelemetry::trace::{Link, Span as _, SpanBuilder, SpanContext, TraceContextExt, Tracer};
use opentelemetry::{Context, KeyValue, SpanId, StringValue, TraceId};
use opentelemetry_sdk::trace::{SdkTracer, Span as SdkSpan};
use smallvec::SmallVec;

use super::ended::ClosedSpan;
use super::metrics::Series;
use super::span::{Ancestry, Body, OpenSpan};
use super::{Route, id_generator, sampled_context};
use crate::Anomaly;
use crate::model::names::{OTHER_ERROR, attr};
use crate::pairing::draft::{Conclusion, Description, Drafter, Kind};
use crate::pairing::ids;
use crate::pairing::intake::{Detail, Policy};
use crate::pairing::timeline::{Closing, Opening, Recorder, RunIdentity};
use crate::util::clock::{Nanos, system_time};

/// What must be done once the timeline's lock is released.
pub(crate) struct Output {
    pub(crate) ended: SmallVec<[ClosedSpan; 1]>,
    pub(crate) anomalies: Vec<Anomaly>,
}

pub(crate) struct SdkRecorder {
    pub(crate) ended: SmallVec<[ClosedSpan; 1]>,
    drafter: Drafter,
    route: Route,
    /// The latest parent as the SDK takes it, which is dear to make. Siblings often come in a row.
    parent: Context,
    name_bytes: usize,
    has_metrics: bool,
}

impl SdkRecorder {
    /// `has_metrics` says whether anyone records metrics.
    pub(crate) fn new(route: Route, policy: &Policy, has_metrics: bool) -> Self {
        Self {
            ended: SmallVec::new(),
            drafter: Drafter::new(policy),
            route,
            parent: Context::new(),
            name_bytes: policy.limits.name_bytes,
            has_metrics,
        }
    }

    pub(crate) fn has_output(&self) -> bool {
        !(self.ended.is_empty() && self.drafter.anomalies.is_empty())
    }

    pub(crate) fn take_output(&mut self) -> Output {
        Output { ended: take(&mut self.ended), anomalies: take(&mut self.drafter.anomalies) }
    }

    /// Adds to a span's series what only its end can tell.
    fn series(&mut self, span: &OpenSpan, conclusion: &Conclusion) -> Option<Series> {
        let (mut series, error) = (Series::of(&span.draft.description)?, &conclusion.error_type);
        series.labels.push(KeyValue::new(attr::OUTCOME, conclusion.outcome.as_str()));
        let model = span.draft.contents.detail.model.as_ref();
        if let Some(provider) = model.and_then(|model| model.provider.as_ref()) {
            let label = self.drafter.labels.providers.get(provider).names[0].clone();
            series.labels.push(KeyValue::new(attr::PROVIDER, label));
        }
        if let (Some(name), Kind::Run | Kind::Call | Kind::ModelCall) = (error, series.kind) {
            let mut label = StringValue::from(name.clone());
            if !self.drafter.labels.admit_error_type(name) {
                self.count(Anomaly::TooManyNames);
                label = OTHER_ERROR.into();
            }
            series.labels.push(KeyValue::new(attr::ERROR_TYPE, label));
        }
        Some(series)
    }
}

/// This runs the host's sampler and processors. `latest` is the parent of the span before.
fn start_in_sdk(
    tracer: &SdkTracer,
    latest: &mut Context,
    opening: &Opening<'_, SpanContext>,
    description: &Description,
    (trace, span): (TraceId, SpanId),
) -> Result<SdkSpan, Anomaly> {
    let parent = opening.parent.unwrap_or(&SpanContext::NONE);
    if latest.span().span_context() != parent {
        *latest = opening.parent.map_or_else(Context::new, |parent| {
            Context::new().with_remote_span_context(parent.clone())
        });
    }
    let builder = SpanBuilder {
        name: description.name(),
        start_time: Some(system_time(opening.start)),
        attributes: Some(description.attributes()),
        links: (!opening.links.is_empty()).then(|| links(opening.links).collect()),
        span_kind: Some(description.span_kind()),
        events: None,
    };
    let _chosen = id_generator::choose((!parent.is_valid()).then_some(trace), span);
    let started = catch_unwind(AssertUnwindSafe(|| tracer.build_with_context(builder, latest)));
    let span = started.map_err(|_| Anomaly::Panic)?;
    if span.span_context().span_id() == SpanId::INVALID {
        return Err(Anomaly::ProviderShutDown);
    }
    Ok(span)
}

fn links(spans: &[SpanContext]) -> impl Iterator<Item = Link> {
    spans.iter().cloned().map(Link::with_context)
}

impl Recorder for SdkRecorder {
    type Span = Box<OpenSpan>;
    type Handle = SpanContext;
    type HostSpan = SpanContext;
    type Detail = Detail;

    fn open(&mut self, opening: Opening<'_, SpanContext>) -> Box<OpenSpan> {
        let Opening { subject, start, tie_break, .. } = opening;
        let draft = self.drafter.open(&opening);
        let parent = opening.parent.filter(|parent| parent.is_valid());
        let parent_id = parent.map_or(SpanId::INVALID, SpanContext::span_id);
        let span_id = ids::span_id(subject, parent_id, start, tie_break);
        let root = || ids::root_trace_id(subject.run_id(), self.name_bytes, span_id, start);
        let ids = (parent.map_or_else(root, SpanContext::trace_id), span_id);

        let (context, body) = match &self.route {
            Route::Direct(sampler, _) => {
                let context = sampled_context(sampler, ids, parent);
                let ancestry = || Ancestry {
                    parent: parent_id,
                    is_parent_remote: parent.is_some_and(SpanContext::is_remote),
                    links: links(opening.links).collect(),
                };
                let body =
                    if context.is_sampled() { Body::Direct(ancestry()) } else { Body::Unrecorded };
                (context, body)
            }
            Route::Tracer(tracer) => {
                match start_in_sdk(tracer, &mut self.parent, &opening, &draft.description, ids) {
                    Ok(span) if span.is_recording() => {
                        (span.span_context().clone(), Body::Sdk(Box::new(span)))
                    }
                    Ok(span) => (span.span_context().clone(), Body::Unrecorded),
                    Err(anomaly) => {
                        self.count(anomaly);
                        (SpanContext::NONE, Body::Unrecorded)
                    }
                }
            }
        };
        Box::new(OpenSpan { context, draft, body, notices: 0 })
    }

    fn handle(span: &Box<OpenSpan>) -> SpanContext {
        span.context.clone()
    }

    fn handle_of_host_span(span: &SpanContext) -> SpanContext {
        span.clone()
    }

    fn rename_run(&mut self, span: &mut Box<OpenSpan>, run: RunIdentity<'_>, to: &[SpanContext]) {
        self.drafter.rename_run(&mut span.draft, run);
        match &mut span.body {
            Body::Sdk(sdk) => {
                const SET_ALREADY: [&str; 3] = [attr::RUN_ID, attr::OPERATION, attr::LATE];
                let mut attributes = span.draft.description.attributes();
                attributes.retain(|attribute| !SET_ALREADY.contains(&attribute.key.as_str()));
                sdk.update_name(span.draft.description.name());
                sdk.set_attributes(attributes);
                to.iter().for_each(|link| sdk.add_link(link.clone(), Vec::new()));
            }
            Body::Direct(ancestry) => ancestry.links.extend(links(to)),
            Body::Unrecorded => {}
        }
    }

    fn add_detail(&mut self, span: &mut Box<OpenSpan>, detail: &mut Detail) {
        if span.is_recording() {
            self.drafter.add_detail(&mut span.draft, detail);
        } else {
            span.draft.contents.detail.absorb_figures(detail);
        }
    }

    fn progress(&mut self, span: &mut Box<OpenSpan>, at: Nanos, detail: &mut Detail) {
        if span.is_recording() {
            self.drafter.add_progress(&mut span.draft, at, detail);
        }
    }

    fn close(&mut self, mut span: Box<OpenSpan>, closing: Closing<'_>) {
        let conclusion = self.drafter.close(&mut span.draft, closing);
        let series = self.has_metrics.then(|| self.series(&span, &conclusion)).flatten();
        self.ended.push(ClosedSpan { span, conclusion, series });
    }

    fn count(&mut self, anomaly: Anomaly) {
        self.drafter.anomalies.push(anomaly);
    }
}
