//! From flags to an exporter and a sink.

use std::io::{self, ErrorKind, Write};
use std::path::Path;

use opentelemetry::Key;

use super::args::{DestinationArgs, SinkArgs};
use super::{Exit, values};
use crate::model::names::attr;
use crate::record::export::{Exporter, ExporterBuilder, Settings, SpanFile};
use crate::{Builder, Limits, Sink};

impl DestinationArgs {
    pub(super) fn exporter(&self, mut builder: ExporterBuilder) -> Result<Exporter, Exit> {
        if let Some(endpoint) = &self.endpoint {
            builder = builder.endpoint(endpoint);
        }
        if let Some(protocol) = self.protocol {
            builder = builder.protocol(protocol);
        }
        for header in &self.header {
            let (name, value) = values::header(header)?;
            builder = builder.header(name, value);
        }
        match &self.out {
            Some(path) if is_standard_output(path) => builder.writer(StandardOutput),
            Some(path) => builder.file_through(path, span_file(path)?),
            None => builder,
        }
        .build()
        .map_err(Exit::usage)
    }
}

/// A file to add spans to. One that cannot take them is an error now.
pub(super) fn span_file(path: &Path) -> Result<SpanFile, Exit> {
    let mut file = SpanFile::typed(path);
    file.check()
        .map_err(|error| Exit::io(format_args!("cannot write {}", path.display()), &error))?;
    Ok(file)
}

/// Under any name, such as `/dev/stdout`.
pub(super) fn is_standard_output(path: &Path) -> bool {
    #[cfg(unix)]
    let identity = |path: &Path| {
        use std::os::unix::fs::{FileTypeExt, MetadataExt};
        // Both may be `/dev/null`.
        let file = path.metadata().ok().filter(|it| !it.file_type().is_char_device())?;
        Some((file.dev(), file.ino()))
    };
    #[cfg(not(unix))]
    let identity = |_: &Path| None::<()>;
    path == "-" || identity(path).is_some_and(|it| Some(it) == identity("/dev/stdout".as_ref()))
}

/// A builder whose queue goes on in nameless, private files during an outage.
pub(super) fn spilling() -> ExporterBuilder {
    Exporter::builder().spill(Limits::default().journal_bytes, tempfile::tempfile)
}

impl SinkArgs {
    pub(super) fn builder(&self, exporter: &Exporter, default_service: &str) -> Builder {
        let service = self.service.clone().or_else(service_from_env);
        let builder = Sink::builder()
            .exporter(exporter.clone())
            .service_name(service.as_deref().unwrap_or(default_service))
            .capture_arguments(self.capture_args)
            .limits(self.limits());
        self.journal.iter().fold(builder, Builder::journal)
    }

    pub(super) fn limits(&self) -> Limits {
        Limits { stall_after: self.stall_after, ..Limits::default() }
    }
}

/// What the `OTEL_*` variables say. The SDK's own default names this program as an unknown service.
fn service_from_env() -> Option<String> {
    let name = Settings::from_env()
        .and_then(|settings| settings.resource.get(&Key::from_static_str(attr::SERVICE)));
    name.map(|name| name.to_string()).filter(|name| !name.starts_with("unknown_service"))
}

/// Ends the process quietly when its reader has had enough, as `head` does.
struct StandardOutput;

impl StandardOutput {
    fn unless_closed<T>(result: io::Result<T>) -> io::Result<T> {
        match result {
            Err(error) if error.kind() == ErrorKind::BrokenPipe => std::process::exit(0),
            result => result,
        }
    }
}

impl Write for StandardOutput {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        Self::unless_closed(io::stdout().write(bytes))
    }

    fn flush(&mut self) -> io::Result<()> {
        Self::unless_closed(io::stdout().flush())
    }
}
