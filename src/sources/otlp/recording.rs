//! Copies the spans of each request into the file, and counts what has come.

use std::io;
use std::time::Duration;

use opentelemetry_proto::tonic::collector::trace::v1::ExportTracePartialSuccess;
use parking_lot::Mutex;

use super::reply::{Encoding, Refusal, Rejected};
use crate::record::export::LineWriter;
use crate::tracers::Copier;
use crate::tracers::formats::otlp_writer::Request;
use crate::tracers::formats::{Take, otlp, protobuf};
use crate::util::json::{Cursor, mend};

pub(crate) struct Recording {
    copier: Copier,
    /// `None` once it is closed.
    file: Mutex<Option<Box<dyn LineWriter>>>,
    counts: Mutex<Counts>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Counts {
    /// Written, with those that were sent twice.
    pub(crate) spans: u64,
    /// Requests with metrics or logs.
    pub(crate) left_out: u64,
    /// Requests that were refused, or had spans that were, and why the last one was.
    pub(crate) refused: u64,
    pub(crate) last_refusal: String,
}

impl Recording {
    pub(crate) fn new(copier: Copier, file: impl LineWriter) -> Self {
        Self { copier, file: Mutex::new(Some(Box::new(file))), counts: Mutex::default() }
    }

    pub(crate) fn counts(&self) -> Counts {
        self.counts.lock().clone()
    }

    pub(super) fn note_refusal(&self, why: &dyn std::fmt::Display) {
        let mut counts = self.counts.lock();
        (counts.refused, counts.last_refusal) = (counts.refused + 1, why.to_string());
    }

    /// Takes a request of another signal.
    pub(super) fn leave_out(&self) -> Rejected {
        self.counts.lock().left_out += 1;
        None
    }

    /// Returns once all of the request is written.
    pub(super) fn append(&self, request: &[u8], encoding: Encoding) -> Result<Rejected, Refusal> {
        if encoding != Encoding::Json {
            let malformed = || "the body is not an OTLP request in protobuf".to_owned();
            return self.copy(|take| protobuf::read(request, take).ok_or_else(malformed));
        }
        let json = String::from_utf8_lossy(request);
        let json = json.trim_start_matches('\u{feff}').trim_ascii();
        let copy = |json: &str| self.copy(|take| read_json(json, take));
        match copy(json) {
            Err(Refusal::Malformed(_)) if let Some(mended) = mend(json) => copy(&mended),
            outcome => outcome,
        }
    }

    fn copy(&self, read: impl FnOnce(Take<'_>) -> Result<(), String>) -> Result<Rejected, Refusal> {
        let (mut written, mut rejected) = (Ok(()), ExportTracePartialSuccess::default());
        let (read, last) = self.copier.each(read, |copied| match copied {
            Ok(request) if written.is_ok() => written = self.write(&request),
            Ok(_) => {}
            Err(why) => {
                (rejected.rejected_spans, rejected.error_message) =
                    (rejected.rejected_spans + 1, why);
            }
        });
        read.map_err(Refusal::Malformed)?;
        written
            .and_then(|()| last.iter().try_for_each(|it| self.write(it)))
            .map_err(Refusal::CannotWrite)?;
        Ok(Some(rejected)
            .filter(|it| it.rejected_spans > 0)
            .inspect(|it| self.note_refusal(&it.error_message)))
    }

    fn write(&self, request: &Request) -> io::Result<()> {
        let mut file = self.file.lock();
        file.as_mut()
            .ok_or_else(|| io::Error::other("the recording has ended"))?
            .write_line(&request.json)?;
        self.counts.lock().spans += request.ids.len() as u64;
        Ok(())
    }

    /// Waits for a line that is being written, so that the end of the process does not tear it.
    pub(super) fn close(&self, patience: Duration) {
        self.file.try_lock_for(patience).map(|mut file| file.take());
    }
}

/// Reading a file is lenient about shapes. A sender is better told that it has sent no OTLP.
fn read_json(json: &str, take: Take<'_>) -> Result<(), String> {
    let mut is_request = json.is_empty() || json.starts_with('{');
    let mut has_spans = false;
    if !json.is_empty() {
        let read = otlp::read(json, &mut |item| {
            has_spans = true;
            take(item);
        });
        read.map_err(|error| format!("the body is not valid JSON: {error}"))?;
    }
    if !has_spans {
        let _ = Cursor::new(json).object(|cursor, key| {
            cursor
                .raw()
                .map(|value| is_request &= key != "resourceSpans" || value.starts_with(['[', 'n']))
        });
    }
    is_request
        .then_some(())
        .ok_or_else(|| "the body is not an object with a list `resourceSpans`".to_owned())
}
