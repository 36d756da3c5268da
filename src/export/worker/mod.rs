//! Takes spans from the queue and sees each one to its fate.

mod backoff;
mod batch;
mod packer;
mod thread;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Instant;

use tokio::task::{self, JoinError, JoinSet};

use super::queue::{Fate, Load, Next, Queue};
use super::transport::{Reply, Transport, Verdict};
use crate::warning::Warning;
use backoff::Backoff;
use batch::{Backlog, Batch};
use packer::Packer;
pub(super) use thread::{Thread, is_exporting};

/// About a thousand spans. Larger batches are no faster, cost more to repeat, and as JSON would
/// pass the 1 MiB line that file readers commonly allow.
const BATCH_BYTES: usize = 256 * 1024;

struct Worker<'a> {
    queue: &'a Queue,
    transport: Arc<Transport>,
    packer: Packer,
    backlog: Backlog,
    /// Batches stay here while a task sends them, so they outlive one that panics.
    in_flight: HashMap<task::Id, Batch>,
    attempts: JoinSet<Reply>,
    backoff: Backoff,
    retrying: Warning,
    losing: Warning,
}

impl<'a> Worker<'a> {
    fn new(queue: &'a Queue, transport: Transport) -> Self {
        // A small queue has to hold several batches, or it would be full before one is.
        let batch_bytes = BATCH_BYTES.min(transport.request_limit()).min(queue.limit() / 4);
        Self {
            queue,
            transport: Arc::new(transport),
            packer: Packer::new(batch_bytes),
            backlog: Backlog::default(),
            in_flight: HashMap::new(),
            attempts: JoinSet::new(),
            backoff: Backoff::new(Instant::now()),
            retrying: Warning::default(),
            losing: Warning::default(),
        }
    }

    async fn run(mut self) {
        loop {
            let now = Instant::now();
            let look_again = match self.queue.next(now) {
                Next::Closed => return,
                Next::Parcel(parcel) => {
                    self.packer.pack(parcel, self.queue.resource(), &mut self.backlog);
                    Some(now)
                }
                Next::Nothing { until, urgent_below } => {
                    self.packer.hurry(urgent_below, now);
                    until
                }
            };
            self.dispatch(now);
            // The new tasks run only once this one waits, so the books know of them first.
            if !self.queue.report(self.load()) {
                return;
            }

            let wake_at = look_again.into_iter().chain(self.next_dispatch()).min();
            tokio::select! {
                biased;
                Some(attempt) = self.attempts.join_next_with_id() => self.conclude(attempt),
                () = pause_until(wake_at, now) => {}
                // With work in hand, only the pause lets the requests have their turn.
                () = self.queue.news(), if wake_at.is_none_or(|at| at > now) => {}
            }
        }
    }

    /// When another request can start. `None` if that takes more spans or an answer.
    fn next_dispatch(&self) -> Option<Instant> {
        let lanes = if self.backoff.is_failing() { 1 } else { self.transport.lanes() };
        let resume_at = self.backoff.resume_at();
        if self.in_flight.len() >= lanes {
            None
        } else if self.backlog.is_empty() {
            self.packer.due().map(|due| due.max(resume_at))
        } else {
            Some(resume_at)
        }
    }

    /// The open batch is sealed only when it can leave, so in an outage batches fill up.
    fn dispatch(&mut self, now: Instant) {
        while self.next_dispatch().is_some_and(|at| at <= now)
            && let Some(batch) = self.backlog.pop().or_else(|| self.packer.seal())
        {
            let (transport, request) = (Arc::clone(&self.transport), batch.request.clone());
            let attempt = self.attempts.spawn(async move { transport.send(request).await });
            self.in_flight.insert(attempt.id(), batch);
        }
    }

    fn conclude(&mut self, attempt: Result<(task::Id, Reply), JoinError>) {
        let (id, Reply { verdict, detail }) =
            attempt.unwrap_or_else(|error| (error.id(), Reply::unanswered("the request panicked")));
        let Some(batch) = self.in_flight.remove(&id) else {
            return;
        };
        match verdict {
            Verdict::Accepted { rejected } => {
                self.settle(batch, Fate::Accepted { rejected }, &detail)
            }
            Verdict::Refused | Verdict::Unsupported => self.settle(batch, Fate::Refused, &detail),
            Verdict::TooLarge => match batch.halves() {
                Some(halves) => {
                    self.packer.stay_below(batch.request.len());
                    halves.into_iter().for_each(|half| self.backlog.insert(half));
                }
                None => self.settle(batch, Fate::TooLarge, &detail),
            },
            Verdict::Retry { after, in_doubt } => {
                // Its size may be why it goes unanswered again, and it would hold up all the rest.
                match (batch.in_doubt && in_doubt).then(|| batch.halves()).flatten() {
                    Some(halves) => halves.into_iter().for_each(|half| self.backlog.insert(half)),
                    None => {
                        self.backlog.insert(Batch { in_doubt: batch.in_doubt || in_doubt, ..batch })
                    }
                }
                self.backoff.failed(Instant::now(), after);
                self.queue.report_obstacle(self.load(), &detail);
                let destination = self.queue.destination();
                self.retrying.give(format_args!(
                    "cannot deliver spans to {destination}, retrying: {detail}"
                ));
            }
        }
    }

    fn settle(&mut self, batch: Batch, fate: Fate, detail: &str) {
        self.backoff.answered();
        self.queue.settle(self.load(), batch.serials, fate, detail);
        if !matches!(fate, Fate::Accepted { rejected: 0 }) {
            let (destination, lost) = (self.queue.destination(), self.queue.delivery().lost());
            self.losing
                .give(format_args!("losing spans for {destination}, {lost} so far: {detail}"));
        }
    }

    fn load(&self) -> Load {
        let in_flight = || self.in_flight.values();
        Load {
            bytes: self.packer.bytes()
                + self.backlog.bytes()
                + in_flight().map(|batch| batch.request.len()).sum::<usize>(),
            in_doubt: self.backlog.in_doubt() + in_flight().map(Batch::spans).sum::<u64>(),
            sending: !(self.backlog.is_empty() && self.in_flight.is_empty()),
        }
    }
}

/// Lets the other tasks run at least once. A timer would round no wait up to a millisecond.
async fn pause_until(time: Option<Instant>, now: Instant) {
    match time {
        Some(time) if time <= now => task::yield_now().await,
        Some(time) => tokio::time::sleep_until(time.into()).await,
        None => std::future::pending().await,
    }
}
