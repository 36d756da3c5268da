//! Which keys name a secret.

/// A key that sounds secret contains one of these.
pub(super) const HINTS: [&str; 8] =
    ["pass", "pwd", "secret", "key", "token", "authorization", "cookie", "credential"];

/// Each makes a key secret wherever it ends a word, or a run of words: `api_key`, `PGPASSWORD`.
const NOUNS: [&str; 15] = [
    "password",
    "dbpass",
    "passwd",
    "passphrase",
    "pwd",
    "secret",
    "apikey",
    "accesskey",
    "accountkey",
    "refreshtoken",
    "secretkey",
    "privatekey",
    "authorization",
    "cookie",
    "credential",
];

/// These are too common in other keys, but name a secret at the end of an environment variable.
const VARIABLES: [&[u8]; 2] = [b"_KEY", b"_PASS"];

/// With one of these endings, a key names a figure about a secret.
const FIGURES: [&[u8]; 2] = [b"_count", b"_ms"];

/// Keys are judged by this much of their end.
const MAX_JUDGED: usize = 512;

/// Whether `key` names a secret, however its words are joined and capitalised.
pub(super) fn sounds_secret(key: &str) -> bool {
    let key = &key.as_bytes()[key.len().saturating_sub(MAX_JUDGED)..];
    if FIGURES.iter().any(|ending| key.ends_with(ending)) {
        return false;
    }
    let mut letters = Vec::with_capacity(key.len());
    for (index, byte) in key.iter().enumerate().filter(|(_, byte)| byte.is_ascii_alphabetic()) {
        letters.push(byte.to_ascii_lowercase());
        if ends_word(key, index) {
            let singular = letters.strip_suffix(b"s").unwrap_or(&letters);
            if NOUNS.iter().any(|noun| singular.ends_with(noun.as_bytes())) {
                return true;
            }
        }
    }
    // Only at the very end, and never plural: `max_tokens` and `token_count` are figures.
    letters.ends_with(b"token") || VARIABLES.iter().any(|ending| key.ends_with(ending))
}

fn ends_word(key: &[u8], index: usize) -> bool {
    match key.get(index + 1) {
        Some(next) if next.is_ascii_uppercase() => {
            key[index].is_ascii_lowercase()
                || key.get(index + 2).is_some_and(u8::is_ascii_lowercase)
        }
        Some(next) => !next.is_ascii_lowercase(),
        None => true,
    }
}

/// Whether `key` is `name`, or a dotted path that ends in it.
pub(super) fn is_or_ends_in(key: &str, name: &str) -> bool {
    let parts = key.len().checked_sub(name.len()).and_then(|at| key.split_at_checked(at));
    parts.is_some_and(|(path, last)| {
        last.eq_ignore_ascii_case(name) && (path.is_empty() || path.ends_with('.'))
    })
}
