//! The flags that change what counts as a secret.

use crate::support::command::{Feed, SAMPLE, phasetrace};

const EVENT: &str = r#"{"run_id":"r","tool_use_id":"c","tool_name":"t","phase":"p","status":"failed",
    "dispatch_elapsed_ms":1,"error":"SSN=one iban=two design_token=blue acme_42 token=three"}"#;

#[test]
fn keys_and_patterns_are_added_and_exempted() {
    let flags = [
        "--secret-key",
        "ssn, iban",
        "--exempt-key",
        "design_token",
        "--secret-pattern",
        r"acme_\d{1,2}",
    ];
    for command in [&["export", "--out", "-"][..], &["show"]] {
        let by_default = phasetrace(command).feed(EVENT).ok();
        assert!(
            by_default.contains("SSN=one iban=two design_token=[redacted] acme_42"),
            "{by_default}"
        );
        let out = phasetrace(command).args(flags).feed(EVENT).ok();
        let expected =
            "SSN=[redacted] iban=[redacted] design_token=blue [redacted] token=[redacted]";
        assert!(out.contains(expected), "{out}");
    }
    let report = phasetrace(&["report", "--format", "json"])
        .args(flags)
        .feed(EVENT.replace("\"error\"", "\"error_type\""))
        .ok();
    assert!(!report.contains("acme_42"), "{report}");
}

#[test]
fn a_flag_that_is_wrong_or_has_no_effect_is_named() {
    for (args, named) in [
        (&["export", SAMPLE, "--out", "-", "--secret-pattern", "("][..], "unclosed group"),
        (&["show", SAMPLE, "--secret-key", "a,,b"], "a key cannot be empty"),
        (&["report", "--jaeger", "not a URL", "--secret-key", "a"], "cannot be used with"),
    ] {
        let ran = phasetrace(args).run();
        assert!(ran.status == Some(2) && ran.err.contains(named), "{ran:?}");
    }
    let spans = phasetrace(&["export", SAMPLE, "--out", "-"]).run().ok();
    let ran = phasetrace(&["show", "--secret-key", "a"]).feed(spans);
    assert!(ran.err.contains("OTLP/JSON is not scrubbed again"), "{ran:?}");
}
