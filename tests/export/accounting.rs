//! Every span that ends is in exactly one count.

use std::thread;
use std::time::Duration;

use opentelemetry::KeyValue;
use phasetrace::export::Protocol::HttpProtobuf;

use crate::host::{AMPLE, BRIEF, Host, each_protocol, first, to};
use crate::receiver::{Behaviour, Receiver, eventually};

const SMALL_QUEUE: usize = 32 * 1024;

#[test]
fn a_full_queue_keeps_what_it_has_and_counts_the_rest() {
    let receiver = Receiver::down();
    let host = Host::new(to(&receiver, HttpProtobuf).queue_limit(SMALL_QUEUE));
    host.end_spans(5000);
    let queued = host.delivery().queued;
    assert_eq!(host.delivery().queue_full, 5000 - queued);

    receiver.listen(None);
    assert_eq!(host.exporter.close(AMPLE).unwrap_err().spans(), 5000 - queued);
    assert_eq!(receiver.accepted().len() as u64, queued);
    assert!(receiver.requests().iter().map(|request| request.bytes).sum::<usize>() <= SMALL_QUEUE);
}

#[test]
fn a_replay_waits_for_room() {
    each_protocol(|protocol| {
        let receiver = Receiver::start(Behaviour::Delay(Duration::from_millis(5)));
        let host = Host::new(
            to(&receiver, protocol).queue_limit(SMALL_QUEUE).wait_when_full(Duration::MAX),
        );
        host.end_spans(3000);
        host.exporter.close(Duration::MAX).unwrap();
        assert_eq!(receiver.accepted(), first(3000));
    });
}

#[test]
fn a_replay_does_not_wait_for_a_span_that_can_never_fit() {
    let receiver = Receiver::down();
    let host = Host::new(
        to(&receiver, HttpProtobuf).queue_limit(SMALL_QUEUE).wait_when_full(Duration::MAX),
    );
    host.end_span("test", KeyValue::new("payload", "x".repeat(SMALL_QUEUE)));
    assert_eq!(host.delivery().too_large, 1);
}

#[test]
fn closing_tells_unanswered_spans_from_abandoned_ones() {
    each_protocol(|protocol| {
        for (behaviour, expected) in
            [(Behaviour::Reset, (10, 0)), (Behaviour::Throttle(60), (0, 10))]
        {
            let receiver = Receiver::start(behaviour);
            let host = Host::new(to(&receiver, protocol));
            host.end_spans(10);
            eventually(|| {
                host.exporter.flush(BRIEF).unwrap_err().to_string().contains("last failure")
            });

            let error = host.exporter.close(Duration::ZERO).unwrap_err();
            assert_eq!((host.delivery().unconfirmed, host.delivery().abandoned), expected);
            assert_eq!(host.exporter.close(AMPLE), Err(error));
        }
    });
}

#[test]
fn a_span_after_closing_is_counted() {
    let receiver = Receiver::start(Behaviour::Accept);
    let host = Host::new(to(&receiver, HttpProtobuf));
    host.exporter.close(AMPLE).unwrap();
    host.end_spans(1);
    assert_eq!(host.delivery().after_close, 1);
}

#[test]
fn a_flush_does_not_wait_for_later_spans() {
    let receiver = Receiver::start(Behaviour::Delay(Duration::from_millis(800)));
    let host = Host::new(to(&receiver, HttpProtobuf));
    host.end_spans(1);
    thread::scope(|scope| {
        scope.spawn(|| {
            eventually(|| !receiver.requests().is_empty());
            receiver.behave(Behaviour::Hang);
            host.end_spans(1);
        });
        host.exporter.flush(AMPLE).unwrap();
    });
    assert_eq!((host.delivery().delivered, host.delivery().queued), (1, 1));
    assert_eq!(host.exporter.close(Duration::ZERO).unwrap_err().spans(), 1);
}

#[test]
fn the_counts_agree_at_every_instant_under_changing_faults() {
    use Behaviour::{Accept, CapSize, NotFound, Reject, Reset, Throttle};
    each_protocol(|protocol| {
        let receiver = Receiver::start(Accept);
        let host = Host::new(to(&receiver, protocol).queue_limit(SMALL_QUEUE));
        for behaviour in [Accept, Reset, CapSize(2000), Reject(1), Throttle(0), NotFound, Accept] {
            receiver.behave(behaviour);
            thread::scope(|scope| {
                for _ in 0..2 {
                    scope.spawn(|| {
                        for _ in 0..200 {
                            host.end_spans(1);
                            host.delivery();
                        }
                    });
                }
            });
            let _ = host.exporter.flush(BRIEF);
        }
        let undelivered = host.exporter.close(AMPLE).map_or_else(|error| error.spans(), |()| 0);
        let counts = host.delivery();
        assert_eq!((counts.ended, counts.queued), (2800, 0));
        assert_eq!(undelivered, counts.ended - counts.delivered);
    });
}

/// A request lists its spans by scope, so its first half need not hold those that ended first.
#[test]
fn a_flush_waits_for_its_own_span_when_scopes_are_regrouped() {
    let receiver = Receiver::down();
    let host = Host::new(to(&receiver, HttpProtobuf));
    let end_span = |scope| host.end_span(scope, KeyValue::new("k", 1));
    ["a", "b"].into_iter().for_each(end_span);
    thread::scope(|scope| {
        let flush = scope.spawn(|| host.exporter.flush(AMPLE));
        eventually(|| host.exporter.flush(BRIEF).unwrap_err().to_string().contains("connect"));
        ["a", "a"].into_iter().for_each(end_span);
        receiver.behave(Behaviour::FailSpans(&[1]));
        receiver.listen(None);
        eventually(|| host.delivery().delivered == 3);
        thread::sleep(BRIEF);
        assert!(!flush.is_finished());

        receiver.behave(Behaviour::Accept);
        flush.join().unwrap().unwrap();
    });
}

#[test]
fn an_outage_holds_spans_at_their_encoded_size() {
    const QUEUE: usize = 1024 * 1024;
    let receiver = Receiver::down();
    let host = Host::new(to(&receiver, HttpProtobuf).queue_limit(QUEUE).wait_when_full(BRIEF));
    host.end_spans(20_000);
    receiver.listen(None);
    host.exporter.close(AMPLE).unwrap_err();

    let sent: usize = receiver.requests().iter().map(|request| request.bytes).sum();
    assert!(sent > QUEUE * 3 / 4, "{sent}");
    // A span takes about 80 bytes, so the resource and scope in each request add little.
    assert!(sent / receiver.accepted().len() < 85, "{sent}");
}
