//! The time that a logger put on an event, or around it.
//!
//! These names and places are not ours, so what is no time of day is ignored and costs no event.

use std::sync::LazyLock;
use std::time::{Duration, SystemTime};

use regex::bytes::Regex;

use super::time;
use crate::util::json;

/// Where loggers put the time, the most trusted first.
pub(crate) const TIME_KEYS: [&str; 6] =
    ["timestamp", "time", "ts", "@timestamp", "asctime", "__REALTIME_TIMESTAMP"];

/// September 2001. A smaller number under `time` is a duration or a count.
const EARLIEST: Duration = Duration::from_secs(1_000_000_000);

/// RFC 3339 and its relatives, such as Python's `2026-01-12 09:30:01,326` and Go's
/// `2026/01/12 09:30:01` and `2026-01-12 09:30:01.326 +0100 CET`.
const DATE_AND_TIME: &str = r"(?x-u)
    \d{4}[-/]\d\d[-/]\d\d [T\ ] \d\d:\d\d:\d\d (?:[.,]\d{1,9})?
    (?: \ ?(?:Z|UTC|[+-]\d\d:?\d\d)\b | [+-]\d\d\b )?";

#[derive(Clone, Copy, Debug)]
pub(crate) struct LogTime {
    pub(crate) time: SystemTime,
    /// Without one it is read as UTC.
    pub(crate) has_zone: bool,
    has_fraction: bool,
}

impl LogTime {
    pub(crate) fn exact(time: SystemTime) -> Self {
        Self { time, has_zone: true, has_fraction: true }
    }

    /// From the JSON of a field: a Unix time, or any value with a time in its text.
    pub(crate) fn of_field(value: &str) -> Option<Self> {
        let text = json::string(value).unwrap_or(value.into());
        let Ok(time) = time::timestamp(&text) else {
            return Self::in_text(text.as_bytes());
        };
        let is_finer_number = text.len() > "1000000000".len() && !text.contains(':');
        let has_fraction = is_finer_number || text.contains(['.', ',']);
        (time >= SystemTime::UNIX_EPOCH + EARLIEST).then_some(Self {
            time,
            has_zone: true,
            has_fraction,
        })
    }

    /// The best of the times in `text`, of which later ones are nearer to the event.
    pub(crate) fn in_text(text: &[u8]) -> Option<Self> {
        static PATTERN: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new(DATE_AND_TIME).ok());
        let found = PATTERN.as_ref()?.find_iter(text);
        let times = found.filter_map(|found| Self::parse(str::from_utf8(found.as_bytes()).ok()?));
        times.fold(None, |outer, inner| Self::best(Some(inner), outer))
    }

    fn parse(text: &str) -> Option<Self> {
        let (date, clock) = (text.get(..10)?.replace('/', "-"), text.get(11..)?);
        let clock = clock.replace("UTC", "Z").replace(' ', "");
        let has_zone = clock.contains(['Z', '+', '-']);
        let time = time::timestamp(&format!("{date}T{clock}{}", if has_zone { "" } else { "Z" }));
        Some(Self { time: time.ok()?, has_zone, has_fraction: clock.contains(['.', ',']) })
    }

    /// The inner time was taken nearer to the event. The outer one is better only if it has the zone
    /// that the inner lacks, or the fraction of the same second.
    pub(crate) fn best(inner: Option<Self>, outer: Option<Self>) -> Option<Self> {
        let Some((inner, outer)) = inner.zip(outer) else { return inner.or(outer) };
        let is_same_second =
            outer.time.duration_since(inner.time).is_ok_and(|lag| lag.as_secs() == 0);
        let is_better = match (inner.has_zone, outer.has_zone) {
            (false, true) => true,
            (true, false) => false,
            _ => is_same_second && !inner.has_fraction,
        };
        Some(if is_better { outer } else { inner })
    }
}
