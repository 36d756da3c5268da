//! Secrets go, and nothing else does. Every secret here is made up.

use phasetrace::event::{Event, RunEnd, ToolEnd, ToolError, ToolStart};
use phasetrace::{Anomaly, Limits, Scrubbing, Sink};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value, json};

use crate::corpus::expand;
use crate::metadata::phase;
use crate::support::Traced;

fn scrubbed(traced: &Traced, metadata: Value) -> Value {
    phase(traced, metadata, Value::Null).metadata()
}

#[test]
fn keys_that_name_a_secret() {
    let secret = [
        "password",
        "db_password",
        "PGPASSWORD",
        "passwd",
        "secret",
        "clientSecret",
        "AWS_SECRET_ACCESS_KEY",
        "api_key",
        "apiKey",
        "X-API-Key",
        "api key",
        "token",
        "access_token",
        "refreshToken",
        "Authorization",
        "Set-Cookie",
        "cookies",
        "private_key",
        "credentials",
        "password2",
        "DB_PASS",
        "OPENAI_KEY",
        "AccountKey",
        "refresh_tokens",
    ];
    let harmless = [
        "max_tokens",
        "auth_id",
        "session_id",
        "author",
        "token_count",
        "tokenizer",
        "secretary",
        "key",
        "cache_key",
        "passed",
        "compass",
        "inputTokens",
        "first_pass",
        "cookie_count",
        "authorization_ms",
    ];
    let traced = Traced::new();
    for key in secret {
        assert_eq!(scrubbed(&traced, json!({key: {"any": 1}})), json!({key: "[redacted]"}));
    }
    for key in harmless {
        assert_eq!(scrubbed(&traced, json!({key: 5})), json!({key: 5}));
    }
}

