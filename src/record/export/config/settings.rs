//! The variables that concern a whole pipeline, not its exporter.

use std::num::NonZeroU64;
use std::time::Duration;

use opentelemetry_sdk::Resource;
use opentelemetry_sdk::trace::Sampler;

use super::{Env, resource};

const DEFAULT_METRIC_INTERVAL: Duration = Duration::from_secs(60);

const COUNT_LIMITS: [&str; 3] = [
    "OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT",
    "OTEL_SPAN_EVENT_COUNT_LIMIT",
    "OTEL_SPAN_LINK_COUNT_LIMIT",
];

/// The standard variables that the SDK does not read, or does not read as the specification says.
#[derive(Debug)]
pub(crate) struct Settings {
    pub(crate) resource: Resource,
    /// Decides for a span that has no parent.
    root_sampler: Sampler,
    is_parent_based: bool,
    pub(crate) metric_interval: Duration,
    /// `OTEL_SPAN_ATTRIBUTE_VALUE_LENGTH_LIMIT`, or else `OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT`.
    pub(crate) value_length_limit: Option<usize>,
    /// Whether the SDK is told how many attributes, events or links a span may have.
    pub(crate) has_count_limits: bool,
}

impl Settings {
    /// `None` if `OTEL_SDK_DISABLED` is true.
    pub(crate) fn from_env() -> Option<Self> {
        Self::read(&Env::process())
    }

    pub(crate) fn sampler(&self, may_follow_parents: bool) -> Sampler {
        let root = self.root_sampler.clone();
        if self.is_parent_based && may_follow_parents {
            Sampler::ParentBased(Box::new(root))
        } else {
            root
        }
    }

    fn read(env: &Env) -> Option<Self> {
        if env.sdk_disabled() {
            return None;
        }
        let metric_interval = env.first_valid(&["OTEL_METRIC_EXPORT_INTERVAL"], |interval| {
            let millis = interval.parse::<NonZeroU64>("a positive number of milliseconds")?;
            Ok(Duration::from_millis(millis.get()))
        });
        let value_length_limit = env.first_valid(
            &["OTEL_SPAN_ATTRIBUTE_VALUE_LENGTH_LIMIT", "OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT"],
            |limit| limit.parse("a whole number"),
        );
        let (is_parent_based, root_sampler) = sampler(env);
        Some(Self {
            resource: resource::resolve(env),
            root_sampler,
            is_parent_based,
            metric_interval: metric_interval.unwrap_or(DEFAULT_METRIC_INTERVAL),
            value_length_limit,
            has_count_limits: env.first_valid(&COUNT_LIMITS, |_| Ok(())).is_some(),
        })
    }
}

/// Whether it follows a span's parent, and how it decides without one.
fn sampler(env: &Env) -> (bool, Sampler) {
    type Make = fn(&Env) -> Sampler;
    let (on, off): (Make, Make) = (|_| Sampler::AlwaysOn, |_| Sampler::AlwaysOff);
    let choices = [
        ("always_on", (false, on)),
        ("always_off", (false, off)),
        ("traceidratio", (false, by_ratio)),
        ("parentbased_always_on", (true, on)),
        ("parentbased_always_off", (true, off)),
        ("parentbased_traceidratio", (true, by_ratio)),
    ];
    let chosen = env.first_valid(&["OTEL_TRACES_SAMPLER"], |name| name.one_of(&choices));
    let (is_parent_based, make) = chosen.unwrap_or((true, on));
    (is_parent_based, make(env))
}

fn by_ratio(env: &Env) -> Sampler {
    let ratio = env.first_valid(&["OTEL_TRACES_SAMPLER_ARG"], |ratio| {
        match ratio.parse("a ratio from 0 to 1")? {
            ratio @ 0.0..=1.0 => Ok(ratio),
            _ => Err(ratio.error("expected a ratio from 0 to 1")),
        }
    });
    Sampler::TraceIdRatioBased(ratio.unwrap_or(1.0))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_span_limit_beats_the_general_one() {
        let env = Env::of(&[
            ("OTEL_SPAN_ATTRIBUTE_VALUE_LENGTH_LIMIT", "64"),
            ("OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT", "not even parsed"),
        ]);
        assert_eq!(Settings::read(&env).unwrap().value_length_limit, Some(64));
    }

    #[test]
    fn the_off_switch_beats_malformed_variables() {
        let env = Env::of(&[("OTEL_SDK_DISABLED", "TRUE"), ("OTEL_TRACES_SAMPLER", "?")]);
        assert!(Settings::read(&env).is_none());
    }

    #[test]
    fn a_sampler_is_named_in_any_case_and_else_is_the_default() {
        for (name, ratio, expected) in [
            ("ALWAYS_OFF", "", "AlwaysOff"),
            ("ParentBased_TraceIdRatio", " 0.25", "ParentBased(TraceIdRatioBased(0.25))"),
            ("traceidratio", "10", "TraceIdRatioBased(1.0)"),
            ("traceidratio", "NaN", "TraceIdRatioBased(1.0)"),
            ("xray", "", "ParentBased(AlwaysOn)"),
        ] {
            let env = Env::of(&[("OTEL_TRACES_SAMPLER", name), ("OTEL_TRACES_SAMPLER_ARG", ratio)]);
            assert_eq!(format!("{:?}", Settings::read(&env).unwrap().sampler(true)), expected);
        }
    }
}
