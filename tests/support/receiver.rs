//! A loopback OTLP receiver that fails on demand. One port speaks all three protocols.

use std::convert::Infallible;
use std::io::{self, Read};
use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use http::{HeaderMap, Response};
use http_body_util::combinators::BoxBody;
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper::service::service_fn;
use hyper_util::rt::{TokioExecutor, TokioIo};
use hyper_util::server::conn::auto;
use opentelemetry_proto::tonic::collector::metrics::v1::ExportMetricsServiceRequest;
use opentelemetry_proto::tonic::collector::trace::v1::{
    ExportTracePartialSuccess, ExportTraceServiceRequest, ExportTraceServiceResponse,
};
use opentelemetry_proto::tonic::metrics::v1::{AggregationTemporality, metric::Data};
use parking_lot::Mutex;
use prost::Message;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpSocket;
use tokio::runtime::{Builder, Runtime};
use tokio::sync::Notify;
use tokio_rustls::TlsAcceptor;
use tonic::{Code, Status};
use tonic_types::{ErrorDetails, StatusExt};

/// What the receiver does with a request once it has read it.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Behaviour {
    Accept,
    Delay(Duration),
    Hang,
    /// Resets the connection.
    Reset,
    /// Resets it only for requests of more bytes than this.
    ResetAbove(usize),
    /// Is unavailable to every request that holds a span with one of these numbers.
    FailSpans(&'static [u64]),
    /// Is unavailable to so many requests for metrics, and then accepts.
    FailMetrics(usize),
    /// Is unavailable to every second request.
    Flaky,
    /// Answers 200 with this content type and body.
    Say(&'static str, &'static str),
    /// Asks for a pause of so many seconds.
    Throttle(u64),
    /// Refuses requests of more bytes than this.
    CapSize(usize),
    /// Accepts, and claims to have rejected so many spans.
    Reject(i64),
    /// Refuses for good, and quotes the credentials.
    Unauthorized,
    NotFound,
    /// Answers HTTP with this status.
    Status(u16),
    Redirect,
}

#[derive(Clone, Debug)]
pub(crate) struct Request {
    pub(crate) at: Instant,
    pub(crate) path: String,
    pub(crate) headers: HeaderMap,
    pub(crate) gzipped: bool,
    /// The size when decompressed.
    pub(crate) bytes: usize,
    pub(crate) traces: ExportTraceServiceRequest,
    /// The names of the metrics.
    pub(crate) metrics: Vec<String>,
    /// Whether a histogram among them holds deltas.
    pub(crate) deltas: bool,
    pub(crate) accepted: bool,
}

struct State {
    behaviour: Behaviour,
    requests: Vec<Request>,
}

pub(crate) struct Receiver {
    port: u16,
    /// Until it listens, the socket keeps the port and refuses connections.
    socket: Mutex<Option<TcpSocket>>,
    state: Arc<Mutex<State>>,
    runtime: Runtime,
}

impl Receiver {
    pub(crate) fn start(behaviour: Behaviour) -> Self {
        let receiver = Self::down();
        receiver.behave(behaviour);
        receiver.listen(None);
        receiver
    }

    /// Refuses connections until it is told to [`listen`](Self::listen).
    pub(crate) fn down() -> Self {
        let socket = TcpSocket::new_v4().unwrap();
        socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
        let state = State { behaviour: Behaviour::Accept, requests: Vec::new() };
        Self {
            port: socket.local_addr().unwrap().port(),
            socket: Mutex::new(Some(socket)),
            state: Arc::new(Mutex::new(state)),
            runtime: Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap(),
        }
    }

    pub(crate) fn listen(&self, tls: Option<TlsAcceptor>) {
        let _entered = self.runtime.enter();
        let listener = self.socket.lock().take().unwrap().listen(128).unwrap();
        let state = Arc::clone(&self.state);
        tokio::spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                // Dropping the stream then resets the connection.
                stream.set_zero_linger().unwrap();
                stream.set_nodelay(true).unwrap();
                let (state, tls) = (Arc::clone(&state), tls.clone());
                tokio::spawn(async move {
                    match tls {
                        Some(tls) => serve(tls.accept(stream).await?, state).await,
                        None => serve(stream, state).await,
                    }
                    io::Result::Ok(())
                });
            }
        });
    }

    pub(crate) fn url(&self) -> String {
        format!("http://127.0.0.1:{}", self.port)
    }

    pub(crate) fn behave(&self, behaviour: Behaviour) {
        self.state.lock().behaviour = behaviour;
    }

    pub(crate) fn requests(&self) -> Vec<Request> {
        self.state.lock().requests.clone()
    }

    /// The numbers that the accepted spans are named by, sorted, with any repeats.
    pub(crate) fn accepted(&self) -> Vec<u64> {
        let requests = self.requests().into_iter().filter(|request| request.accepted);
        let mut numbers: Vec<_> = requests.flat_map(|request| numbers(&request.traces)).collect();
        numbers.sort_unstable();
        numbers
    }
}

