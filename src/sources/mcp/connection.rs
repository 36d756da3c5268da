//! What both the forwarding and the recording of one connection go by.

use super::request::Request;
use crate::model::names::{MADE_UP_CALL, MADE_UP_RUN};

#[derive(Clone)]
pub(crate) struct Connection {
    run_id: Option<String>,
    session_id: String,
    /// Random. Our progress tokens and call ids begin with it.
    pub(super) prefix: String,
    /// The value of `network.transport`.
    pub(super) transport: &'static str,
}

impl Connection {
    /// `run_id` beats any that the client gives, and `session_id` is for calls whose client gives none.
    pub(crate) fn new(
        transport: &'static str,
        run_id: Option<String>,
        session_id: Option<String>,
    ) -> Self {
        let random = format!("{:016x}", fastrand::u64(..));
        let session_id = session_id.unwrap_or_else(|| format!("{MADE_UP_RUN}{random}"));
        Self { run_id, session_id, prefix: format!("{MADE_UP_CALL}{random}-"), transport }
    }

    pub(super) fn run_of(&self, request: &Request<'_>) -> String {
        self.run_id.clone().or_else(|| request.run_id()).unwrap_or_else(|| self.session_id.clone())
    }
}
