//! Whether a value is a secret, given how much its context suggests one.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::prefix;

/// How strongly a key, or other context, says that a value is a secret.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Secrecy {
    Unrelated,
    /// If it looks random, as under `key`.
    Possible,
    /// Also if it looks like a password, as under `auth`.
    Likely,
    /// Unless it is a placeholder or a small figure, as under `token`.
    Certain,
    /// Unless it is a placeholder. People choose words and short numbers too.
    Password,
    /// The host has listed the key.
    Always,
}

/// Values are judged by this much of their beginning.
pub(super) const MAX_JUDGED: usize = 256;

/// What stands where a secret would: nothing, a mask, a variable, a type, the path of a file, or
/// what a form says is wrong with it.
const PLACEHOLDER: &str = r"(?x) ^ (?: (?:Bearer|Basic) \x20 )? (?:
      (?i-u: null | nil | none | undefined | true | false | yes | no | oauth2 | str | string
            | (?: en | dis ) abled | same-origin | your [_-] [a-z_-]+
            | \(sensitive (?: \x20 value )? \) )?
    | \*+ | [A-Za-z]+ \(' \*+ '\) | x{3,} | [A-Za-z]* \.{3}
    | [\[<] (?i-u: redacted | filtered | hidden | masked | nil | empty ) [\]>]
    | [<{] (?i-u: [a-z_.-]* (?: key | token | password | secret ) ) [>}]
    | \$ [A-Z_]+ | % [A-Z_]+ % | \$\{ [A-Za-z_]+ \}
    | \$? \{\{ [\x20A-Za-z_.]+ \}\} | %s | \? | \$[0-9] | (?: PASSWORD | TOKEN ) \]
    | (?: ~ | \. | / (?: home | Users | root | etc | run | var | usr | opt | srv | mnt | tmp | app ) )
      / [A-Za-z0-9_./-]*
    | sk (?: - [a-z]{1,12} )+
    | (?: \[ \x22 )? (?: Th (?: e | is ) \x20 )? (?i-u: password | token | field | value )
      \x20 (?: must | should | cannot | is \x20 (?: too | required | invalid ) )
      (?: \x20 (?: [a-z]+ | [0-9]{1,2} ) )* \.? (?: \x22 \] )?
) $";

/// How a sentence goes on after a word such as "password" or "bearer".
const PROSE: &str = r"(?xi-u) ^ (?:
      a | an | the | no | not | is | was | has | must | should | cannot | can't | could | does | this
    | via | option | flag | and | or | for | in | to | too | please | unable | failed | error
    | invalid | missing | required
    | expired | expected | unexpected | unknown | empty | bad | incorrect | wrong | malformed | denied
    | permission | access | connection | context | timeout | timed | operation | request | field
    | value | input | EOF | tokens? | auth | authentication | authorization | scheme | header
    | credentials | unauthorized | forbidden | revoked | rpc | realm
) (?: [\x20\n] | = $ | [.:,!] (?: \s | $ ) | $ )";

