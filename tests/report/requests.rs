//! Retries, timeouts, credentials and odd replies, which both clients handle alike.

use std::net::TcpListener;
use std::time::Duration;

use phasetrace::report::{Backend, BackendError, Filter, Tally};

use crate::fixture::{at, otlp, run};
use crate::tempo_server::TempoServer;

fn answering(replies: &[(u16, &str)]) -> TempoServer {
    let server = TempoServer::start();
    let replies = replies.iter().map(|&(status, body)| (status, body.to_owned()));
    server.state().scripted.extend(replies);
    server
}

/// Counts spans, which takes one request of a backend that has none.
fn count(backend: &Backend) -> Result<usize, BackendError> {
    let filter = Filter::new().since(at(0)).until(at(1_000)).service("agent");
    let mut spans = 0;
    backend.spans(&filter, |_| spans += 1, drop).map(|_| spans)
}

#[test]
fn a_passing_failure_is_retried_and_a_lasting_one_is_not() {
    let server = answering(&[(503, ""), (429, ""), (200, "{}"), (401, "no org id")]);
    let backend = Backend::tempo(&server.url()).unwrap();
    assert_eq!(count(&backend).unwrap(), 0);
    let error = count(&backend).unwrap_err().to_string();
    assert_eq!(error, format!("{}/api/search answered 401: no org id", server.url()));
    assert_eq!(server.state().requests.len(), 4);
}

#[test]
fn a_report_that_outlives_a_failure_is_marked_partial() {
    let server = answering(&[(502, "<html>")]);
    let mut tally = Tally::new(Filter::new());
    let backend = Backend::jaeger(&server.url()).unwrap().retries(0);
    let error = tally.read(&backend, drop).unwrap_err();
    assert_eq!(tally.finish().partial, [error.to_string()]);
}

#[test]
fn a_silent_server_times_out() {
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let backend =
        Backend::jaeger(&format!("ann:hunter2@{}", silent.local_addr().unwrap())).unwrap();
    let error = count(&backend.timeout(Duration::from_millis(50)).retries(0)).unwrap_err();
    assert!(matches!(error, BackendError::Unreachable { .. }), "{error}");
    assert!(!format!("{error:?}").contains("hunter2"));
}

#[test]
fn credentials_are_sent_and_never_shown() {
    let server = answering(&[(403, "denied: hunter/2 YW5uOmh1bnRlci8y k3y-value t0ken \x1b[2J")]);
    let url = server.url().replace("//", "//ann:hunter%2F2@") + "/?token=t0ken";
    let backend = Backend::tempo(&url).unwrap().header("X-Api-Key", "k3y-value").unwrap();
    let error = count(&backend).unwrap_err();

    let request = &server.state().requests[0];
    assert_eq!(request.headers["authorization"], "Basic YW5uOmh1bnRlci8y");
    assert_eq!(request.headers["x-api-key"], "k3y-value");
    assert!(request.url.as_str().contains("/tempo/api/search?token=t0ken&"));

    let bad_setups = [
        backend.clone().header("X-Api-Key: k3y-value", ""),
        backend.clone().header("X-Api-Key", "k3y-value\n."),
        Backend::tempo("http://ann:hunter/2@localhost"),
        Backend::tempo("http://ann:12/hunter@localhost"),
        Backend::tempo("ftp://ann:hunter@localhost"),
    ];
    let shown = format!("{error} {error:?} {backend:?} {:?}", bad_setups.map(Result::unwrap_err));
    for secret in ["ann", "hunter", "YW5u", "k3y", "t0ken", "\x1b"] {
        assert!(!shown.contains(secret), "{secret} in {shown}");
    }
}

#[test]
fn jaeger_may_answer_in_several_documents() {
    let run = run("r", 0, 9);
    let [first, second] =
        [run.call(2, "t", 0, 9), run].map(|span| format!("{{\"result\":{}}}", otlp(&[span])));
    let server = answering(&[(200, &format!("{first}\n{second}"))]);
    assert_eq!(count(&Backend::jaeger(&server.url()).unwrap()).unwrap(), 2);
}

#[test]
fn a_reply_from_something_else_is_never_an_empty_answer() {
    for reply in [
        (200, "<!doctype html>"),
        (200, ""),
        (200, r#"{"ok":true}"#),
        (200, r#"{"result":{}} {"error":{"message":"storage failed"}}"#),
        (200, r#"{"result":{"resourceSp"#),
        (302, ""),
        (404, r#"{"error":"no route"}"#),
    ] {
        let server = answering(&[reply; 3]);
        let all_services =
            Backend::jaeger(&server.url()).unwrap().spans(&Filter::new(), drop, drop);
        assert!(all_services.is_err(), "{reply:?}");
        for backend in [Backend::jaeger(&server.url()), Backend::tempo(&server.url())] {
            assert!(count(&backend.unwrap()).is_err(), "{reply:?}");
        }
    }
}

#[tokio::test]
async fn a_caller_inside_an_async_runtime_does_not_panic() {
    let server = answering(&[]);
    assert_eq!(count(&Backend::tempo(&server.url()).unwrap()).unwrap(), 0);
}
