//! Turns settings and variables into a running exporter.

use std::fmt;
use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use tokio::runtime::Handle;

use super::config::{Env, Overrides, Signal, Target, temporality};
use super::encoder::{MetricEncoder, SpanEncoder};
use super::file::{LineWriter, SpanFile, Stream, real_path};
use super::metrics::MetricExporter;
use super::queue::Queue;
use super::transport::Transport;
use super::worker::{Spill, Thread};
use super::{ConfigError, Exporter, Protocol};
use crate::pairing::scrub::{Scrubber, Scrubbing};

const MIB: usize = 1024 * 1024;

/// To a journal, all receivers are one place: an address often changes between two starts.
pub(in crate::record) const RECEIVER: &str = "a receiver";

/// Configures an [`Exporter`].
///
/// What is not set here comes from the `OTEL_*` variables when [`build`](Self::build) is called.
/// Of [`endpoint`](Self::endpoint), [`file`](Self::file) and [`writer`](Self::writer), the last
/// one called decides where spans go.
#[derive(Debug)]
#[must_use]
pub struct ExporterBuilder {
    destination: Destination,
    overrides: Overrides,
    queue_limit: usize,
    request_limit: usize,
    patience: Option<Duration>,
    spill: Option<Spill>,
    scrubbing: Option<Scrubbing>,
}

enum Destination {
    Network,
    File(PathBuf),
    /// With the file that the lines end up in, if that is known.
    Lines(Box<dyn LineWriter>, Option<PathBuf>),
}

impl Default for ExporterBuilder {
    fn default() -> Self {
        Self {
            destination: Destination::Network,
            overrides: Overrides::default(),
            queue_limit: 128 * MIB,
            // Safely below the 4 MiB that gRPC servers accept by default.
            request_limit: 3 * MIB,
            patience: None,
            spill: None,
            scrubbing: None,
        }
    }
}

impl ExporterBuilder {
    /// Sends to this base URL, as `OTEL_EXPORTER_OTLP_ENDPOINT` would: over HTTP, `/v1/traces`
    /// is appended, unless the URL ends with it.
    pub fn endpoint(mut self, base_url: impl Into<String>) -> Self {
        self.destination = Destination::Network;
        self.overrides.endpoint = Some(base_url.into());
        self
    }

    /// Sends by this protocol.
    pub fn protocol(mut self, protocol: Protocol) -> Self {
        self.overrides.protocol = Some(protocol);
        self
    }

    /// Sends this header with every request, beside those in `OTEL_EXPORTER_OTLP_HEADERS` and in
    /// place of one with the same name.
    pub fn header(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.overrides.headers.push((name.into(), value.into()));
        self
    }

    /// Appends OTLP/JSON to this file instead of sending, one request a line. Other processes may
    /// share the file. If it has to be created, only its owner can read it.
    pub fn file(mut self, path: impl Into<PathBuf>) -> Self {
        self.destination = Destination::File(path.into());
        self
    }

    /// Writes OTLP/JSON to `writer` instead of sending, one request a line, and flushes each line.
    pub fn writer(mut self, writer: impl Write + Send + 'static) -> Self {
        self.destination = Destination::Lines(Box::new(Stream::new(writer)), None);
        self
    }

    /// Like [`file`](Self::file), but `writer` does the writing, and nothing is checked at the start.
    pub(crate) fn file_through(mut self, path: &Path, writer: impl LineWriter) -> Self {
        self.destination = Destination::Lines(Box::new(writer), Some(path.into()));
        self
    }

    /// Lets up to `bytes` of an outage wait in the temporary files that `create` makes.
    pub(crate) fn spill(mut self, bytes: u64, create: fn() -> io::Result<File>) -> Self {
        self.spill = Some(Spill::new(bytes, create));
        self
    }

    /// Sets what counts as a secret in the resource, and in spans that no sink has made. The
    /// default is the rules of the sink that owns the exporter, or else the built-in ones.
    pub fn scrubbing(mut self, scrubbing: Scrubbing) -> Self {
        self.scrubbing = Some(scrubbing);
        self
    }

    /// Bounds the memory held by spans that are not yet delivered. The default is 128 MiB,
    /// allocated as needed.
    pub fn queue_limit(mut self, bytes: usize) -> Self {
        self.queue_limit = bytes;
        self
    }

