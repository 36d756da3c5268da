//! OTLP/JSON to a file or a writer.

use std::io::{self, BufWriter, Write};

use opentelemetry::trace::{Span, Status, Tracer};
use opentelemetry::{Array, KeyValue, Value};
use phasetrace::export::Exporter;
use phasetrace::{Scrubbing, Sink};
use serde_json::json;
use tempfile::NamedTempFile;

use crate::host::{AMPLE, BRIEF, Host, first};
use crate::receiver::{eventually, numbers};

fn read(file: &NamedTempFile) -> String {
    std::fs::read_to_string(file).unwrap()
}

fn numbers_in(line: &str) -> Vec<u64> {
    numbers(&serde_json::from_str(line).unwrap())
}

#[test]
fn each_line_is_a_request_within_the_limit_and_the_order_is_kept() {
    let file = NamedTempFile::new().unwrap();
    let host = Host::new(Exporter::builder().file(file.path()).request_limit(20_000));
    host.end_spans(1000);
    host.exporter.close(AMPLE).unwrap();

    let text = read(&file);
    assert!(text.lines().all(|line| line.len() <= 20_000));
    assert_eq!(text.lines().flat_map(numbers_in).collect::<Vec<_>>(), first(1000));
}

#[test]
fn a_buffered_writer_is_flushed_unasked() {
    let file = NamedTempFile::new().unwrap();
    let host = Host::new(Exporter::builder().writer(BufWriter::new(file.reopen().unwrap())));
    host.end_spans(1);
    eventually(|| host.delivery().delivered == 1);
    assert_eq!(numbers_in(&read(&file)), [0]);
}

#[test]
fn numbers_that_json_lacks_are_spelled_out() {
    let file = NamedTempFile::new().unwrap();
    let host = Host::new(Exporter::builder().file(file.path()));
    let doubles = Array::F64(vec![1.5, f64::NAN, f64::INFINITY, f64::NEG_INFINITY]);
    host.end_span("test", KeyValue::new("doubles", Value::Array(doubles)));
    host.exporter.close(AMPLE).unwrap();

    let request: serde_json::Value = serde_json::from_str(&read(&file)).unwrap();
    let span = &request["resourceSpans"][0]["scopeSpans"][0]["spans"][0];
    let expected = json!([
        { "doubleValue": 1.5 },
        { "stringValue": "NaN" },
        { "stringValue": "Infinity" },
        { "stringValue": "-Infinity" },
    ]);
    assert_eq!(span["attributes"][0]["value"]["arrayValue"]["values"], expected);
}

#[test]
fn a_file_that_cannot_be_created_is_named() {
    let directory = tempfile::tempdir().unwrap();
    let error =
        Exporter::builder().file(directory.path().join("missing/spans.jsonl")).build().unwrap_err();
    assert!(error.to_string().contains("spans.jsonl"), "{error}");
}

#[test]
fn a_file_is_appended_to_and_a_torn_line_in_it_spoils_no_other() {
    let file = NamedTempFile::new().unwrap();
    std::fs::write(&file, "kept\n{\"torn").unwrap();
    let host = Host::new(Exporter::builder().file(file.path()));
    host.end_spans(1);
    host.exporter.close(AMPLE).unwrap();
    let text = read(&file);
    assert_eq!(numbers_in(text.strip_prefix("kept\n{\"torn\n").unwrap()), [0]);
}

#[test]
fn a_host_s_own_spans_are_scrubbed_by_the_rules_of_its_sink() {
    let file = NamedTempFile::new().unwrap();
    let exporter = Exporter::builder().file(file.path()).build().unwrap();
    let sink =
        Sink::builder().exporter(exporter).scrubbing(Scrubbing::default().pattern("acme_42"));
    let sink = sink.service_name("for acme_42").build().unwrap();
    let mut span = sink.tracer().start("GET /?api_key=Zq81hunter2Lm");
    span.set_attribute(KeyValue::new("db.password", "hunter2"));
    span.set_attribute(KeyValue::new("gen_ai.usage.input_tokens", 12_345));
    span.add_event("user acme_42", Vec::new());
    span.set_status(Status::error("Bearer hunter2hunter2"));
    span.end();
    sink.shutdown(AMPLE).unwrap();
    let text = read(&file);
    assert!(
        text.contains("12345") && !text.contains("hunter2") && !text.contains("acme"),
        "{text}"
    );
}

/// A writer that does whatever its closure does.
struct Scripted<F>(F);

impl<F: FnMut(&[u8]) -> io::Result<usize>> Write for Scripted<F> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[test]
fn a_failed_write_is_made_again_on_a_line_of_its_own() {
    let file = NamedTempFile::new().unwrap();
    let (mut output, mut writes) = (file.reopen().unwrap(), 0..);
    let host =
        Host::new(Exporter::builder().writer(Scripted(move |bytes: &[u8]| match writes.next() {
            Some(0) => output.write(&bytes[..10]),
            Some(1) => Err(io::Error::other("disk full")),
            _ => output.write(bytes),
        })));
    host.end_spans(1);
    host.exporter.flush(AMPLE).unwrap();
    assert_eq!(numbers_in(read(&file).lines().nth(1).unwrap()), [0]);
}

#[test]
fn a_blocked_writer_does_not_hold_up_closing() {
    let (_unblock, blocked) = std::sync::mpsc::channel::<usize>();
    let host = Host::new(
        Exporter::builder()
            .writer(Scripted(move |_: &[u8]| blocked.recv().map_err(io::Error::other))),
    );
    host.end_spans(3);
    assert_eq!(host.exporter.close(BRIEF).unwrap_err().spans(), 3);
}

#[test]
fn the_order_is_kept_when_the_host_s_thread_helps_to_encode() {
    let file = NamedTempFile::new().unwrap();
    let builder = Exporter::builder().file(file.path());
    let host = Host::new(builder.queue_limit(64 * 1024).wait_when_full(AMPLE));
    host.end_spans(5000);
    host.exporter.close(AMPLE).unwrap();
    assert_eq!(read(&file).lines().flat_map(numbers_in).collect::<Vec<_>>(), first(5000));
}

#[test]
fn a_flood_of_phases_leaves_room_for_their_call_and_run() {
    let (unblock, blocked) = std::sync::mpsc::channel::<()>();
    let file = NamedTempFile::new().unwrap();
    let mut output = file.reopen().unwrap();
    let writer = Scripted(move |bytes: &[u8]| {
        let _ = blocked.recv();
        output.write(bytes)
    });
    let exporter = Exporter::builder().writer(writer).queue_limit(256 << 10).build().unwrap();
    let sink = Sink::builder().exporter(exporter.clone()).build().unwrap();
    let run = sink.run("r");
    let call = run.call("t");
    (0..20_000).for_each(|_| call.phase("p").complete());
    call.complete();
    run.complete();
    drop(unblock);
    sink.shutdown(AMPLE).unwrap_err();
    assert!(exporter.delivery().queue_full > 0);
    assert!(read(&file).contains("execute_tool t") && read(&file).contains("invoke_agent"));
}
