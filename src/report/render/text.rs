//! What all formats for people share: styles, widths and units.

use std::borrow::Cow;
use std::fmt::Display;

use anstyle::{AnsiColor, Style};
use textwrap::WordSplitter;
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use super::Look;
use crate::util::clock::{Nanos, timestamp};

/// The columns that output is laid out for, unless a terminal has others.
pub(crate) const WIDTH: usize = 100;

pub(super) const PLAIN: Style = Style::new();
pub(super) const STRONG: Style = Style::new().bold();
pub(super) const FAINT: Style = Style::new().dimmed();
pub(super) const ACCENT: Style = AnsiColor::Cyan.on_default();
pub(super) const DOUBT: Style = AnsiColor::Yellow.on_default();
pub(super) const FAILURE: Style = AnsiColor::Red.on_default();

impl Look {
    pub(super) fn paint(self, style: Style, text: impl Display) -> String {
        let text = text.to_string();
        if self.is_styled && !text.is_empty() { format!("{style}{text}{style:#}") } else { text }
    }
}

/// The spaces that bring `text` to `columns` on a terminal.
pub(super) fn padding(text: &str, columns: usize) -> String {
    " ".repeat(columns.saturating_sub(text.width()))
}

/// `text` in at most `columns`, with a mark if it had to be cut.
pub(super) fn shorten(text: &str, columns: usize) -> String {
    without_middle(text, columns, |c| c.width().unwrap_or(0))
}

/// Names often differ at their end, and an error has its cause there. So it is the middle that goes.
pub(super) fn without_middle(text: &str, room: usize, size: impl Fn(char) -> usize) -> String {
    if text.chars().map(&size).sum::<usize>() <= room {
        return text.to_owned();
    }
    let overflows = |room: usize| {
        let (mut used, size) = (0, &size);
        move |&(_, c): &(usize, char)| {
            used += size(c);
            used > room
        }
    };
    let head = text.char_indices().find(overflows(room.saturating_sub(1) / 2)).map_or(0, |it| it.0);
    let tail =
        text.char_indices().rfind(overflows(room / 2)).map_or(0, |(at, c)| at + c.len_utf8());
    format!("{}…{}", &text[..head], &text[tail..])
}

/// A moment to the second, in UTC.
pub(super) fn utc_seconds(time: Nanos) -> String {
    timestamp(time).strftime("%F %T").to_string()
}

/// Breaks `text` into lines of at most `columns`, between words where it can.
pub(super) fn wrap(text: &str, columns: usize) -> Vec<Cow<'_, str>> {
    // A hyphen may be inside an id or a flag.
    let options = textwrap::Options::new(columns).word_splitter(WordSplitter::NoHyphenation);
    textwrap::wrap(text, options).into_iter().filter(|line| !line.is_empty()).collect()
}

/// A duration to three significant digits, in at most six columns up to a few decades.
pub(super) fn short_duration(duration: Nanos) -> String {
    const UNITS: [(&str, f64); 6] =
        [("ns", 1.0), ("µs", 1e3), ("ms", 1e6), ("s", 1e9), ("m", 60e9), ("h", 3600e9)];
    if duration == 0 {
        return "0ms".to_owned();
    }
    let nanos = duration as f64;
    let (unit, value) = (UNITS.into_iter())
        .map(|(unit, size)| (unit, nanos / size))
        .find(|&(_, value)| value < 999.5)
        .unwrap_or(("d", nanos / 86_400e9));
    three_digits(value) + unit
}

/// A share as a whole percentage, never rounded to all or nothing.
pub(super) fn percent(share: f64) -> String {
    match share * 100.0 {
        percent if percent > 0.0 && percent < 1.0 => "<1%".to_owned(),
        percent if percent > 99.0 && percent < 100.0 => ">99%".to_owned(),
        percent => format!("{percent:.0}%"),
    }
}

/// A count to three significant digits, such as `12.4k`.
pub(super) fn short_count(count: u64) -> String {
    let units = [("", 1.0), ("k", 1e3), ("M", 1e6), ("G", 1e9)];
    let mut scaled = units.into_iter().map(|(unit, size)| (unit, count as f64 / size));
    let (unit, value) = scaled.find(|it| it.1 < 999.5).unwrap_or(("T", count as f64 / 1e12));
    three_digits(value) + unit
}

fn three_digits(value: f64) -> String {
    let digits = match value {
        ..10.0 => format!("{value:.2}"),
        ..100.0 => format!("{value:.1}"),
        _ => return format!("{value:.0}"),
    };
    digits.trim_end_matches('0').trim_end_matches('.').to_owned()
}
