//! From flags to a backend and a filter.

use std::env::{self, VarError};

use percent_encoding::percent_decode_str;

use super::args::SourceArgs;
use super::{Exit, values};
use crate::report::{Backend, Filter};

/// Headers in the form of `OTEL_EXPORTER_OTLP_HEADERS`. That variable itself is for another server.
const HEADERS: &str = "PHASETRACE_HEADERS";

impl SourceArgs {
    pub(super) fn backend(&self) -> Result<Option<Backend>, Exit> {
        let mut backend = match (&self.jaeger, &self.tempo) {
            (Some(url), _) => Backend::jaeger(url),
            (_, Some(url)) => Backend::tempo(url),
            (None, None) => return Ok(None),
        }
        .map_err(Exit::usage)?;

        let listed = match env::var(HEADERS) {
            Err(VarError::NotUnicode(_)) => {
                return Err(Exit::usage(format_args!("{HEADERS}: not UTF-8")));
            }
            listed => listed.unwrap_or_default(),
        };
        for header in listed.split(',').filter(|header| !header.trim().is_empty()) {
            let (name, value) = values::header(header, HEADERS)?;
            let with_header = backend.header(name, &percent_decode_str(value).decode_utf8_lossy());
            backend =
                with_header.map_err(|error| Exit::usage(format_args!("{HEADERS}: {error}")))?;
        }
        for header in &self.header {
            let (name, value) = values::header(header, "--header")?;
            backend = backend.header(name, value).map_err(Exit::usage)?;
        }
        if let Some(timeout) = self.timeout {
            backend = backend.timeout(timeout);
        }
        if let Some(retries) = self.retries {
            backend = backend.retries(retries);
        }
        Ok(Some(backend))
    }

    pub(super) fn filter(&self) -> Result<Filter, Exit> {
        if self.since.zip(self.until).is_some_and(|(since, until)| since >= until) {
            return Err(Exit::usage("--since must be earlier than --until"));
        }
        let filter = self.since.into_iter().fold(Filter::new(), Filter::since);
        let filter = self.until.into_iter().fold(filter, Filter::until);
        let filter = if self.own_only { filter.own_only() } else { filter };
        Ok(self.service.iter().fold(filter, Filter::service))
    }
}
