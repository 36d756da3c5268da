//! `phasetrace record` beside Jaeger, on the same requests.

use std::io::{BufRead, BufReader};
use std::process::Stdio;
use std::time::Instant;

use bytes::Bytes;
use opentelemetry_proto::tonic::collector::trace::v1::ExportTraceServiceRequest;
use opentelemetry_proto::tonic::common::v1::any_value::Value;
use opentelemetry_proto::tonic::common::v1::{AnyValue, KeyValue};
use opentelemetry_proto::tonic::resource::v1::Resource;
use opentelemetry_proto::tonic::trace::v1::{ResourceSpans, ScopeSpans, Span};
use prost::Message;

use crate::jaeger::Jaeger;
use crate::memory::resident;
use crate::report::phasetrace;

const SENDERS: usize = 4;
const TRIES: usize = 3;

/// As many as an SDK sends at once.
const SPANS_PER_REQUEST: u64 = 512;

pub(crate) fn against_jaeger() {
    println!("\n## Receiving OTLP over HTTP from {SENDERS} senders, best of {TRIES}\n");
    println!(
        "| Prompts | Receiver | Spans a second | Against Jaeger | Peak MiB |\n|---|---|--:|--:|--:|"
    );
    for (prompts, prompt_bytes, count) in [("none", 0, 200), ("20 kB", 20_000, 80)] {
        let requests: Vec<_> = (0..count).map(|number| request(number, prompt_bytes)).collect();
        let (folder, mut rates) = (tempfile::tempdir().unwrap(), [0.0_f64; 2]);
        let mut command = phasetrace(&["record", "--listen", "127.0.0.1:0"]);
        let mut recorder = command.current_dir(&folder).stderr(Stdio::piped()).spawn().unwrap();
        let first =
            BufReader::new(recorder.stderr.take().unwrap()).lines().next().unwrap().unwrap();
        let url = format!("http://{}", first.split([' ', ',']).nth(4).unwrap());
        let peak = |process: u32| resident(&process.to_string(), "VmHWM").unwrap();

        let mut jaeger_mib = 0.0;
        for _ in 0..TRIES {
            // A new one each time, since it keeps all spans in memory.
            let jaeger = Jaeger::start();
            rates = [
                rates[0].max(rate(&jaeger.otlp_http_url(), &requests)),
                rates[1].max(rate(&url, &requests)),
            ];
            jaeger_mib = peak(jaeger.process_id());
        }
        let row = |name: &str, rate: f64, mib: f64| {
            println!("| {prompts} | {name} | {rate:.0} | {:.2}x | {mib:.0} |", rate / rates[0]);
        };
        row("Jaeger 2.12", rates[0], jaeger_mib);
        row("`record`", rates[1], peak(recorder.id()));
        let later = (0..4 * TRIES).map(|_| rate(&url, &requests)).fold(0.0, f64::max);
        row("`record`, after five times as long", later, peak(recorder.id()));

        recorder.kill().and_then(|()| recorder.wait()).unwrap();
        let report =
            phasetrace(&["report", "--format", "json"]).arg(folder.path()).output().unwrap();
        let report: serde_json::Value = serde_json::from_slice(&report.stdout).unwrap();
        assert_eq!(report["agents"][0]["runs"], count * SPANS_PER_REQUEST / 4);
    }
}

fn rate(url: &str, requests: &[Bytes]) -> f64 {
    let (client, start) =
        (reqwest::blocking::Client::builder().no_proxy().build().unwrap(), Instant::now());
    let send = |body: &Bytes| {
        let post = client
            .post(format!("{url}/v1/traces"))
            .header("content-type", "application/x-protobuf");
        post.body(body.clone()).send().unwrap().error_for_status().unwrap();
    };
    std::thread::scope(|scope| {
        for share in requests.chunks(requests.len() / SENDERS) {
            scope.spawn(|| share.iter().for_each(send));
        }
    });
    (requests.len() as u64 * SPANS_PER_REQUEST) as f64 / start.elapsed().as_secs_f64()
}

/// Runs of four spans: the run, a model call, a call, and another model call.
fn request(number: u64, prompt_bytes: usize) -> Bytes {
    let pair = |key: &str, value| KeyValue {
        key: key.into(),
        value: Some(AnyValue { value: Some(value) }),
        ..KeyValue::default()
    };
    let text = |key, text: &str| pair(key, Value::StringValue(text.into()));
    let prompt = "Why does the \"printer\" jam?\n".repeat(prompt_bytes / 28);
    let span = |id: u64| {
        let (run, place) = (id - id % 4, id % 4);
        let (operation, subject) =
            [("invoke_agent", "a"), ("chat", "m"), ("execute_tool", "t"), ("chat", "m")]
                [place as usize];
        let mut attributes = vec![
            text("gen_ai.operation.name", operation),
            text("gen_ai.agent.name", "a"),
            text("gen_ai.conversation.id", &format!("conversation-{run}")),
            text("server.address", "models.example"),
        ];
        if operation == "chat" {
            attributes.extend([
                text("gen_ai.request.model", subject),
                text("gen_ai.response.id", &format!("response-{id}")),
                pair("gen_ai.usage.input_tokens", Value::IntValue(1_200)),
                pair("gen_ai.usage.output_tokens", Value::IntValue(80)),
            ]);
            attributes.extend((prompt_bytes > 0).then(|| text("gen_ai.input.messages", &prompt)));
        } else if operation == "execute_tool" {
            attributes.extend([
                text("gen_ai.tool.name", subject),
                text("gen_ai.tool.call.arguments", r#"{"query":"paper jam"}"#),
            ]);
        }
        let start = 1_767_225_600_000_000_000 + id * 1_000_000;
        Span {
            trace_id: u128::from(run + 1).to_be_bytes().into(),
            span_id: (id + 1).to_be_bytes().into(),
            parent_span_id: if place == 0 { Vec::new() } else { (run + 1).to_be_bytes().into() },
            name: format!("{operation} {subject}"),
            start_time_unix_nano: start,
            end_time_unix_nano: start + if place == 0 { 4_000_000 } else { 900_000 },
            attributes,
            ..Span::default()
        }
    };
    let spans = (number * SPANS_PER_REQUEST..(number + 1) * SPANS_PER_REQUEST).map(span).collect();
    let resource_spans = vec![ResourceSpans {
        resource: Some(Resource {
            attributes: vec![text("service.name", "agent")],
            ..Resource::default()
        }),
        scope_spans: vec![ScopeSpans { spans, ..ScopeSpans::default() }],
        ..ResourceSpans::default()
    }];
    ExportTraceServiceRequest { resource_spans }.encode_to_vec().into()
}
