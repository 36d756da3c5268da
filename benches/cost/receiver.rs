//! An OTLP/HTTP receiver on loopback that only counts, so that it takes little of the machine.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use bytes::Bytes;
use http_body_util::{BodyExt, Empty};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Request, Response};
use hyper_util::rt::TokioIo;
use prost::Message;
use tokio::net::TcpSocket;
use tokio::sync::Notify;

/// A request holds its resources, and those their scopes and spans, in field 1 or 2.
#[derive(Message)]
struct Export {
    #[prost(message, repeated, tag = "1")]
    resources: Vec<Resource>,
}

#[derive(Message)]
struct Resource {
    #[prost(message, repeated, tag = "2")]
    scopes: Vec<Scope>,
}

#[derive(Message)]
struct Scope {
    #[prost(bytes = "bytes", repeated, tag = "2")]
    spans: Vec<Bytes>,
}

pub(crate) struct Receiver {
    pub(crate) url: String,
    spans: Arc<AtomicUsize>,
    up: Arc<Notify>,
}

impl Receiver {
    /// Refuses connections for `down`, and then answers each request after `latency`.
    pub(crate) fn start(down: Duration, latency: Duration) -> Self {
        let socket = TcpSocket::new_v4().unwrap();
        socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
        let receiver = Self {
            url: format!("http://{}", socket.local_addr().unwrap()),
            spans: Arc::default(),
            up: Arc::default(),
        };
        let (spans, up) = (Arc::clone(&receiver.spans), Arc::clone(&receiver.up));
        let serve = async move {
            let _ = tokio::time::timeout(down, up.notified()).await;
            let listener = socket.listen(128).unwrap();
            while let Ok((stream, _)) = listener.accept().await {
                stream.set_nodelay(true).unwrap();
                let spans = Arc::clone(&spans);
                let service =
                    service_fn(move |request| answer(request, Arc::clone(&spans), latency));
                tokio::spawn(http1::Builder::new().serve_connection(TokioIo::new(stream), service));
            }
        };
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        std::thread::spawn(move || runtime.block_on(serve));
        receiver
    }

    /// Refuses connections until it is told to come up.
    pub(crate) fn down() -> Self {
        Self::start(Duration::MAX, Duration::ZERO)
    }

    pub(crate) fn come_up(&self) {
        self.up.notify_one();
    }

    pub(crate) fn spans(&self) -> usize {
        self.spans.load(Ordering::Relaxed)
    }
}

async fn answer(
    request: Request<Incoming>,
    spans: Arc<AtomicUsize>,
    latency: Duration,
) -> hyper::Result<Response<Empty<Bytes>>> {
    let is_traces = request.uri().path() == "/v1/traces";
    let body = request.into_body().collect().await?.to_bytes();
    if is_traces {
        let scopes = Export::decode(body)
            .unwrap()
            .resources
            .into_iter()
            .flat_map(|resource| resource.scopes);
        spans.fetch_add(scopes.map(|scope| scope.spans.len()).sum(), Ordering::Relaxed);
    }
    tokio::time::sleep(latency).await;
    Ok(Response::default())
}
