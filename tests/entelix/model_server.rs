//! A model on loopback that gives scripted replies, piece by piece.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;
use std::time::Duration;

use entelix_core::auth::ApiKeyProvider;
use entelix_core::transports::DirectTransport;
use serde_json::Value;

/// The wait before each piece of a reply.
pub(crate) const PAUSE: Duration = Duration::from_millis(20);

pub(crate) struct Reply {
    pub(crate) status: u16,
    pub(crate) pieces: Vec<String>,
    /// Whether it then waits for the client to hang up.
    pub(crate) hangs: bool,
}

impl Reply {
    pub(crate) fn json(status: u16, body: Value) -> Self {
        Self { status, pieces: vec![body.to_string()], hangs: false }
    }

    /// Server-sent events, each named by its `type`.
    pub(crate) fn events(events: &[Value]) -> Self {
        let event =
            |data: &Value| format!("event: {}\ndata: {data}\n\n", data["type"].as_str().unwrap());
        Self { status: 200, pieces: events.iter().map(event).collect(), hangs: false }
    }

    fn send(self, mut stream: TcpStream) -> std::io::Result<()> {
        let mut request = BufReader::new(stream.try_clone()?);
        let head = request.by_ref().lines().map_while(Result::ok).take_while(|it| !it.is_empty());
        let length = head.filter_map(|it| it.strip_prefix("content-length: ")?.parse().ok()).last();
        request.read_exact(&mut vec![0; length.unwrap_or(0)])?;
        if !self.pieces.is_empty() {
            write!(stream, "HTTP/1.1 {} Scripted\r\nconnection: close\r\n\r\n", self.status)?;
        }
        for piece in self.pieces {
            std::thread::sleep(PAUSE);
            stream.write_all(piece.as_bytes())?;
        }
        if self.hangs {
            request.read_to_end(&mut Vec::new())?;
        }
        Ok(())
    }
}

/// A transport to a server that gives these replies in turn.
pub(crate) fn serving<const N: usize>(replies: [Reply; N]) -> DirectTransport {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for (reply, stream) in replies.into_iter().zip(listener.incoming().flatten()) {
            // The client may hang up early.
            let _ = reply.send(stream);
        }
    });
    DirectTransport::new(url, Arc::new(ApiKeyProvider::anthropic("unused"))).unwrap()
}
