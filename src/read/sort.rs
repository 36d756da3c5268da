//! Sorts any number of records in bounded memory.
//!
//! What does not fit goes to a temporary file in sorted batches, which are merged as they are read.
//! The file has no name, is private, and goes with the process. The crates for this would allocate
//! each record and open a file for each batch.

use std::cmp::Reverse;
use std::collections::binary_heap::{BinaryHeap, PeekMut};
use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Read, Seek, SeekFrom, Write};
use std::ops::{ControlFlow, Range};

use super::codec::Record;

const BATCH_BYTES: usize = 6 << 20;

/// What the buffers of a merge take together, and one of them at most and at least.
const MERGE_BYTES: usize = 4 << 20;
const BUFFER_BYTES: Range<usize> = 4 << 10..128 << 10;

pub(super) type Key = (u64, u64);

/// Serialized records with their keys, in one piece of memory.
#[derive(Debug, Default)]
pub(super) struct Records {
    pub(super) index: Vec<(Key, Range<usize>)>,
    bytes: Vec<u8>,
}

impl Records {
    /// With room for about this many.
    pub(super) fn with_capacity(records: usize) -> Self {
        Self { index: Vec::with_capacity(records), bytes: Vec::with_capacity(records * 160) }
    }

    /// Leaves room for as many again.
    pub(super) fn take(&mut self) -> Self {
        let room = Self::with_capacity(self.index.len().min(4_000));
        std::mem::replace(self, room)
    }

    #[inline]
    pub(super) fn push<'a>(&mut self, key: Key, record: &impl Record<'a>) {
        let start = self.bytes.len();
        record.encode(&mut self.bytes);
        self.index.push((key, start..self.bytes.len()));
    }

    #[inline]
    pub(super) fn push_bytes(&mut self, key: Key, record: &[u8]) {
        self.index.push((key, self.bytes.len()..self.bytes.len() + record.len()));
        self.bytes.extend_from_slice(record);
    }

    fn sort(&mut self) {
        self.index
            .sort_unstable_by_key(|&((high, low), _)| u128::from(high) << 64 | u128::from(low));
    }

    /// Takes back the last record.
    pub(super) fn pop(&mut self) {
        self.index.pop().inspect(|(_, place)| self.bytes.truncate(place.start));
    }

    pub(super) fn get(&self, place: &Range<usize>) -> &[u8] {
        &self.bytes[place.clone()]
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = (Key, &[u8])> {
        self.index.iter().map(|(key, place)| (*key, self.get(place)))
    }

    /// About how much memory it takes.
    pub(super) fn size(&self) -> usize {
        self.bytes.len() + size_of_val(&self.index[..])
    }
}

#[derive(Debug, Default)]
pub(super) struct Sorter {
    latest: Records,
    /// How much of that could not be written.
    unwritten: usize,
    file: Option<File>,
    batches: Vec<Range<u64>>,
}

impl Sorter {
    #[inline]
    pub(super) fn push<'a>(&mut self, key: Key, record: &impl Record<'a>) {
        self.make_room();
        self.latest.push(key, record);
    }

    #[inline]
    pub(super) fn push_bytes(&mut self, key: Key, record: &[u8]) {
        self.make_room();
        self.latest.push_bytes(key, record);
    }

    #[inline]
    fn make_room(&mut self) {
        if self.latest.size() >= BATCH_BYTES + 2 * self.unwritten {
            // Without room on disk, the answer is still right, at the cost of memory.
            let _ = self.write_batch();
            self.unwritten = self.latest.size();
        }
    }

    fn write_batch(&mut self) -> io::Result<()> {
        let file = self.file.take().map_or_else(tempfile::tempfile, Ok)?;
        let mut out = BufWriter::with_capacity(BUFFER_BYTES.end, &*self.file.insert(file));
        let start = out.seek(SeekFrom::Start(self.batches.last().map_or(0, |last| last.end)))?;
        self.latest.sort();
        for ((high, low), record) in self.latest.iter() {
            let head = [high, low, record.len() as u64].map(u64::to_le_bytes);
            out.write_all(head.as_flattened())?;
            out.write_all(record)?;
        }
        self.batches.push(start..out.stream_position()?);
        self.latest.index.clear();
        self.latest.bytes.clear();
        Ok(())
    }

    pub(super) fn finish(mut self) -> Sorted {
        if !self.batches.is_empty() && self.write_batch().is_ok() {
            self.latest = Records::default();
        }
        self.latest.sort();
        Sorted(self)
    }
}

#[derive(Debug)]
pub(super) struct Sorted(Sorter);

impl Sorted {
    /// Hands over the records by their keys. It can be done again.
    pub(super) fn for_each(
        &self,
        mut take: impl FnMut(Key, &[u8]) -> ControlFlow<()>,
    ) -> io::Result<()> {
        let Sorter { latest, file, batches, .. } = &self.0;
        let room = (MERGE_BYTES / batches.len().max(1)).clamp(BUFFER_BYTES.start, BUFFER_BYTES.end);
        let sections = file.iter().cycle().zip(batches.iter().cloned());
        let mut batches: Vec<_> = sections
            .map(|(file, range)| BufReader::with_capacity(room, Section { file, range }))
            .collect();
        let mut heads = BinaryHeap::new();
        for (number, batch) in batches.iter_mut().enumerate() {
            heads.extend(read_head(batch)?.map(|(key, length)| Reverse((key, number, length))));
        }

        let (mut unwritten, mut copy) = (latest.iter().peekable(), Vec::new());
        loop {
            let lowest = heads.peek().map(|&Reverse((key, ..))| key);
            let flow = match unwritten.next_if(|(key, _)| lowest.is_none_or(|it| *key < it)) {
                Some((key, record)) => take(key, record),
                None => {
                    let Some(mut head) = heads.peek_mut() else { return Ok(()) };
                    let Reverse((key, number, length)) = *head;
                    copy.resize(length, 0);
                    batches[number].read_exact(&mut copy)?;
                    match read_head(&mut batches[number])? {
                        Some((key, length)) => *head = Reverse((key, number, length)),
                        None => drop(PeekMut::pop(head)),
                    }
                    take(key, &copy)
                }
            };
            if flow.is_break() {
                return Ok(());
            }
        }
    }
}

/// The key and the length of a batch's next record.
fn read_head(batch: &mut impl BufRead) -> io::Result<Option<(Key, usize)>> {
    if batch.fill_buf()?.is_empty() {
        return Ok(None);
    }
    let mut head = [[0; 8]; 3];
    batch.read_exact(head.as_flattened_mut())?;
    let [high, low, length] = head.map(u64::from_le_bytes);
    Ok(Some(((high, low), length as usize)))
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
