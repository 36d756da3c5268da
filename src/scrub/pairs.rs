//! Keys that name a secret inside text: in query strings, headers, flags, embedded JSON and `Debug`
//! output.

use std::ops::Range;

use regex::Regex;

use super::extent::{self, Syntax};

/// A key with one of these endings is a file's name, followed by what went wrong with the file.
const EXTENSIONS: [&str; 7] = [".json", ".yaml", ".yml", ".toml", ".txt", ".env", ".pem"];

/// Matches a key that contains one of the `hints`, up to where its value begins.
pub(super) fn finder(hints: &[String]) -> Result<Regex, regex::Error> {
    let key = format!("[A-Za-z0-9_.-]*(?i-u:{})[A-Za-z0-9_.-]*", hints.join("|"));
    let quote = r#"(?:\\*["']|%22)"#;
    // Spaces, and the colour codes of a terminal.
    let gap = r"(?:[ \t]|\x1b\[[0-9;]*m)*";
    let forms = [
        // password=x, "api key": "x"
        format!(
            r"((?:(?i-u:api|private|access|secret) )?{key}){quote}?(?:\]|%5[Dd])?{gap}(?:=>|:=|[:=]|%3[ADad]){gap}"
        ),
        // --password x, '--password', 'x'
        format!(r"(--{key})(?:[ \t]+|{quote}(?:,[ \t]*|[ \t]+))"),
        // ["Authorization", "x"]
        format!(r"[\[(][[:space:]]*b?{quote}({key}){quote},[ \t]*"),
        // "name": "password", "value": "x"
        format!(r"{quote}({key}){quote},[[:space:]]*{quote}?(?i-u:value){quote}?[:=][ \t]*"),
        // <password>x</password>
        format!(r"<({key})>"),
    ];
    Regex::new(&forms.join("|"))
}

pub(super) fn find(
    finder: &Regex,
    text: &str,
    names_secret: impl Fn(&str) -> bool,
    secrets: &mut Vec<Range<usize>>,
) {
    if !finder.is_match(text) {
        return;
    }
    let mut from = 0;
    while let Some(found) = finder.captures_at(text, from) {
        let whole = found.get_match();
        from = whole.end();
        let Some(key) = found.iter().skip(1).flatten().next() else { continue };
        let (before, separator, rest) =
            (&text[..key.start()], &text[key.end()..from], &text[from..]);
        let key = key.as_str();

        let is_file = before.ends_with('/') || EXTENSIONS.iter().any(|end| key.ends_with(end));
        let is_no_value = (is_file && separator == ": ")
            || (separator == ":" && rest.starts_with(':')) // secret::Store
            || (key.starts_with("--") && rest.starts_with("--"));
        if names_secret(key) && !is_no_value {
            let block =
                if separator.starts_with(':') { extent::of_block(before, rest) } else { None };
            let value = block.unwrap_or_else(|| {
                extent::of_value(rest.as_bytes(), syntax(before, key, separator))
            });
            secrets.push(from + value.start..from + value.end);
            from += value.end;
        }
    }
}

fn syntax(before: &str, key: &str, separator: &str) -> Syntax {
    let key = key.to_ascii_lowercase();
    if separator.contains(['"', '\'']) {
        Syntax::Json
    } else if ["authorization", "cookie", "cookies"].iter().any(|header| key.ends_with(header)) {
        Syntax::Header
    } else if separator == ">" {
        Syntax::Element
    } else if before.ends_with(';') {
        Syntax::ConnectionString
    } else {
        Syntax::Plain
    }
}