    /// Bounds the size of a request or a line, before compression. The default is 3 MiB.
    pub fn request_limit(mut self, bytes: usize) -> Self {
        self.request_limit = bytes;
        self
    }

    /// Makes ending a span wait for room in a full queue, where it would otherwise be dropped.
    ///
    /// This is for replays: it lets the network block the caller. Once no span has left the queue
    /// for `patience`, the exporter drops and counts instead, until delivery resumes.
    pub fn wait_when_full(mut self, patience: Duration) -> Self {
        self.patience = Some(patience);
        self
    }

    /// Starts the exporter. It connects when it first has something to send.
    ///
    /// # Errors
    ///
    /// If the endpoint, a header or a certificate is malformed, or the file cannot be created, or
    /// the exporter's thread cannot start. Any other malformed variable is warned of and ignored.
    pub fn build(self) -> Result<Exporter, ConfigError> {
        self.build_in(&Env::process())
    }

    pub(super) fn build_in(mut self, env: &Env) -> Result<Exporter, ConfigError> {
        for (setting, bytes) in
            [("queue_limit", self.queue_limit), ("request_limit", self.request_limit)]
        {
            if bytes == 0 {
                return Err(ConfigError::new(setting, "must not be zero"));
            }
        }

        let encoder = SpanEncoder::new()?;
        if let Some(scrubbing) = self.scrubbing.take() {
            let scrubber = Scrubber::new(scrubbing)
                .map_err(|error| ConfigError::new("scrubbing", error.to_string()))?;
            encoder.set_scrubber(scrubber.into());
        }
        let thread = Thread::new()?;
        let lines = |writer, path: Option<PathBuf>| {
            let name = path.as_ref().map_or("the output".into(), |it| it.display().to_string());
            let place = path.map_or("a stream".into(), |it| real_path(&it).display().to_string());
            ((Some(Transport::lines(writer, name, self.request_limit)), None), place)
        };
        let ((traces, metrics), place) = match self.destination {
            Destination::Network => (self.connect(env, thread.runtime())?, RECEIVER.into()),
            Destination::File(path) => {
                let mut file = SpanFile::new(&path);
                file.check().map_err(|error| {
                    ConfigError::new("file", format!("cannot write {}: {error}", path.display()))
                })?;
                lines(Box::new(file), Some(path))
            }
            Destination::Lines(writer, path) => lines(writer, path),
        };

        let destination = traces.as_ref().map_or("nowhere", Transport::destination);
        let queue =
            Arc::new(Queue::new(destination.into(), self.queue_limit, self.patience, encoder));
        let takes_spans = traces.is_some();
        if takes_spans || metrics.is_some() {
            thread.spawn(Arc::clone(&queue), traces, self.spill)?;
        } else {
            queue.worker_gone();
        }
        Ok(Exporter::new(queue, takes_spans, metrics, place))
    }

    /// The ways to the receivers of spans and of metrics, each unless it is turned off.
    fn connect(
        &self,
        env: &Env,
        runtime: &Handle,
    ) -> Result<(Option<Transport>, Option<MetricExporter>), ConfigError> {
        let traces = Target::resolve(Signal::Traces, &self.overrides, env)?;
        let metrics = Target::resolve(Signal::Metrics, &self.overrides, env)?.map(|target| {
            let origin = target.endpoint.url.origin();
            let shares_receiver =
                traces.as_ref().is_some_and(|traces| traces.endpoint.url.origin() == origin);
            // Metrics are never split, so only the receiver's own limit applies.
            let transport = Transport::network(&target, usize::MAX, runtime)?;
            let encoder = MetricEncoder::new(temporality(env))?;
            Ok(MetricExporter::new(encoder, transport, shares_receiver, runtime.clone()))
        });
        let traces = traces.map(|target| Transport::network(&target, self.request_limit, runtime));
        Ok((traces.transpose()?, metrics.transpose()?))
    }
}

impl fmt::Debug for Destination {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Network => f.write_str("Network"),
            Self::File(path) => f.debug_tuple("File").field(path).finish(),
            Self::Lines(_, path) => f.debug_tuple("Lines").field(path).finish(),
        }
    }
}