/// In each, `«…»` is what must go.
const TEXTS: &[&str] = &[
    "GET /v1?api_key=«abc123»&page=2",
    "password=«hunter2» user=bob",
    "Server=db;Password=«p;a,ss»;Database=x",
    "failed (token: «abc»), retrying",
    "invalid API key: «abc123»",
    "export OPENAI_API_KEY='«a b»' && run",
    "mysql --password «hunter2» --verbose",
    r#"body {"user":"bob","password":"«a \" b»","n":1}"#,
    r#"body "{\"secret\": \"«a \\\" b»\", \"n\": 1}""#,
    r#"{"token":«12345»,"n":1}"#,
    r#"{"credentials": «{"a": "}", "b": [1]}», "n": 1}"#,
    "{'api_key': '«abc»', 'n': 1}",
    r#"Config { password: Some("«abc»"), port: 1 }"#,
    "Authorization: «Basic dXNlcjpwdw==»\nAccept: */*",
    "curl -H 'Cookie: «a=1; b=2»' localhost",
    "sent bearer «abc.DEF-123» twice",
    "postgres://u:«PW»@h/db",
    "redis://:«p@ss/w0rd»@h:6379/0 and more",
    "https://u:«PW»@git.example/org/repo@v1",
    "amqp://u:«12345»@h",
    "jwt «eyJ‹a17›.eyJ‹a12›.‹a4›» expired",
    "key «-----BEGIN RSA PRIV‹a0›ATE KEY-----\nMIIB\n-----END RSA PRIVATE KEY-----» read",
    "«-----BEGIN PRIV‹a0›ATE KEY-----\nMIIB, cut off»",
    "use «sk-proj-‹a20›» or «ghp_‹a24›»",
    "«AKIA‹U16›»",
    "«xoxb-‹d10›-‹l6›», «AIza‹a35›»",
    "pässword ok, password=«pä€ß» ok",
    "token: Some(\n    \"«abc»\",\n),",
    r#"password: «Secret { inner: "abc" }», port: 1"#,
    r#"api_key: Some(«ApiKey { value: "abc" }»), port: 1"#,
    r#"password=«("a", "abc")» next"#,
    "password=«a(b)c» pwd=«b'a b'» next",
    r#"password := "«a b»"; token: «str = "a b"» next"#,
    r#"run "login password=«abc»" now"#,
    "x://u:«#abc»@h x://u:«/abc»@h postgres://u:«12/abc»@h/db",
    "Command '['mysql', '--password', '«abc»']' failed",
    r#""mysql" "--password" "«abc»""#,
    r#"[["Authorization","«Basic abc»"]] {"Name":"DB_PASSWORD","Value":"«abc»"}"#,
    "secret key: «abc1» and cookies: «a='x'; sid=abc»",
    "\x1b[31m«ghp_‹a24›» password\x1b[0m=\x1b[0m«abc»",
    "?q=%22password%22%3A«%22abc%22»",
    "[(b'accept', b'*/*'), (b'authorization', «b'Basic abc'»)] [ 'x-api-key', '«abc»' ]",
    "[\n  (\n    \"x-api-key\",\n    \"«abc»\",\n  ),\n]",
    "{\n  \"name\": \"DB_PASSWORD\",\n  \"value\": \"«abc»\"\n}",
    r#"Header { name: "x-api-key", value: "«abc»" } { name: 'DB_PASSWORD', value: '«abc»' }"#,
    r#"Bearer «a%2Bb!c», Bearer "«abc»" Bearer: «abc»"#,
    "Server=h;Password=«a b c»;User=u",
    "db:\n  password: |\n    «abc\n    def»\n  token:\n    «abc»\n  secret:\n  host: h",
    "?user%5Bpassword%5D=«abc»&next=https%3A%2F%2Fu%3A«a%21b»%40h",
    "<password>«a b»</password> usage: login <password> <host>",
    "curl -u admin:«abc» https://«abcdefghij0123456789»@git.example u:«abc»@tcp(h)/db",
    "https://blob.example/f?sv=1&sig=«abc%3D»&se=2",
    "https://hooks.slack.com/services/«T0/B0/abc» api.telegram.org/bot1:«abc»",
    "got «‹a24›», ROLE=«‹a24›» and new(\"«acme_live_‹a32›»\") in toolu_‹a24›",
    r#"{"fileId": "‹a33›", "nextPageToken": "‹a40›"} x-request-id: ‹a28›, cursor ‹a40›"#,
    "the API key of demo («‹h32›») leaked in commit ‹h40›\nbuilding ‹h40›",
    "net user bob «Summer24!» /add as Bob2@mail.example\nno range Sheet1!A1",
    r#"setApiKey("«‹h20›»").withPassword("«Summer24»") get_secret("prod/db") token -> «‹h20›»"#,
    r#"password = getpass() pwd=$PASS token=%GH_TOKEN% {"password": "Password is too short."}"#,
    "?next=http%3A%2F%2Fhost%3A8080%2Fa%40b",
    "/etc/passwd: Permission denied; credentials.json: not found; missing bearer token",
    "http://host:8080/users/a@b.example?max_tokens=5&session_id=7",
    "task-abcdefghijklmnopqrst in secret::Store, risk-assessment-report",
];

#[test]
fn a_doubtful_key_hides_only_what_looks_like_a_secret() {
    let (traced, random) = (Traced::new(), expand("‹a24›"));
    for key in ["key", "auth", "API_KEY_BACKEND", "PRIMARY_KEY", "has_token"] {
        assert_eq!(scrubbed(&traced, json!({key: random})), json!({key: "[redacted]"}));
        assert_eq!(scrubbed(&traced, json!({key: "vault"})), json!({key: "vault"}));
    }
}

#[test]
fn secrets_inside_text() {
    let traced = Traced::new();
    for marked in TEXTS.iter().map(|text| expand(text)) {
        let parts = marked.split(['«', '»']);
        let expected: String =
            parts.enumerate().map(|(n, part)| [part, "[redacted]"][n % 2]).collect();
        assert_eq!(
            scrubbed(&traced, json!({"text": marked.replace(['«', '»'], "")}))["text"],
            expected
        );
    }
}

