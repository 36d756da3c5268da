//! A host that has its own tracer provider, with opentelemetry-otlp's exporter behind the SDK's
//! batch processor. phasetrace needs none of its features for this.
//!
//! ```sh
//! OTEL_EXPORTER_OTLP_ENDPOINT=http://localhost:4318 cargo run --example stock_exporter
//! ```

use std::error::Error;
use std::time::Duration;

use opentelemetry_otlp::{Protocol, SpanExporter, WithExportConfig, WithHttpConfig};
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::trace::SdkTracerProvider;
use phasetrace::event::RunStart;
use phasetrace::{IdGenerator, Sink};

fn main() -> Result<(), Box<dyn Error>> {
    // The client and the protocol are named because other crates' features change the defaults.
    let exporter = SpanExporter::builder()
        .with_http()
        .with_http_client(reqwest::blocking::Client::new())
        .with_protocol(Protocol::HttpBinary)
        .build()?;
    let provider = SdkTracerProvider::builder()
        .with_resource(Resource::builder().with_service_name("stock-exporter").build())
        // Without this, a trace's id would not follow from its run's id.
        .with_id_generator(IdGenerator::default())
        .with_batch_exporter(exporter)
        .build();
    let sink = Sink::builder().tracer_provider(&provider).build()?;

    let run_id = format!("read-{}", std::time::UNIX_EPOCH.elapsed()?.as_millis());
    let run = sink.run(RunStart::new(run_id.as_str()).with_agent("reader"));
    let text = run
        .call("read_file")
        .scope(|call| call.phase("load").scope(|_| std::fs::read_to_string("Cargo.toml")))?;
    run.complete();
    println!("\nrun {run_id} read {} lines", text.lines().count());

    // The sink ends what is open and flushes. The provider stays the host's to shut down.
    sink.shutdown(Duration::from_secs(5))?;
    Ok(provider.shutdown()?)
}
