//! Arguments are opt-in, but the error for one that does not fit its type quotes it.

use std::ops::Range;

/// What the two SDKs put before serde's message.
const INTRODUCTIONS: [&str; 2] =
    ["Failed to deserialize tool parameters: ", "input did not match schema: "];

/// Takes the value out of serde's `invalid type: string "x", expected u32` and its like.
pub(super) fn without_value(mut message: String) -> String {
    if let Some(value) = quoted_value(&message) {
        message.replace_range(value, "");
    }
    message
}

fn quoted_value(message: &str) -> Option<Range<usize>> {
    let start = INTRODUCTIONS.iter().find_map(|text| Some(message.find(text)? + text.len()))?;
    let reason = &message[start..];
    let quoting = ["invalid type: ", "invalid value: ", "unknown variant "];
    quoting.iter().find(|&kind| reason.starts_with(kind))?;
    // The last one, as the value may hold these words too.
    let end = reason.rfind(", expected ").unwrap_or(reason.len());
    let quote = reason[..end].find(['"', '`'])?;
    Some(start + reason[..quote].trim_end().len()..start + end)
}

#[cfg(test)]
mod tests {
    use serde::Deserialize;
    use serde_json::{Value, json};

    use super::*;

    #[derive(Debug, Deserialize)]
    enum Mode {
        Fast,
    }

    fn complaint(arguments: Value) -> String {
        let error = <(u8, Mode)>::deserialize(arguments).unwrap_err();
        let message = without_value(format!("tool 't': input did not match schema: {error}"));
        message.split_once("schema: ").unwrap().1.to_owned()
    }

    #[test]
    fn no_kind_of_value_is_quoted() {
        for (arguments, expected) in [
            (json!(["a\", expected b", "Fast"]), "invalid type: string, expected u8"),
            (json!([4111, "Fast"]), "invalid value: integer, expected u8"),
            (json!([0.5, "Fast"]), "invalid type: floating point, expected u8"),
            (json!([1, "a`, expected `b"]), "unknown variant, expected `Fast`"),
            (json!([null, "Fast"]), "invalid type: null, expected u8"),
            (json!([1]), "invalid length 1, expected a tuple of size 2"),
        ] {
            assert_eq!(complaint(arguments), expected);
        }
    }

    #[test]
    fn a_tool_s_own_message_stays() {
        let message = r#"bad reply: invalid type: string "x", expected u8"#;
        assert_eq!(without_value(message.into()), message);
    }
}
