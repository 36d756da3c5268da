//! Faults that pass lose nothing.

use std::time::Duration;

use opentelemetry::KeyValue;

use crate::host::{AMPLE, BRIEF, Host, each_protocol, first, run_process, to};
use crate::receiver::{Behaviour, Receiver, eventually};

#[test]
fn refused_connections_are_retried() {
    each_protocol(|protocol| {
        let receiver = Receiver::down();
        let host = Host::new(to(&receiver, protocol));
        host.end_spans(3000);
        eventually(|| {
            host.exporter.flush(BRIEF).unwrap_err().to_string().contains("cannot connect")
        });
        assert_eq!(host.delivery().queued, 3000);

        receiver.listen(None);
        host.exporter.close(AMPLE).unwrap();
        assert_eq!(receiver.accepted(), first(3000));
    });
}

#[test]
fn reset_connections_are_retried() {
    each_protocol(|protocol| {
        let receiver = Receiver::start(Behaviour::Reset);
        let host = Host::new(to(&receiver, protocol));
        host.end_spans(10);
        eventually(|| receiver.requests().len() >= 2);

        receiver.behave(Behaviour::Accept);
        host.exporter.close(AMPLE).unwrap();
        assert_eq!(receiver.accepted(), first(10));
    });
}

#[test]
fn a_request_that_is_never_answered_is_halved() {
    each_protocol(|protocol| {
        let receiver = Receiver::start(Behaviour::ResetAbove(10_000));
        let host = Host::new(to(&receiver, protocol));
        host.end_span("test", KeyValue::new("payload", "x".repeat(6_000)));
        host.end_span("test", KeyValue::new("payload", "x".repeat(6_000)));
        host.exporter.close(AMPLE).unwrap();
        assert_eq!(receiver.accepted(), first(2));
    });
}

#[test]
fn a_hung_request_times_out_and_is_sent_again() {
    each_protocol(|protocol| {
        let receiver = Receiver::start(Behaviour::Hang);
        let output = std::thread::scope(|scope| {
            scope.spawn(|| {
                eventually(|| receiver.requests().len() >= 2);
                receiver.behave(Behaviour::Accept);
            });
            run_process(&receiver.url(), protocol, &[("OTEL_EXPORTER_OTLP_TIMEOUT", "400")])
        });
        // The worker has outlived the log layer's panic, and warned once for two failures.
        assert!(output.contains("closed: 10 of 10"), "{output}");
        assert_eq!(output.matches("retrying: no answer within 400ms").count(), 1, "{output}");
    });
}

#[test]
fn a_requested_pause_is_kept_even_when_closing() {
    each_protocol(|protocol| {
        let receiver = Receiver::start(Behaviour::Throttle(1));
        let host = Host::new(to(&receiver, protocol));
        host.end_spans(10);
        eventually(|| !receiver.requests().is_empty());

        receiver.behave(Behaviour::Accept);
        host.exporter.close(AMPLE).unwrap();
        let requests = receiver.requests();
        assert!(requests[1].at - requests[0].at >= Duration::from_secs(1));
        assert_eq!(receiver.accepted(), first(10));
    });
}

/// Waits until all but `held` of the spans that have ended are delivered.
fn delivers_all_but(host: &Host, held: u64) {
    eventually(|| host.delivery().delivered == host.delivery().ended - held);
}

#[test]
fn a_request_that_always_fails_holds_up_only_the_spans_that_cause_it() {
    const BAD: &[u64] = &[0, 3, 700];
    each_protocol(|protocol| {
        let receiver = Receiver::start(Behaviour::FailSpans(BAD));
        let host = Host::new(to(&receiver, protocol).request_limit(8000));
        host.end_spans(1000);
        delivers_all_but(&host, 3);

        let mut others = first(1000);
        others.retain(|number| !BAD.contains(number));
        assert_eq!(receiver.accepted(), others);
    });
}

#[test]
fn a_span_is_lost_only_once_it_keeps_failing_alone_while_others_arrive() {
    each_protocol(|protocol| {
        let receiver = Receiver::start(Behaviour::FailSpans(&[5]));
        let host = Host::new(to(&receiver, protocol));
        host.end_spans(8);
        delivers_all_but(&host, 1);
        assert_eq!((host.delivery().queued, host.delivery().lost()), (1, 0));

        eventually(|| {
            host.end_spans(1);
            let _ = host.exporter.flush(Duration::from_millis(20));
            host.delivery().lost() > 0
        });
        let error = host.exporter.close(AMPLE).unwrap_err();
        assert_eq!((error.spans(), host.delivery().refused), (1, 1));
        assert!(error.to_string().contains("kept failing while others arrived"), "{error}");
    });
}

#[test]
fn a_receiver_that_fails_every_second_request_loses_nothing() {
    each_protocol(|protocol| {
        let receiver = Receiver::start(Behaviour::Flaky);
        let host = Host::new(to(&receiver, protocol).request_limit(1000));
        host.end_spans(100);
        host.exporter.close(AMPLE).unwrap();
        assert_eq!(receiver.accepted(), first(100));
    });
}
