//! An answer in GitHub's Markdown, as for a comment on a pull request.

use std::io::{self, Write};

use super::section::{Section, sections_of};
use super::text::STRONG;
use super::{Answer, Look};

/// Invisible, but it keeps what stands around it from becoming a link or a mention.
const WORD_JOINER: &str = "&#8288;";

pub(super) fn write(answer: &dyn Answer, look: Look, mut out: impl Write) -> io::Result<()> {
    let drawn =
        std::fmt::from_fn(|f| answer.draw(f, Look { is_styled: false, ..look })).to_string();
    let longest = drawn.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    let mut blocks =
        Vec::from_iter((!drawn.is_empty()).then(|| format!("{fence}text\n{drawn}{fence}")));
    for section in sections_of(answer).into_iter().filter_map(Section::for_page) {
        blocks
            .extend((!section.title.is_empty()).then(|| format!("### {}", escape(&section.title))));
        blocks.extend((!section.facts.is_empty()).then(|| escape(&section.facts)));
        blocks.extend(section.notes.iter().map(|note| match note.style {
            STRONG => format!("**{}**", escape(&note.text)),
            _ => escape(&note.text),
        }));
        blocks.extend((!section.rows.is_empty()).then(|| table(&section)));
    }
    writeln!(out, "{}", blocks.join("\n\n"))
}

fn table(Section { columns, rows, .. }: &Section) -> String {
    let line = |cells: Vec<String>| format!("| {} |", cells.join(" | "));
    let headings = columns.iter().map(|column| column.heading.to_owned()).collect();
    let rules =
        columns.iter().map(|it| if it.is_text { "---" } else { "--:" }.to_owned()).collect();
    let rows = rows.iter().map(|row| row.iter().map(|cell| escape(&cell.text)).collect());
    [headings, rules].into_iter().chain(rows).map(line).collect::<Vec<_>>().join("\n")
}

fn escape(text: &str) -> String {
    let mut escaped = String::new();
    for (at, c) in text.char_indices() {
        let (before, after) = (&text[..at], &text[at + c.len_utf8()..]);
        let is_in_word =
            before.ends_with(char::is_alphanumeric) && after.starts_with(char::is_alphanumeric);
        match c {
            '<' => escaped += "&lt;",
            '>' => escaped += "&gt;",
            '&' => escaped += "&amp;",
            '_' if is_in_word => escaped.push(c),
            '\\' | '`' | '*' | '_' | '[' | ']' | '|' | '~' | '$' | '#' => escaped.extend(['\\', c]),
            '-' | '+' if at == 0 && !after.is_empty() => escaped.extend(['\\', c]),
            _ => escaped.push(c),
        }
        let begins_link =
            (c == ':' && after.starts_with('/')) || (c == 'w' && after.starts_with("w."));
        if begins_link || matches!(c, '@' | '#') {
            escaped += WORD_JOINER;
        }
    }
    escaped
}
