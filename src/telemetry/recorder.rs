//! The timeline's recorder: describes each span, and starts it on its route.

use std::panic::{AssertUnwindSafe, catch_unwind};

use opentelemetry::trace::{Link, Span as _, SpanBuilder, SpanContext, TraceContextExt, Tracer};
use opentelemetry::{Context, KeyValue, SpanId, StringValue, TraceId};
use opentelemetry_sdk::trace::{SdkTracer, Span as SdkSpan};
use smallvec::SmallVec;

use super::describe::Description;
use super::ended::ClosedSpan;
use super::labels::Labels;
use super::metrics::{Kind, Series};
use super::span::{Ancestry, Body, OpenSpan};
use super::{Allowance, Contents, Route, id_generator, sampled_context};
use crate::clock::{Nanos, system_time};
use crate::event::Outcome;
use crate::intake::{Detail, Policy};
use crate::names::{OTHER_ERROR, attr};
use crate::timeline::{Closing, Name, Opening, Recorder, RunIdentity, Subject};
use crate::{Anomaly, ids};

/// What must be done once the timeline's lock is released.
#[derive(Default)]
pub(crate) struct Output {
    pub(crate) ended: SmallVec<[ClosedSpan; 1]>,
    pub(crate) anomalies: Vec<Anomaly>,
}

impl Output {
    pub(crate) fn is_empty(&self) -> bool {
        self.ended.is_empty() && self.anomalies.is_empty()
    }
}

pub(crate) struct SdkRecorder {
    pub(crate) output: Output,
    route: Route,
    /// The latest parent as the SDK takes it, which is dear to make. Siblings often come in a row.
    parent: Context,
    name_bytes: usize,
    allowance: Allowance,
    labels: Labels,
    has_metrics: bool,
}

impl SdkRecorder {
    /// `has_metrics` says whether anyone records metrics.
    pub(crate) fn new(route: Route, policy: &Policy, has_metrics: bool) -> Self {
        let limits = &policy.limits;
        Self {
            output: Output::default(),
            route,
            parent: Context::new(),
            name_bytes: limits.name_bytes,
            allowance: Allowance::new(limits),
            labels: Labels::new(policy),
            has_metrics,
        }
    }

    #[inline]
    fn description_of(&mut self, subject: Subject<'_>, is_late: bool) -> Description {
        let mut description = Description::of(subject, &mut self.labels);
        description.is_late = is_late;
        if description.is_other() {
            self.count(Anomaly::TooManyNames);
        }
        description
    }

    /// Adds to a span's series what only its end can tell.
    fn series(
        &mut self,
        span: &OpenSpan,
        outcome: Outcome,
        error: Option<&Name>,
    ) -> Option<Series> {
        let mut series = span.description.series()?;
        series.labels.push(KeyValue::new(attr::OUTCOME, outcome.as_str()));
        let model = span.contents.detail.model.as_ref();
        if let Some(provider) = model.and_then(|model| model.provider.as_ref()) {
            let label = self.labels.providers.get(provider).names[0].clone();
            series.labels.push(KeyValue::new(attr::PROVIDER, label));
        }
        if let (Some(name), Kind::Run | Kind::Call | Kind::ModelCall) = (error, series.kind) {
            let mut label = StringValue::from(name.clone());
            if !self.labels.admit_error_type(name) {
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
        let Opening { subject, start, tie_break, late, .. } = opening;
        let description = self.description_of(subject, late);
        if late {
            self.count(Anomaly::LateSpan);
        }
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
                match start_in_sdk(tracer, &mut self.parent, &opening, &description, ids) {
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
        let mut contents = Contents::default();
        contents.detail.truncated = description.is_truncated;
        Box::new(OpenSpan { context, description, start, body, contents, notices: 0 })
    }

    fn handle(span: &Box<OpenSpan>) -> SpanContext {
        span.context.clone()
    }

    fn handle_of_host_span(span: &SpanContext) -> SpanContext {
        span.clone()
    }

    fn rename_run(&mut self, span: &mut Box<OpenSpan>, run: RunIdentity<'_>, to: &[SpanContext]) {
        span.description = self.description_of(Subject::Run(run), span.description.is_late);
        span.contents.detail.truncated |= span.description.is_truncated;
        match &mut span.body {
            Body::Sdk(sdk) => {
                const SET_ALREADY: [&str; 3] = [attr::RUN_ID, attr::OPERATION, attr::LATE];
                let mut attributes = span.description.attributes();
                attributes.retain(|attribute| !SET_ALREADY.contains(&attribute.key.as_str()));
                sdk.update_name(span.description.name());
                sdk.set_attributes(attributes);
                to.iter().for_each(|link| sdk.add_link(link.clone(), Vec::new()));
            }
            Body::Direct(ancestry) => ancestry.links.extend(links(to)),
            Body::Unrecorded => {}
        }
    }

    fn add_detail(&mut self, span: &mut Box<OpenSpan>, detail: &mut Detail) {
        if span.is_recording() {
            span.contents.add_detail(detail, &mut self.allowance);
        } else {
            span.contents.detail.absorb_figures(detail);
        }
    }

    fn progress(&mut self, span: &mut Box<OpenSpan>, at: Nanos, detail: &mut Detail) {
        if span.is_recording() && span.contents.add_progress(at, detail, &mut self.allowance) {
            self.count(Anomaly::ProgressDropped);
        }
    }

    fn close(&mut self, mut span: Box<OpenSpan>, closing: Closing<'_>) {
        self.output.anomalies.extend(closing.anomaly());
        self.allowance.refund(&span.contents);
        let Closing { end, ending, inferred, unverified, correlation } = closing;
        span.contents.detail.unverified |= unverified;
        let outcome = ending.outcome;
        let error_type = (outcome == Outcome::Failed)
            .then(|| ending.error_type.clone().unwrap_or_else(|| OTHER_ERROR.into()));
        if span.contents.detail.truncated {
            self.count(Anomaly::Truncated);
        }
        let series =
            self.has_metrics.then(|| self.series(&span, outcome, error_type.as_ref())).flatten();
        self.output.ended.push(ClosedSpan {
            span,
            end,
            outcome,
            error_type,
            inferred,
            correlation,
            series,
        });
    }

    fn count(&mut self, anomaly: Anomaly) {
        self.output.anomalies.push(anomaly);
    }
}