#[test]
fn secrets_inside_arrays_deep_objects_and_keys() {
    assert_eq!(
        scrubbed(
            &Traced::new(),
            json!({
                "argv": ["psql", "--password", "PW", "password=PW"],
                "headers": [["Authorization", "PW"], {"name": "Cookie", "value": "PW"}],
                "header": {"name": "Cookie", "value": "PW"},
                "a": {"b": {"c": {"d": {"token": "PW", "url": "x://u:PW@h"}}}},
                "x://u:PW@h": 1,
            })
        ),
        json!({
            "argv": ["psql", "--password", "[redacted]", "password=[redacted]"],
            "headers": r#"[["Authorization","[redacted]"],{"name":"Cookie","value":"[redacted]"}]"#,
            "header.name": "Cookie", "header.value": "[redacted]",
            "a.b.c.d": r#"{"token":"[redacted]","url":"x://u:[redacted]@h"}"#,
            "x://u:[redacted]@h": 1,
        })
    );
}

#[test]
fn a_cut_exposes_no_part_of_a_secret() {
    let mut limits = Limits::default();
    limits.value_bytes = 24;
    let traced = Traced::with(Sink::builder().limits(limits));
    for secret in
        ["x://u:ZZZZZZZZ@h", "sk-ZZZZZZZZZZZZZZZZZZZZ", "eyJZZZZZZZZ.ZZZZ.ZZZZ", "token=ZZZZZZZZ"]
    {
        // The first secret shrinks, which pulls the second into view.
        for (shrinking, padding) in (0..30).map(|n| (0, n)).chain((160..200).map(|n| (n, 0))) {
            let text = format!("pwd={} {} {secret}", "Y".repeat(shrinking), ".".repeat(padding));
            let text = text.trim_start_matches("pwd= ");
            let out = scrubbed(&traced, json!({"text": text, "json": [text, 1]})).to_string();
            assert!(!out.contains(['Y', 'Z']), "{text} gave {out}");
        }
    }
}

