//! Threads that parse blocks of lines, and give the results back in order.

use std::collections::VecDeque;
use std::sync::{Arc, mpsc};

use super::Batch;
use super::reader::{Reader, Rules};
use crate::read::input::{Fragments, Lines};
use crate::util::clock::Now;

/// So that a thread has its next block while the last one is fetched.
const BLOCKS_PER_THREAD: usize = 3;

struct Job {
    lines: Arc<Lines>,
    now: Now,
    /// It is dropped unused if a line does not stand by itself.
    answer: mpsc::SyncSender<Batch>,
}

/// Its threads end when it is dropped.
pub(super) struct Pool {
    /// The one whose turn is next comes first.
    threads: VecDeque<mpsc::Sender<Job>>,
    pending: VecDeque<(Arc<Lines>, mpsc::Receiver<Batch>)>,
}

impl Pool {
    /// `None` if it has no thread.
    pub(super) fn start(rules: &Rules, threads: usize) -> Option<Self> {
        let start = |_| {
            let (rules, (sender, jobs)) = (rules.clone(), mpsc::channel::<Job>());
            let work = move || jobs.into_iter().for_each(|job| job.run(&rules));
            std::thread::Builder::new().spawn(work).ok().map(|_| sender)
        };
        let threads: VecDeque<_> = (0..threads).map_while(start).collect();
        (!threads.is_empty()).then_some(Self { threads, pending: VecDeque::new() })
    }

    pub(super) fn has_room(&self) -> bool {
        self.pending.len() < BLOCKS_PER_THREAD * self.threads.len()
    }

    pub(super) fn push(&mut self, lines: Lines, now: Now) {
        let (lines, (answer, result)) = (Arc::new(lines), mpsc::sync_channel(1));
        // If the thread has died, so has the answer.
        let _ = self.threads[0].send(Job { lines: Arc::clone(&lines), now, answer });
        self.threads.rotate_left(1);
        self.pending.push_back((lines, result));
    }

    /// Waits for the oldest block. One that gives no batch stays.
    pub(super) fn pop(&mut self) -> Option<Batch> {
        self.pending.front()?.1.recv().ok().inspect(|_| drop(self.pending.pop_front()))
    }

    /// Gives the blocks back, the oldest first.
    pub(super) fn clear(&mut self) -> impl DoubleEndedIterator<Item = Arc<Lines>> {
        self.pending.drain(..).map(|(lines, _)| lines)
    }
}

impl Job {
    fn run(self, rules: &Rules) {
        let mut fragments = Fragments::default();
        let mut reader = Reader::new(rules, &mut fragments, self.now);
        reader.batch.entries.reserve(self.lines.count);
        let is_read = self.lines.pieces().all(|line| line.is_some_and(|it| reader.try_line(it)));
        let batch = reader.batch;
        if is_read && fragments.is_empty() {
            let _ = self.answer.send(batch);
        }
    }
}
