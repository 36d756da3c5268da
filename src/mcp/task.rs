//! Tasks: calls that go on after their response, and whose status the client then asks for.

use std::time::{Duration, SystemTime};

use serde_json::Map;

use super::call::Call;
use super::json::Object;
use super::naming::Namer;
use crate::Failure;
use crate::event::Outcome;
use crate::event::time::timestamp;
use crate::intake::End;

/// What is known of a call's task.
#[derive(Default)]
pub(super) struct Task {
    pub(super) has_begun: bool,
    /// The start of the call's latest round, from which the task's times count.
    pub(super) origin: Duration,
    /// It is repeated by every poll.
    message: Option<String>,
    /// How and when it ended, while its result may still be fetched.
    pub(super) ended: Option<(End, Duration)>,
    /// When we learned of that.
    pub(super) end_seen_at: Duration,
}

impl Call {
    /// Takes a task's status. Returns the call's end, if nothing more is to be learned of it.
    pub(super) fn take_status(
        &mut self,
        status: &Object<'_>,
        namer: Option<&mut Namer>,
        seen: Duration,
    ) -> Option<(End, Duration)> {
        // A poll is late, but the server's own clock tells when it happened.
        let time = |key| -> Option<SystemTime> { timestamp(&status.get(key).text()?).ok() };
        let age = || time("lastUpdatedAt")?.duration_since(time("createdAt")?).ok();
        let updated = age().map_or(seen, |age| self.task.origin.saturating_add(age).min(seen));
        // Some servers never change the time.
        let at = if age() == Some(Duration::ZERO) { seen } else { updated };
        let (state, message) = (status.get("status").text()?, status.get("statusMessage").text());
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
