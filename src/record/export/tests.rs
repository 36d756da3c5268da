//! Tests of what only the crate can call: metrics, and the endings of a replay.

#[expect(dead_code, reason = "the integration tests use its other faults")]
#[path = "../../../tests/support/receiver.rs"]
mod receiver;

use std::thread;
use std::time::Duration;

use opentelemetry::metrics::MeterProvider;
use opentelemetry::trace::{Tracer, TracerProvider};
use opentelemetry_sdk::metrics::SdkMeterProvider;
use opentelemetry_sdk::trace::SdkTracerProvider;

use super::config::Env;
use super::{Exporter, ExporterBuilder, Protocol};
use receiver::{Behaviour, Receiver, eventually};

const PROTOCOLS: [Protocol; 3] = [Protocol::HttpProtobuf, Protocol::HttpJson, Protocol::Grpc];
const HOUR: Duration = Duration::from_secs(3600);

fn to(receiver: &Receiver) -> ExporterBuilder {
    Exporter::builder().endpoint(receiver.url())
}

fn start(builder: ExporterBuilder) -> (Exporter, SdkTracerProvider) {
    let exporter = builder.build_in(&Env::of(&[])).unwrap();
    let provider = SdkTracerProvider::builder().with_span_processor(exporter.clone()).build();
    (exporter, provider)
}

fn end_spans(provider: &SdkTracerProvider, count: usize) {
    let tracer = provider.tracer("test");
    (0..count).for_each(|_| drop(tracer.start("span")));
}

fn meter_provider(exporter: &Exporter) -> SdkMeterProvider {
    let provider = SdkMeterProvider::builder()
        .with_periodic_exporter(exporter.metric_exporter().unwrap())
        .build();
    provider.meter("test").f64_histogram("latency").build().record(0.5, &[]);
    provider
}

#[test]
fn metrics_arrive_by_each_protocol_even_with_traces_off() {
    for protocol in PROTOCOLS {
        let receiver = Receiver::start(Behaviour::Accept);
        let env = Env::of(&[
            ("OTEL_TRACES_EXPORTER", "none"),
            ("OTEL_EXPORTER_OTLP_METRICS_COMPRESSION", "gzip"),
        ]);
        let exporter = to(&receiver).protocol(protocol).build_in(&env).unwrap();
        meter_provider(&exporter).shutdown().unwrap();

        let requests = receiver.requests();
        assert!(requests[0].gzipped);
        assert_eq!(requests[0].metrics, ["latency"], "{protocol}");
    }
}

#[test]
fn a_receiver_that_takes_no_metrics_is_asked_once() {
    for protocol in PROTOCOLS {
        let receiver = Receiver::start(Behaviour::NotFound);
        let (exporter, _provider) = start(to(&receiver).protocol(protocol));
        let meters = meter_provider(&exporter);
        meters.force_flush().unwrap();
        meters.shutdown().unwrap();
        assert_eq!(receiver.requests().len(), 1, "{protocol}");
    }
}

#[test]
fn one_that_has_taken_metrics_is_asked_again() {
    let receiver = Receiver::start(Behaviour::Accept);
    let (exporter, _provider) = start(to(&receiver));
    let meters = meter_provider(&exporter);
    for (behaviour, arrives) in
        [(Behaviour::Accept, true), (Behaviour::NotFound, false), (Behaviour::Accept, true)]
    {
        receiver.behave(behaviour);
        assert_eq!(meters.force_flush().is_ok(), arrives);
    }
    assert_eq!(receiver.requests().len(), 3);
}

#[test]
fn closing_releases_an_export_of_metrics() {
    let receiver = Receiver::start(Behaviour::Hang);
    let no_timeout = Env::of(&[("OTEL_EXPORTER_OTLP_TIMEOUT", "0")]);
    let exporter = to(&receiver).build_in(&no_timeout).unwrap();
    let meters = meter_provider(&exporter);
    thread::scope(|scope| {
        let flush = scope.spawn(|| meters.force_flush());
        eventually(|| receiver.requests().len() == 1);
        exporter.close(HOUR).unwrap();
        assert!(flush.join().unwrap().is_err());
    });
    assert!(meters.force_flush().is_err());
    assert_eq!(receiver.requests().len(), 1);
}

#[test]
fn a_delta_is_retried_since_no_later_export_has_it() {
    let receiver = Receiver::start(Behaviour::FailMetrics(1));
    let delta = Env::of(&[("OTEL_EXPORTER_OTLP_METRICS_TEMPORALITY_PREFERENCE", "delta")]);
    let exporter = to(&receiver).build_in(&delta).unwrap();
    let meters = meter_provider(&exporter);
    meters.force_flush().unwrap();
    let attempts = receiver.requests().into_iter().map(|sent| (sent.deltas, sent.accepted));
    assert_eq!(attempts.collect::<Vec<_>>(), [(true, false), (true, true)]);
}

#[test]
fn the_last_metrics_do_not_wait_for_a_receiver_of_their_own_that_was_never_there() {
    let (traces, metrics) = (Receiver::start(Behaviour::Accept), Receiver::down());
    let env = Env::of(&[
        ("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", &traces.url()),
        ("OTEL_EXPORTER_OTLP_ENDPOINT", &metrics.url()),
    ]);
    let exporter = Exporter::builder().build_in(&env).unwrap();
    let meters = meter_provider(&exporter);
    let closing = thread::spawn(move || {
        exporter.metric_exporter().unwrap().close(HOUR, || drop(meters.shutdown()));
    });
    eventually(|| closing.is_finished());
}

#[test]
fn a_writer_has_no_metrics() {
    let (exporter, _provider) = start(Exporter::builder().writer(std::io::sink()));
    assert!(exporter.metric_exporter().is_none());
}

#[test]
fn a_drain_outlasts_its_patience_while_there_is_progress() {
    let receiver = Receiver::start(Behaviour::Delay(Duration::from_millis(100)));
    // Over a hundred requests, eight at a time.
    let (exporter, provider) = start(to(&receiver).request_limit(1000));
    end_spans(&provider, 1600);
    exporter.drain(Duration::from_secs(1)).unwrap();
    assert_eq!(exporter.delivery().delivered, 1600);
}

#[test]
fn a_drain_after_giving_up_reports_every_span() {
    let receiver = Receiver::down();
    let patience = Duration::from_millis(300);
    let (exporter, provider) = start(to(&receiver).queue_limit(8192).wait_when_full(patience));
    end_spans(&provider, 1000);

    let undelivered = exporter.drain(patience).unwrap_err();
    assert_eq!(undelivered.spans(), 1000);
    assert!(undelivered.to_string().contains("cannot connect"), "{undelivered}");
}

#[test]
fn closing_releases_a_blocked_thread() {
    let receiver = Receiver::start(Behaviour::Hang);
    let (exporter, provider) = start(to(&receiver).queue_limit(8192).wait_when_full(HOUR));
    thread::scope(|scope| {
        scope.spawn(|| end_spans(&provider, 1000));
        eventually(|| !receiver.requests().is_empty());
        exporter.close(Duration::ZERO).unwrap_err();
    });
    assert!(exporter.delivery().after_close > 0);
    assert_eq!(exporter.close(Duration::ZERO).unwrap_err().spans(), 1000);
}
