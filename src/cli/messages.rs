//! Writes to standard error on a thread of its own, so that a full pipe blocks nothing else.

use std::io::Write;
use std::sync::mpsc::{self, SyncSender};
use std::time::Duration;

use crate::record::export::survive_file_size_limit;

/// Past this many lines that nobody reads, later ones are dropped.
const MAX_WAITING: usize = 256;

enum Message {
    Line(String),
    /// Its sender is dropped once all before it is written.
    Flush(#[expect(dead_code, reason = "only its drop matters")] mpsc::Sender<()>),
}

pub(super) struct Messages(SyncSender<Message>);

impl Messages {
    pub(super) fn start() -> Self {
        let (sender, messages) = mpsc::sync_channel(MAX_WAITING);
        let write = move || {
            survive_file_size_limit();
            for message in messages {
                if let Message::Line(line) = message {
                    // With standard error gone, there is nobody to tell.
                    let _ = anstream::stderr().write_all(line.as_bytes());
                }
            }
        };
        // Without a thread, the messages are dropped.
        let _ = std::thread::Builder::new().spawn(write);
        Self(sender)
    }

    pub(super) fn send(&self, line: String) {
        let _ = self.0.try_send(Message::Line(line));
    }

    pub(super) fn flush(&self, timeout: Duration) {
        let (sender, written) = mpsc::channel();
        let _ = self.0.try_send(Message::Flush(sender));
        let _ = written.recv_timeout(timeout);
    }
}
