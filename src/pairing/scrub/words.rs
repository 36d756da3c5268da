//! Words that have no key and no known shape, judged by their look and by the words before them.

use std::ops::Range;

use regex::Regex;

use super::values::{MAX_JUDGED, switches};
use super::{prefix, suffix};

/// A long word, or one with a sign that people put in passwords.
pub(super) const WORD: &str = r"(?x-u)
      [A-Za-z0-9+] [\w+/-]{23,} (?: \. [\w-]+ )* ={0,2}
    | [\w-]+ [!@\#$^*] [\w!@\#$%^&*.-]*";

/// A word begins here. Elsewhere it is part of a path or a name, or a whole value, as ids are.
const START: &str = r#"(?-u)(?:[ \t=]|[ =]\(|[ =:,(\[]\\*["'`])$"#;

/// This says that the next word is no secret: `"fileId": "…"`, `commit …`.
const ID_LABEL: &str = r#"(?x-u) (?:
      (?: \b | _ ) (?i: id | uuid | request | trace | commit | sha\d* | md5 | state ) | [a-z] I[Dd]
    | (?i: cursor | marker | etag | hash | checksum | digest | fingerprint | nonce | version
         | (?: page | next | continuation | sync ) [\x20_-]? token
         | (?: public | cache | idempotency ) [\x20_-]? key )
) s? [\x20\\"'`:=(\[]+ $"#;

/// How public keys and hashes begin.
const PUBLIC: [&str; 5] = ["AAAA", "pk_", "sha256-", "sha384-", "sha512-"];

/// The line is about a secret.
const ABOUT_SECRET: &str = r"(?i-u:api[ _-]?key|secret|token|password|credentials?)(?-u:\b).*$";

/// The line is about logging in.
const ABOUT_LOGIN: &str =
    r"(?i-u:user|log ?[io]n|auth|pass|cred|connect|account|admin|root| -u ).*$";

/// A word is judged by this much of the text before it, which keeps the search linear.
const CONTEXT: usize = 80;

pub(super) struct Words {
    word: Regex,
    start: Regex,
    id_label: Regex,
    about_secret: Regex,
    about_login: Regex,
}

impl Words {
    pub(super) fn compile() -> Result<Self, regex::Error> {
        Ok(Self {
            word: Regex::new(WORD)?,
            start: Regex::new(START)?,
            id_label: Regex::new(ID_LABEL)?,
            about_secret: Regex::new(ABOUT_SECRET)?,
            about_login: Regex::new(ABOUT_LOGIN)?,
        })
    }

    pub(super) fn find(&self, text: &str, secrets: &mut Vec<Range<usize>>) {
        for found in self.word.find_iter(text) {
            let (start, word) = (found.start(), found.as_str().trim_end_matches('.'));
            if self.is_secret(suffix(&text[..start], CONTEXT), prefix(word, MAX_JUDGED)) {
                secrets.push(start..start + word.len());
            }
        }
    }

    fn is_secret(&self, before: &str, word: &str) -> bool {
        let is_suspect = looks_generated(word)
            || (looks_like_hash(word) && self.about_secret.is_match(before))
            || (looks_chosen(word) && self.about_login.is_match(before));
        is_suspect && self.start.is_match(before) && !self.id_label.is_match(before)
    }
}

/// Ids have a prefix too, but seldom as much after it as a key has: `toolu_` and 24 characters.
fn looks_generated(word: &str) -> bool {
    let is_random = |part: &str, shortest: usize| {
        part.len() >= shortest
            // Hashes, and paths that hold one, have mostly one case.
            && 8 * count(part, u8::is_ascii_lowercase) >= part.len()
            && 8 * count(part, u8::is_ascii_uppercase) >= part.len()
            && 5 * switches(part) >= 2 * part.len()
    };
    let mut parts = word.split(['_', '-', '.']);
    !PUBLIC.iter().any(|public| word.starts_with(public))
        && (parts.next().is_some_and(|first| is_random(first, 24))
            || parts.any(|part| is_random(part, 32))
            || is_random(word, 40))
}

fn looks_like_hash(word: &str) -> bool {
    word.len() >= 32 && count(word, u8::is_ascii_hexdigit) == word.len()
}

/// What a password policy asks for: both cases, a digit and a sign. An address has a dot, and a
/// query has `%` and `&`.
fn looks_chosen(word: &str) -> bool {
    let is_sign = |byte: &u8| b"!@#$^*".contains(byte);
    word.len() >= 8
        && !word.contains('.')
        && [u8::is_ascii_lowercase, u8::is_ascii_uppercase, u8::is_ascii_digit, is_sign]
            .into_iter()
            .all(|kind| count(word, kind) > 0)
}

fn count(word: &str, kind: fn(&u8) -> bool) -> usize {
    word.bytes().filter(kind).count()
}