/// An expression, as in the lines of source that a traceback quotes.
const CODE: &str = r"(?x-u) ^ (?:
      (?: self | this | os | process | settings | config | args | req | request | resp | response )
      (?: \. [A-Za-z_]+ )+ (?: [\s,;()\[] | $ )
    | (?: await | new | raise | return | lambda ) \x20
    | [A-Za-z]+ (?: [_.] [A-Za-z_]+ )+ [(\[] | [A-Za-z]{3,} (?: \[ [a-z]+ \] | \(\) )
    | < [a-z]+ \x20 [a-z]+ \x20 | & (?: str \b | String \b | mut \x20 | \[ )
    | \$? \{\{ \x20 [A-Za-z_.]+ \x20 | f [\x22'] (?: Bearer \x20 )? \{
)";

impl Secrecy {
    pub(crate) fn hides(self, value: &Value) -> bool {
        match value {
            Value::Null => false,
            Value::String(text) => self.hides_text(text),
            Value::Bool(_) => self == Self::Always,
            Value::Number(number) => self >= Self::Certain && self.hides_text(&number.to_string()),
            Value::Array(items) if self < Self::Certain => {
                items.iter().filter_map(Value::as_str).any(|text| self.hides_text(text))
            }
            Value::Array(_) | Value::Object(_) => self >= Self::Certain,
        }
    }

    pub(crate) fn hides_text(self, text: &str) -> bool {
        static PLACEHOLDERS: Pattern = LazyLock::new(|| Regex::new(PLACEHOLDER).ok());
        let text = prefix(text, MAX_JUDGED);
        let is_suspect = match self {
            Self::Unrelated => false,
            Self::Possible => looks_random(text),
            Self::Likely => looks_random(text) || looks_like_password(text),
            Self::Certain => !is_figure(text),
            Self::Password => true,
            Self::Always => return true,
        };
        is_suspect && !matches(&PLACEHOLDERS, text)
    }
}

type Pattern = LazyLock<Option<Regex>>;

fn matches(pattern: &Pattern, text: &str) -> bool {
    pattern.as_ref().is_some_and(|pattern| pattern.is_match(text))
}

pub(super) fn begins_prose(text: &str) -> bool {
    static PATTERN: Pattern = LazyLock::new(|| Regex::new(PROSE).ok());
    matches(&PATTERN, text)
}

/// That includes a variable named after its `key`: `api_key=api_key,` or `self.token = token`.
pub(super) fn begins_code(text: &str, key: &str) -> bool {
    static PATTERN: Pattern = LazyLock::new(|| Regex::new(CODE).ok());
    let name = key.rsplit('.').next().unwrap_or(key);
    let is_variable = |rest: &str| {
        rest.starts_with([',', ')'])
            || (name != key && rest.lines().next().is_none_or(str::is_empty))
    };
    text.strip_prefix(name).is_some_and(is_variable) || matches(&PATTERN, text)
}

/// Whether a secret is unlikely to turn up in a text by chance, as `test` or `5432` would.
pub(crate) fn is_distinctive(secret: &str) -> bool {
    secret.len() >= 12
        || (secret.len() >= 6 && !secret.bytes().all(|byte| byte.is_ascii_alphabetic()))
}

/// Whether it is a word, or words joined as in source code.
pub(super) fn is_name(text: &str) -> bool {
    let mut words = text.split(|letter: char| letter == '_' || letter.is_ascii_uppercase());
    4 * switches(text) < text.len()
        && words.all(|word| word.len() <= 15 && word.bytes().all(|byte| byte.is_ascii_lowercase()))
        && text.contains(|letter: char| letter.is_ascii_lowercase())
}

/// A fraction, or a number too short for a PIN.
fn is_figure(text: &str) -> bool {
    text.parse::<f64>().is_ok() && (text.len() < 4 || text.contains('.'))
}

fn looks_like_password(text: &str) -> bool {
    text.len() >= 6
        && !text.contains([' ', '{', '='])
        && !(text.contains('/') && text.contains(['.', ':']))
        && text.contains(char::is_alphabetic)
        && (text.contains(|letter: char| letter.is_ascii_digit() || "!@#$%^&*".contains(letter))
            // Too long for a word.
            || (text.len() >= 16 && text.bytes().all(|byte| byte.is_ascii_lowercase())))
}

fn looks_random(text: &str) -> bool {
    let is_random = |word: &str| match (word.len(), switches(word)) {
        (..8, _) => false,
        (length, switches) if word.contains(|letter: char| letter.is_ascii_digit()) => {
            switches >= 3 || (length >= 20 && switches > 0)
        }
        (length, switches) => length >= 12 && 3 * switches >= length,
    };
    let extension = text.rsplit_once('.').map_or("", |(_, extension)| extension);
    let is_file = text.contains('/') && (2..=7).contains(&extension.len());
    !is_file
        && !text.starts_with("arn:")
        && !text.contains([' ', '{'])
        && text.split(|letter: char| !letter.is_ascii_alphanumeric()).any(is_random)
}

/// Names are made of words. A generated secret keeps switching between cases and digits.
pub(super) fn switches(word: &str) -> usize {
    let has_lower = word.contains(|letter: char| letter.is_ascii_lowercase());
    let pairs = word.as_bytes().array_windows().filter(|[before, after]| {
        before.is_ascii_digit() != after.is_ascii_digit()
            || (has_lower && after.is_ascii_uppercase())
    });
    pairs.count()
}
