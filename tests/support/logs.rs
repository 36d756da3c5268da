//! The warnings given on this thread.

use std::fmt::Debug;
use std::sync::{Arc, LazyLock, Mutex};

use tracing::field::Field;
use tracing::subscriber::{DefaultGuard, NoSubscriber};
use tracing::{Dispatch, Event, Level, Subscriber};
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};

pub(crate) struct Logs {
    warnings: Arc<Mutex<Vec<String>>>,
    _default: DefaultGuard,
}

struct Listener<F>(Arc<Mutex<Vec<String>>>, F);

impl Logs {
    pub(crate) fn capture() -> Self {
        Self::calling(|| {})
    }

    /// Also calls `on_warning` from inside the log layer.
    pub(crate) fn calling(on_warning: impl Fn() + Send + Sync + 'static) -> Self {
        let warnings = Arc::default();
        let listener = Listener(Arc::clone(&warnings), on_warning);
        Self { warnings, _default: subscribe(tracing_subscriber::registry().with(listener)) }
    }

    pub(crate) fn warnings(&self) -> Vec<String> {
        self.warnings.lock().unwrap().clone()
    }
}

/// Sets this thread's subscriber.
pub(crate) fn subscribe(subscriber: impl Subscriber + Send + Sync) -> DefaultGuard {
    // While `tracing` knows just one subscriber, the first thread to reach a call site decides
    // for all whether it is enabled, and that may be another test's, which has none.
    static SECOND: LazyLock<Dispatch> = LazyLock::new(|| Dispatch::new(NoSubscriber::new()));
    LazyLock::force(&SECOND);
    tracing::subscriber::set_default(subscriber)
}

impl<S: Subscriber, F: Fn() + 'static> Layer<S> for Listener<F> {
    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        if *event.metadata().level() == Level::WARN
            && event.metadata().target().starts_with("phasetrace")
        {
            event.record(&mut |field: &Field, value: &dyn Debug| {
                if field.name() == "message" {
                    self.0.lock().unwrap().push(format!("{value:?}"));
                }
            });
            (self.1)();
        }
    }
}
