//! What to pass on of each message. This is all that a message waits for, so it records nothing.

use memchr::memmem::Finder;
use opentelemetry::trace::SpanContext;

use super::Connection;
use super::json::Json;
use super::request::{Additions, Request, TOKEN, TRACEPARENT};
use crate::Sink;

pub(crate) enum Forward {
    Unchanged,
    Changed(String),
    Nothing,
}

/// Gives a client's requests our `traceparent`, and a progress token.
pub(crate) struct RequestEditor {
    sink: Sink,
    connection: Connection,
    wants_progress: bool,
    /// The run of the latest call, and the additions for its next.
    latest_run: Option<String>,
    prepared: Option<Additions>,
}

impl RequestEditor {
    pub(crate) fn new(sink: Sink, connection: Connection, wants_progress: bool) -> Self {
        Self { sink, connection, wants_progress, latest_run: None, prepared: None }
    }

    /// Also returns what the session has to be given with the message. `span_of_round` asks that.
    pub(crate) fn edit(
        &mut self,
        text: &str,
        span_of_round: impl FnOnce(u64) -> Option<SpanContext>,
    ) -> (Forward, Option<Additions>) {
        let request = Json::parse(text).and_then(|message| Request::read(&message.object()));
        let added = request.as_ref().and_then(|request| self.additions_to(request, span_of_round));
        let changed = (request.zip(added.as_ref()))
            .and_then(|(request, added)| request.with_additions(text, added, self.wants_progress));
        (changed.map_or(Forward::Unchanged, Forward::Changed), added)
    }

    /// The next call is most likely in the same run, and should not have to wait for its ids.
    pub(crate) fn prepare(&mut self) {
        if let (Some(run), None) = (&self.latest_run, &self.prepared) {
            let span = self.sink.reserve_call(run, None);
            let prefix = &self.connection.prefix;
            self.prepared = span.map(|it| Additions::new(it.trace_flags().to_u8(), it, prefix));
        }
    }

    /// `None` if the sink is turned off.
    fn additions_to(
        &mut self,
        request: &Request<'_>,
        span_of_round: impl FnOnce(u64) -> Option<SpanContext>,
    ) -> Option<Additions> {
        let (run, parent) = (self.connection.run_of(request), request.meta.get(TRACEPARENT).text());
        let span = match request.round_key().and_then(span_of_round) {
            Some(span) => span,
            None if parent.is_some() => self.sink.reserve_call(&run, parent)?,
            None => {
                if self.latest_run.as_ref() != Some(&run) {
                    (self.latest_run, self.prepared) = (Some(run), None);
                }
                self.prepare();
                return self.prepared.take();
            }
        };
        Some(Additions::new(request.flags_for(&span), span, &self.connection.prefix))
    }
}

/// Holds back the progress that only we asked for. It may come long after its call's end.
pub(crate) struct ProgressFilter {
    prefix: Finder<'static>,
}

impl ProgressFilter {
    pub(crate) fn new(connection: &Connection) -> Self {
        Self { prefix: Finder::new(&connection.prefix).into_owned() }
    }

    pub(crate) fn filter(&self, line: &[u8]) -> Forward {
        if self.prefix.find(line).is_none() {
            return Forward::Unchanged;
        }
        let text = String::from_utf8_lossy(line);
        let messages = Json::parse(&text).into_iter().flat_map(Json::messages);
        let (ours, kept): (Vec<_>, Vec<_>) = messages.partition(|&it| self.is_for_us(it));
        match (&ours[..], &kept[..]) {
            ([], _) => Forward::Unchanged,
            (_, []) => Forward::Nothing,
            _ => Forward::Changed(format!(
                "[{}]\n",
                Vec::from_iter(kept.iter().map(|it| it.0)).join(",")
            )),
        }
    }

    fn is_for_us(&self, message: Json<'_>) -> bool {
        let message = message.object();
        let token = || message.get("params").object().get(TOKEN).text();
        message.get("method").is("notifications/progress")
            && token().is_some_and(|it| it.as_bytes().starts_with(self.prefix.needle()))
    }
}
