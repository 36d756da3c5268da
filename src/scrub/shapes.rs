//! Secrets that show by their shape alone.

use std::ops::Range;
use std::sync::LazyLock;

use regex::{Match, Regex};

/// Where a shape has a group, that is the secret. Otherwise all of it is.
const SHAPES: [&str; 12] = [
    // A PEM key, to its footer or to the end of what is there.
    r"-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----(?s:.*?)(?:-----END [A-Z ]*-----|\z)",
    r#"(?i-u:bearer):?(?:[ \t]|%20)+(?:\\*["'])?([A-Za-z0-9._~+/=|:%!*$@#^-]+)"#,
    // A password in a URL. It may hold `/` and `@`, so it is told from a port and from a host.
    r#"(?x) : (?: \\?/ ){2} [^\s/:"\[]* : (
        (?: [0-9]+ [^0-9\s/?\#"\\] | [^0-9\s"\\] ) [^\s"@]*  # not a port and then a path
        (?: @ [^\s/"@.:]* / [^\s"@?]* | @ [^\s/"@]* )*
      | [0-9]+
    ) @"#,
    // These have no path that holds an `@`, so even what looks like a port is a password.
    r#"(?:postgres|mysql|mariadb|mssql|mongodb|redis|amqp)[a-z0-9+]*://[^\s/:"]*:([^\s"@=]+)@"#,
    // The same in a URL that is itself encoded, in Go's form for MySQL, and in curl's flag.
    r"(?i-u)%3A%2F%2F[\w.-]*%3A((?:[\w.~-]|%[0-9A-F][0-9A-E]|%[3-7]F)+)%40",
    r#"(?-u:\w):([^\s:"']+)@(?:tcp|unix)\("#,
    r#"(?:[ \t]-u|--user)[ \t=]+["']?[^\s:"']+:([^\s"']+)"#,
    // A token in place of a user, a signed URL, and URLs that are their own key.
    r"https?://([A-Za-z0-9_-]{20,})@",
    r#"[?&](?:sig|(?:X-Amz-|X-Goog-)?Signature)=([^\s&"']+)"#,
    r"(?:hooks\.slack\.com/services/|api\.telegram\.org/bot[0-9]+:)([A-Za-z0-9/_-]+)",
    // A JWT or a JWE.
    r"eyJ[A-Za-z0-9_-]{6,}(?:\.[A-Za-z0-9_-]*){1,4}",
    // Vendors' keys. An escape or a colour code also begins a word.
    r"(?x) (?: (?-u:\b) | _ | \\[nrt] | %[0-9A-F]{2} | \x1b\[[0-9;]*m ) (
        (?: sk | xai | pplx | glpat | xox[abeprs] | xapp ) - [A-Za-z0-9_-]{10,}
      | [sr]k_(?: live | test ) _ [A-Za-z0-9]{8,}
      | (?: gh[pousr] | github_pat | whsec ) _ [A-Za-z0-9_]{16,}
      | (?: hf | npm | gsk | shpat | dop_v1 ) _ [A-Za-z0-9]{20,}
      | (?: AKIA | ASIA ) [A-Z0-9]{16}
      | (?: AIza | ya29\. | pypi-AgE ) [A-Za-z0-9_-]{20,}
      | SG\. [A-Za-z0-9_-]{16,} \. [A-Za-z0-9_-]{16,}
    )",
];

/// What follows "bearer" in a sentence about one.
const PROSE: [&str; 5] = ["token", "tokens", "auth", "authentication", "scheme"];

/// The shortest secret that needs no separator before it: the head of a JWT.
const SHORTEST_BARE: usize = 10;

/// Whether no built-in rule can match `text`, as holds for most values. A pair, a URL, a Bearer
/// value and a PEM key each need a separator, and every other shape a long word.
#[inline]
pub(super) fn is_plain(text: &str) -> bool {
    let mut word = 0;
    text.bytes().all(|byte| {
        word = if byte == b'/' { 0 } else { word + 1 };
        word < SHORTEST_BARE && !matches!(byte, b':' | b'=' | b'%' | b' ' | b'\t')
    })
}

pub(super) struct Shapes {
    /// All of them at once, to clear a harmless text in one pass.
    any: Regex,
    /// Each by itself, as one secret may overlap another.
    each: Vec<Regex>,
}

impl Shapes {
    /// Compiled once for all sinks.
    pub(super) fn get() -> Result<&'static Self, regex::Error> {
        static COMPILED: LazyLock<Result<Shapes, regex::Error>> = LazyLock::new(Shapes::compile);
        COMPILED.as_ref().map_err(Clone::clone)
    }

    fn compile() -> Result<Self, regex::Error> {
        Ok(Self {
            any: Regex::new(&SHAPES.map(|shape| format!("(?:{shape})")).join("|"))?,
            each: SHAPES.into_iter().map(Regex::new).collect::<Result<_, _>>()?,
        })
    }

    pub(super) fn find(&self, text: &str, secrets: &mut Vec<Range<usize>>) {
        if self.any.is_match(text) {
            let found = self.each.iter().flat_map(|shape| shape.captures_iter(text));
            let found = found.filter_map(|found| found.get(1).or(found.get(0)));
            let is_prose = |found: &Match<'_>| {
                let after_space = text[..found.start()].ends_with(' ');
                after_space && PROSE.contains(&found.as_str().trim_end_matches(['.', ':', '!']))
            };
            secrets.extend(found.filter(|found| !is_prose(found)).map(|found| found.range()));
        }
    }
}