/// The numbers that a request's spans are named by.
pub(crate) fn numbers(request: &ExportTraceServiceRequest) -> Vec<u64> {
    let scopes = request.resource_spans.iter().flat_map(|resource| &resource.scope_spans);
    scopes.flat_map(|scope| &scope.spans).map(|span| span.name.parse().unwrap()).collect()
}

/// Waits for another thread to make `condition` true.
#[track_caller]
pub(crate) fn eventually(condition: impl Fn() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(30);
    while !condition() {
        assert!(Instant::now() < deadline, "the condition never came true");
        std::thread::sleep(Duration::from_millis(5));
    }
}

type Answer = Response<BoxBody<Bytes, Infallible>>;

async fn serve(
    stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    state: Arc<Mutex<State>>,
) {
    let reset = Arc::new(Notify::new());
    let service = service_fn(|request| answer(request, Arc::clone(&state), Arc::clone(&reset)));
    let server = auto::Builder::new(TokioExecutor::new());
    tokio::select! {
        _ = server.serve_connection(TokioIo::new(stream), service) => {}
        () = reset.notified() => {}
    }
}

async fn answer(
    request: http::Request<Incoming>,
    state: Arc<Mutex<State>>,
    reset: Arc<Notify>,
) -> hyper::Result<Answer> {
    let (head, body) = request.into_parts();
    let dialect = Dialect::of(&head.headers);
    let mut request = dialect.read(&head, body.collect().await?.to_bytes());
    let (behaviour, earlier, earlier_metrics) = {
        let State { behaviour, requests } = &*state.lock();
        (*behaviour, requests.len(), requests.iter().filter(|r| !r.metrics.is_empty()).count())
    };
    let behaviour = match behaviour {
        Behaviour::FailSpans(bad) if !numbers(&request.traces).iter().any(|n| bad.contains(n)) => {
            Behaviour::Accept
        }
        Behaviour::FailMetrics(times) if request.metrics.is_empty() || earlier_metrics >= times => {
            Behaviour::Accept
        }
        Behaviour::Flaky if earlier % 2 == 1 => Behaviour::Accept,
        Behaviour::CapSize(cap) | Behaviour::ResetAbove(cap) if request.bytes <= cap => {
            Behaviour::Accept
        }
        behaviour => behaviour,
    };
    request.accepted = matches!(behaviour, Behaviour::Accept | Behaviour::Delay(_));
    state.lock().requests.push(request);

    Ok(match behaviour {
        Behaviour::Accept => dialect.success(None),
        Behaviour::Delay(delay) => {
            tokio::time::sleep(delay).await;
            dialect.success(None)
        }
        Behaviour::Hang => std::future::pending().await,
        Behaviour::Reset | Behaviour::ResetAbove(_) => {
            reset.notify_one();
            std::future::pending().await
        }
        Behaviour::FailSpans(_) | Behaviour::FailMetrics(_) | Behaviour::Flaky => {
            dialect.failure(503, Status::unavailable("try later"))
        }
        Behaviour::Say(content_type, body) => {
            let head = Response::builder().header("content-type", content_type);
            head.body(Full::from(body).boxed()).unwrap()
        }
        Behaviour::Throttle(seconds) => {
            let details = ErrorDetails::with_retry_info(Some(Duration::from_secs(seconds)));
            let status = Status::with_error_details(Code::ResourceExhausted, "slow down", details);
            let mut answer = dialect.failure(429, status);
            answer.headers_mut().insert("retry-after", seconds.into());
            answer
        }
        Behaviour::CapSize(_) => dialect
            .failure(413, Status::resource_exhausted("grpc: received message larger than max")),
        Behaviour::Reject(rejected_spans) => dialect.success(Some(ExportTracePartialSuccess {
            rejected_spans,
            error_message: "too old".into(),
        })),
        Behaviour::Unauthorized => {
            let credentials = head.headers["authorization"].to_str().unwrap();
            let token = credentials.trim_start_matches("Bearer ");
            dialect.failure(
                401,
                Status::unauthenticated(format!("bad token {token} for {}", head.uri)),
            )
        }
        Behaviour::NotFound => dialect.failure(404, Status::unimplemented("unknown service")),
        Behaviour::Status(status) => dialect.failure(status, Status::internal("no")),
        Behaviour::Redirect => {
            let mut answer = dialect.failure(307, Status::unknown("moved"));
            answer.headers_mut().insert("location", "/elsewhere".parse().unwrap());
            answer
        }
    })
}

