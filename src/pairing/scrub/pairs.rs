//! Keys that name a secret inside text: in query strings, headers, flags, embedded JSON, `Debug`
//! output and sentences.

use std::ops::Range;

use regex::Regex;

use super::extent::{self, Syntax};
use super::values::{self, MAX_JUDGED};
use super::{Secrecy, prefix, suffix};

/// How a key is joined to its value.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Link {
    Assignment,
    Flag,
    Field,
    Element,
    Sentence,
}

/// What comes before a key, and what lies between it and its value. The first row that matches
/// decides. `Q` is a quote, and `_` is spaces and the colour codes of a terminal.
const FORMS: [(Link, &str, &str); 10] = [
    // password=x, "api key": "x"
    (Link::Assignment, "", r"Q? (?: \] | %5[Dd] )? _ (?: => | := | [:=] | %3[ADad] ) _"),
    // "name": "password", "type": "text", "value": "x", also as YAML, XML attributes or flags
    (
        Link::Field,
        "",
        r"Q? [,\s]+ (?: Q (?i: type | description ) Q : _ Q [\w\x20]* Q , \s* )?
          (?: Q? (?i: (?:parameter)? value ) Q? _ [:=] | --value [\x20=] ) _",
    ),
    // <name>password</name><value>x</value>, <entry key="password">x</entry>
    (Link::Element, "", r"</ \w+ > \s* < (?i: value | string ) > | Q >"),
    // <password>x</password>
    (Link::Element, r"< (?: \w+ : )?", r"(?: \x20 [\x20-;=?-~]* Q )? >"),
    // Pydantic's validation errors, as text and as JSON. A missing field's input is its parent.
    (Link::Field, "", r"\n \x20+ [\x20-~]* \[ type= [a-ln-z] \w* ,\x20 input\x5fvalue="),
    (Link::Field, "", r"Q ,? [\])] , _ Q msg Q : _ Q [A-EG-Z] [\x20-z]*? Q , _ Q input Q : _"),
    // --password x, '--password', 'x'
    (Link::Flag, "", r"[\x20\t]+ | Q (?: , _ | [\x20\t]+ )"),
    // ["Authorization", "x"]
    (Link::Field, r"[\[(] \s* b? Q \#?", r"Q , _"),
    // API key provided: x, the token is x, password for bob: x
    (
        Link::Sentence,
        "",
        r"(?: \x20 (?: provided | supplied | given | used | received | value | is | was | set | to
                     | invalid | expired | rejected | revoked | not | found | valid | for \x20 [\w@.'-]+ ) )+
          :? \x20+",
    ),
    // setApiKey("x"), token -> x, a row of a table, token x
    (Link::Sentence, "", r"\( Q | _ (?: -> | \| ) _ | [\x20\t]+"),
];

/// "value": "x", "name": "password"
const VALUE_FIRST: &str = r#"(?i-u: value ) Q? [:=] _ (?: Q ( [^"'\n]*? ) Q | ( [^\s"',]+ ) )
    [,\s]+ Q? (?i-u: name | key ) Q? [:=] _ Q? ( [A-Za-z0-9.\x5f-]+ )"#;

/// A key with one of these endings is a file's name, followed by a line or by what went wrong.
const EXTENSIONS: &str =
    "json yaml yml toml txt env pem tf sh py rs go js ts tsx rb ex java kt cs php c cpp";

/// Matches a whole key that contains one of the `hints`.
pub(super) fn key_finder(hints: &[String]) -> Result<Regex, regex::Error> {
    Regex::new(&format!("[A-Za-z0-9_.-]*(?i-u:{})[A-Za-z0-9_.-]*", hints.join("|")))
}

struct Form {
    link: Link,
    before: Option<Regex>,
    between: Regex,
}

pub(super) struct Pairs {
    forms: Vec<Form>,
    value_first: Regex,
}

impl Pairs {
    pub(super) fn compile() -> Result<Self, regex::Error> {
        let compile = |pattern: String| {
            let pattern = pattern.replace('Q', r#"(?:\\*["']|%22)"#);
            Regex::new(&pattern.replace('_', r"(?:[\x20\t]|\x1b\[[0-9;]*m)*"))
        };
        let form = |(link, before, between): (Link, &str, &str)| {
            let before = (!before.is_empty()).then(|| compile(format!("(?x-u){before}$")));
            let between = compile(format!("(?x-u)^(?:{between})"))?;
            Ok(Form { link, before: before.transpose()?, between })
        };
        Ok(Self {
            forms: FORMS.into_iter().map(form).collect::<Result<_, _>>()?,
            value_first: compile(format!("(?x){VALUE_FIRST}"))?,
        })
    }

    /// Each key is judged by a bounded stretch around it, and a secret is read once, so this takes
    /// linear time.
    pub(super) fn find(
        &self,
        keys: &Regex,
        text: &str,
        secrecy_of: impl Fn(&str) -> Secrecy,
        secrets: &mut Vec<Range<usize>>,
    ) {
        if !keys.is_match(text) {
            return;
        }
        let mut from = 0;
        while let Some(found) = keys.find_at(text, from) {
            from = found.end();
            let key = with_qualifier(text, found.range());
            let secrecy = secrecy_of(&text[key.clone()]);
            let pair = (secrecy > Secrecy::Unrelated).then(|| self.pair(text, key)).flatten();
            if let Some(pair) = pair.filter(|pair| pair.is_secret(secrecy)) {
                let (start, value) = (text.len() - pair.rest.len(), pair.value(pair.rest));
                secrets.push(start + value.start..start + value.end);
                from = start + value.end;
            }
        }
        for found in self.value_first.captures_iter(text) {
            let value = found.get(1).or(found.get(2));
            let value = value.filter(|value| secrecy_of(&found[3]).hides_text(value.as_str()));
            secrets.extend(value.map(|value| value.range()));
        }
    }

    fn pair<'t>(&self, text: &'t str, key: Range<usize>) -> Option<Pair<'t>> {
        let (before, after, key) = (&text[..key.start], &text[key.end..], &text[key]);
        let near = suffix(before, MAX_JUDGED);
        self.forms.iter().filter(|form| form.link != Link::Flag || key.starts_with('-')).find_map(
            |form| {
                let end = form.between.find(prefix(after, 2 * MAX_JUDGED))?.end();
                let (separator, rest) = after.split_at(end);
                let fits = form.before.as_ref().is_none_or(|before| before.is_match(near));
                fits.then_some(Pair { link: form.link, before, key, separator, rest })
            },
        )
    }
}

