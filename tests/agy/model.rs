//! A model on loopback that speaks enough of the Gemini API to follow a script.

use std::collections::{HashMap, VecDeque};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use agy_bridge::GeminiConfig;
use serde_json::{Value, json};

/// A reply that calls these tools, each with its arguments.
pub(crate) fn calls<const N: usize>(calls: [(&str, Value); N]) -> Value {
    let parts = calls.map(|(name, args)| json!({"functionCall": {"name": name, "args": args}}));
    reply(&parts)
}

/// A reply in words, which ends the turn.
pub(crate) fn says(text: &str) -> Value {
    reply(&[json!({"text": text})])
}

fn reply(parts: &[Value]) -> Value {
    json!({
        "candidates": [{"content": {"role": "model", "parts": parts}, "finishReason": "STOP"}],
        "usageMetadata": {
            "promptTokenCount": 100, "cachedContentTokenCount": 40, "candidatesTokenCount": 7,
            "thoughtsTokenCount": 3, "totalTokenCount": 110,
        },
    })
}

/// The replies that each prompt has left.
type Script = HashMap<String, VecDeque<Value>>;

#[derive(Clone, Default)]
pub(crate) struct Model {
    script: Arc<Mutex<Script>>,
    pub(crate) requests: Arc<Mutex<Vec<Value>>>,
}

impl Model {
    /// Gives these replies in turn to the conversation that holds `prompt`, and then says "done".
    pub(crate) fn on(&self, prompt: &str, replies: impl IntoIterator<Item = Value>) {
        let mut script = self.script.lock().unwrap();
        script.insert(prompt.to_owned(), replies.into_iter().collect());
    }

    /// Serves until the process ends, and says how to reach it.
    pub(crate) fn serve(&self) -> io::Result<GeminiConfig> {
        let listener = TcpListener::bind("127.0.0.1:0")?;
        let base_url = format!("http://{}", listener.local_addr()?);
        let model = self.clone();
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                // The harness hangs up when a turn is cancelled.
                let _ = model.answer(&stream);
            }
        });
        Ok(GeminiConfig {
            api_key: Some("unused".into()),
            base_url: Some(base_url),
            ..GeminiConfig::default()
        })
    }

    fn answer(&self, mut stream: &TcpStream) -> io::Result<()> {
        let request = read_request(stream)?;
        let reply = self.next_reply(&request);
        self.requests.lock().unwrap().push(request);
        let (status, body) = match reply["error"]["code"].as_u64() {
            Some(status) => (status, reply.to_string()),
            None => (200, format!("data: {reply}\n\n")),
        };
        let length = body.len();
        write!(
            stream,
            "HTTP/1.1 {status} Scripted\r\nconnection: close\r\ncontent-length: {length}\r\n\r\n{body}"
        )
    }

    fn next_reply(&self, request: &Value) -> Value {
        let messages = request["contents"].as_array().into_iter().flatten();
        let texts: String = messages
            .flat_map(|message| message["parts"].as_array().into_iter().flatten())
            .filter_map(|part| part["text"].as_str())
            .collect();
        let mut script = self.script.lock().unwrap();
        let latest = script
            .iter_mut()
            .filter_map(|(prompt, replies)| Some((texts.rfind(prompt)?, replies)))
            .max_by_key(|(position, _)| *position);
        latest.and_then(|(_, replies)| replies.pop_front()).unwrap_or_else(|| says("done"))
    }
}

fn read_request(stream: &TcpStream) -> io::Result<Value> {
    let mut reader = BufReader::new(stream);
    let mut length = 0;
    for line in reader.by_ref().lines() {
        let line = line?.to_ascii_lowercase();
        match line.strip_prefix("content-length:") {
            Some(value) => length = value.trim().parse().map_err(io::Error::other)?,
            None if line.is_empty() => break,
            None => {}
        }
    }
    Ok(serde_json::from_reader(reader.take(length))?)
}
