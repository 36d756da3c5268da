//! Retries, timeouts, credentials and odd replies, which both clients handle alike.

use std::net::TcpListener;

use crate::support::command::{Feed, Ran, phasetrace};
use crate::support::spans::{ask, otlp, run, window};
use crate::support::tempo::TempoServer;

fn answering(replies: &[(u16, &str)]) -> TempoServer {
    let server = TempoServer::start();
    let replies = replies.iter().map(|&(status, body)| (status, body.to_owned()));
    server.state().scripted.extend(replies);
    server
}

/// A report that takes one search of a backend that has no spans.
fn read(source: &str) -> Ran {
    ask(&format!("report --service agent {} {source}", window(0, 1_000)))
}

#[test]
fn a_passing_failure_is_retried_and_a_lasting_one_is_not() {
    let server = answering(&[(503, ""), (429, ""), (200, "{}"), (200, "{}"), (401, "no org id")]);
    let source = format!("--tempo {}", server.url());
    assert_eq!(read(&source).json()["partial"].to_string(), "[]");
    assert_eq!(
        read(&source).failure(1),
        format!("error: {}/api/search answered 401: no org id\n", server.url())
    );
    assert_eq!(server.state().requests.len(), 5);
}

#[test]
fn a_silent_server_times_out() {
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = silent.local_addr().unwrap();
    let error =
        read(&format!("--jaeger ann:hunter2@{address} --timeout 50ms --retries 0")).failure(1);
    assert!(error.contains("no reply from") && !error.contains("hunter2"), "{error}");
}

#[test]
fn credentials_are_sent_and_never_shown() {
    let server = answering(&[(403, "denied: hunter/2 YW5uOmh1bnRlci8y k3y-value t0ken \x1b[2J")]);
    let url = server.url().replace("//", "//ann:hunter%2F2@") + "/?token=t0ken";
    let mut shown = read(&format!("--tempo {url} --header X-Api-Key:k3y-value")).failure(1);

    let request = server.state().requests.remove(0);
    assert_eq!(request.headers["authorization"], "Basic YW5uOmh1bnRlci8y");
    assert_eq!(request.headers["x-api-key"], "k3y-value");
    assert!(request.url.as_str().contains("/tempo/api/search?token=t0ken&"));

    for (url, header) in [
        (&*url, "X-Api-Key k3y-value:"),
        (&url, "X-Api-Key: k3y-value\n."),
        ("http://ann:hunter/2@localhost", "a:b"),
        ("http://ann:12/hunter@localhost", "a:b"),
        ("ftp://ann:hunter@localhost", "a:b"),
    ] {
        shown += &phasetrace(&["report", "--tempo", url, "--header", header]).run().failure(2);
    }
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
    let report = read(&format!("--jaeger {}", server.url())).json();
    assert_eq!([&report["agents"][0]["runs"], &report["tools"][0]["calls"]], [1, 1]);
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
        ask(&format!("report --jaeger {}", server.url())).failure(1);
        for backend in ["jaeger", "tempo"] {
            read(&format!("--{backend} {}", server.url())).failure(1);
        }
    }
}
