//! Requests that wait on disk during an outage, the oldest first.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, ErrorKind, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;

use super::batch::Batch;

/// A file goes with its last request, so several small ones give their room back sooner.
const FILE_BYTES: u64 = 32 << 20;

#[derive(Debug)]
pub(crate) struct Spill {
    create: fn() -> io::Result<File>,
    free_bytes: u64,
    requests: VecDeque<Spilled>,
}

#[derive(Debug)]
struct Spilled {
    serials: Range<u64>,
    file: Arc<File>,
    place: Range<u64>,
}

impl Spill {
    pub(crate) fn new(bytes: u64, create: fn() -> io::Result<File>) -> Self {
        Self { create, free_bytes: bytes, requests: VecDeque::new() }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.requests.is_empty()
    }

    pub(super) fn push(&mut self, batch: &Batch) -> io::Result<()> {
        let length = batch.request.len() as u64;
        let free_bytes = self.free_bytes.checked_sub(length).ok_or(ErrorKind::StorageFull)?;
        let (file, start) = match self.requests.back() {
            Some(last) if last.place.end < FILE_BYTES => (Arc::clone(&last.file), last.place.end),
            _ => (Arc::new((self.create)()?), 0),
        };
        (&*file).seek(SeekFrom::Start(start))?;
        (&*file).write_all(&batch.request)?;
        self.free_bytes = free_bytes;
        let serials = batch.serials.clone();
        self.requests.push_back(Spilled { serials, file, place: start..start + length });
        Ok(())
    }

    pub(super) fn pop(&mut self) -> Option<(Range<u64>, io::Result<Bytes>)> {
        let Spilled { serials, file, place } = self.requests.pop_front()?;
        self.free_bytes += place.end - place.start;
        let mut request = vec![0; (place.end - place.start) as usize];
        let found = (&*file).seek(SeekFrom::Start(place.start));
        let read = found.and_then(|_| (&*file).read_exact(&mut request));
        Some((serials, read.map(|()| request.into())))
    }
}
