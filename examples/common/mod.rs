//! The examples' sink. A real host needs only `Sink::from_env()`; this one also draws its runs,
//! and needs no server.

use std::error::Error;
use std::io::{self, IsTerminal};
use std::time::Duration;

use phasetrace::Sink;
use phasetrace::export::Exporter;
use phasetrace::report::{SpanBuffer, Waterfall};

const ENDPOINT: &str = "OTEL_EXPORTER_OTLP_ENDPOINT";

pub(crate) struct Demo {
    pub(crate) sink: Sink,
    spans: SpanBuffer,
    exports: bool,
}

impl Demo {
    pub(crate) fn start(service: &str) -> Result<Self, Box<dyn Error>> {
        let exports = std::env::var_os(ENDPOINT).is_some_and(|url| !url.is_empty());
        let spans = SpanBuffer::default();
        let mut builder = Sink::builder().service_name(service).span_processor(spans.clone());
        if !exports {
            builder = builder.exporter(Exporter::builder().writer(io::sink()).build()?);
        }
        Ok(Self { sink: builder.build()?, spans, exports })
    }

    /// Delivers the spans, and draws them.
    pub(crate) fn finish(self) -> Result<(), Box<dyn Error>> {
        let delivered = self.sink.shutdown(Duration::from_secs(10));
        let styled = io::stdout().is_terminal() && std::env::var_os("NO_COLOR").is_none();
        println!("{}", Waterfall::new(self.spans.take()).styled(styled));
        delivered.map_err(|error| error.to_string())?;
        if self.exports {
            println!("Exported to {ENDPOINT}.");
        } else {
            println!("To export this too, set {ENDPOINT}.");
        }
        Ok(())
    }
}
