//! From flags to a filter, and to the spans of a backend or of files.

use std::env::{self, VarError};
use std::time::SystemTime;

use super::args::SourceArgs;
use super::inputs::Inputs;
use super::{Console, Exit, values};
use crate::library::Source;
use crate::read::backend::{Backend, Fetched, TEMPO_DELAY};
use crate::read::{Collector, Needs};
use crate::report::Filter;
use crate::report::select::as_trace_id;
use crate::util::http::headers;

/// Headers in the form of `OTEL_EXPORTER_OTLP_HEADERS`. That variable itself is for another server.
const HEADERS: &str = "PHASETRACE_HEADERS";

impl SourceArgs {
    fn backend(&self, collector: &Collector) -> Result<Option<Backend>, Exit> {
        let mut backend = match (&self.jaeger, &self.tempo) {
            (Some(url), _) => Backend::jaeger(url, collector.span_reader()),
            (_, Some(url)) => Backend::tempo(url, collector.span_reader()),
            (None, None) => return Ok(None),
        }
        .map_err(Exit::usage)?;

        let http = &mut backend.http;
        let listed = match env::var(HEADERS) {
            Err(VarError::NotUnicode(_)) => Err("not UTF-8".to_owned()),
            listed => headers::insert_list(&mut http.headers, &listed.unwrap_or_default()),
        };
        listed.map_err(|problem| Exit::usage(format_args!("{HEADERS}: {problem}")))?;
        for header in &self.header {
            let (name, value) = values::header(header)?;
            headers::insert(&mut http.headers, name, value)
                .map_err(|problem| Exit::usage(format_args!("--header {problem}")))?;
        }
        http.timeout = self.timeout.unwrap_or(http.timeout);
        http.retries = self.retries.unwrap_or(http.retries);
        backend.search_limit = self.search_limit.map_or(backend.search_limit, usize::from);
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
        let filter = self.error_is_data.iter().fold(filter, Filter::error_is_data);
        Ok(filter.services(&self.service).tools(&self.tool))
    }

    /// The filter for a gate, which could never pass on a window that Tempo hides a part of.
    pub(super) fn filter_if_gate(&self, is_gate: bool) -> Result<Filter, Exit> {
        let is_hidden = is_gate && self.tempo.is_some() && self.until.is_none();
        let until = is_hidden.then(|| SystemTime::now() - TEMPO_DELAY);
        Ok(until.into_iter().fold(self.filter()?, Filter::until))
    }

    /// What it reads, as arguments for a shell, and with no credentials.
    fn name(&self, console: &Console) -> String {
        let without_credentials = |url: &String| {
            let url = reqwest::Url::parse(url).ok()?;
            Some(url.origin().ascii_serialization() + url.path().trim_end_matches('/'))
        };
        let backends = [("--jaeger", &self.jaeger), ("--tempo", &self.tempo)].into_iter();
        let backend = backends
            .filter_map(|(flag, url)| Some([flag.to_owned(), without_credentials(url.as_ref()?)?]));
        let files =
            self.input.files.iter().map(|path| path.display().to_string()).filter(|it| it != "-");
        let words: Vec<_> = backend.flatten().chain(files).collect();
        match shlex::try_join(words.iter().map(String::as_str)) {
            Ok(name) if !name.is_empty() => console.scrubber().text(&name).into_owned(),
            _ => String::new(),
        }
    }

    /// Reads all that there is. From a backend that is only what `filter` and `run` may select.
    pub(super) fn read(
        &self,
        filter: &Filter,
        needs: Needs,
        run: Option<&str>,
        console: &Console,
    ) -> Result<Source, Exit> {
        let mut collector = Collector::new(needs, console.scrubber());
        let Some(backend) = self.backend(&collector)? else {
            Inputs::check(&self.input.files, console)?.collect(&mut collector)?;
            let mut source = Source::new(collector, filter);
            source.name = self.name(console);
            console.anomalies(source.account().anomalies.iter().copied());
            if let Some(service) = self.service.first().filter(|_| source.account().events > 0) {
                console.warning(format_args!(
                    "events name no service, so --service {service} leaves none of them out"
                ));
            }
            return Ok(source);
        };

        let bar = console.progress("fetching {wide_bar} {pos}/{len} requests, {msg} spans");
        let show = |progress: Fetched| {
            bar.set_length(progress.total as u64);
            bar.set_position(progress.done as u64);
            bar.set_message(progress.spans.to_string());
        };
        match run {
            Some(id) => backend.read_run(id, as_trace_id(id), filter, &mut collector, show),
            None => backend.read(filter, &mut collector, show),
        }
        .map_err(Exit::failure)?;
        let mut source = Source::new(collector, filter);
        source.name = self.name(console);
        source.other_values = Box::new(move |key| backend.values(key));
        Ok(source)
    }
}