/// The word before a bare "key" or "token" says what kind it is: "API key", "unexpected token".
fn with_qualifier(text: &str, key: Range<usize>) -> Range<usize> {
    let is_bare = ["key", "token"].iter().any(|bare| text[key.clone()].eq_ignore_ascii_case(bare));
    match text[..key.start].strip_suffix(' ').filter(|_| is_bare) {
        Some(before) => {
            let word = before.bytes().rev().take_while(u8::is_ascii_alphabetic).count();
            if word == 0 { key } else { before.len() - word..key.end }
        }
        None => key,
    }
}

struct Pair<'t> {
    link: Link,
    before: &'t str,
    key: &'t str,
    separator: &'t str,
    /// The value, and all that follows it.
    rest: &'t str,
}

impl Pair<'_> {
    fn is_secret(&self, secrecy: Secrecy) -> bool {
        let Self { link, before, key, separator, rest } = *self;
        let rest = prefix(rest, MAX_JUDGED);
        let after_colon = separator.starts_with(':');
        let is_no_value = (separator == ":" && rest.starts_with(':')) // secret::Store
            || (separator == " =" && rest.starts_with('=')) // token == other
            || (separator == "=" && secrecy < Secrecy::Password && rest.starts_with('='))
            || (separator == ":" && before.ends_with(':') && key == "secret") // in an ARN
            || (link == Link::Flag && (rest.starts_with("--") || rest.starts_with("id=")));
        let is_path = before.ends_with('/')
            || key
                .rsplit_once('.')
                .is_some_and(|(_, last)| EXTENSIONS.split(' ').any(|it| it == last));
        let secrecy = match secrecy {
            _ if is_no_value => return false,
            Secrecy::Password if link == Link::Sentence => Secrecy::Likely,
            _ if link == Link::Sentence || (is_path && after_colon) => Secrecy::Possible,
            Secrecy::Always => return true,
            _ if values::begins_code(rest.trim_start(), key) => return false,
            _ if (after_colon || link == Link::Flag) && self.is_prose(secrecy) => return false,
            secrecy => secrecy,
        };
        // Where the value begins out of view, it is taken for a secret.
        let value = self.value(rest);
        let is_out_of_view = rest.len() < self.rest.len() && value.start == rest.len();
        is_out_of_view || secrecy.hides_text(&rest[value])
    }

    /// Whether a sentence goes on, as in "failed to get secret: connection refused".
    fn is_prose(&self, secrecy: Secrecy) -> bool {
        let rest = prefix(self.rest, MAX_JUDGED);
        let mut words = rest.split(' ');
        let first = words.next().map(|word| word.trim_end_matches([':', ',', '.']));
        let is_next_pair =
            |word: &str| word.contains('=') || word.strip_suffix(':').is_some_and(values::is_name);
        let has_words = first.is_some_and(values::is_name)
            && words.next().is_some_and(|word| !is_next_pair(word));
        // A password may be a word, and a header's value begins with one.
        let may_be_word = secrecy == Secrecy::Password || self.syntax() == Syntax::Header;
        values::begins_prose(rest) || (has_words && !may_be_word)
    }

    /// Where the value is in `rest`, which is all of `self.rest` or its beginning.
    fn value(&self, rest: &str) -> Range<usize> {
        let is_yaml = self.separator.trim_end().ends_with(':');
        let block = is_yaml.then(|| extent::of_block(self.before, rest)).flatten();
        block.unwrap_or_else(|| extent::of_value(rest.as_bytes(), self.syntax()))
    }

    fn syntax(&self) -> Syntax {
        let key = self.key.to_ascii_lowercase();
        let is_header = ["authorization", "cookie", "cookies"].iter().any(|end| key.ends_with(end));
        match self.link {
            Link::Element => Syntax::Element,
            Link::Sentence => Syntax::Plain,
            _ if self.separator.contains(['"', '\'']) => Syntax::Json,
            _ if is_header => Syntax::Header,
            _ if self.before.ends_with(';') => Syntax::ConnectionString,
            _ => Syntax::Plain,
        }
    }
}
