//! A host that ends spans through the SDK, in this process or in one of its own.

use std::process::Command;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use opentelemetry::KeyValue;
use opentelemetry::trace::{Span, Tracer, TracerProvider};
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::trace::SdkTracerProvider;
use phasetrace::export::{Delivery, Exporter, ExporterBuilder, Protocol};

use tracing_subscriber::{filter::LevelFilter, prelude::*};

use crate::receiver::Receiver;

/// A timeout that no passing test reaches.
pub(crate) const AMPLE: Duration = Duration::from_secs(30);

/// A timeout that a test means to reach.
pub(crate) const BRIEF: Duration = Duration::from_millis(300);

/// Runs `test` for each protocol at once, on a thread named after it.
pub(crate) fn each_protocol(test: impl Fn(Protocol) + Sync) {
    std::thread::scope(|scope| {
        for protocol in [Protocol::HttpProtobuf, Protocol::HttpJson, Protocol::Grpc] {
            let (thread, test) = (std::thread::Builder::new().name(protocol.to_string()), &test);
            thread.spawn_scoped(scope, move || test(protocol)).unwrap();
        }
    });
}

pub(crate) fn to(receiver: &Receiver, protocol: Protocol) -> ExporterBuilder {
    Exporter::builder().endpoint(receiver.url()).protocol(protocol)
}

pub(crate) fn first(spans: u64) -> Vec<u64> {
    (0..spans).collect()
}

pub(crate) struct Host {
    pub(crate) exporter: Exporter,
    pub(crate) provider: SdkTracerProvider,
    next_number: AtomicU64,
}

impl Host {
    pub(crate) fn new(builder: ExporterBuilder) -> Self {
        let exporter = builder.build().unwrap();
        let provider = SdkTracerProvider::builder()
            .with_resource(Resource::builder_empty().with_service_name("host").build())
            .with_span_processor(exporter.clone())
            .build();
        Self { exporter, provider, next_number: AtomicU64::new(0) }
    }

    /// Ends spans that are named by number, counting from 0.
    pub(crate) fn end_spans(&self, count: u64) {
        for _ in 0..count {
            self.end_span("test", KeyValue::new("payload", "small"));
        }
    }

    pub(crate) fn end_span(&self, scope: &'static str, attribute: KeyValue) {
        let number = self.next_number.fetch_add(1, Ordering::Relaxed);
        self.provider.tracer(scope).start(number.to_string()).set_attribute(attribute);
    }

    /// The counts, checked against the accounting identity.
    #[track_caller]
    pub(crate) fn delivery(&self) -> Delivery {
        let counts = self.exporter.delivery();
        let accounted = counts.delivered + counts.lost() + counts.unconfirmed + counts.queued;
        assert_eq!(counts.ended, accounted, "{counts:?}");
        counts
    }
}

/// Runs a host in a process of its own, which has only these variables, a log layer that panics
/// after each warning, and a layer that exports every `tracing` span. The host ends ten spans and
/// closes; this returns what it printed.
///
/// `endpoint` and `protocol` are variables too.
pub(crate) fn run_process(
    endpoint: &str,
    protocol: Protocol,
    variables: &[(&str, &str)],
) -> String {
    let output = Command::new(std::env::current_exe().unwrap())
        .args(["--exact", "host::process", "--ignored", "--nocapture"])
        .env_clear()
        .env(CLOSE_TIMEOUT, AMPLE.as_millis().to_string())
        .env("OTEL_EXPORTER_OTLP_ENDPOINT", endpoint)
        .env("OTEL_EXPORTER_OTLP_PROTOCOL", protocol.to_string())
        .envs(variables.iter().copied())
        .output()
        .unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

/// The variable that holds the process's timeout for closing, in milliseconds.
pub(crate) const CLOSE_TIMEOUT: &str = "HOST_CLOSE_TIMEOUT";

#[test]
#[ignore = "not a test, but the body of `run_process`"]
fn process() {
    let Ok(timeout) = std::env::var(CLOSE_TIMEOUT) else {
        return;
    };

    if let Err(error) = Exporter::from_env() {
        return println!("cannot start: {error}");
    }
    let host = Host::new(Exporter::builder());
    let log = tracing_subscriber::fmt::layer().with_writer(|| PanickingLog);
    let spans = tracing_opentelemetry::layer().with_tracer(host.provider.tracer("tracing"));
    tracing_subscriber::registry().with(log.with_filter(LevelFilter::WARN)).with(spans).init();

    host.end_spans(10);
    match host.exporter.close(Duration::from_millis(timeout.parse().unwrap())) {
        Ok(()) => println!("closed: {} of {}", host.delivery().delivered, host.delivery().ended),
        Err(error) => println!("closed: {error}"),
    }
}

struct PanickingLog;

impl std::io::Write for PanickingLog {
    fn write(&mut self, line: &[u8]) -> std::io::Result<usize> {
        print!("{}", String::from_utf8_lossy(line));
        panic!("the host's log layer is broken");
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}
