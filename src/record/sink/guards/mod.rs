//! Guards, for hosts that have no events of their own.

mod call;
mod model;
mod phase;
mod run;

pub use self::call::{CallGuard, Phases};
pub use self::model::ModelGuard;
pub use self::phase::PhaseGuard;
pub use self::run::RunGuard;
use crate::Failure;
use crate::model::event::Outcome;
use crate::pairing::intake::End;

fn end_of<T>(result: Result<T, impl Into<Failure>>) -> End {
    result.map(|_| Outcome::Completed).map_err(Into::into)
}

fn end_on_drop() -> End {
    if std::thread::panicking() { Err(Failure::panic()) } else { Ok(Outcome::Cancelled) }
}

/// The methods that all guards share. A guard brings `ended: bool`, `context` and `report`.
macro_rules! guard_methods {
    ($guard:ident) => {
        impl $guard {
            /// Ends the span as `completed`.
            pub fn complete(self) {
                self.end($crate::model::event::Outcome::Completed);
            }

            /// Ends the span as `failed`.
            pub fn fail(mut self, failure: impl Into<super::Failure>) {
                self.end_once(Err(failure.into()));
            }

            /// Ends the span with any outcome.
            pub fn end(mut self, outcome: $crate::model::event::Outcome) {
                self.end_once(Ok(outcome));
            }

            /// Makes the span current on this thread while the result lives, so that `tracing`
            /// spans nest under it. Across an `.await`, use [`scope_async`](Self::scope_async).
            pub fn enter(&self) -> opentelemetry::ContextGuard {
                self.context().attach()
            }

            /// The span's W3C `traceparent`, for a subprocess, a request, or a host that uses
            /// another version of OpenTelemetry.
            pub fn traceparent(&self) -> Option<String> {
                $crate::traceparent(&self.context())
            }

            /// Runs `work` inside the span, and ends the span by its result. The error is anything
            /// that implements `Display`, or a [`Failure`](crate::Failure).
            pub fn scope<T, E>(mut self, work: impl FnOnce(&Self) -> Result<T, E>) -> Result<T, E>
            where
                for<'e> &'e E: Into<super::Failure>,
            {
                let result = {
                    let _entered = self.enter();
                    work(&self)
                };
                self.end_once(super::end_of(result.as_ref()));
                result
            }

            /// Awaits `work` inside the span, and ends the span by its result.
            pub async fn scope_async<T, E>(
                mut self,
                work: impl AsyncFnOnce(&Self) -> Result<T, E>,
            ) -> Result<T, E>
            where
                for<'e> &'e E: Into<super::Failure>,
            {
                use opentelemetry::context::FutureExt;
                let result = work(&self).with_context(self.context()).await;
                self.end_once(super::end_of(result.as_ref()));
                result
            }

            fn end_once(&mut self, end: super::End) {
                if !std::mem::replace(&mut self.ended, true) {
                    self.report(end);
                }
            }
        }

        impl Drop for $guard {
            fn drop(&mut self) {
                if !self.ended {
                    self.end_once(super::end_on_drop());
                }
            }
        }
    };
}

use guard_methods;
