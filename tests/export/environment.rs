//! The standard variables, in a process of their own.

use phasetrace::export::Protocol;

use crate::host::{each_protocol, first, run_process};
use crate::receiver::{Behaviour, Receiver};

#[test]
fn variables_set_compression_and_headers() {
    each_protocol(|protocol| {
        let receiver = Receiver::start(Behaviour::Accept);
        let variables = [
            ("OTEL_EXPORTER_OTLP_COMPRESSION", "gzip"),
            ("OTEL_EXPORTER_OTLP_HEADERS", "authorization=Bearer%20abc"),
        ];
        run_process(&receiver.url(), protocol, &variables);

        assert_eq!(receiver.accepted(), first(10));
        let request = &receiver.requests()[0];
        assert!(request.gzipped);
        assert_eq!(request.headers["authorization"], "Bearer abc");
    });
}

#[test]
fn a_disabled_exporter_sends_and_counts_nothing() {
    for variable in [("OTEL_SDK_DISABLED", "true"), ("OTEL_TRACES_EXPORTER", "none")] {
        let receiver = Receiver::start(Behaviour::Accept);
        let output = run_process(&receiver.url(), Protocol::default(), &[variable]);
        assert!(output.contains("closed: 0 of 0"), "{output}");
        assert!(receiver.requests().is_empty());
    }
}

/// Each request would make more of them, without end.
#[test]
fn the_spans_of_the_exporter_s_own_client_are_not_exported() {
    each_protocol(|protocol| {
        let receiver = Receiver::start(Behaviour::Accept);
        let output = run_process(&receiver.url(), protocol, &[]);
        assert!(output.contains("closed: 10 of 10"), "{output}");
    });
}
