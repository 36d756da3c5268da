//! What the recorder answers, to good requests and to bad ones.

use std::io::{Read, Write};
use std::net::TcpStream;

use flate2::write::GzEncoder;
use http_body_util::{BodyExt, Full};
use prost::Message;
use serde_json::json;

use super::Recorder;
use crate::support::PATIENCE;
use crate::support::command::{Feed, SAMPLE, phasetrace};
use crate::support::spans::{otlp, run};

const PROTOBUF: &str = "application/x-protobuf";
const JSON: &str = "application/json";
const EXPORT: &str = "/opentelemetry.proto.collector.trace.v1.TraceService/Export";
const LIMIT: usize = 64 << 20;

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

fn one_run(id: &str) -> String {
    otlp(&[run(id, 0, 10)])
}

impl Recorder {
    /// The status line of the reply to these bytes.
    fn raw(&self, request: &str) -> String {
        let (mut stream, mut status) = (TcpStream::connect(&self.address).unwrap(), [0; 12]);
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        stream.write_all(request.as_bytes()).and_then(|()| stream.read_exact(&mut status)).unwrap();
        String::from_utf8_lossy(&status).into()
    }

    /// The `grpc-status` of the reply to one message.
    fn grpc(&self, path: &str, is_packed: bool, message: &[u8]) -> String {
        let body =
            [&[is_packed.into()][..], &(message.len() as u32).to_be_bytes(), message].concat();
        let request =
            http::Request::post(self.url() + path).header("content-type", "application/grpc");
        let request =
            request.header("grpc-encoding", "gzip").body(Full::<bytes::Bytes>::from(body));
        tokio::runtime::Runtime::new().unwrap().block_on(async {
            let stream = tokio::net::TcpStream::connect(&self.address).await.unwrap();
            let (executor, io) =
                (hyper_util::rt::TokioExecutor::new(), hyper_util::rt::TokioIo::new(stream));
            let (mut sender, connection) =
                hyper::client::conn::http2::handshake(executor, io).await.unwrap();
            tokio::spawn(connection);
            let reply =
                sender.send_request(request.unwrap()).await.unwrap().collect().await.unwrap();
            reply.trailers().unwrap()["grpc-status"].to_str().unwrap().to_owned()
        })
    }

    fn runs(&self) -> u64 {
        let report = self.report();
        assert_eq!(report["partial"], json!([]));
        report["agents"][0]["runs"].as_u64().unwrap_or(0)
    }
}

#[test]
fn our_own_sink_gives_the_same_report_by_every_protocol() {
    let expected = phasetrace(&["report", SAMPLE, "--format", "json"]).run().json();
    for protocol in ["http/protobuf", "http/json", "grpc"] {
        for compression in ["none", "gzip"] {
            let mut recorder = Recorder::start(&[]);
            let mut export = phasetrace(&[
                "export",
                SAMPLE,
                "--protocol",
                protocol,
                "--endpoint",
                &recorder.url(),
            ]);
            let ran = export.env("OTEL_EXPORTER_OTLP_COMPRESSION", compression).run();
            assert!(!ran.err.contains("metrics"), "{}", ran.err);
            ran.ok();
            assert_eq!(recorder.report(), expected, "{protocol} {compression}");
            assert!(recorder.stop().starts_with("Recorded "));
        }
    }
}

