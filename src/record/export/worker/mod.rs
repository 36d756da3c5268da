//! Takes requests from the queue, and sends each until it is delivered or lost.

mod backlog;
mod batch;
mod retry;
mod spill;
mod thread;

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::task::{self, JoinError, JoinSet};

use super::queue::{BatchResult, Load, Next, Queue};
use super::transport::{Reply, ReplyKind, Transport};
use crate::util::http::backoff::Backoff;
use crate::util::warning::Warning;
use backlog::Backlog;
use batch::Batch;
use retry::{FailedSend, Retries};
pub(super) use spill::Spill;
pub(super) use thread::{Thread, is_exporting};

struct Worker<'a> {
    queue: &'a Queue,
    transport: Arc<Transport>,
    backlog: Backlog,
    /// Takes the overflow of the backlog.
    spill: Option<Spill>,
    /// Batches stay here while a task sends them, so they outlive one that panics.
    in_flight: HashMap<task::Id, Batch>,
    sends: JoinSet<Reply>,
    backoff: Backoff,
    retries: Retries,
    retrying: Warning,
    losing: Warning,
}

impl<'a> Worker<'a> {
    fn new(queue: &'a Queue, transport: Transport, spill: Option<Spill>) -> Self {
        // A small queue has to hold several batches, or it would be full before one is.
        let batch_bytes = transport.batch_bytes().min(queue.limit() / 4);
        Self {
            queue,
            transport: Arc::new(transport),
            backlog: Backlog::new(batch_bytes),
            spill,
            in_flight: HashMap::new(),
            sends: JoinSet::new(),
            backoff: Backoff::new(Instant::now()),
            retries: Retries::new(),
            retrying: Warning::default(),
            losing: Warning::default(),
        }
    }

    async fn run(mut self) {
        loop {
            let now = Instant::now();
            let can_send = self.room_for_new_request().is_some_and(|at| at <= now);
            let next = self.queue.next(now, can_send);
            let (has_more, due) = match next {
                Next::Closed => return,
                Next::Nothing { due } => (false, due),
                Next::Request(serials, request) => {
                    match request {
                        Ok(request) => self.admit(Batch::new(serials, request)),
                        Err(error) => {
                            self.settle(serials, BatchResult::Refused, &error.to_string())
                        }
                    }
                    (true, None)
                }
            };
            self.read_back();
            self.dispatch(now);
            // The new tasks run only once this one waits, so the queue knows of them first.
            if !self.queue.report(self.load()) {
                return;
            }

            let wake_at = if has_more { Some(now) } else { self.next_wake(due) };
            tokio::select! {
                biased;
                Some(attempt) = self.sends.join_next_with_id() => self.conclude(attempt),
                () = pause_until(wake_at, now) => {}
                // With work in hand, only the pause lets the requests have their turn.
                () = self.queue.woken(), if wake_at.is_none_or(|at| at > now) => {}
            }
        }
    }

    fn is_backlog_long(&self) -> bool {
        self.backlog.bytes() > self.queue.limit() / 4
    }

    /// Without room on disk the batch stays in memory, where the queue's limit applies.
    fn admit(&mut self, batch: Batch) {
        let is_long = self.is_backlog_long();
        let spill = self.spill.as_mut().filter(|spill| is_long || !spill.is_empty());
        if spill.is_none_or(|spill| spill.push(&batch).is_err()) {
            self.backlog.push(batch);
        }
    }

    fn read_back(&mut self) {
        while !self.is_backlog_long()
            && let Some((serials, request)) = self.spill.as_mut().and_then(Spill::pop)
        {
            match request {
                Ok(request) => self.backlog.push(Batch::new(serials, request)),
                Err(error) => {
                    let detail = format!("cannot read a temporary file: {error}");
                    self.settle(serials, BatchResult::Refused, &detail);
                }
            }
        }
    }

    /// When another request can start. `None` if that takes an answer.
    fn next_send_at(&self) -> Option<Instant> {
        let max_in_flight =
            if self.backoff.is_failing() { 1 } else { self.transport.max_in_flight() };
        (self.in_flight.len() < max_in_flight).then(|| self.backoff.resume_at())
    }

