//! Metadata becomes typed attributes.

use std::time::Duration;

use phasetrace::event::{Progress, Status};
use serde_json::{Value, json};

use crate::support::{Seen, Traced};

/// The span of a phase that started and ended with this metadata.
pub(crate) fn phase(traced: &Traced, started: Value, completed: Value) -> Seen {
    for (status, metadata) in [(Status::Started, started), (Status::Completed, completed)] {
        traced.sink.record(
            Progress::new("r", "c", "t", "a", status, Duration::ZERO).with_metadata(metadata),
        );
    }
    traced.ended().all("t/a").into_iter().next_back().unwrap().clone()
}

fn flattened(metadata: Value) -> Value {
    phase(&Traced::new(), metadata, Value::Null).metadata()
}

#[test]
fn types_and_empty_values_survive() {
    let kept = json!({
        "zero": 0, "no": false, "empty": "", "float": 1.5, "negative": -3, "none": [],
        "flags": [true], "integers": [1, 2], "floats": [0.5], "texts": ["a", ""],
    });
    assert_eq!(flattened(kept.clone()), kept);
}

#[test]
fn what_has_no_attribute_type_becomes_text() {
    assert_eq!(
        flattened(json!({
            "null": null, "big": u64::MAX, "mixed": [1, "a", null], "objects": [{"a": 1}], "nothing": {},
            "numbers": [1, 2.5], "bigs": [1, u64::MAX], "inexact": [0.5, i64::MAX],
        })),
        json!({
            "big": "18446744073709551615", "mixed": r#"[1,"a",null]"#, "objects": r#"[{"a":1}]"#, "nothing": "{}",
            "numbers": [1.0, 2.5], "bigs": ["1", "18446744073709551615"], "inexact": "[0.5,9223372036854775807]",
        })
    );
}

#[test]
fn objects_flatten_four_levels_deep() {
    assert_eq!(
        flattened(json!({"a": {"b": {"c": {"d": 1, "e": {"f": 2}}}}})),
        json!({"a.b.c.d": 1, "a.b.c.e": r#"{"f":2}"#})
    );
}

#[test]
fn a_value_that_is_no_object_goes_under_the_prefix_itself() {
    assert_eq!(phase(&Traced::new(), json!(7), Value::Null).get("phasetrace.metadata"), 7);
}

#[test]
fn the_later_value_wins_and_no_key_appears_twice() {
    let span = phase(
        &Traced::new(),
        json!({"a": {"b": 1}, "a.b": 1, "first": 1}),
        json!({"a.b": 2, "last": 2}),
    );
    assert_eq!(span.metadata(), json!({"a.b": 2, "first": 1, "last": 2}));
}
