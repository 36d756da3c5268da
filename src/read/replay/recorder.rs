//! The timeline's recorder for reports and waterfalls. It makes the spans that an export would,
//! already in the form in which they are read back.

use compact_str::CompactString;
use opentelemetry::trace::SpanContext;
use opentelemetry::{SpanId, TraceId};

use crate::model::anomaly::Anomaly;
use crate::model::event::Outcome;
use crate::model::names::titled;
use crate::model::names::{OTHER_ERROR, attr, operation};
use crate::pairing::draft::{Allowance, Contents, Labels, model_attributes};
use crate::pairing::ids;
use crate::pairing::intake::{Detail, Policy};
use crate::pairing::timeline::{
    CallIdentity, Closing, Correlation, Opening, Recorder, RunIdentity, Subject,
};
use crate::report::spans::{Span, SpanError, SpanKey};
use crate::util::clock::Nanos;

pub(super) struct SpanRecorder {
    #[expect(clippy::vec_box, reason = "they come boxed, and are large")]
    pub(super) ended: Vec<Box<(Span, Contents)>>,
    pub(super) anomalies: Vec<Anomaly>,
    labels: Labels,
    allowance: Allowance,
    name_bytes: usize,
    keeps_attributes: bool,
}

impl SpanRecorder {
    pub(super) fn new(policy: &Policy, keeps_attributes: bool) -> Self {
        let limits = &policy.limits;
        Self {
            ended: Vec::new(),
            anomalies: Vec::new(),
            labels: Labels::new(policy),
            allowance: Allowance::new(limits),
            name_bytes: limits.name_bytes,
            keeps_attributes,
        }
    }

    /// Fills in what the span stands for.
    fn name(&mut self, (span, contents): &mut (Span, Contents), subject: Subject<'_>) {
        let label = std::sync::Arc::clone(self.labels.of(subject));
        let censor = &self.labels.censor;
        span.run_id = Some(censor.id(subject.run_id()).into()).filter(|id| id != "");
        contents.detail.truncated |= censor.is_cut(subject.run_id());
        let mut shown = |name: &str| {
            contents.detail.truncated |= censor.is_cut(name);
            (!name.is_empty()).then(|| CompactString::from(censor.name(name)))
        };
        if let Subject::Call(call) | Subject::LateError(call) | Subject::Phase { call, .. } =
            subject
        {
            (span.tool, span.call_id) =
                (shown(&call.tool), call.id.as_deref().and_then(&mut shown));
        }
        if let Subject::Run(RunIdentity { context, .. })
        | Subject::Call(CallIdentity { context, .. })
        | Subject::ModelCall(CallIdentity { context, .. }) = subject
        {
            span.agent = context.agent.as_deref().and_then(&mut shown);
        }
        if let Subject::Run(RunIdentity { context, .. })
        | Subject::ModelCall(CallIdentity { context, .. }) = subject
            && let Some(conversation) = context.conversation.as_deref().and_then(&mut shown)
        {
            span.attributes.set(attr::CONVERSATION_ID, &conversation);
        }
        span.name = label.span_name.clone().into();
        match subject {
            Subject::Run(run) => span.parent_run_id = run.parent_id.and_then(&mut shown),
            Subject::ModelCall(call) => span.model = shown(&call.tool),
            Subject::Call(_) => {}
            Subject::LateError(_) => {
                span.name = titled(operation::LATE_ERROR, &label.names[0]).into()
            }
            Subject::Phase { phase, attempt, .. } => {
                (span.phase, span.attempt) =
                    (shown(phase).or(Some("".into())), Some(attempt.into()));
            }
        }
        self.anomalies.extend(label.is_other.then_some(Anomaly::TooManyNames));
    }
}

impl Recorder for SpanRecorder {
    type Span = Box<(Span, Contents)>;
    type Handle = SpanKey;
    type HostSpan = SpanContext;
    type Detail = Detail;

    fn open(&mut self, opening: Opening<'_, SpanKey>) -> Self::Span {
        let Opening { subject, parent, start, tie_break, late, .. } = opening;
        let (trace, parent) = parent.copied().unwrap_or((TraceId::INVALID, SpanId::INVALID));
        let id = ids::span_id(subject, parent, start, tie_break);
        let trace = match parent {
            SpanId::INVALID => ids::root_trace_id(subject.run_id(), self.name_bytes, id, start),
            _ => trace,
        };
        let span = Span { late, ..Span::new((trace, id), parent, "", [start, start]) };
        let mut open = Box::new((span, Contents::default()));
        self.name(&mut open, subject);
        self.anomalies.extend(late.then_some(Anomaly::LateSpan));
        open
    }

    fn handle(span: &Self::Span) -> SpanKey {
        span.0.key()
    }

    fn handle_of_host_span(span: &SpanContext) -> SpanKey {
        (span.trace_id(), span.span_id())
    }

    fn rename_run(&mut self, span: &mut Self::Span, run: RunIdentity<'_>, _links: &[SpanKey]) {
        self.name(span, Subject::Run(run));
    }

    fn add_detail(&mut self, span: &mut Self::Span, detail: &mut Detail) {
        span.1.add_detail(detail, &mut self.allowance);
    }

    fn progress(&mut self, span: &mut Self::Span, at: Nanos, detail: &mut Detail) {
        if span.1.add_progress(at, detail, &mut self.allowance) {
            self.count(Anomaly::ProgressDropped);
        }
    }

    fn close(&mut self, mut ended: Self::Span, closing: Closing<'_>) {
        self.allowance.refund(&ended.1);
        let (span, Contents { detail, .. }) = &mut *ended;
        self.anomalies.extend(closing.anomaly());
        self.anomalies.extend(detail.truncated.then_some(Anomaly::Truncated));
        span.end_at(closing.end);
        span.outcome = Some(CompactString::const_new(closing.ending.outcome.as_str()));
        (span.inferred, span.truncated) = (closing.inferred, detail.truncated);
        (span.unverified, span.joined) = (closing.unverified, detail.joined);
        span.ambiguous = closing.correlation == Some(Correlation::Ambiguous);
        span.unmatched = closing.correlation == Some(Correlation::Unmatched);
        span.role = span.own_role();
        if let Some(model) = &detail.model {
            span.tokens = [model.usage.input_tokens, model.usage.output_tokens];
        }
        if self.keeps_attributes {
            let model = detail.model.iter().flat_map(|model| model_attributes(model));
            model.for_each(|attribute| span.attributes.add(&attribute));
            detail.metadata.attributes.iter().for_each(|it| span.attributes.add(it));
            closing.correlation.inspect(|it| span.attributes.set(attr::CORRELATION, it.as_str()));
        }
        if closing.ending.outcome == Outcome::Failed {
            let texts = detail.texts.take().map(|texts| *texts).unwrap_or_default();
            let mut error = SpanError {
                error_type: Some(
                    closing.ending.error_type.as_deref().unwrap_or(OTHER_ERROR).into(),
                ),
                message: texts.message.unwrap_or_default(),
                ..SpanError::default()
            };
            let metadata =
                detail.metadata.attributes.iter().chain(&texts.error_metadata.attributes);
            metadata.for_each(|attribute| error.read(attribute));
            span.failure = Some(Box::new(error));
        }
        self.ended.push(ended);
    }

    fn count(&mut self, anomaly: Anomaly) {
        self.anomalies.push(anomaly);
    }
}