    /// When a request of new spans could start without waiting behind another.
    fn room_for_new_request(&self) -> Option<Instant> {
        self.next_send_at().filter(|_| !self.backlog.has_unsent())
    }

    /// When there is something to send: from the backlog, or else a chunk that is `due`.
    fn next_wake(&self, due: Option<Instant>) -> Option<Instant> {
        let send_at = self.next_send_at()?;
        if self.backlog.is_empty() { due.map(|due| due.max(send_at)) } else { Some(send_at) }
    }

    fn dispatch(&mut self, now: Instant) {
        while self.next_send_at().is_some_and(|at| at <= now)
            && let Some(batch) = self.backlog.pop(self.backoff.is_failing())
        {
            let (transport, request) = (Arc::clone(&self.transport), batch.request.clone());
            let attempt = self.sends.spawn(async move { transport.send(request).await });
            self.in_flight.insert(attempt.id(), batch);
        }
    }

    fn conclude(&mut self, attempt: Result<(task::Id, Reply), JoinError>) {
        let (id, Reply { kind, detail }) =
            attempt.unwrap_or_else(|error| (error.id(), Reply::unanswered("the request panicked")));
        let Some(batch) = self.in_flight.remove(&id) else {
            return;
        };
        // OTLP forbids a second try, but a journal's promise comes first, and a file is no receiver.
        let is_declined = matches!(kind, ReplyKind::Declined | ReplyKind::Unsupported);
        let kind = match is_declined && (self.transport.writes_lines() || self.queue.has_journal())
        {
            true => ReplyKind::Retry { after: None, in_doubt: false },
            false => kind,
        };
        match kind {
            ReplyKind::Accepted { rejected } => {
                self.answered(batch, BatchResult::Accepted { rejected }, &detail);
                if let Some((span, detail)) = self.retries.succeeded(&mut self.backlog) {
                    let detail = format!("a span kept failing while others arrived: {detail}");
                    self.settle(span.serials, BatchResult::Refused, &detail);
                }
            }
            ReplyKind::Refused | ReplyKind::Declined | ReplyKind::Unsupported => {
                self.answered(batch, BatchResult::Refused, &detail);
            }
            ReplyKind::TooLarge => match batch.halves() {
                Some(halves) => {
                    self.backlog.stay_below(batch.request.len());
                    self.backlog.retry_halves(halves);
                }
                None => self.answered(batch, BatchResult::TooLarge, &detail),
            },
            ReplyKind::Unreachable => {
                self.retries.unreachable();
                self.backlog.put_back(batch);
                self.back_off(None, &detail, false);
            }
            ReplyKind::Retry { after, in_doubt } => {
                let attempt = FailedSend {
                    detail: &detail,
                    unanswered: in_doubt,
                    in_outage: self.backoff.is_at_longest(),
                };
                if self.retries.failed(batch, &attempt, &mut self.backlog) {
                    // With growing delays, finding one span among a thousand would outlast `close`.
                    self.backoff.reset();
                }
                self.back_off(after, &detail, is_declined);
            }
        }
    }

    fn back_off(&mut self, requested: Option<Duration>, detail: &str, is_declined: bool) {
        let pause = self.backoff.failed(Instant::now(), requested);
        self.queue.report_retry(self.load(), detail, pause, is_declined);
        let destination = self.queue.destination();
        self.retrying
            .give(format_args!("cannot deliver spans to {destination}, retrying: {detail}"));
    }

    fn answered(&mut self, batch: Batch, result: BatchResult, detail: &str) {
        self.backoff.reset();
        self.settle(batch.serials, result, detail);
    }

    fn settle(&self, serials: Range<u64>, result: BatchResult, detail: &str) {
        self.queue.settle(self.load(), serials, result, detail);
        if !matches!(result, BatchResult::Accepted { rejected: 0 }) {
            let (destination, lost) = (self.queue.destination(), self.queue.delivery().lost());
            self.losing
                .give(format_args!("losing spans for {destination}, {lost} so far: {detail}"));
        }
    }

    fn load(&self) -> Load {
        let in_flight = || self.in_flight.values();
        Load {
            bytes: self.backlog.bytes()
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
