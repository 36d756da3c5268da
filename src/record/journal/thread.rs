//! The thread that writes, sends and recovers.

use std::fmt::Display;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::{Duration, Instant, SystemTime};

use foldhash::HashSet;
use opentelemetry::SpanId;

use super::files::{self, Condition};
use super::outbox::{Found, Outbox};
use super::store::{Changes, OpenRow, OutboxRow, Owner, Result};
use super::{JournalOptions, OpenSpans, Snapshot};
use crate::model::anomaly::{Anomalies, Anomaly};
use crate::record::export::queue::{EncodedChunk, OnExit, Queue};
use crate::record::export::{Exporter, survive_file_size_limit};
use crate::util::clock::{nanos, unix_nanos};
use crate::util::warning::Warning;

/// With the time that a turn takes, it stays within the 200 ms that a crash may lose.
const PERIOD: Duration = Duration::from_millis(80);

/// How often it looks for the journals of processes that have died.
const LOOK_EVERY: Duration = Duration::from_secs(5);

const RETRY_AFTER: Duration = Duration::from_secs(1);

/// A span whose events are older than this when they come is being replayed.
const LIVE: Duration = Duration::from_secs(60);

struct Journal {
    queue: Arc<Queue>,
    folder: PathBuf,
    max_bytes: u64,
    open: Option<Box<dyn OpenSpans>>,
    owner: Owner,
    takes_all: bool,
    /// The files that it has named and left, so that it names each once.
    passed_over: HashSet<PathBuf>,
    /// Made when there is first something to write.
    own: Option<Outbox>,
    recovered: Vec<Outbox>,
    stored_open: HashSet<SpanId>,
    /// Set while the stored open spans cannot be trusted, to when that should be mended.
    rewrite_at: Option<Instant>,
    /// Spans that found no room in the queue. Their ends never come here.
    dropped: u64,
    anomalies: Arc<Anomalies>,
    failing: Warning,
}

/// Has `exporter` write spans to a journal before it sends them, and deliver what others have left there.
pub(crate) fn start(exporter: &Exporter, options: JournalOptions) -> io::Result<()> {
    let JournalOptions { folder, max_bytes, service, open, anomalies } = options;
    let Some((queue, place)) = exporter.queue_and_place() else { return Ok(()) };
    let journal = Journal {
        queue: Arc::clone(queue),
        // The host may change its working directory.
        folder: std::path::absolute(folder)?,
        max_bytes,
        open,
        takes_all: service.is_none(),
        owner: Owner { service: service.unwrap_or_default(), place: place.into() },
        passed_over: HashSet::default(),
        own: None,
        recovered: Vec::new(),
        stored_open: HashSet::default(),
        rewrite_at: None,
        dropped: 0,
        anomalies,
        failing: Warning::default(),
    };
    let (start, started) = mpsc::channel();
    let run = move || {
        if started.recv() == Ok(true) {
            journal.run();
        }
    };
    let thread = thread::Builder::new().name("phasetrace-journal".into()).spawn(run)?;
    let _ = start.send(queue.route_through(thread.thread().clone()));
    Ok(())
}

impl Journal {
    fn run(mut self) {
        let _on_exit = OnExit(Arc::clone(&self.queue), Queue::journal_gone);
        survive_file_size_limit();
        self.recover();
        self.queue.journal_started();
        let mut looked = Instant::now();
        while !self.queue.is_closed() {
            let began = Instant::now();
            self.write();
            self.forget_answered();
            if began >= looked + LOOK_EVERY {
                self.recover();
                looked = began;
            }
            self.send();
            thread::park_timeout(PERIOD.saturating_sub(began.elapsed()));
        }
        self.forget_answered();
        for outbox in self.own.take().into_iter().chain(std::mem::take(&mut self.recovered)) {
            self.close(outbox);
        }
    }

    fn recover(&mut self) {
        let paths = files::list(&self.folder).map_err(|error| self.warn_now_and_then(error));
        let mut paths = paths.unwrap_or_default();
        self.passed_over.retain(|path| paths.remove(path));
        for path in paths {
            let wanted = (!self.takes_all).then_some(&self.owner);
            match Outbox::recover(&path, wanted, &self.queue) {
                Ok(Found::Nothing) => {}
                Ok(Found::Recovered(outbox, lost)) => {
                    if lost > 0 {
                        let trouble =
                            format_args!("{lost} spans that were open cannot be recovered");
                        self.warn_about(&path, trouble);
                    }
                    self.recovered.push(*outbox);
                }
                Ok(Found::Foreign(Owner { service, place })) => {
                    Warning::default().give(format_args!(
                        "the journal {} is left alone, since its spans are from `{service}` and \
                         for {place}: `phasetrace recover` delivers them",
                        path.display()
                    ));
                    self.passed_over.insert(path);
                }
                Err(error) => {
                    self.warn_about(&path, error);
                    self.passed_over.insert(path);
                }
            }
        }
    }

