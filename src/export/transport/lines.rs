//! Writes requests to a file or a pipe, one a line.

use std::io::{self, Write};
use std::sync::Arc;

use bytes::Bytes;
use parking_lot::Mutex;

use super::{Reply, ReplyKind};

pub(super) struct Lines(Arc<Mutex<Output>>);

struct Output {
    writer: Box<dyn Write + Send>,
    /// Whether a failed write may have left part of a line, which must not spoil the next one.
    torn: bool,
}

impl Lines {
    pub(super) fn new(writer: Box<dyn Write + Send>) -> Self {
        Self(Arc::new(Mutex::new(Output { writer, torn: false })))
    }

    pub(super) async fn send(&self, line: Bytes) -> Reply {
        let output = Arc::clone(&self.0);
        // A pipe can block for ever, and the worker has to keep packing spans meanwhile.
        match tokio::task::spawn_blocking(move || output.lock().write_line(&line)).await {
            Ok(Ok(())) => Reply::accepted(0, ""),
            Ok(Err(error)) => Reply::new(ReplyKind::Refused, format!("cannot write: {error}")),
            Err(_) => Reply::new(ReplyKind::Refused, "the writer panicked"),
        }
    }
}

impl Output {
    fn write_line(&mut self, line: &[u8]) -> io::Result<()> {
        if std::mem::replace(&mut self.torn, true) {
            self.writer.write_all(b"\n")?;
        }
        // One write, so that processes appending to the same file do not mix their lines.
        self.writer.write_all(&[line, b"\n"].concat())?;
        self.torn = false;
        self.writer.flush()
    }
}
