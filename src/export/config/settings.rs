//! The variables that concern a whole pipeline, not its exporter.

use std::num::NonZeroU64;

use super::{ConfigError, Env};

const SAMPLERS: [&str; 6] = [
    "always_on",
    "always_off",
    "traceidratio",
    "parentbased_always_on",
    "parentbased_always_off",
    "parentbased_traceidratio",
];

/// The standard variables that the SDK does not read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Settings {
    /// `OTEL_SDK_DISABLED`.
    pub(crate) disabled: bool,
    /// `OTEL_SPAN_ATTRIBUTE_VALUE_LENGTH_LIMIT`, or else `OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT`.
    pub(crate) value_length_limit: Option<usize>,
}

impl Settings {
    /// Also checks the variables that the SDK does read but ignores when they are malformed.
    pub(crate) fn from_env() -> Result<Self, ConfigError> {
        Self::read(&Env::process())
    }

    fn read(env: &Env) -> Result<Self, ConfigError> {
        // The off switch has to work however broken the rest is.
        if env.sdk_disabled()? {
            return Ok(Self { disabled: true, value_length_limit: None });
        }
        check_sampler(env)?;
        if let Some(interval) = env.get("OTEL_METRIC_EXPORT_INTERVAL")? {
            interval.parse::<NonZeroU64>("a positive number of milliseconds")?;
        }
        let value_length_limit = env
            .either("OTEL_SPAN_ATTRIBUTE_VALUE_LENGTH_LIMIT", "OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT")?
            .map(|limit| limit.parse("a whole number"))
            .transpose()?;
        Ok(Self { disabled: false, value_length_limit })
    }
}

/// As strict as the SDK, which samples everything when it meets another spelling.
fn check_sampler(env: &Env) -> Result<(), ConfigError> {
    let Some(sampler) = env.get("OTEL_TRACES_SAMPLER")? else {
        return Ok(());
    };
    if !SAMPLERS.contains(&sampler.value.as_str()) {
        return Err(sampler.error(format!("expected one of {}", SAMPLERS.join(", "))));
    }
    if sampler.value.ends_with("traceidratio")
        && let Some(ratio) = env.get("OTEL_TRACES_SAMPLER_ARG")?
        && !ratio.value.parse().is_ok_and(|ratio: f64| (0.0..=1.0).contains(&ratio))
    {
        return Err(ratio.error("expected a ratio from 0 to 1"));
    }
    Ok(())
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
        assert!(Settings::read(&env).unwrap().disabled);
    }

    #[test]
    fn a_malformed_variable_is_named() {
        for (name, value) in [
            ("OTEL_SDK_DISABLED", "yes"),
            ("OTEL_TRACES_SAMPLER", "ALWAYS_OFF"),
            ("OTEL_TRACES_SAMPLER_ARG", "10"),
            ("OTEL_TRACES_SAMPLER_ARG", "NaN"),
            ("OTEL_METRIC_EXPORT_INTERVAL", "5s"),
            ("OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT", "-1"),
        ] {
            let env = Env::of(&[("OTEL_TRACES_SAMPLER", "traceidratio"), (name, value)]);
            assert_eq!(Settings::read(&env).unwrap_err().setting, name);
        }
    }
}
