//! What a receiver will never take is counted and explained, and not sent again.

use opentelemetry::KeyValue;
use phasetrace::export::Protocol;

use crate::host::{AMPLE, Host, each_protocol, first, to};
use crate::receiver::{Behaviour, Receiver};

#[test]
fn halving_loses_only_the_span_that_is_too_large() {
    each_protocol(|protocol| {
        let receiver = Receiver::start(Behaviour::CapSize(10_000));
        let host = Host::new(to(&receiver, protocol));
        host.end_spans(500);
        host.end_span("test", KeyValue::new("payload", "x".repeat(10_000)));
        assert_eq!(host.exporter.close(AMPLE).unwrap_err().spans(), 1);
        assert_eq!(host.delivery().too_large, 1);
        assert_eq!(receiver.accepted(), first(500));
    });
}

#[test]
fn a_partial_success_is_counted_within_reason() {
    each_protocol(|protocol| {
        for (claimed, rejected) in [(3, 3), (1000, 10), (-1, 0)] {
            let receiver = Receiver::start(Behaviour::Reject(claimed));
            let host = Host::new(to(&receiver, protocol));
            host.end_spans(10);
            let explained = host
                .exporter
                .close(AMPLE)
                .is_err_and(|error| error.to_string().ends_with("too old"));

            assert_eq!(explained, rejected > 0);
            assert_eq!(
                (host.delivery().rejected, host.delivery().delivered),
                (rejected, 10 - rejected)
            );
            assert_eq!(receiver.requests().len(), 1);
        }
    });
}

#[test]
fn a_permanent_refusal_names_the_status_and_endpoint_and_no_secret() {
    each_protocol(|protocol| {
        let receiver = Receiver::start(Behaviour::Unauthorized);
        let url = receiver.url().replace("//", "//user:secret-1@") + "?key=secret-2";
        let builder =
            to(&receiver, protocol).endpoint(url).header("authorization", "Bearer secret-3");
        let builder_debug = format!("{builder:?}");
        let host = Host::new(builder);
        host.end_spans(10);
        let error = host.exporter.close(AMPLE).unwrap_err();

        let status = match protocol {
            Protocol::Grpc => " (refused: 10); last failure: gRPC Unauthenticated",
            _ => "/v1/traces (refused: 10); last failure: HTTP 401 Unauthorized",
        };
        let expected = format!(
            "10 spans were not delivered to {}{status}: bad token [redacted]",
            receiver.url()
        );
        assert!(error.to_string().starts_with(&expected), "{error}");
        let shown = format!("{builder_debug} {:?} {error:?}", host.exporter);
        assert!(!shown.contains("secret"), "{shown}");
        assert_eq!(receiver.requests().len(), 1);
    });
}

#[test]
fn a_redirect_is_not_followed() {
    let receiver = Receiver::start(Behaviour::Redirect);
    let host = Host::new(to(&receiver, Protocol::HttpProtobuf));
    host.end_spans(1);
    assert!(host.exporter.close(AMPLE).unwrap_err().to_string().contains("HTTP 307"));
    assert_eq!(receiver.requests().len(), 1);
}

#[test]
fn delivery_goes_on_after_a_refusal() {
    each_protocol(|protocol| {
        let receiver = Receiver::start(Behaviour::NotFound);
        let host = Host::new(to(&receiver, protocol));
        host.end_spans(2);
        assert_eq!(host.exporter.flush(AMPLE).unwrap_err().spans(), 2);

        receiver.behave(Behaviour::Accept);
        host.end_spans(1);
        host.exporter.flush(AMPLE).expect("a flush reports each loss once");
        assert_eq!(receiver.accepted(), [2]);
        assert_eq!(host.exporter.close(AMPLE).unwrap_err().spans(), 2);
    });
}

#[test]
fn a_200_counts_only_if_it_is_an_otlp_answer() {
    for (content_type, body, delivered) in [
        ("text/plain", "", 3),
        ("application/json", "{}\n", 3),
        ("application/json", r#"{"partialSuccess":{},"errors":[],"jobId":7}"#, 3),
        ("text/plain", r#"{"partialSuccess":{"rejectedSpans":"1"}}"#, 2),
        ("application/octet-stream", "\n\0", 3),
        ("text/plain", "It works!", 0),
        // This happens to be valid protobuf.
        ("text/plain", "hi", 0),
        ("application/x-protobuf", "OK", 0),
        ("text/html", "<!doctype html>", 0),
        ("application/json", r#"{"error":"no such tenant"}"#, 0),
        ("application/json", r#"{"errors":[{"message":"no such tenant"}]}"#, 0),
        ("application/json", "[]", 0),
    ] {
        let receiver = Receiver::start(Behaviour::Say(content_type, body));
        let host = Host::new(to(&receiver, Protocol::HttpProtobuf));
        host.end_spans(3);
        let error = host.exporter.close(AMPLE).err().map(|error| error.to_string());
        assert_eq!(host.delivery().delivered, delivered, "{body}");
        let explained = error.is_some_and(|error| error.contains("not an OTLP answer"));
        assert_eq!(explained, delivered == 0, "{body}");
    }
}