#[derive(Clone, Copy, PartialEq)]
enum Dialect {
    Protobuf,
    Json,
    Grpc,
}

impl Dialect {
    fn of(headers: &HeaderMap) -> Self {
        let all = [Self::Protobuf, Self::Json, Self::Grpc];
        all.into_iter().find(|dialect| headers["content-type"] == dialect.content_type()).unwrap()
    }

    fn content_type(self) -> &'static str {
        match self {
            Self::Protobuf => "application/x-protobuf",
            Self::Json => "application/json",
            Self::Grpc => "application/grpc",
        }
    }

    fn read(self, head: &http::request::Parts, body: Bytes) -> Request {
        let (gzipped, mut body) = match self {
            Self::Grpc => (body[0] == 1, body[5..].to_vec()),
            _ => (head.headers.contains_key("content-encoding"), body.to_vec()),
        };
        if gzipped {
            let compressed = std::mem::take(&mut body);
            flate2::read::GzDecoder::new(&compressed[..]).read_to_end(&mut body).unwrap();
        }
        let path = head.uri.path().to_owned();
        let (traces, metrics) = if path.contains("metrics") {
            (Default::default(), self.decode::<ExportMetricsServiceRequest>(&body))
        } else {
            (self.decode(&body), Default::default())
        };
        let scopes =
            metrics.resource_metrics.into_iter().flat_map(|resource| resource.scope_metrics);
        let metrics: Vec<_> = scopes.flat_map(|scope| scope.metrics).collect();
        let deltas = metrics.iter().any(|metric| {
            matches!(&metric.data, Some(Data::Histogram(histogram))
                if histogram.aggregation_temporality() == AggregationTemporality::Delta)
        });
        Request {
            at: Instant::now(),
            path,
            headers: head.headers.clone(),
            gzipped,
            bytes: body.len(),
            traces,
            metrics: metrics.into_iter().map(|metric| metric.name).collect(),
            deltas,
            accepted: false,
        }
    }

    fn decode<T: Message + Default + serde::de::DeserializeOwned>(self, body: &[u8]) -> T {
        match self {
            Self::Json => serde_json::from_slice(body).unwrap(),
            _ => T::decode(body).unwrap(),
        }
    }

    fn success(self, partial_success: Option<ExportTracePartialSuccess>) -> Answer {
        let response = ExportTraceServiceResponse { partial_success };
        let body = match self {
            Self::Protobuf => Full::from(response.encode_to_vec()).boxed(),
            Self::Json => Full::from(serde_json::to_vec(&response).unwrap()).boxed(),
            Self::Grpc => {
                let length = u32::try_from(response.encoded_len()).unwrap().to_be_bytes();
                let frame = [&[0][..], &length, &response.encode_to_vec()].concat();
                let mut trailers = HeaderMap::new();
                trailers.insert("grpc-status", 0.into());
                Full::from(frame).with_trailers(std::future::ready(Some(Ok(trailers)))).boxed()
            }
        };
        Response::builder().header("content-type", self.content_type()).body(body).unwrap()
    }

    fn failure(self, http_status: u16, status: Status) -> Answer {
        let message = status.message().to_owned();
        let body = match self {
            Self::Protobuf => tonic_types::Status { message, ..Default::default() }.encode_to_vec(),
            Self::Json => serde_json::json!({ "message": message }).to_string().into(),
            Self::Grpc => return status.into_http(),
        };
        let head =
            Response::builder().status(http_status).header("content-type", self.content_type());
        head.body(Full::from(body).boxed()).unwrap()
    }
}
