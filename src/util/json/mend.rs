//! Mends what common writers emit although JSON forbids it, so that one odd value in metadata does
//! not cost a whole event: Python's `NaN` and `Infinity`, and the half of a surrogate pair that
//! JavaScript leaves when it cuts a string.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::{Captures, Regex};

/// Strings are matched too, so that a word inside one is passed over.
const TOKEN: &str = r#""(?:[^"\\]|\\.)*"|-?Infinity|NaN"#;

/// A whole pair, then half of one, then any other escape, which may hide a backslash.
const ESCAPE: &str =
    r"(?i-u)\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2}|(\\ud[89a-f][0-9a-f]{2})|\\\\";

/// The mended text, if there was anything to mend.
pub(crate) fn mend(json: &str) -> Option<Cow<'_, str>> {
    static PATTERNS: LazyLock<Option<(Regex, Regex)>> =
        LazyLock::new(|| Regex::new(TOKEN).ok().zip(Regex::new(ESCAPE).ok()));
    let (token, escape) = PATTERNS.as_ref()?;
    let mend_escape =
        |found: &Captures<'_>| found.get(1).map_or(&found[0], |_| "\u{fffd}").to_owned();
    let mended = token.replace_all(json, |found: &Captures<'_>| match &found[0] {
        string if string.starts_with('"') => escape.replace_all(string, mend_escape).into_owned(),
        word => format!("\"{word}\""),
    });
    (mended != json).then_some(mended)
}

/// Turns integers beyond 64 bits into strings, which a parser would otherwise round.
pub(crate) fn quote_long_integers(json: &str) -> Cow<'_, str> {
    /// The digits of `i64::MIN`.
    const LONG: usize = 19;
    static STRING_OR_NUMBER: LazyLock<Option<Regex>> =
        LazyLock::new(|| Regex::new(r#""(?:[^"\\]|\\.)*"|-?[0-9][0-9.eE+-]*"#).ok());

    let mut runs_of_digits = json.as_bytes().split(|byte| !byte.is_ascii_digit());
    let tokens =
        runs_of_digits.any(|digits| digits.len() >= LONG).then(|| STRING_OR_NUMBER.as_ref());
    tokens.flatten().map_or(json.into(), |tokens| {
        tokens.replace_all(json, |found: &Captures<'_>| {
            let token = &found[0];
            let fits = token.parse::<i64>().is_ok() || token.parse::<u64>().is_ok();
            if fits || token.contains(['"', '.', 'e', 'E']) {
                token.to_owned()
            } else {
                format!("\"{token}\"")
            }
        })
    })
}
