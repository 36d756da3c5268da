//! Nothing changes on the wire but a token and a `traceparent`.

use serde_json::{Value, json};

use super::wire::{Wire, outline};
use crate::support::Trace;
use crate::support::command::{Feed, phasetrace};

const PARENT: &str = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-03";

#[test]
fn garbage_batches_and_unknown_methods_pass_byte_for_byte() {
    let call = r#"{"id":1,"method":"tools/call","params":{"name":"t"}}"#;
    let mut bytes = [
        "\n{\n[[[[\nnot json\r\n{\"id\":1.0e0 , \"method\":\"new/thing\",\"x\":\"\\ud800\"}\r\n",
        &format!("[{call}, 7]\n{call} trailing\n{}\n", &call[..call.len() - 1]),
        "{\"id\":2,\"method\":\"tools/call\",\"params\":{\"name\":\"t\",\"_meta\":null}}\n",
        "{\"id\":3,\"method\":\"tools/call\",\"params\":[]}\n{\"method\":\"tools/call\"}\n",
        &"[".repeat(200_000),
        "\n",
    ]
    .concat()
    .into_bytes();
    for length in [(10 << 20) - 1, 10 << 20, 11 << 20] {
        bytes.extend((0..length).map(|n: u32| b'a' + (n % 23) as u8).chain([b'\n']));
    }
    bytes.extend(b"\xff\x00\xfe\nno newline");

    let out = tempfile::NamedTempFile::new().unwrap();
    let mut proxy =
        phasetrace(&["mcp", "--out"]).arg(out.path()).args(["--", "cat"]).spawn().unwrap();
    let (mut input, sent) = (proxy.stdin.take().unwrap(), bytes.clone());
    std::thread::spawn(move || std::io::Write::write_all(&mut input, &sent).unwrap());
    assert!(proxy.wait_with_output().unwrap().stdout == bytes);
    let trace = Trace::from_otlp_json(&std::fs::read_to_string(out.path()).unwrap());
    assert_eq!(trace.all("execute_tool t").len(), 2);
}

#[test]
fn only_the_two_members_are_added_however_the_request_is_written() {
    let mut wire = Wire::new(&[]);
    let arguments =
        r#""arguments": {"n":1.10,"big":123456789012345678901234567890,"s":"\u00e9\ud83d"}"#;
    for meta in [
        "",
        r#""_meta":{},"#,
        r#""_meta" : { "x":1e2 },"#,
        r#""\u005fmeta":{"progressToken":null},"#,
    ] {
        let sent = format!(
            r#" {{"params":{{ {meta}{arguments},"name":"t"}},"method":"tools\/call","id":0}}"#
        );
        let got = wire.client(format!("{sent}\r"));
        assert!(got.ends_with(&format!("{}\r", &sent[sent.find(arguments).unwrap()..])), "{got}");
        let meta =
            serde_json::from_str::<Value>(&got.replace(r"\ud83d", "")).unwrap()["params"]["_meta"]
                .take();
        assert!(meta["progressToken"].is_string() && meta["traceparent"].is_string(), "{got}");
        assert_eq!(got.contains(r#""x":1e2 "#), sent.contains("1e2"));
    }
}

#[test]
fn progress_reaches_only_a_client_that_asked_even_after_the_response() {
    let mut wire = Wire::new(&[]);
    let (ours, theirs) =
        (wire.call(1, json!({})), wire.call(2, json!({"_meta": {"progressToken": 0}})));
    assert_eq!(theirs["progressToken"], 0);
    for _ in ["open", "answered"] {
        assert_eq!(wire.progress(&ours, "Loading"), None);
        assert!(wire.progress(&theirs, "Loading").is_some());
        assert!(wire.progress(&json!({"progressToken": "made up"}), "Loading").is_some());
        [1, 2].into_iter().for_each(|id| wire.answer(id, json!({})));
    }
    let progress = json!({"method": "notifications/progress", "params": ours});
    assert_eq!(wire.server(json!([progress, {"id": 9}])).unwrap(), r#"[{"id":9}]"#);
    assert_eq!(outline(&wire.close(), "t/"), ["loading completed"; 2]);
}

#[test]
fn a_call_goes_under_its_traceparent_and_passes_its_own_on() {
    let mut wire = Wire::new(&[]);
    let meta = wire.call(1, json!({"_meta": {"traceparent": PARENT, "tracestate": "a=b"}}));
    wire.answer(1, json!({}));
    let trace = wire.close();
    let call = trace.one("execute_tool t");
    assert_eq!(
        (&*call.trace_id, call.parent_id.as_deref()),
        (&PARENT[3..35], Some(&PARENT[36..52]))
    );
    assert_eq!(meta["traceparent"], format!("00-{}-{}-03", call.trace_id, call.id));
    assert_eq!(
        (&meta["tracestate"], &call.links),
        (&json!("a=b"), &vec![trace.one("invoke_agent").id.clone()])
    );
}

#[test]
fn a_response_too_long_to_read_ends_its_call_as_a_guess() {
    let mut wire = Wire::new(&[]);
    for (id, head, tail) in
        [(1, r#"{"id":1,"result":""#, r#""}"#), (2, r#"{"result":""#, r#"","id":2}"#)]
    {
        wire.call(id, json!({}));
        wire.send(&format!(
            "!printf %s '{head}'; head -c 11000000 /dev/zero | tr '\\0' x; echo '{tail}'"
        ));
        assert_eq!(wire.receive().len(), head.len() + 11_000_000 + tail.len());
    }
    let trace = wire.close();
    assert_eq!(outline(&trace, "execute_tool "), ["t completed"; 2]);
    assert!(
        trace.all("execute_tool t").iter().all(|call| call.get("phasetrace.unverified") == true)
    );
}

#[test]
fn a_file_is_shared_and_a_connection_without_a_call_writes_nothing() {
    let folder = tempfile::tempdir().unwrap();
    let out = folder.path().join("shared.jsonl");
    let flags = ["--out", out.to_str().unwrap()];
    let mut probe = Wire::new(&flags);
    probe.client(json!({"id": 0, "method": "server/discover"}));
    probe.close();
    assert!(!out.exists());

    let mut wires = [(); 2].map(|()| Wire::new(&flags));
    for (wire, id) in (0..200).map(|id| (id % 2, id)) {
        wires[wire].call(id, json!({}));
        wires[wire].answer(id, json!({}));
    }
    drop(wires.map(Wire::close));
    let report = phasetrace(&["report", "--strict"]).arg(&out).run().ok();
    assert!(report.contains("200 calls"), "{report}");
}

#[test]
fn the_server_is_told_the_span_that_is_exported_and_whether_there_is_one() {
    let mut command = phasetrace(&["mcp"]);
    command.env("OTEL_TRACES_SAMPLER", "parentbased_traceidratio");
    command.env("OTEL_TRACES_SAMPLER_ARG", "0.5");
    let mut wire = Wire::of(command, &[]);
    let mut told: Vec<_> = (0..40)
        .map(|id| {
            let meta = json!({"threadId": format!("{}{id}", "long".repeat(id * 3))});
            wire.call(id, json!({"_meta": meta}))["traceparent"].as_str().unwrap().to_owned()
        })
        .filter(|traceparent| traceparent.ends_with("-01"))
        .collect();
    let trace = wire.close();
    let calls = trace.all("execute_tool t");
    let mut exported: Vec<_> =
        calls.iter().map(|call| format!("00-{}-{}-01", call.trace_id, call.id)).collect();
    told.sort();
    exported.sort();
    assert_eq!(told, exported);
    assert!((10..30).contains(&told.len()));
}
