//! Shares work among the cores, and keeps its order.

use std::collections::VecDeque;
use std::io;
use std::ops::ControlFlow;
use std::sync::mpsc::{self, Receiver, SyncSender, TryRecvError};
use std::thread;

use parking_lot::Mutex;

/// More would only wait for the thread that produces and consumes.
const MAX_THREADS: usize = 8;

/// How far production may get ahead: in jobs for each thread, and in bytes.
const JOBS_AHEAD: usize = 4;
const BYTES_AHEAD: usize = 24 << 20;

/// Enough that a pipeline's stage can write a file without stalling the one before it.
const ITEMS_AHEAD: usize = 24;

/// Applies `work` to each job that `produce` hands over with its size, and gives the results to
/// `consume` in the same order. The calling thread works too, so a single job starts no other.
pub(crate) fn map_in_order<J: Send, R: Send, T>(
    produce: impl FnOnce(&mut dyn FnMut(J, usize)) -> T,
    work: impl Fn(J) -> R + Sync,
    mut consume: impl FnMut(R),
) -> T {
    let threads = thread::available_parallelism().map_or(1, usize::from).min(MAX_THREADS);
    let (sender, jobs) = mpsc::channel();
    let jobs = Mutex::new(jobs);
    let run = |(job, answer): (J, SyncSender<R>)| drop(answer.send(work(job)));
    let serve = || std::iter::from_fn(|| jobs.lock().recv().ok()).for_each(run);
    // A result never comes if its thread has panicked, which the scope then passes on.
    let wait = |result: Receiver<R>| loop {
        match result.try_recv() {
            Err(TryRecvError::Empty) => match jobs.try_lock().and_then(|it| it.try_recv().ok()) {
                Some(job) => run(job),
                None => break result.recv().ok(),
            },
            result => break result.ok(),
        }
    };

    thread::scope(|scope| {
        // The other threads end when this is dropped.
        let sender = sender;
        let (mut pending, mut bytes, mut started) = (VecDeque::new(), 0, 1);
        let produced = produce(&mut |job, size| {
            let (answer, result) = mpsc::sync_channel(1);
            let _ = sender.send((job, answer));
            pending.push_back((result, size));
            bytes += size;
            if started < threads.min(pending.len()) {
                started += 1;
                let _ = thread::Builder::new().spawn_scoped(scope, serve);
            }
            while (pending.len() > JOBS_AHEAD * threads || bytes > BYTES_AHEAD)
                && let Some((result, size)) = pending.pop_front()
            {
                bytes -= size;
                wait(result).into_iter().for_each(&mut consume);
            }
        });
        pending.into_iter().filter_map(|(result, _)| wait(result)).for_each(consume);
        produced
    })
}

/// Sends an item on. It breaks once nobody takes any more.
pub(crate) type Pipe<'a, I> = &'a mut (dyn FnMut(I) -> ControlFlow<()> + Send);

/// Runs `consume` on another thread, a few items behind `produce`.
pub(crate) fn pipeline<I: Send, T>(
    produce: impl FnOnce(Pipe<'_, I>) -> T,
    consume: impl FnOnce(Receiver<I>) + Send,
) -> io::Result<T> {
    let (sender, items) = mpsc::sync_channel(ITEMS_AHEAD);
    thread::scope(move |scope| {
        thread::Builder::new().spawn_scoped(scope, || consume(items))?;
        Ok(produce(&mut move |item| {
            sender.send(item).map_or(ControlFlow::Break(()), ControlFlow::Continue)
        }))
    })
}
