//! Guesses from a progress message whether a phase begins, goes on or ends, and names it.

use std::sync::LazyLock;

use foldhash::{HashMap, HashSet};
use regex::Regex;
use serde_json::Value;

use super::vocabulary::is_about_work;
use crate::util::text::prefix;

const MESSAGE_BYTES: usize = 200;
const NAME_WORDS: usize = 3;
const NAMES_PER_TOOL: usize = 32;
const MAX_TOOLS: usize = 1_000;
const MAX_ARGUMENTS: usize = 32;

/// Stands for data that was taken out of a message. It ends a name.
const DATA: &str = " _ ";

const FILLERS: &str = "a an the all your";
const SUCCESS: &str = "complete completed done finished ready success successful successfully";
const FAILURE: &str = "error failed";
const NOT_VERBS: &str = "during nothing pending remaining string warning";

/// The name of a phase whose message has no word that is known to be no data.
const UNNAMED: &str = "working";

/// Brackets, quotes, and a leading "Step 2/5".
static ASIDE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r#"\(.*?\)|\[.*?\]|".*?"|`.*?`|\B'.*?'|^\W*(?i:step|phase|stage) *\d+( *(/|of) *\d+)?"#)
});
static PAUSE: LazyLock<Regex> = LazyLock::new(|| pattern(r"[.,:;!?]+(\s|$)|\.{3}|…|\s[-–—|]\s"));
/// Such as "12 passed", which says nothing of the phase as a whole.
static TALLY: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i)\b\d+ (\w+ )?(\w+ed|errors?|warnings?|done|complete|ready|remaining|pending|left)\b|\b(\w+ed|errors?)[:=] ?\d+(,|$)",
    )
});
static IDENTIFIER: LazyLock<Regex> = LazyLock::new(|| pattern(r"^[A-Za-z]+(_[A-Za-z]+)+\b"));
static COUNT: LazyLock<Regex> = LazyLock::new(|| pattern(r"\d *(/|of) *\d"));

fn pattern(regex: &str) -> Regex {
    Regex::new(regex).expect("the pattern is valid")
}

#[derive(Debug, PartialEq)]
pub(super) enum Meaning {
    /// Whatever is under way goes on.
    Continues,
    Begins(String),
    /// It tells of work that is over, as in "Parsed 3/10 files".
    Finished {
        name: String,
        is_counted: bool,
    },
    Ends,
    Fails,
}

pub(super) struct Namer {
    patterns: Vec<Regex>,
    names_by_tool: HashMap<String, HashSet<String>>,
}

impl Namer {
    pub(super) fn new(patterns: Vec<Regex>) -> Self {
        Self { patterns, names_by_tool: HashMap::default() }
    }

    /// `message` has been scrubbed, and `data` are the call's [`argument_texts`].
    pub(super) fn read(&mut self, tool: &str, message: &str, data: &[String]) -> Meaning {
        if let Some(found) = self.patterns.iter().find_map(|pattern| pattern.captures(message)) {
            let name = found.name("phase").or_else(|| found.iter().skip(1).flatten().next());
            return match name.unwrap_or_else(|| found.get_match()).as_str().trim() {
                "" => Meaning::Continues,
                name => Meaning::Begins(name.to_owned()),
            };
        }
        let mut meaning = guess(message, data);
        if let Meaning::Begins(name) | Meaning::Finished { name, .. } = &mut meaning
            && !self.admit(tool, name)
        {
            name.truncate(first_word(name).len());
        }
        meaning
    }

    fn admit(&mut self, tool: &str, name: &str) -> bool {
        if self.names_by_tool.len() < MAX_TOOLS && !self.names_by_tool.contains_key(tool) {
            self.names_by_tool.insert(tool.to_owned(), HashSet::default());
        }
        self.names_by_tool.get_mut(tool).is_some_and(|names| {
            names.contains(name) || names.len() < NAMES_PER_TOOL && names.insert(name.to_owned())
        })
    }
}

