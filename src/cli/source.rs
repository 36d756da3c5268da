//! From flags to a filter, and to the spans of a backend or of files.

use std::env::{self, VarError};
use std::time::SystemTime;

use percent_encoding::percent_decode_str;

use super::args::SourceArgs;
use super::inputs::Inputs;
use super::reading::ReadCounts;
use super::{Console, Exit, values};
use crate::read::backend::TEMPO_DELAY;
use crate::read::replay::Purpose;
use crate::report::{Backend, Fetched, Filter, Tally};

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
        let filter =
            self.conditions.iter().fold(filter, |it, (key, value)| it.matching(key, value));
        Ok(filter.services(&self.service).tools(&self.tool))
    }

    /// The same for a gate, which could never pass on a window that Tempo hides a part of.
    pub(super) fn filter_if_gate(&self, is_gate: bool) -> Result<Filter, Exit> {
        let is_hidden = is_gate && self.tempo.is_some() && self.until.is_none();
        let until = is_hidden.then(|| SystemTime::now() - TEMPO_DELAY);
        Ok(until.into_iter().fold(self.filter()?, Filter::until))
    }

    /// Adds all that there is to `tally`.
    pub(super) fn read(&self, tally: &mut Tally, console: &Console) -> Result<ReadCounts, Exit> {
        if let Some(backend) = self.backend()? {
            let bar = console.progress("fetching {wide_bar} {pos}/{len} requests, {msg} spans");
            let show = |progress: Fetched| {
                bar.set_length(progress.total as u64);
                bar.set_position(progress.done as u64);
                bar.set_message(progress.spans.to_string());
            };
            tally.scrubber = console.scrubber().into();
            tally.read(&backend, show).map_err(Exit::failure)?;
            return Ok(ReadCounts::default());
        }
        let (inputs, keys) = (Inputs::check(&self.input, console)?, tally.keys());
        let counts = inputs.replay(Purpose::Count(&keys), |span| tally.add_replayed(span))?;
        counts.partial().for_each(|reason| tally.mark_partial(reason));
        counts.warn(&self.service, console);
        Ok(counts)
    }
}
