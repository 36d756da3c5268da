//! Gathers spans that come in any order into whole traces, in bounded memory.
//!
//! It is an external sort. What does not fit goes to a temporary file in sorted batches, which are
//! merged at the end. The file has no name, and goes with the process.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Read, Seek, SeekFrom};
use std::ops::Range;
use std::sync::Arc;

use compact_str::CompactString;
use opentelemetry::{SpanId, TraceId};
use serde::{Deserialize, Serialize};

use super::attributes::Attributes;
use super::model::{Defect, Role, Span, SpanError, Tokens};
use crate::util::clock::Nanos;

const BATCH_BYTES: usize = 8 << 20;

#[derive(Debug, Default)]
pub(crate) struct Spool {
    spans: Vec<Span>,
    bytes: usize,
    file: Option<File>,
    batches: Vec<Range<u64>>,
}

impl Spool {
    pub(crate) fn push(&mut self, span: Span) {
        self.bytes += size_of::<Span>() + span.failure.as_ref().map_or(0, |it| it.message.len());
        self.spans.push(span);
        if self.bytes >= BATCH_BYTES {
            self.bytes = 0;
            // Without room on disk, the answer is still right, at the cost of memory.
            let _ = self.write_batch();
        }
    }

    /// Hands over each trace once, with all its spans.
    pub(crate) fn drain(mut self, mut on_trace: impl FnMut(Vec<Span>)) -> io::Result<()> {
        self.spans.sort_by_key(order);
        let mut batches: Vec<Box<dyn Iterator<Item = io::Result<Span>>>> =
            vec![Box::new(self.spans.into_iter().map(Ok))];
        for (file, range) in std::iter::zip(self.file.iter().cycle(), self.batches) {
            batches.push(Box::new(read_batch(file, range)));
        }

        // A batch gives its first span when the place that stands in for that span comes up.
        let mut heads: Vec<Option<Span>> = vec![None; batches.len()];
        let mut queue: BinaryHeap<_> =
            (0..batches.len()).map(|batch| Reverse((None, batch))).collect();
        let mut trace: Vec<Span> = Vec::new();
        while let Some(Reverse((_, batch))) = queue.pop() {
            let next = batches[batch].next().transpose()?;
            queue.extend(next.as_ref().map(|span| Reverse((Some(order(span)), batch))));
            let Some(span) = std::mem::replace(&mut heads[batch], next) else { continue };
            if trace.last().is_some_and(|last| last.trace_id != span.trace_id) {
                on_trace(std::mem::take(&mut trace));
            }
            trace.push(span);
        }
        on_trace(trace);
        Ok(())
    }

    fn write_batch(&mut self) -> io::Result<()> {
        let file = self.file.take().map_or_else(tempfile::tempfile, Ok)?;
        let mut out = BufWriter::new(&*self.file.insert(file));
        let start = out.stream_position()?;
        self.spans.sort_by_cached_key(order);
        let mut serializer = rmp_serde::Serializer::new(&mut out);
        for span in &self.spans {
            SpooledSpan::serialize(span, &mut serializer).map_err(io::Error::other)?;
        }
        self.batches.push(start..out.stream_position()?);
        self.spans.clear();
        Ok(())
    }
}

fn order(span: &Span) -> [u8; 16] {
    span.trace_id.to_bytes()
}

fn read_batch(file: &File, range: Range<u64>) -> impl Iterator<Item = io::Result<Span>> {
    let mut batch = BufReader::new(Section { file, range });
    std::iter::from_fn(move || match batch.fill_buf() {
        Ok([]) => None,
        Ok(_) => {
            let span = SpooledSpan::deserialize(&mut rmp_serde::Deserializer::new(&mut batch));
            Some(span.map_err(io::Error::other))
        }
        Err(error) => Some(Err(error)),
    })
}

/// A part of a file whose other parts are read in turn with it.
struct Section<'a> {
    file: &'a File,
    range: Range<u64>,
}

impl Read for Section<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.file.seek(SeekFrom::Start(self.range.start))?;
        let read = self.file.take(self.range.end - self.range.start).read(buffer)?;
        self.range.start += read as u64;
        Ok(read)
    }
}

/// Deriving these on [`Span`] itself would make this form a public one.
#[derive(Serialize, Deserialize)]
#[serde(remote = "Span")]
struct SpooledSpan {
    #[serde(with = "StoredTraceId")]
    trace_id: TraceId,
    #[serde(with = "StoredSpanId")]
    id: SpanId,
    #[serde(with = "StoredSpanId")]
    parent_id: SpanId,
    name: CompactString,
    start: Nanos,
    end: Nanos,
    role: Role,
    service: Option<CompactString>,
    agent: Option<CompactString>,
    model: Option<CompactString>,
    tokens: Tokens,
    run_id: Option<CompactString>,
    parent_run_id: Option<CompactString>,
    tool: Option<CompactString>,
    call_id: Option<CompactString>,
    phase: Option<CompactString>,
    attempt: Option<u64>,
    outcome: Option<CompactString>,
    inferred: bool,
    late: bool,
    truncated: bool,
    unverified: bool,
    joined: bool,
    recovered: bool,
    open_ms: Option<[u64; 2]>,
    ambiguous: bool,
    unmatched: bool,
    failure: Option<Box<SpanError>>,
    attributes: Attributes,
    resource: Option<Arc<Attributes>>,
    #[serde(skip)]
    defect: Option<Defect>,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "TraceId")]
struct StoredTraceId(#[serde(getter = "trace_number")] u128);

fn trace_number(id: &TraceId) -> u128 {
    u128::from_be_bytes(id.to_bytes())
}

impl From<StoredTraceId> for TraceId {
    fn from(id: StoredTraceId) -> Self {
        id.0.into()
    }
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "SpanId")]
struct StoredSpanId(#[serde(getter = "span_number")] u64);

fn span_number(id: &SpanId) -> u64 {
    u64::from_be_bytes(id.to_bytes())
}

impl From<StoredSpanId> for SpanId {
    fn from(id: StoredSpanId) -> Self {
        id.0.into()
    }
}
