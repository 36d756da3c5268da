//! Messages that have been passed on, and not yet recorded.
//!
//! The main thread records many at once, which takes a fraction of the time and holds up no relay.

use std::time::Instant;

use super::relay::LINE_BYTES;
use crate::sources::mcp::{Additions, Session};

/// Past this, which no one line reaches, a relay records them itself before it reads on.
const MAX_BYTES: usize = LINE_BYTES + (1 << 20);

pub(super) enum Message {
    Client(Vec<u8>, Option<Additions>),
    Server(Vec<u8>),
    /// The two ends of a server's line that was too long to hold.
    TooLong([Vec<u8>; 2]),
}

#[derive(Default)]
pub(super) struct Backlog {
    pub(super) messages: Vec<(Message, Instant)>,
    bytes: usize,
}

impl Backlog {
    pub(super) fn push(&mut self, message: Message, at: Instant) {
        let (Message::Client(text, _) | Message::Server(text) | Message::TooLong([text, _])) =
            &message;
        self.bytes += size_of::<Message>() + text.len();
        self.messages.push((message, at));
    }

    pub(super) fn is_full(&self) -> bool {
        self.bytes > MAX_BYTES
    }
}

impl Message {
    pub(super) fn record(&self, session: &mut Session, at: Instant) {
        let text = String::from_utf8_lossy;
        match self {
            Self::Client(line, added) => session.client_sent(&text(line), added.as_ref(), at),
            Self::Server(line) => session.server_sent(&text(line), at),
            Self::TooLong([head, tail]) => {
                session.server_sent_long_line(&text(head), &text(tail), at);
            }
        }
    }
}
