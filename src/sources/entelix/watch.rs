//! Notices a run that is dropped, of which entelix says nothing.

use std::fmt;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use futures_core::Stream;
use parking_lot::Mutex;

use crate::model::event::{Outcome, RunEnd};
use crate::record::sink::adapter::{Adapter, Certainty};
use crate::{Failure, Sink};

tokio::task_local! {
    static WATCHING: Arc<OpenRuns>;
}

/// The runs that started inside a watched future and have not ended.
struct OpenRuns {
    sink: Sink,
    ids: Mutex<Vec<String>>,
}

impl Sink {
    /// Wraps the future or the stream of an entelix run. If that is dropped, or panics, the run
    /// ends at that moment as `cancelled` or `failed`.
    pub fn watch<T>(&self, run: T) -> Watched<T> {
        let runs = Arc::new(OpenRuns { sink: self.clone(), ids: Mutex::default() });
        Watched { inner: run, watcher: Watcher { runs, polling: false } }
    }
}

pin_project_lite::pin_project! {
    /// The future or the stream of a run, from [`Sink::watch`].
    #[must_use = "it does nothing unless it is polled"]
    pub struct Watched<T> {
        // Dropped first, so that calls end before their run does.
        #[pin]
        inner: T,
        watcher: Watcher,
    }
}

impl<T: Future> Future for Watched<T> {
    type Output = T::Output;

    fn poll(self: Pin<&mut Self>, task: &mut Context<'_>) -> Poll<T::Output> {
        let this = self.project();
        this.watcher.during(|| this.inner.poll(task))
    }
}

impl<T: Stream> Stream for Watched<T> {
    type Item = T::Item;

    fn poll_next(self: Pin<&mut Self>, task: &mut Context<'_>) -> Poll<Option<T::Item>> {
        let this = self.project();
        this.watcher.during(|| this.inner.poll_next(task))
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        self.inner.size_hint()
    }
}

impl<T> fmt::Debug for Watched<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Watched").finish_non_exhaustive()
    }
}

struct Watcher {
    runs: Arc<OpenRuns>,
    /// Stays set if a poll panics. A runtime may drop the future only after it has caught that.
    polling: bool,
}

impl Watcher {
    fn during<T>(&mut self, poll: impl FnOnce() -> T) -> T {
        self.polling = true;
        let polled = WATCHING.sync_scope(Arc::clone(&self.runs), poll);
        self.polling = false;
        polled
    }
}

impl Drop for Watcher {
    fn drop(&mut self) {
        let OpenRuns { sink, ids } = &*self.runs;
        let ids = std::mem::take(&mut *ids.lock());
        for id in ids.iter().rev() {
            if Adapter(sink).run_facts(id).is_some_and(|run| run.is_open) {
                abandon(sink, id, self.polling, Certainty::Reported);
            }
        }
    }
}

/// Ends a run whose future is gone.
pub(super) fn abandon(sink: &Sink, run_id: &str, panicked: bool, certainty: Certainty) {
    let end = RunEnd::new(run_id);
    let end =
        if panicked { Failure::panic().end_run(end) } else { end.with_outcome(Outcome::Cancelled) };
    Adapter(sink).end_run(end, certainty);
}

pub(super) fn run_started(sink: &Sink, run_id: &str) {
    with_open_runs(sink, |ids| ids.push(run_id.to_owned()));
}

pub(super) fn run_ended(sink: &Sink, run_id: &str) {
    with_open_runs(sink, |ids| ids.retain(|id| id != run_id));
}

pub(super) fn is_watching(sink: &Sink, run_id: &str) -> bool {
    with_open_runs(sink, |ids| ids.iter().any(|id| id == run_id)).unwrap_or(false)
}

fn with_open_runs<T>(sink: &Sink, work: impl FnOnce(&mut Vec<String>) -> T) -> Option<T> {
    WATCHING
        .try_with(|runs| Adapter(sink).is(&runs.sink).then(|| work(&mut runs.ids.lock())))
        .ok()?
}