#[test]
fn bad_input_gets_its_status_and_a_message_and_spoils_nothing() {
    let mut recorder = Recorder::start(&[]);
    let post = |path, kind, body: &[u8]| recorder.post(path, kind).body(body.to_vec());
    let (good, deep) = (one_run("r"), "[".repeat(100_000));
    let cases = [
        (400, post("/v1/traces", JSON, &good.as_bytes()[..good.len() - 1])),
        (400, post("/v1/traces", JSON, b"[]")),
        (400, post("/v1/traces", JSON, br#"{"resourceSpans": "none"}"#)),
        (400, post("/v1/traces", JSON, format!(r#"{{"a": {deep}"#).as_bytes())),
        (400, post("/v1/traces", JSON, good.as_bytes()).header("content-encoding", "gzip")),
        (400, post("/v1/traces", PROTOBUF, good.as_bytes())),
        (400, post("/v1/traces", PROTOBUF, b"\x0a\xff\xff\xff\xff\x0f")),
        (403, post("/v1/traces", JSON, good.as_bytes()).header("host", "rebound.example:80")),
        (404, post("/v1/spans", JSON, good.as_bytes())),
        (413, post("/v1/traces", PROTOBUF, &vec![0; LIMIT + 1])),
        (
            413,
            post("/v1/traces", JSON, &gzip(&vec![b' '; 1 << 20]).repeat(65))
                .header("content-encoding", "gzip"),
        ),
        (415, post("/v1/traces", "text/plain", good.as_bytes())),
        (415, post("/v1/traces", JSON, good.as_bytes()).header("content-encoding", "br")),
    ];
    for (number, (status, request)) in cases.into_iter().enumerate() {
        let reply = request.send().unwrap();
        assert_eq!(reply.status(), status, "case {number}");
        assert!(reply.headers().keys().all(|name| !name.as_str().starts_with("access-control")));
        let message = match reply.headers()["content-type"] == PROTOBUF {
            true => tonic_types::Status::decode(reply.bytes().unwrap()).unwrap().message,
            false => serde_json::from_reader::<_, serde_json::Value>(reply).unwrap()["message"]
                .to_string(),
        };
        assert!(message.len() > 10, "case {number}: {message}");
    }
    for method in ["GET", "OPTIONS"] {
        assert_eq!(
            recorder.raw(&format!("{method} /v1/traces HTTP/1.1\r\nHost: localhost\r\n\r\n")),
            "HTTP/1.1 405"
        );
    }
    assert_eq!(recorder.raw("no request\r\n\r\n"), "HTTP/1.1 400");
    assert_eq!(recorder.text(), "");
    assert_eq!(recorder.send(&good), (200, "{}".into()));
    assert_eq!(recorder.runs(), 1);
    assert!(recorder.stop().contains("refused 15 requests"));
}

#[test]
fn a_body_that_says_it_is_too_large_is_refused_before_it_comes() {
    let head = format!(
        "POST /v1/traces HTTP/1.1\r\nContent-Type: {JSON}\r\nContent-Length: {}\r\n\r\n",
        LIMIT + 1
    );
    assert_eq!(Recorder::start(&[]).raw(&head), "HTTP/1.1 413");
}

#[test]
fn grpc_has_its_own_statuses() {
    let recorder = Recorder::start(&[]);
    assert_eq!(recorder.grpc(EXPORT, false, b""), "0");
    assert_eq!(recorder.grpc(EXPORT, false, b"\x0a\x7f"), "3");
    assert_eq!(recorder.grpc(EXPORT, true, &gzip(&vec![0; 1 << 20]).repeat(65)), "8");
    assert_eq!(recorder.grpc("/other.Service/Call", false, b""), "12");
    assert_eq!(
        recorder.grpc("/opentelemetry.proto.collector.logs.v1.LogsService/Export", false, b"x"),
        "0"
    );
    assert_eq!(recorder.text(), "");
}

#[test]
fn what_senders_really_do_is_taken() {
    let recorder = Recorder::start(&[]);
    for (path, kind, body) in [
        ("/v1/traces", JSON, "{}"),
        ("/v1/traces", JSON, ""),
        ("/v1/traces", PROTOBUF, ""),
        ("/v1/metrics", JSON, r#"{"resourceMetrics": []}"#),
        ("/v1/logs", JSON, r#"{"resourceLogs": []}"#),
        ("//v1/traces", "Application/JSON; charset=utf-8", &one_run("a")),
        ("/v1/traces", JSON, &one_run("a")),
        (
            "/v1/traces",
            JSON,
            &one_run("b").replace(r#""kind":1"#, r#""kind":"SPAN_KIND_SERVER","new":[NaN]"#),
        ),
    ] {
        assert_eq!(
            recorder.post(path, kind).body(body.to_owned()).send().unwrap().status(),
            200,
            "{body}"
        );
    }
    let body = one_run("chunked");
    let head = format!(
        "POST /v1/traces HTTP/1.1\r\nHost: [::1]:1\r\nContent-Type: {JSON}\r\nTransfer-Encoding: chunked"
    );
    assert_eq!(
        recorder.raw(&format!("{head}\r\n\r\n{:x}\r\n{body}\r\n0\r\n\r\n", body.len())),
        "HTTP/1.1 200"
    );
    assert_eq!(recorder.runs(), 3);
}

#[test]
fn a_span_that_can_never_be_stored_is_a_partial_success() {
    let recorder = Recorder::start(&[]);
    let bad = run("bad", 0, 10);
    let (status, reply) = recorder.send(
        &otlp(&[bad.clone(), run("good", 0, 10)]).replace(&bad.trace_id().to_string(), "xyz"),
    );
    assert!(
        status == 200 && reply.contains(r#""rejectedSpans":"1""#) && reply.contains("traceId"),
        "{reply}"
    );
    assert_eq!(recorder.runs(), 1);
}

#[test]
fn a_huge_span_and_a_huge_request_still_read_back() {
    let recorder = Recorder::start(&[]);
    let mut spans: Vec<_> = (0..5_000).map(|n| run(&n.to_string(), 0, 10)).collect();
    spans[7]
        .data
        .attributes
        .insert(0, opentelemetry::KeyValue::new("db.statement", "\u{1}".repeat(4 << 20)));
    assert_eq!(recorder.send(&otlp(&spans)).0, 200);
    assert_eq!(recorder.runs(), 5_000);
}

#[test]
fn silent_and_slow_senders_shut_nobody_out() {
    let recorder = Recorder::start(&[]);
    let head = format!(
        "POST /v1/traces HTTP/1.1\r\nContent-Type: {JSON}\r\nContent-Length: {LIMIT}\r\n\r\n"
    );
    let connect = |bytes: &[u8]| {
        let mut stream = TcpStream::connect(&recorder.address).unwrap();
        // The recorder may have refused it meanwhile.
        let _ = stream.write_all(bytes);
        stream
    };
    let stalled = [head.as_bytes(), &vec![b' '; 30 << 20]].concat();
    let _silent: Vec<_> =
        (0..600).map(|n| connect(&head.as_bytes()[..n % 2 * head.len()])).collect();
    let _slow: Vec<_> = (0..12).map(|_| connect(&stalled)).collect();
    assert_eq!(recorder.send(&one_run("r")).0, 200);
    #[cfg(target_os = "linux")]
    {
        let status =
            std::fs::read_to_string(format!("/proc/{}/status", recorder.process.id())).unwrap();
        let peak = status.split("VmHWM:").nth(1).unwrap().split_whitespace().next().unwrap();
        assert!(peak.parse::<usize>().unwrap() < 250 << 10, "{peak} kB after 360 MiB were sent");
    }
}

#[test]
fn a_port_that_is_taken_is_an_error_that_names_it() {
    let recorder = Recorder::start(&[]);
    let second = phasetrace(&["record", "--out", "/dev/null", "--listen", &recorder.url()]).run();
    assert!(second.failure(1).contains(&format!("cannot listen on {}", recorder.address)));
}
