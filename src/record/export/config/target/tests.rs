//! These only resolve a target. None of them connects to it.

use super::*;
use crate::record::export::Exporter;

fn resolve(signal: Signal, variables: &[(&str, &str)]) -> Option<Target> {
    Target::resolve(signal, &Overrides::default(), &Env::of(variables)).unwrap()
}

fn url(signal: Signal, variables: &[(&str, &str)]) -> String {
    resolve(signal, variables).unwrap().endpoint.url.into()
}

#[test]
fn empty_variables_leave_the_defaults() {
    let variables = [("OTEL_EXPORTER_OTLP_ENDPOINT", ""), ("OTEL_EXPORTER_OTLP_PROTOCOL", " ")];
    let target = resolve(Signal::Traces, &variables).unwrap();
    assert_eq!(crate::util::http::shown(&target.endpoint.url), "http://localhost:4318/v1/traces");
    assert_eq!(
        (target.protocol, target.gzip, target.timeout),
        (Protocol::HttpProtobuf, false, DEFAULT_TIMEOUT)
    );
}

#[test]
fn only_a_base_url_gets_the_signals_path() {
    let variables = [
        ("OTEL_EXPORTER_OTLP_ENDPOINT", "http://base.invalid/otlp/?tenant=a"),
        ("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", "http://traces.invalid/in"),
    ];
    assert_eq!(url(Signal::Traces, &variables), "http://traces.invalid/in");
    assert_eq!(url(Signal::Metrics, &variables), "http://base.invalid/otlp/v1/metrics?tenant=a");
}

#[test]
fn a_base_url_may_end_with_the_path_for_traces() {
    for base in ["http://h.invalid/otlp/v1/traces", "http://h.invalid/otlp/v1/traces/"] {
        let variables = [("OTEL_EXPORTER_OTLP_ENDPOINT", base)];
        assert_eq!(url(Signal::Traces, &variables), "http://h.invalid/otlp/v1/traces");
        assert_eq!(url(Signal::Metrics, &variables), "http://h.invalid/otlp/v1/metrics");
    }
}

#[test]
fn an_unknown_value_counts_as_unset() {
    let variables = [
        ("OTEL_SDK_DISABLED", "0"),
        ("OTEL_TRACES_EXPORTER", "console"),
        ("OTEL_EXPORTER_OTLP_PROTOCOL", "thrift"),
        ("OTEL_EXPORTER_OTLP_TIMEOUT", "5s"),
        ("OTEL_EXPORTER_OTLP_TRACES_COMPRESSION", "zstd"),
        ("OTEL_EXPORTER_OTLP_COMPRESSION", "GZip"),
    ];
    let target = resolve(Signal::Traces, &variables).unwrap();
    assert_eq!(
        (target.protocol, target.gzip, target.timeout),
        (Protocol::HttpProtobuf, true, DEFAULT_TIMEOUT)
    );
}

#[cfg(feature = "_grpc")]
#[test]
fn a_grpc_endpoint_without_a_scheme_is_encrypted_unless_declared_insecure() {
    let variables = [
        ("OTEL_EXPORTER_OTLP_PROTOCOL", "grpc"),
        ("OTEL_EXPORTER_OTLP_ENDPOINT", "collector.invalid:4317"),
        ("OTEL_EXPORTER_OTLP_METRICS_INSECURE", "true"),
    ];
    assert_eq!(url(Signal::Traces, &variables), "https://collector.invalid:4317/");
    assert_eq!(url(Signal::Metrics, &variables), "http://collector.invalid:4317/");
}

#[cfg(not(feature = "_grpc"))]
#[test]
fn grpc_without_its_feature_is_an_error() {
    let error = Exporter::builder().protocol(Protocol::Grpc).build_in(&Env::of(&[])).unwrap_err();
    assert!(error.to_string().contains("`grpc` feature"), "{error}");
}

#[test]
fn settings_beat_variables_which_are_then_not_parsed() {
    let overrides = Overrides {
        endpoint: Some("http://user:p%40ss@set.invalid".into()),
        protocol: Some(Protocol::HttpJson),
        headers: vec![("A".into(), "set".into())],
    };
    let env = Env::of(&[
        ("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", "?"),
        ("OTEL_EXPORTER_OTLP_TRACES_PROTOCOL", "?"),
        ("OTEL_EXPORTER_OTLP_HEADERS", "a=variable, b = x%20y=,"),
    ]);
    let target = Target::resolve(Signal::Traces, &overrides, &env).unwrap().unwrap();
    assert_eq!(target.endpoint.url.as_str(), "http://set.invalid/v1/traces");
    assert_eq!(target.protocol, Protocol::HttpJson);
    assert_eq!(
        ["a", "b", "authorization"].map(|name| &target.headers[name]),
        ["set", "x y=", "Basic dXNlcjpwQHNz"]
    );
}

#[test]
fn each_signal_can_be_turned_off() {
    for (variable, expected) in [
        (("OTEL_SDK_DISABLED", "true"), [false, false]),
        (("OTEL_TRACES_EXPORTER", "none"), [false, true]),
        (("OTEL_TRACES_EXPORTER", "console, otlp"), [true, true]),
        (("OTEL_METRICS_EXPORTER", "none"), [true, false]),
        (("OTEL_METRICS_EXPORTER", "prometheus"), [true, false]),
    ] {
        let on =
            [Signal::Traces, Signal::Metrics].map(|signal| resolve(signal, &[variable]).is_some());
        assert_eq!(on, expected, "{variable:?}");
    }
}

#[test]
fn a_malformed_endpoint_header_or_certificate_is_named_and_its_value_is_not_shown() {
    for name in [
        "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT",
        "OTEL_EXPORTER_OTLP_HEADERS",
        "OTEL_EXPORTER_OTLP_CERTIFICATE",
        "OTEL_EXPORTER_OTLP_CLIENT_CERTIFICATE",
        "OTEL_EXPORTER_OTLP_CLIENT_KEY",
    ] {
        let env = Env::of(&[
            ("OTEL_EXPORTER_OTLP_ENDPOINT", "https://receiver.invalid"),
            (name, "key: hunter2=="),
        ]);
        let error = Exporter::builder().build_in(&env).unwrap_err();
        assert_eq!(error.setting, name);
        assert!(!error.to_string().contains("hunter2"), "{error}");
    }
}
