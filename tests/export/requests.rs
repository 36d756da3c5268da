//! What a healthy receiver is sent.

use std::time::Duration;

use opentelemetry::KeyValue;
use phasetrace::export::Protocol;

use crate::host::{AMPLE, Host, each_protocol, first, to};
use crate::receiver::{Behaviour, Receiver, eventually};

#[test]
fn a_burst_arrives_whole_and_once() {
    each_protocol(|protocol| {
        let receiver = Receiver::start(Behaviour::Delay(Duration::from_millis(20)));
        let host = Host::new(to(&receiver, protocol));
        host.end_spans(10_000);
        host.provider.shutdown_with_timeout(AMPLE).unwrap();
        assert_eq!(receiver.accepted(), first(10_000));
        assert_eq!(host.delivery().delivered, 10_000);
    });
}

#[test]
fn a_lone_span_leaves_without_a_flush() {
    each_protocol(|protocol| {
        let receiver = Receiver::start(Behaviour::Accept);
        let host = Host::new(to(&receiver, protocol).header("x-tenant", "blue"));
        host.end_spans(1);
        eventually(|| host.delivery().delivered == 1);

        let request = &receiver.requests()[0];
        let path = match protocol {
            Protocol::Grpc => "/opentelemetry.proto.collector.trace.v1.TraceService/Export",
            _ => "/v1/traces",
        };
        assert_eq!(request.path, path);
        assert_eq!(request.headers["x-tenant"], "blue");
        assert!(!request.gzipped && request.metrics.is_empty());
    });
}

#[test]
fn spans_keep_their_resource_and_scope_through_halving() {
    each_protocol(|protocol| {
        let receiver = Receiver::start(Behaviour::CapSize(2000));
        let host = Host::new(to(&receiver, protocol));
        let scope_of = |number: u64| {
            if number.is_multiple_of(3) { "rare" } else { "common" }
        };
        (0..100).for_each(|number| host.end_span(scope_of(number), KeyValue::new("k", 1)));
        host.exporter.close(AMPLE).unwrap();

        assert_eq!(receiver.accepted(), first(100));
        for group in
            receiver.requests().into_iter().flat_map(|request| request.traces.resource_spans)
        {
            assert_eq!(group.resource.unwrap().attributes[0].key, "service.name");
            for group in group.scope_spans {
                let scope = group.scope.unwrap().name;
                assert!(
                    group.spans.iter().all(|span| scope_of(span.name.parse().unwrap()) == scope)
                );
            }
        }
    });
}

#[test]
fn no_request_is_over_the_limit() {
    each_protocol(|protocol| {
        let receiver = Receiver::start(Behaviour::Accept);
        let host = Host::new(to(&receiver, protocol).request_limit(4000));
        host.end_spans(500);
        host.end_span("test", KeyValue::new("payload", "x".repeat(4000)));
        assert_eq!(host.exporter.close(AMPLE).unwrap_err().spans(), 1);

        assert_eq!(receiver.accepted(), first(500));
        assert_eq!(host.delivery().too_large, 1);
        assert!(receiver.requests().iter().all(|request| request.bytes <= 4000));
    });
}