#[test]
fn errors_statuses_and_arguments_are_scrubbed() {
    let traced = Traced::with(Sink::builder().capture_arguments(true));
    let arguments = json!({"password": "hunter2", "user": "bob"});
    traced.sink.record(ToolStart::new("r", "c", "t").with_tool_args(arguments.clone()));
    let error = ToolError::new("t", "bob cannot log in with hunter2 at x://u:hunter3@h");
    traced.sink.record(error.with_tool_args(arguments).with_error_type("token=hunter4"));
    traced.sink.record(RunEnd::new("r").with_error("Bearer hunter5"));

    let trace = traced.finish();
    let call = trace.one("execute_tool t");
    assert_eq!(call.get("gen_ai.tool.call.arguments"), r#"{"password":"[redacted]","user":"bob"}"#);
    assert_eq!(
        call.error.as_deref(),
        Some("bob cannot log in with [redacted] at x://u:[redacted]@h")
    );
    assert!(!format!("{trace:?}").contains("hunter"), "{trace:?}");
}

#[test]
fn a_secret_from_a_call_s_arguments_goes_from_every_error_that_quotes_it() {
    let trace = Traced::new()
        .play(r#"tool_start c tool_args={"login":[{"Name":"db.password","Value":"hunter2"}]}"#)
        .play(r#"c/a failed@1 metadata={"stderr":"hunter2!"}"#)
        .play(r#"tool_error c error=hunter2! metadata={"stderr":[1,"hunter2!"]}; run_end error=hunter2!"#)
        .finish();
    assert_eq!(format!("{trace:?}").matches("[redacted]!").count(), 5, "{trace:?}");
}

#[test]
fn so_does_a_secret_from_inside_an_argument() {
    let error_after = |arguments: Value, message: &str| {
        let traced = Traced::new();
        traced.sink.record(ToolError::new("t", message).with_tool_args(arguments));
        traced.finish().one("execute_tool t").error.clone().unwrap()
    };
    for arguments in [
        json!({"headers": {"Authorization": "Basic hunter22"}}),
        json!(r#"{"password":"hunter22"}"#),
        json!({"dsn": "postgres://u:hunter22@h"}),
        json!({"command": "PGPASSWORD=hunter22 curl -H 'Authorization: Token hunter33'"}),
    ] {
        assert_eq!(error_after(arguments, "rejected hunter22"), "rejected [redacted]");
    }
    let code = json!({"source": "struct Login { token: String }"});
    assert_eq!(error_after(code, "expected String"), "expected String");
}

#[test]
fn a_call_s_secret_goes_from_all_its_events_after_many_other_calls() {
    let traced = Traced::with(Sink::builder().capture_arguments(true));
    for call in ["c", "d", "e"] {
        traced.play(&format!(
            r#"tool_start {call} tool_args={{"password":"hunter{call}","note":"hunter{call}!"}}"#
        ));
    }
    for other in 0..500 {
        let start = ToolStart::new("other", other.to_string(), "t");
        traced.sink.record(start.with_tool_args(json!({"token": format!("another-{other}")})));
    }
    traced
        .play(r#"c/a started@0 metadata={"as":"hunterc!"}; c/a running@1 metadata={"as":["hunterc!"]}"#)
        .play("c/a failed@2 error=hunterc! error_type=hunterc!");
    traced.sink.record(ToolEnd::new("r", "c").with_error("hunterc!").with_error_type("hunterc!"));
    traced.sink.record(ToolError::new("t", "hunterd!").with_tool_use_id("d"));
    traced.play("run_end error=huntere!");

    let trace = traced.finish();
    assert_eq!(trace.one("t/a").metadata()["as"], "[redacted]!");
    assert_eq!(trace.one("t/a").get("error.type"), "[redacted]!");
    assert!(!format!("{trace:?}").contains("hunter"));
}

#[test]
fn arguments_garble_no_harmless_text() {
    let message = "test of localhost:5432 failed: no such file /home/admin/latest.sock";
    let credentials = json!({"user": "admin", "type": "file", "port": 5432, "host": "localhost"});
    let arguments = json!({"credentials": credentials, "password": "test"});
    let traced = Traced::new();
    traced.sink.record(ToolStart::new("a", "c", "own").with_tool_args(arguments));
    for (run, tool) in [("a", "own"), ("b", "other")] {
        traced.sink.record(ToolError::new(tool, message).with_run_id(run).with_tool_use_id("c"));
    }
    let trace = traced.finish();
    let error = |name| trace.one(name).error.clone().unwrap();
    assert_eq!(error("execute_tool other"), message);
    assert_eq!(error("execute_tool own"), message.replacen("test", "[redacted]", 1));
}

fn message_of(traced: &Traced, message: &str) -> String {
    traced.sink.call(ToolStart::new("", "", "t")).fail(message);
    traced.ended().all("execute_tool t").last().unwrap().error.clone().unwrap()
}

#[test]
fn a_long_message_keeps_its_head_and_its_tail() {
    let (head, cause) = ("Traceback (most recent call last):\n", "ValueError: password=");
    for frames in [100, 10_000] {
        let frames = "  File \"é.py\", line 1, in run\n".repeat(frames);
        let traced = Traced::new();
        let kept = message_of(&traced, &format!("{head}{frames}{cause}hunter2"));
        assert!(kept.starts_with(head) && kept.ends_with(&format!("{cause}[redacted]")), "{kept}");
        assert!(kept.contains(" […] ") && (2_040..=2_048).contains(&kept.len()));
        assert_eq!(traced.ended().one("execute_tool t").get("phasetrace.truncated"), true);
    }
}

#[test]
fn neither_end_of_a_long_message_exposes_part_of_a_secret() {
    let mut limits = Limits::default();
    limits.value_bytes = 48;
    let traced = Traced::with(Sink::builder().limits(limits));
    let filler = ".".repeat(100);
    for (length, padding) in (0..30).map(|padding| (30, padding)).chain([(200_000, 0)]) {
        let (secret, padding) = ("Z".repeat(length), ".".repeat(padding));
        let message = format!("{padding} token={secret} {filler} token='{secret}' {padding}");
        let kept = message_of(&traced, &message);
        assert!(!kept.contains('Z'), "{kept}");
    }
}

#[test]
fn a_host_extends_exempts_or_turns_off() {
    let metadata = json!({"SSN": 1, "page": {"next_token": "n"}, "token": "t", "text": "ssn=1 acme_42 next_token=n"});
    let with =
        |scrubbing| scrubbed(&Traced::with(Sink::builder().scrubbing(scrubbing)), metadata.clone());
    assert_eq!(
        with(Scrubbing::default().secret_key("ssn").exempt_key("next_token").pattern(r"acme_\d+")),
        json!({
            "SSN": "[redacted]", "page.next_token": "n", "token": "[redacted]",
            "text": "ssn=[redacted] [redacted] next_token=n",
        })
    );
    assert_eq!(
        with(Scrubbing::off()),
        json!({"SSN": 1, "page.next_token": "n", "token": "t", "text": "ssn=1 acme_42 next_token=n"})
    );
}

#[test]
fn a_bad_pattern_fails_the_build() {
    let builder = Sink::builder().tracer_provider(&Traced::new().provider);
    let error = builder.scrubbing(Scrubbing::default().pattern("(")).build().unwrap_err();
    assert!(error.to_string().starts_with("invalid scrubbing pattern"), "{error}");
}

#[test]
fn no_text_makes_the_scrubber_panic() {
    let pieces = [
        "password",
        "Cookie",
        "--token ",
        "=",
        ":",
        " ",
        "\"",
        "'",
        "\\",
        "{",
        "[",
        "]",
        "é",
        "€",
        "&",
        ";",
        "a=",
        "Some(",
        "b",
        " = ",
        "(",
        ")",
        " {",
        "%22",
        ",",
        "://",
        "@",
        "\n",
        "eyJabcdefg.",
        "Bearer ",
        "%3D",
        "|",
        "\r",
        "<",
        ">",
        "</",
        "API key ",
        "value",
        "name",
        "mysql -p",
        "auth",
    ];
    let mut limits = Limits::default();
    limits.value_bytes = 9;
    let traced = Traced::with(Sink::builder().limits(limits));
    let call = traced.sink.call(ToolStart::new("r", "c", "t"));
    let phase = call.phase("a");
    let config = Config {
        cases: 4_000,
        rng_seed: RngSeed::Fixed(2),
        failure_persistence: None,
        ..Config::default()
    };
    proptest!(config, |(text in prop::collection::vec(prop::sample::select(pieces.to_vec()), 0..30))| {
        phase.progress(json!({"text": text.concat(), text.concat(): 1}));
        prop_assert_eq!(traced.sink.stats().count(Anomaly::Panic), 0);
    });
}

#[test]
fn a_secret_after_a_huge_argument_is_still_known() {
    let rows = vec![r#"{"a":{"b":1}}"#; 20_000].join(",");
    let line = format!(
        r#"{{"tool_name":"t","error":"no: hunter","metadata":{{"rows":[{rows}],"n":1}},
            "tool_args":{{"rows":[{rows}],"password":"hunter"}}}}"#
    );
    let Ok(Event::ToolError(error)) = line.parse() else { panic!("no tool error") };
    let items = error.tool_args["rows"].as_array().unwrap();
    let (rest, parsed) = items.split_last().unwrap();
    let rest: Vec<Value> = serde_json::from_str(rest.as_str().unwrap()).unwrap();
    assert!(parsed.len() < 2_000 && parsed.len() + rest.len() == 20_000);
    assert_eq!((&parsed[0], &error.metadata["n"]), (&rest[0], &json!(1)));

    let traced = Traced::new();
    traced.sink.record(error);
    assert_eq!(traced.finish().one("execute_tool t").error.as_deref(), Some("no: [redacted]"));
}

#[test]
fn a_short_element_is_searched_too() {
    let traced = Traced::new();
    traced.sink.run("r").set_metadata(json!({"body": "<pwd>abc</pwd>"}));
    assert_eq!(traced.ended().spans[0].metadata(), json!({"body": "<pwd>[redacted]</pwd>"}));
}
