//! Copies one direction of a connection, a line at a time.
//!
//! Each line is one write, made at once. A client that gets a notification and a response in one
//! read may handle them in the wrong order.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use crate::sources::mcp::Forward;

/// The most that the TypeScript SDK takes. Longer lines pass in pieces.
pub(crate) const LINE_BYTES: usize = 10 << 20;
const BUFFER_BYTES: usize = 64 << 10;
/// How much of each end of a longer line is looked at.
const END_BYTES: usize = 1024;
/// After this long with nothing to read, only a child of the server can be holding its output open.
const SILENCE: Duration = Duration::from_millis(40);

pub(crate) enum Line<'a> {
    Whole(&'a [u8]),
    TooLong { head: &'a [u8], tail: &'a [u8] },
}

pub(crate) trait Observer: Send + 'static {
    fn read(&mut self, line: Line<'_>) -> Forward;
    /// The line is on its way, so time spent now delays it no longer.
    fn passed(&mut self);
    /// The source has ended. The destination is closed next.
    fn ended(&self);
}

pub(crate) struct Relay {
    thread: JoinHandle<()>,
    waiting_since: Arc<Mutex<Option<Instant>>>,
}

impl Relay {
    pub(crate) fn spawn(
        source: impl Read + Send + 'static,
        mut destination: impl Write + Send + 'static,
        mut observer: impl Observer,
    ) -> io::Result<Self> {
        let waiting_since = Arc::default();
        let source =
            BufReader::with_capacity(BUFFER_BYTES, Timed(source, Arc::clone(&waiting_since)));
        // If the destination has closed, so does the source, as it would without us.
        let run =
            move || drop(copy(source, &mut destination, &mut observer).map(|()| observer.ended()));
        Ok(Self { thread: std::thread::Builder::new().spawn(run)?, waiting_since })
    }

    /// Waits until all that a source which has exited had written is passed on, and says whether
    /// that happened in time.
    pub(crate) fn drain(&self, patience: Duration) -> bool {
        let exited = Instant::now();
        let is_silent = |since: Instant| since.max(exited).elapsed() > SILENCE;
        while !self.thread.is_finished() && !self.waiting_since.lock().is_some_and(is_silent) {
            if exited.elapsed() > patience {
                return false;
            }
            std::thread::sleep(Duration::from_millis(1));
        }
        true
    }
}

/// Fails only if the destination does.
fn copy(
    mut source: impl BufRead,
    destination: &mut impl Write,
    observer: &mut impl Observer,
) -> io::Result<()> {
    let mut send = |bytes: &[u8]| destination.write_all(bytes).and_then(|()| destination.flush());
    // Says whether the line is over.
    let mut read = |line: &mut Vec<u8>, most: usize| {
        let count = source.by_ref().take(most as u64).read_until(b'\n', line).unwrap_or(0);
        count < most || line.ends_with(b"\n")
    };
    let mut line = Vec::new();
    loop {
        line.clear();
        line.shrink_to(BUFFER_BYTES);
        match read(&mut line, LINE_BYTES) {
            true if line.is_empty() => return Ok(()),
            true => match observer.read(Line::Whole(&line)) {
                Forward::Unchanged => send(&line)?,
                Forward::Changed(text) => send(text.as_bytes())?,
                Forward::Nothing => {}
            },
            false => {
                let (head, mut sent, mut is_over) = (line[..END_BYTES].to_vec(), 0, false);
                while !is_over {
                    send(&line[sent..])?;
                    line.drain(..line.len() - END_BYTES);
                    (sent, is_over) = (END_BYTES, read(&mut line, BUFFER_BYTES));
                }
                observer.read(Line::TooLong { head: &head, tail: &line[line.len() - END_BYTES..] });
                send(&line[sent..])?;
            }
        }
        observer.passed();
    }
}

/// Notes since when a read has been waiting.
struct Timed<R>(R, Arc<Mutex<Option<Instant>>>);

impl<R: Read> Read for Timed<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        *self.1.lock() = Some(Instant::now());
        let read = self.0.read(buffer);
        *self.1.lock() = None;
        read
    }
}
