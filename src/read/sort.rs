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

use borsh::BorshSerialize;

const BATCH_BYTES: usize = 4 << 20;

/// What the buffers of a merge take together, and one of them at most and at least.
const MERGE_BYTES: usize = 4 << 20;
const BUFFER_BYTES: Range<usize> = 4 << 10..128 << 10;

/// In a batch, a record leaves out up to this much of the beginning that it shares with the one before.
const MAX_SHARED: usize = 512;

pub(super) type Key = (u64, u64);

/// Stands before a record in a batch: its key, how much of it is left out, and its whole length.
type Head = (Key, usize, usize);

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
    pub(super) fn push_with(&mut self, key: Key, write: impl FnOnce(&mut Vec<u8>)) {
        let start = self.bytes.len();
        write(&mut self.bytes);
        self.index.push((key, start..self.bytes.len()));
    }

    #[inline]
    pub(super) fn push(&mut self, key: Key, record: &impl BorshSerialize) {
        // Writing to memory cannot fail.
        self.push_with(key, |out| _ = record.serialize(out));
    }

    #[inline]
    pub(super) fn push_bytes(&mut self, key: Key, record: &[u8]) {
        self.push_with(key, |out| out.extend_from_slice(record));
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

    /// Sorts them, and writes each after its [`Head`].
    fn write_batch(&mut self, out: &mut impl Write) -> io::Result<()> {
        self.index
            .sort_unstable_by_key(|&((high, low), _)| u128::from(high) << 64 | u128::from(low));
        let mut before = &[][..];
        self.iter().try_for_each(|(key, record)| {
            let words = before.as_chunks::<8>().0.iter().zip(record.as_chunks().0);
            let shared = 8 * words.take(MAX_SHARED / 8).take_while(|(a, b)| a == b).count();
            let head = [key.0, key.1, (record.len() as u64) << 16 | shared as u64];
            before = record;
            out.write_all(head.map(u64::to_le_bytes).as_flattened())?;
            out.write_all(&record[shared..])
        })
    }
}

#[derive(Debug, Default)]
pub(super) struct Sorter {
    latest: Records,
    sorted: Sorted,
}

impl Sorter {
    /// Where to add the next record.
    #[inline]
    pub(super) fn records(&mut self) -> &mut Records {
        if self.latest.size() >= BATCH_BYTES {
            self.end_batch(true);
        }
        &mut self.latest
    }

    /// Without room on disk, the answer is still right, at the cost of memory.
    fn end_batch(&mut self, is_for_disk: bool) {
        if !is_for_disk || self.sorted.write(&mut self.latest).is_err() {
            let mut batch = Vec::new();
            let _ = self.latest.write_batch(&mut batch);
            self.sorted.in_memory.push(batch.into());
        }
        self.latest.index.clear();
        self.latest.bytes.clear();
    }

    pub(super) fn finish(mut self) -> Sorted {
        self.end_batch(!self.sorted.in_file.is_empty());
        self.sorted
    }
}

#[derive(Debug, Default)]
pub(super) struct Sorted {
    file: Option<File>,
    in_file: Vec<Range<u64>>,
    in_memory: Vec<Box<[u8]>>,
}

impl Sorted {
    fn write(&mut self, records: &mut Records) -> io::Result<()> {
        let file = self.file.take().map_or_else(tempfile::tempfile, Ok)?;
        let mut out = BufWriter::with_capacity(BUFFER_BYTES.end, self.file.insert(file));
        let start = out.seek(SeekFrom::Start(self.in_file.last().map_or(0, |last| last.end)))?;
        records.write_batch(&mut out)?;
        out.flush()?;
        out.stream_position().map(|end| self.in_file.push(start..end))
    }

    /// Hands over the records by their keys. It can be done again.
    pub(super) fn for_each(
        &self,
        mut take: impl FnMut(Key, &[u8]) -> ControlFlow<()>,
    ) -> io::Result<()> {
        let sections = self.file.iter().cycle().zip(self.in_file.iter().cloned());
        let batches = sections.map(|(file, range)| Box::new(Section { file, range }) as _);
        let batches = batches.chain(self.in_memory.iter().map(|batch| Box::new(&batch[..]) as _));
        let room = MERGE_BYTES / (self.in_file.len() + self.in_memory.len()).max(1);
        let room = room.clamp(BUFFER_BYTES.start, BUFFER_BYTES.end);
        let open = |batch: Box<dyn Read>| (BufReader::with_capacity(room, batch), Vec::new());
        let mut batches: Vec<_> = batches.map(open).collect();

        let mut heads = BinaryHeap::new();
        for (number, (batch, _)) in batches.iter_mut().enumerate() {
            heads.extend(read_head(batch)?.map(|head| Reverse((head, number))));
        }
        while let Some(mut lowest) = heads.peek_mut() {
            let Reverse(((key, shared, length), number)) = *lowest;
            let (batch, record) = &mut batches[number];
            record.resize(length, 0);
            batch.read_exact(record.get_mut(shared..).unwrap_or_default())?;
            if take(key, record).is_break() {
                break;
            }
            record.truncate(MAX_SHARED);
            record.shrink_to(2 * MAX_SHARED);
            match read_head(batch)? {
                Some(head) => *lowest = Reverse((head, number)),
                None => drop(PeekMut::pop(lowest)),
            }
        }
        Ok(())
    }
}

#[inline]
fn read_head(batch: &mut impl BufRead) -> io::Result<Option<Head>> {
    if batch.fill_buf()?.is_empty() {
        return Ok(None);
    }
    let mut head = [[0; 8]; 3];
    batch.read_exact(head.as_flattened_mut())?;
    let [high, low, lengths] = head.map(u64::from_le_bytes);
    Ok(Some(((high, low), usize::from(lengths as u16), (lengths >> 16) as usize)))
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
