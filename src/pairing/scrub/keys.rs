//! What a key says of its value.

use aho_corasick::AhoCorasick;
use regex::Regex;

use super::Secrecy::{self, Certain, Likely, Password, Possible, Unrelated};

/// A key that sounds secret contains one of these.
pub(super) const HINTS: &str = "pass|pw|psk|pat|pin|otp|jwt|secret|key|token|auth|bearer|cookie|cred|sig|sess|srf|mnemonic|codes|verifier";

/// The first row that matches decides. A key is matched as `_its_words_`, in lower case.
const RULES: [(Secrecy, &str); 10] = [
    // Vault's is a secret, and AWS's is a name.
    (Likely, "secret_id_$"),
    // A fact about a secret: `secret_name`, `NoCredentialsError`.
    (
        Unrelated,
        "_( count | ms | secs? | seconds | days | age | ttl | timeout | duration | latency | time
          | at | expir[a-z]+ (_in)? | length | len | size | bits | limit | usage | used | budget
          | rate | names? | ids? | arn | ref | alias | label | fingerprint | prefix | version
          | file | filename | path | dir | url | uri | endpoint | port | address | scopes? | field
          | type | kind | format | algorithm | method | mode | scheme | policy | strength | rotation
          | stdin | prompt | error | exception | warning | status | state | reason | failed | found
          | missing | required | enabled | valid | invalid | present | consent | changed | attempts
        )_$ | _ref_",
    ),
    // Either that, or whose secret it is: `credential_source`, `API_KEY_BACKEND`.
    (
        Possible,
        "_( user | username | email | owner | issuer | audience | host | domain | region | env | var
          | provider | source | store | manager | backend | helper | service | index
        )_$",
    ),
    // Other kinds of key, token and pass.
    (
        Unrelated,
        "_( cache | idempotency | dedupe? | primary | foreign | unique | duplicate | partition | sort
          | shard | row | object | s | routing | group | lookup | lock | issue | project | public | pub
          | host | citation
        )_keys?_$
        | _( page | next | continuation | pagination | sync | cancellation | first | last | per
           | [be]os | pad | unk | stop | unexpected
        )_token_$
        | _( first | second | last | single | render )_pass_$",
    ),
    // A question or a figure: `has_password`.
    (Possible, "^_( has | is | use | needs? | requires? | no | ask | allow | show | num | max | min )_"),
    (Password, "( pass_?(word|wd|phrase|code) | pwd | (db|ssh|store|key|smtp|admin|root|require)_?pass )s?_"),
    (
        Certain,
        "( secret | credential | _cred | cookie | authorization | mnemonic )s?_
        | ( api | access | account | secret | private | priv | signing | (en|de)cryption | master
          | ssh | auth | license | subscription | admin | shared | hmac )_?keys?_
        | ( access | refresh | api | auth | bearer | session )_?tokens?_
        | token_$ | _( pin | t?otp | psk | (recovery|backup)_codes )_$",
    ),
    (Likely, "( _pass | pw | auth | authentication | jwt | _pat | bearer )_$"),
    (Possible, "( key | tokens? | _pass | _jwt | _pat | _auth(entication)? )_ | _( sig | signature | verifier | [cx]srf )_$"),
    // As cookies spell it. An agent's `session_id` is no secret.
    (Possible, "sess(ion)?id_$"),
];

/// These are common in other keys, but name a secret at the end of an environment variable.
const VARIABLES: [(Secrecy, &[u8]); 2] = [(Certain, b"_KEY"), (Password, b"_PASS")];

/// Keys are judged by this much of their end.
const MAX_JUDGED: usize = 512;

pub(super) struct Keys {
    hints: Option<AhoCorasick>,
    rules: Vec<(Secrecy, Regex)>,
}

impl Keys {
    pub(super) fn compile() -> Result<Self, regex::Error> {
        let compile = |(secrecy, rule)| Ok((secrecy, Regex::new(&format!("(?x){rule}"))?));
        let mut hints = AhoCorasick::builder();
        hints.ascii_case_insensitive(true).prefilter(false);
        let rules = RULES.into_iter().map(compile).collect::<Result<_, _>>()?;
        Ok(Self { hints: hints.build(HINTS.split('|')).ok(), rules })
    }

    pub(super) fn secrecy(&self, key: &str) -> Secrecy {
        if self.hints.as_ref().is_some_and(|hints| !hints.is_match(key)) {
            return Unrelated;
        }
        let key = &key.as_bytes()[key.len().saturating_sub(MAX_JUDGED)..];
        let words = words(key);
        let rule = self.rules.iter().find(|(_, rule)| rule.is_match(&words));
        let variable = VARIABLES.iter().find(|(_, ending)| key.ends_with(ending));
        match (rule, variable) {
            (Some((Unrelated, _)), Some(_)) => Possible,
            (None, _) => Unrelated,
            (_, Some(&(secrecy, _))) | (Some(&(secrecy, _)), _) => secrecy,
        }
    }
}

/// `X-APIKey2` becomes `_x_api_key_`.
fn words(key: &[u8]) -> String {
    let mut words = String::with_capacity(2 * key.len() + 1);
    words.push('_');
    for (index, byte) in key.iter().enumerate().filter(|(_, byte)| byte.is_ascii_alphabetic()) {
        words.push(byte.to_ascii_lowercase().into());
        words.extend(ends_word(key, index).then_some('_'));
    }
    words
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

/// Whether `key` is `name`, its flag, or a dotted path or a phrase that ends in it.
pub(super) fn is_or_ends_in(key: &str, name: &str) -> bool {
    let parts = key.len().checked_sub(name.len()).and_then(|at| key.split_at_checked(at));
    parts.is_some_and(|(path, last)| {
        last.eq_ignore_ascii_case(name)
            && (path.is_empty() || path.ends_with(['.', ' ']) || path == "--")
    })
}