    fn write(&mut self) {
        let now = Instant::now();
        let dropped = self.queue.delivery().dropped();
        if std::mem::replace(&mut self.dropped, dropped) != dropped {
            self.rewrite_at.get_or_insert(now);
        }
        let is_all = self.rewrite_at.is_some_and(|at| at <= now);
        let is_failing = self.rewrite_at.is_some() && !is_all;
        let alive = SystemTime::now();
        let mut cut = None;
        let open = self.open.as_ref().filter(|_| !is_failing);
        let snapshots = open.map(|it| it.collect(is_all, &mut || cut = Some(self.queue.cut())));
        let snapshots = snapshots.unwrap_or_default();
        let ended = self.queue.take_ended(cut.unwrap_or_else(|| self.queue.cut()));

        let is_idle = snapshots.is_empty() && ended.is_empty() && self.stored_open.is_empty();
        let is_stored = !is_failing && !is_idle && {
            let changes = Changes { alive: unix_nanos(alive) as i64, is_all, ..Changes::default() };
            self.store(changes, snapshots, &ended).map_err(|error| self.fail(error)) == Ok(true)
        };
        for EncodedChunk { serials, request, .. } in ended {
            match request {
                Ok(_) if is_stored => self.queue.note_stored(serials),
                request => self.queue.send(serials, request),
            }
        }
    }

    /// Returns whether there was room for the `ended` spans. Either way they are no longer open.
    fn store(
        &mut self,
        mut changes: Changes,
        open: Vec<Snapshot>,
        ended: &[EncodedChunk],
    ) -> Result<bool> {
        if changes.is_all {
            self.stored_open.clear();
        }
        let rows = open.into_iter().filter_map(|it| open_row(it, changes.alive, &self.queue));
        changes.opened = rows.collect();
        self.stored_open.extend(changes.opened.iter().map(|row| row.span_id));
        let ids = ended.iter().flat_map(|chunk| &chunk.ids);
        changes.ended = ids.filter(|id| self.stored_open.remove(id)).copied().collect();

        let used = self.own.iter().chain(&self.recovered).map(|outbox| outbox.store.bytes());
        let has_room = used.sum::<Result<u64>>()? < self.max_bytes;
        if !has_room && !ended.is_empty() {
            self.warn_now_and_then(format_args!(
                "it has reached its limit of {} bytes",
                self.max_bytes
            ));
        }
        for EncodedChunk { serials, request, .. } in ended.iter().filter(|_| has_room) {
            let row = |request: &bytes::Bytes| {
                OutboxRow::new(serials.start, serials.end - serials.start, request)
            };
            changes.outbox.extend(request.as_ref().ok().map(row).transpose()?);
        }

        let own = self.own.take().map_or_else(|| Outbox::create(&self.folder, &self.owner), Ok)?;
        let own = self.own.insert(own);
        own.store.write(&changes)?;
        if changes.is_all && own.claim.set(Condition::Sound).is_ok() {
            self.rewrite_at = None;
        }
        Ok(has_room)
    }

    /// From now on spans are sent from memory, so those that are stored as open must not be recovered.
    fn fail(&mut self, error: impl Display) {
        self.rewrite_at = Some(Instant::now() + RETRY_AFTER);
        let _ = self.own.as_ref().map(|own| own.claim.set(Condition::Stale));
        self.warn_now_and_then(error);
    }

    fn forget_answered(&mut self) {
        self.queue.with_answers(|is_settled| {
            let all = self.own.iter_mut().chain(&mut self.recovered);
            all.for_each(|outbox| outbox.note_answers(is_settled));
        });
        let all = self.own.iter_mut().chain(&mut self.recovered);
        let errors: Vec<_> = all.filter_map(|outbox| outbox.forget_answered().err()).collect();
        errors.into_iter().for_each(|error| self.warn_now_and_then(error));
        for outbox in self.recovered.extract_if(.., |outbox| outbox.is_done()).collect::<Vec<_>>() {
            self.close(outbox);
        }
    }

    /// The host's own spans go first.
    fn send(&mut self) {
        let all = self.own.iter_mut().chain(&mut self.recovered);
        let failed = all.filter_map(|outbox| outbox.send(&self.queue).err());
        failed.collect::<Vec<_>>().into_iter().for_each(|error| self.warn_now_and_then(error));
    }

    fn close(&self, outbox: Outbox) {
        let path = outbox.claim.path.clone();
        outbox.close().unwrap_or_else(|error| self.warn_about(&path, error));
    }

    /// Counts trouble that may go on, and warns of it now and then.
    fn warn_now_and_then(&self, trouble: impl Display) {
        self.warn_and_count(&self.failing, &self.folder, trouble);
    }

    fn warn_about(&self, path: &Path, trouble: impl Display) {
        self.warn_and_count(&Warning::default(), path, trouble);
    }

    fn warn_and_count(&self, warning: &Warning, path: &Path, trouble: impl Display) {
        warning.give(format_args!("the journal {}: {trouble}", path.display()));
        self.anomalies.note(Anomaly::Journal);
    }
}

fn open_row(snapshot: Snapshot, now: i64, queue: &Queue) -> Option<OpenRow> {
    let Snapshot { recovered, is_finished, is_current, work } = snapshot;
    let [opened, heard] = [work.age, work.quiet].map(|ago| now.saturating_sub_unsigned(nanos(ago)));
    let is_live = (heard as u64).saturating_sub(unix_nanos(recovered.end_time)) < nanos(LIVE);
    Some(OpenRow {
        span_id: recovered.span_context.span_id(),
        ends_with_process: is_live && !is_finished,
        is_current,
        opened,
        heard,
        work,
        request: queue.encode(recovered).ok()?,
    })
}
