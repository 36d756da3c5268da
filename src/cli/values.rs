//! Reads the values of flags.

use std::time::{Duration, SystemTime};

use clap::builder::{PathBufValueParser, TypedValueParser};
use jiff::civil::Date;
use jiff::tz::TimeZone;

use super::Exit;
use crate::model::event::time::timestamp;
use crate::util::clock::parse_duration;

/// A smaller number is more likely a duration without its unit than a time in 1973.
const EARLIEST_UNIX_TIME: f64 = 1e8;

/// A client's JSON settings pass `~/` on as it is.
pub(super) fn path() -> impl TypedValueParser<Value = std::path::PathBuf> {
    PathBufValueParser::new().map(crate::util::paths::expand_home)
}

/// `30s`, `1h30m`, `7d`, or a number of seconds.
pub(super) fn duration(text: &str) -> Result<Duration, &'static str> {
    let duration = match text.parse() {
        Ok(seconds) => Duration::try_from_secs_f64(seconds).ok(),
        Err(_) => parse_duration(text),
    };
    duration.filter(|duration| !duration.is_zero()).ok_or("expected a duration, such as 30s or 5m")
}

/// A time ago, a date, or a time as events give it.
pub(super) fn moment(text: &str) -> Result<SystemTime, String> {
    let date = || Date::strptime("%F", text).ok()?.to_zoned(TimeZone::UTC).ok();
    if text == "now" {
        Ok(SystemTime::now())
    } else if text.parse().is_ok_and(|number: f64| number > 0.0 && number < EARLIEST_UNIX_TIME) {
        Err(format!("add a unit, as in {text}s or {text}m"))
    } else if let Some(ago) = parse_duration(text) {
        Ok(SystemTime::now().checked_sub(ago).unwrap_or(SystemTime::UNIX_EPOCH))
    } else if let Some(date) = date() {
        Ok(date.into())
    } else {
        timestamp(text).map_err(|form| format!("expected a time ago such as 1h, or {form}"))
    }
}

/// `Name: value` or `Name=value`. It is read here, not by clap, whose errors quote the value.
pub(super) fn header(text: &str) -> Result<(&str, &str), Exit> {
    let (name, value) = text
        .split_once([':', '='])
        .ok_or_else(|| Exit::usage("--header: expected `Name: value` or `Name=value`"))?;
    Ok((name.trim(), value.trim()))
}

/// The name of a key, without the spaces that a list may have after its commas.
pub(super) fn key(text: &str) -> Result<String, &'static str> {
    Some(text.trim().to_owned()).filter(|key| !key.is_empty()).ok_or("a key cannot be empty")
}

/// `KEY=VALUE`.
pub(super) fn pair(text: &str) -> Result<(String, String), &'static str> {
    let (name, value) = text.split_once('=').ok_or("expected KEY=VALUE, such as region=eu")?;
    Ok((key(name)?, value.to_owned()))
}

/// `10%` as 0.1. Without its sign, 0.1 could mean either.
pub(super) fn percent(text: &str) -> Result<f64, &'static str> {
    let number = text.strip_suffix('%').and_then(|number| number.trim().parse::<f64>().ok());
    let number = number.filter(|number| number.is_finite() && *number >= 0.0);
    number.map(|number| number / 100.0).ok_or("expected a percentage, such as 10%")
}

/// A host and a port. People also type the URL that senders are given, or only a port.
#[cfg(unix)]
pub(super) fn address(text: &str) -> Result<String, &'static str> {
    let text = text.trim().trim_start_matches("http://").trim_end_matches('/');
    let (host, port) = text.rsplit_once(':').unwrap_or(("", text));
    let port: u16 =
        port.parse().map_err(|_| "expected a host and a port, such as localhost:4318")?;
    Ok(format!("{}:{port}", if host.is_empty() { "localhost" } else { host }))
}
