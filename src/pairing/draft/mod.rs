//! What a span is called and what it holds, from its start to its end.

mod contents;
mod describe;
mod labels;

use opentelemetry::KeyValue;

use self::contents::Allowance;
pub(crate) use self::contents::Contents;
pub(crate) use self::describe::{Description, Kind};
pub(crate) use self::labels::{Censor, Labels};
use super::intake::{Detail, ModelFacts, Policy};
use super::timeline::{Closing, Correlation, Name, Opening, RunIdentity, Subject};
use crate::Anomaly;
use crate::model::event::Outcome;
use crate::model::names::{OTHER_ERROR, attr};
use crate::util::clock::Nanos;

/// A span while it is open.
pub(crate) struct Draft {
    pub(crate) description: Description,
    pub(crate) start: Nanos,
    pub(crate) contents: Contents,
}

/// How a span has ended.
pub(crate) struct Conclusion {
    pub(crate) end: Nanos,
    pub(crate) outcome: Outcome,
    /// Set exactly if it failed.
    pub(crate) error_type: Option<Name>,
    pub(crate) inferred: bool,
    pub(crate) correlation: Option<Correlation>,
}

/// Keeps all drafts within the limits. Each recorder of the timeline has one.
pub(crate) struct Drafter {
    pub(crate) labels: Labels,
    /// For the recorder to pass on.
    pub(crate) anomalies: Vec<Anomaly>,
    allowance: Allowance,
}

impl Drafter {
    pub(crate) fn new(policy: &Policy) -> Self {
        let allowance = Allowance::new(&policy.limits);
        Self { labels: Labels::new(policy), anomalies: Vec::new(), allowance }
    }

    #[inline]
    pub(crate) fn open<H>(&mut self, opening: &Opening<'_, H>) -> Draft {
        let description = self.describe(opening.subject, opening.late);
        if opening.late {
            self.anomalies.push(Anomaly::LateSpan);
        }
        let mut contents = Contents::default();
        contents.detail.truncated = description.is_truncated;
        Draft { description, start: opening.start, contents }
    }

    pub(crate) fn rename_run(&mut self, draft: &mut Draft, run: RunIdentity<'_>) {
        draft.description = self.describe(Subject::Run(run), draft.description.is_late);
        draft.contents.detail.truncated |= draft.description.is_truncated;
    }

    #[inline]
    fn describe(&mut self, subject: Subject<'_>, is_late: bool) -> Description {
        let description = Description::of(subject, is_late, &mut self.labels);
        if description.is_other() {
            self.anomalies.push(Anomaly::TooManyNames);
        }
        description
    }

    #[inline]
    pub(crate) fn add_detail(&mut self, draft: &mut Draft, detail: &mut Detail) {
        draft.contents.add_detail(detail, &mut self.allowance);
    }

    #[inline]
    pub(crate) fn add_progress(&mut self, draft: &mut Draft, at: Nanos, detail: &mut Detail) {
        if draft.contents.add_progress(at, detail, &mut self.allowance) {
            self.anomalies.push(Anomaly::ProgressDropped);
        }
    }

    #[inline]
    pub(crate) fn close(&mut self, draft: &mut Draft, closing: Closing<'_>) -> Conclusion {
        self.anomalies.extend(closing.anomaly());
        self.allowance.refund(&draft.contents);
        let Closing { end, ending, inferred, unverified, correlation } = closing;
        draft.contents.detail.unverified |= unverified;
        if draft.contents.detail.truncated {
            self.anomalies.push(Anomaly::Truncated);
        }
        let error_type = (ending.outcome == Outcome::Failed)
            .then(|| ending.error_type.clone().unwrap_or_else(|| OTHER_ERROR.into()));
        Conclusion { end, outcome: ending.outcome, error_type, inferred, correlation }
    }
}

impl Conclusion {
    /// Gives the attributes that tell how a span ended, and those that few spans have.
    #[inline]
    pub(crate) fn add_attributes(&self, detail: &Detail, mut add: impl FnMut(KeyValue)) {
        add(KeyValue::new(attr::OUTCOME, self.outcome.as_str()));
        self.add_details(detail, add);
    }

    /// All of those but its outcome.
    #[inline]
    pub(crate) fn add_details(&self, detail: &Detail, mut add: impl FnMut(KeyValue)) {
        let is_flagged = self.inferred
            || detail.truncated
            || detail.unverified
            || detail.joined
            || detail.waiting;
        if is_flagged || detail.texts.is_some() || detail.model.is_some() {
            gathered(detail, self.inferred).for_each(&mut add);
        }
        if let Some(digest) = detail.arguments_digest {
            add(KeyValue::new(attr::ARGUMENTS_DIGEST, digest.get()));
        }
        if let Some(error_type) = &self.error_type {
            add(KeyValue::new(attr::ERROR_TYPE, error_type.clone()));
            self.correlation.inspect(|it| add(KeyValue::new(attr::CORRELATION, it.as_str())));
        }
    }
}

/// The attributes that few spans have.
pub(crate) fn gathered(detail: &Detail, is_inferred: bool) -> impl Iterator<Item = KeyValue> {
    let flags = [
        (attr::INFERRED, is_inferred),
        (attr::TRUNCATED, detail.truncated),
        (attr::UNVERIFIED, detail.unverified),
        (attr::JOINED, detail.joined),
        (attr::WAITING, detail.waiting),
    ];
    let flags = flags.into_iter().filter(|flag| flag.1).map(|(key, _)| KeyValue::new(key, true));
    let texts = detail.texts.iter().flat_map(|texts| {
        [(attr::ARGUMENTS, &texts.arguments), (attr::CONVERSATION_ID, &texts.conversation)]
    });
    let texts = texts.filter_map(|(key, text)| Some(KeyValue::new(key, text.clone()?)));
    flags.chain(texts).chain(detail.model.iter().flat_map(|model| model_attributes(model)))
}

fn model_attributes(model: &ModelFacts) -> impl Iterator<Item = KeyValue> {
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
