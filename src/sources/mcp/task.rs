//! Tasks: calls that go on after their response, and whose status the client then asks for.

use std::time::{Duration, SystemTime};

use serde_json::Map;
use xxhash_rust::xxh3::xxh3_64;

use super::call::Call;
use super::json::Object;
use super::naming::Namer;
use crate::Failure;
use crate::model::event::Outcome;
use crate::model::event::time::timestamp;
use crate::pairing::intake::End;

/// What the delays of a pipe and a scheduler may add to a time.
const JITTER: Duration = Duration::from_millis(50);

/// An end that is known only to lie between two polls is exact enough if they are closer than this,
/// or than a twentieth of the call.
const CLOSE_POLLS: Duration = Duration::from_millis(100);

const MAX_ANSWERS: usize = 256;

/// What is known of a call's task. Its times are markers of the call.
#[derive(Default)]
pub(super) struct Task {
    pub(super) has_begun: bool,
    /// When it was made, which is what the server's own times count from.
    created_at: Duration,
    /// When the client asked for the status or the result that has yet to come.
    pub(super) asked_at: Option<Duration>,
    /// When a status last showed it under way.
    under_way_at: Duration,
    /// It is repeated by every poll.
    message: Option<String>,
    /// Digests of the keys of the questions that are answered. A stale poll may ask them again.
    answered: Vec<u64>,
    /// How and when it ended, while its result may still be fetched.
    pub(super) ended: Option<(End, Duration)>,
    /// When we learned of that.
    pub(super) end_seen_at: Duration,
}

impl Task {
    /// Takes the response that says that the call has become a task.
    pub(super) fn begin(&mut self, status: &Object<'_>, seen: Duration) {
        self.has_begun = true;
        self.created_at = seen.saturating_sub(age(status).unwrap_or_default());
    }

    /// A server only acknowledges a request to cancel, and the client need not ask again.
    pub(super) fn presume_cancelled(&mut self, at: Duration) {
        if self.ended.is_none() {
            (self.ended, self.end_seen_at) = (Some((Ok(Outcome::Cancelled), at)), at);
        }
    }

    /// The server has said more, so it may not have obeyed.
    pub(super) fn forget_presumed_end(&mut self) -> Option<Duration> {
        self.ended.take_if(|(end, _)| matches!(end, Ok(Outcome::Cancelled))).map(|(_, at)| at)
    }

    pub(super) fn note_answers(&mut self, answers: &Object<'_>) {
        if self.has_begun {
            self.answered.splice(..0, answers.members().map(|(key, _)| xxh3_64(key.as_bytes())));
            self.answered.truncate(MAX_ANSWERS);
        }
    }

    pub(super) fn is_answered(&self, key: &str) -> bool {
        self.answered.contains(&xxh3_64(key.as_bytes()))
    }
}

/// How old the task was at its latest change, by the server's clock.
fn age(status: &Object<'_>) -> Option<Duration> {
    let time = |key| -> Option<SystemTime> { timestamp(&status.get(key).text()?).ok() };
    time("lastUpdatedAt")?.duration_since(time("createdAt")?).ok()
}

impl Call {
    /// Marks the call `unverified` if its `end` is merely the time at which the client asked, long
    /// after it last did. Some servers stamp a status with the time of each poll.
    pub(super) fn check_end_between_polls(&mut self, end: Duration, seen: Duration) {
        let Some(asked) = self.task.asked_at.take() else { return };
        let is_time_of_asking = end + JITTER >= asked && seen <= asked + 5 * JITTER;
        if is_time_of_asking
            && asked.saturating_sub(self.task.under_way_at) > CLOSE_POLLS.max(end / 20)
        {
            self.span.set_unverified();
        }
    }

    /// Takes a task's status. Returns the call's end, if nothing more is to be learned of it.
    pub(super) fn take_status(
        &mut self,
        status: &Object<'_>,
        namer: Option<&mut Namer>,
        seen: Duration,
    ) -> Option<(End, Duration)> {
        // A poll is late, but the server's own clock tells when it happened.
        let age = age(status);
        let updated = age.map_or(seen, |age| self.task.created_at.saturating_add(age).min(seen));
        // Some servers never change the time.
        let mut at = if age == Some(Duration::ZERO) { seen } else { updated };
        let (state, message) = (status.get("status").text()?, status.get("statusMessage").text());
        let asked_to_stop = self.task.forget_presumed_end().filter(|_| state == "cancelled");
        match &*state {
            "working" | "input_required" => {
                (self.task.under_way_at, self.task.asked_at) = (seen, None)
            }
            _ if self.task.ended.is_some() => {}
            _ if let Some(asked) = asked_to_stop => at = at.min(asked),
            _ => self.check_end_between_polls(at, seen),
        }
        if state != "input_required" {
            self.stop_waiting(None, &Ok(Outcome::Completed), None, at);
        }
        let (result, error) = (status.get("result").object(), status.get("error").object());
        let end = match &*state {
            "cancelled" => return Some((Ok(Outcome::Cancelled), at)),
            "completed" | "failed" if !result.is_empty() || !error.is_empty() => {
                return Some((self.end_from_response(&result, &error), at));
            }
            "completed" => Ok(Outcome::Completed),
            "failed" => {
                Err(Failure::new(message.unwrap_or_default()).with_error_type("task_failed"))
            }
            "input_required" => {
                self.wait_for_input(status, at);
                return None;
            }
            _ if self.task.ended.is_some() => return None,
            _ => {
                let earlier = std::mem::replace(&mut self.task.message, message.clone());
                if let Some(message) = message.filter(|it| Some(it) != earlier.as_ref()) {
                    self.progress(
                        Map::from_iter([("message".into(), message.into())]),
                        namer,
                        updated,
                    );
                }
                return None;
            }
        };
        if self.task.ended.is_none() {
            (self.task.ended, self.task.end_seen_at) = (Some((end, at)), seen);
        }
        None
    }
}