/// The strings among a call's arguments that a message may quote, the longest first.
pub(super) fn argument_texts(arguments: &Value) -> Vec<String> {
    let (mut found, mut pending) = (Vec::new(), vec![arguments]);
    while let Some(value) = pending.pop().filter(|_| found.len() < MAX_ARGUMENTS) {
        match value {
            Value::String(text) if (3..=MESSAGE_BYTES).contains(&text.len()) => {
                found.push(text.clone())
            }
            Value::Array(items) => pending.extend(items),
            Value::Object(members) => pending.extend(members.values()),
            _ => {}
        }
    }
    found.sort_by_key(|text| std::cmp::Reverse(text.len()));
    found
}

pub(super) fn first_word(name: &str) -> &str {
    name.split(' ').next().unwrap_or_default()
}

fn guess(message: &str, data: &[String]) -> Meaning {
    let line = message.trim().lines().next().unwrap_or_default();
    let line = prefix(line, MESSAGE_BYTES);
    let text = data.iter().fold(line.to_owned(), |text, quoted| without(&text, quoted));
    let text = ASIDE.replace_all(&text, DATA);
    let text = TALLY.replace_all(&text, DATA);
    // An identifier such as `fetch_data` is words too.
    let text = if IDENTIFIER.is_match(&text) { text.replace('_', " ") } else { text.into() };
    // Each from its first word on.
    let clauses: Vec<Vec<_>> = (PAUSE.split(&text))
        .map(|clause| clause.split_whitespace().skip_while(|token| !is_word(token)).collect())
        .filter(|clause: &Vec<_>| !clause.is_empty())
        .collect();
    let mentions = |list| clauses.iter().flatten().any(|word| is_in(list, word));
    let is_under_way = |clause: &&Vec<&str>| {
        let (verb, last) = (clause[0], clause[clause.len() - 1]);
        verb.len() > 5
            && ends_in(verb, "ing")
            && !is_in(NOT_VERBS, verb)
            && !is_in(SUCCESS, last)
            && !is_in(FAILURE, last)
    };
    match (clauses.first(), clauses.iter().find(is_under_way)) {
        (None, _) => Meaning::Continues,
        _ if mentions("still") => Meaning::Continues,
        (_, Some(clause)) => Meaning::Begins(name(clause)),
        _ if mentions(FAILURE) && !mentions("no without") => Meaning::Fails,
        _ if mentions(SUCCESS) || mentions(FAILURE) => Meaning::Ends,
        (Some(clause), _) if ends_in(clause[0], "ed") && !is_in("queued embed", clause[0]) => {
            Meaning::Finished { name: name(clause), is_counted: COUNT.is_match(line) }
        }
        (Some(clause), _) => Meaning::Begins(name(clause)),
    }
}

/// A clause's first words, as far as they are known to be no data.
fn name(clause: &[&str]) -> String {
    let is_number =
        |token: &str| token.chars().all(|it| it.is_ascii_digit() || "/%.,".contains(it));
    let rest = clause[1..].iter().filter(|token| !is_number(token) && !is_in(FILLERS, token));
    let rest = rest.skip_while(|token| **token == "for");
    let rest = rest.take_while(|token| !token.contains(char::is_uppercase));
    let words = clause[..1].iter().chain(rest).map(|word| word.to_lowercase());
    let words: Vec<_> = words.take_while(|word| is_about_work(word)).take(NAME_WORDS).collect();
    if words.is_empty() { UNNAMED.to_owned() } else { words.join(" ") }
}

/// Takes `quoted` out wherever it is not part of a longer word.
fn without(text: &str, quoted: &str) -> String {
    let (mut kept, mut from) = (String::new(), 0);
    for (start, _) in text.match_indices(quoted) {
        let end = start + quoted.len();
        if !text[..start].ends_with(char::is_alphanumeric)
            && !text[end..].starts_with(char::is_alphanumeric)
        {
            kept.extend([&text[from..start], DATA]);
            from = end;
        }
    }
    kept + &text[from..]
}

fn is_word(token: &str) -> bool {
    token.starts_with(char::is_alphabetic)
        && token.chars().all(|it| it.is_alphabetic() || it == '-')
}

fn is_in(list: &str, word: &str) -> bool {
    list.split(' ').any(|listed| listed.eq_ignore_ascii_case(word))
}

fn ends_in(word: &str, ending: &str) -> bool {
    word.to_ascii_lowercase().ends_with(ending)
}
