//! Takes in how something ends, and why it has failed.

use std::mem::take;

use xxhash_rust::xxh3::xxh3_64;

use super::{Detail, End, Failure, Input, Intake, Owner, input};
use crate::model::event::Outcome;
use crate::pairing::scrub::Secret;
use crate::pairing::timeline::{CallName, Change, Ending, ErrorReport, Name};
use crate::util::clock::Nanos;

impl Intake {
    /// Reads the fields that all end events share.
    pub(super) fn ending(
        &self,
        detail: &mut Detail,
        owner: Owner<'_>,
        outcome: Option<Outcome>,
        error: Option<String>,
        error_type: Option<String>,
    ) -> Ending {
        let implied = if error.is_some() { Outcome::Failed } else { Outcome::Completed };
        match outcome.unwrap_or(implied) {
            Outcome::Failed => {
                let failure = Failure { error_type, ..Failure::new(error.unwrap_or_default()) };
                Ending::failed(self.describe_failure(detail, failure, owner, &[]))
            }
            other => other.into(),
        }
    }

    /// The end of a call that pairs by identity, with the detail that it has `gathered`.
    pub(crate) fn guarded_end(
        &self,
        call: CallName,
        end: End,
        gathered: &mut Detail,
        secrets: &[Secret],
        length: Nanos,
    ) -> Input {
        let length = Some(length);
        let (change, mut detail) = match end {
            Ok(outcome) => (
                Change::CallEnd { call, ending: outcome.into(), message_digest: None, length },
                Detail::default(),
            ),
            Err(failure) => {
                let (error, detail) =
                    self.error(call, failure.or_kind_in(gathered), secrets, length);
                (Change::Error(error), detail)
            }
        };
        detail.absorb(gathered, self.policy.limits.metadata_keys);
        input(None, change, detail)
    }

    /// How a phase of such a call ends. A failure's message and metadata go into `detail`.
    pub(crate) fn phase_ending(
        &self,
        detail: &mut Detail,
        end: End,
        call: &CallName,
        secrets: &[Secret],
    ) -> Ending {
        match end {
            Ok(outcome) => outcome.into(),
            Err(failure) => {
                let failure = failure.or_kind_in(detail);
                Ending::failed(self.describe_failure(detail, failure, call.into(), secrets))
            }
        }
    }

    /// The failure of a call that is known by its run and its id.
    pub(super) fn error(
        &self,
        call: CallName,
        failure: Failure,
        secrets: &[Secret],
        length: Option<Nanos>,
    ) -> (ErrorReport, Detail) {
        let mut detail = Detail::default();
        let message_digest = xxh3_64(failure.message.as_bytes());
        let error_type = self.describe_failure(&mut detail, failure, (&call).into(), secrets);
        detail.texts().error_metadata = take(&mut detail.metadata);
        (
            ErrorReport {
                call,
                run_known: true,
                id_known: true,
                error_type,
                message_digest,
                length,
            },
            detail,
        )
    }

    /// Puts a failure's message and metadata into `detail`, and returns its type.
    pub(crate) fn describe_failure(
        &self,
        detail: &mut Detail,
        failure: Failure,
        owner: Owner<'_>,
        secrets: &[Secret],
    ) -> Name {
        let secrets = self.known_secrets.of_call_and_run(owner, secrets);
        let error_type =
            self.policy.error_type(detail, failure.error_type, &failure.metadata, &secrets);
        self.policy.add_message(detail, failure.message, &secrets);
        self.policy.add_metadata(detail, failure.metadata, &secrets);
        error_type
    }
}
