//! The sink's own pipeline, to its end. The receiver is a fault injector of our own on loopback.

use std::time::Duration;

use phasetrace::event::ToolStart;
use phasetrace::export::{Exporter, Protocol};
use phasetrace::{Anomaly, Sink};

use crate::support::receiver::{Behaviour, Receiver};
use crate::support::{Logs, PATIENCE, Traced};

const PROTOCOLS: [Protocol; 3] = [Protocol::HttpProtobuf, Protocol::HttpJson, Protocol::Grpc];
const BRIEFLY: Duration = Duration::from_millis(300);

/// A sink with one span ended and two open.
fn busy(receiver: &Receiver, protocol: Protocol) -> Sink {
    let exporter = Exporter::builder().endpoint(receiver.url()).protocol(protocol).build().unwrap();
    let sink = Sink::builder().exporter(exporter).build().unwrap();
    sink.record(ToolStart::new("r", "open", "t"));
    sink.call(ToolStart::new("r", "ended", "t")).complete();
    sink
}

#[test]
fn a_flush_delivers_what_has_ended_and_leaves_the_rest_open() {
    let receiver = Receiver::start(Behaviour::Accept);
    let sink = busy(&receiver, Protocol::HttpProtobuf);
    sink.flush(PATIENCE).unwrap();
    let stats = sink.stats();
    assert_eq!((stats.delivery.unwrap().delivered, stats.spans_open), (1, 2));
    assert!(receiver.requests().iter().any(|request| !request.metrics.is_empty()));
}

#[test]
fn exit_while_a_clone_is_alive_delivers_everything() {
    let receiver = Receiver::start(Behaviour::Accept);
    let sink = busy(&receiver, Protocol::HttpProtobuf);
    let clone = sink.clone();
    drop((sink.guard().with_timeout(PATIENCE), sink));
    clone.record(ToolStart::new("r", "too late", "t"));
    let stats = clone.stats();
    assert_eq!((stats.delivery.unwrap().delivered, stats.count(Anomaly::AfterShutdown)), (3, 1));
}

#[test]
fn or_else_it_reports_the_loss() {
    let (receiver, logs) = (Receiver::down(), Logs::capture());
    let sink = busy(&receiver, Protocol::HttpProtobuf);
    drop(sink.guard().with_timeout(BRIEFLY));
    assert!(
        logs.warnings().last().unwrap().starts_with("3 spans were not delivered"),
        "{:?}",
        logs.warnings()
    );
}

/// The receiver never answers, so only the deadline can end these.
#[test]
fn shutdown_on_a_current_thread_runtime_returns_with_the_count() {
    let receiver = Receiver::start(Behaviour::Hang);
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    for protocol in PROTOCOLS {
        runtime.block_on(async {
            assert_eq!(
                busy(&receiver, protocol).shutdown(BRIEFLY).unwrap_err().undelivered(),
                Some(3)
            );

            let (sink, other_work) = (busy(&receiver, protocol), tokio::spawn(async {}));
            assert_eq!(sink.flush_async(BRIEFLY).await.unwrap_err().undelivered(), Some(1));
            assert!(other_work.is_finished(), "the runtime was blocked");
            assert_eq!(sink.shutdown_async(BRIEFLY).await.unwrap_err().undelivered(), Some(3));
        });
    }
}

#[test]
fn settings_for_our_pipeline_do_not_go_with_the_host_s() {
    let builder = Sink::builder().tracer_provider(&Traced::new().provider).service_name("ignored");
    assert!(builder.build().unwrap_err().to_string().contains("`service_name`"));
}

#[test]
fn a_processor_beside_the_exporter_is_flushed_and_shut_down() {
    let (ours, theirs) = (Receiver::start(Behaviour::Accept), Receiver::start(Behaviour::Accept));
    let second = Exporter::builder().endpoint(theirs.url()).build().unwrap();
    let sink = (Sink::builder().service_name("shop").span_processor(second.clone()))
        .exporter(Exporter::builder().endpoint(ours.url()).build().unwrap())
        .build()
        .unwrap();
    // As a global subscriber does, this keeps the provider from being dropped.
    let _tracer = sink.tracer();
    sink.call(ToolStart::new("r", "ended", "t")).complete();
    sink.flush(PATIENCE).unwrap();
    assert_eq!(second.delivery().delivered, 1);
    assert!(format!("{:?}", theirs.requests()[0].traces).contains("shop"));

    theirs.behave(Behaviour::NotFound);
    let error = sink.shutdown(PATIENCE).unwrap_err().to_string();
    assert!(error.contains("(refused: 1)"), "{error}");
    assert_eq!(sink.stats().delivery.unwrap().delivered, 2);
}
