//! Reads times and durations exactly. Fractions go by their digits, never through a float's rounding.

use std::time::{Duration, SystemTime};

use crate::util::clock::{MILLISECOND, Nanos, system_time};

const NANOS_PER_MILLI: u128 = 1_000_000;

/// Backends keep nanoseconds since 1970 in 63 bits.
const LAST_NANO: u128 = i64::MAX as u128;

/// A number of milliseconds, or what it should have been.
#[inline]
pub(super) fn millis(text: &str) -> Result<Duration, &'static str> {
    if let Ok(whole) = text.parse::<u32>() {
        return Ok(Duration::from_millis(whole.into()));
    }
    let number = Decimal::parse(text).ok_or("a number of milliseconds, 0 or more")?;
    // What does not fit is far past any limit on markers, which is where it is refused.
    let nanos = u64::try_from(number.times(NANOS_PER_MILLI)).unwrap_or(u64::MAX);
    Ok(Duration::from_nanos(nanos))
}

/// A point in time, or what it should have been.
pub(crate) fn timestamp(text: &str) -> Result<SystemTime, &'static str> {
    unix_nanos(text).map(system_time)
}

/// The same, as nanoseconds since 1970.
#[inline]
pub(super) fn unix_nanos(text: &str) -> Result<Nanos, &'static str> {
    in_utc(text.as_bytes()).map_or_else(|| in_any_form(text), Ok)
}

fn in_any_form(text: &str) -> Result<Nanos, &'static str> {
    // A time of day has a colon, and need not be tried as a number.
    let nanos = match Some(text)
        .filter(|text| memchr::memchr(b':', text.as_bytes()).is_none())
        .and_then(Decimal::parse)
    {
        Some(number) => Some(number.times(unit_of(number.whole))),
        None => u128::try_from(rfc_3339(text.trim_ascii())?).ok(),
    };
    nanos
        .filter(|&nanos| nanos <= LAST_NANO)
        .map(|nanos| nanos as Nanos)
        .ok_or("a time between 1970 and 2262")
}

/// The form that most writers use, `2026-01-02T03:04:05.678Z`, read without a search for others.
fn in_utc(text: &[u8]) -> Option<Nanos> {
    let (head, rest) = text.split_first_chunk::<19>()?;
    let number = |digits: &[u8]| {
        let add = |sum, byte: &u8| Some(sum * 10 + char::from(*byte).to_digit(10)?);
        digits.iter().try_fold(0, add)
    };
    let nanos = match rest {
        b"Z" => 0,
        [b'.', digits @ .., b'Z'] if (1..=9).contains(&digits.len()) => {
            number(digits)? * 10_u32.pow(9 - digits.len() as u32)
        }
        _ => return None,
    };
    let year = number(&head[..4]).filter(|year| (1970..2262).contains(year))? as i16;
    let after = |at: usize, separator| {
        Some(number(&head[at + 1..at + 3]).filter(|_| head[at] == separator)? as i8)
    };
    let (month, day) = (after(4, b'-')?, after(7, b'-')?);
    let (hour, minute, second) = (after(10, b'T')?, after(13, b':')?, after(16, b':')?);
    let time = jiff::civil::DateTime::new(year, month, day, hour, minute, second, 0).ok()?;
    let seconds = jiff::tz::Offset::UTC.to_timestamp(time).ok()?.as_second();
    Some(Nanos::try_from(seconds).ok()? * 1_000 * MILLISECOND + Nanos::from(nanos))
}

const FORMS: &str = "an RFC 3339 time, or a Unix time in s, ms, µs or ns";

fn rfc_3339(text: &str) -> Result<i128, &'static str> {
    match text.parse::<jiff::Timestamp>() {
        Ok(time) => Ok(time.as_nanosecond()),
        Err(_) if text.parse::<jiff::civil::DateTime>().is_ok() => {
            Err("a time with its zone: add `Z`, or an offset such as `+01:00`")
        }
        Err(_) => Err(FORMS),
    }
}

/// The nanoseconds in the unit that a Unix time of this size must be in.
fn unit_of(number: u128) -> u128 {
    match number {
        ..100_000_000_000 => 1_000_000_000,
        100_000_000_000..100_000_000_000_000 => 1_000_000,
        100_000_000_000_000..100_000_000_000_000_000 => 1_000,
        _ => 1,
    }
}

/// A number that is not negative, to nine decimal places.
#[derive(Clone, Copy)]
struct Decimal {
    whole: u128,
    billionths: u128,
}

impl Decimal {
    const BILLION: u128 = 1_000_000_000;

    fn parse(text: &str) -> Option<Self> {
        let text = text.trim_ascii();
        if let Ok(whole) = text.parse::<u64>() {
            return Some(Self { whole: whole.into(), billionths: 0 });
        }
        Self::from_digits(text).or_else(|| {
            // With an exponent. A float prints as the shortest digits that read back as it.
            let float = text.parse::<f64>().ok().filter(|&float| float >= 0.0)?;
            Self::from_digits(&float.abs().to_string())
        })
    }

    fn from_digits(text: &str) -> Option<Self> {
        let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
        let mut digits = whole.bytes().chain(fraction.bytes());
        if whole.is_empty() || !digits.all(|byte| byte.is_ascii_digit()) {
            return None;
        }
        let places = fraction.bytes().chain(std::iter::repeat(b'0')).take(9);
        Some(Self {
            whole: whole.parse().unwrap_or(u128::MAX),
            billionths: places.fold(0, |sum, digit| sum * 10 + u128::from(digit - b'0')),
        })
    }

    fn times(self, factor: u128) -> u128 {
        let fraction = match self.billionths {
            0 => 0,
            billionths => (billionths * factor + Self::BILLION / 2) / Self::BILLION,
        };
        self.whole.saturating_mul(factor).saturating_add(fraction)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_usual_form_reads_as_it_does_in_jiff() {
        let (usual, mut read) = ("2024-02-29T23:59:59.123456789Z", 0);
        for at in 0..usual.len() {
            for new in ["", "0", "2", "6", "9", "-", ":", ".", "Z", "+", "11"] {
                let text = [&usual[..at], new, &usual[at + 1..]].concat();
                if let Some(time) = in_utc(text.as_bytes()) {
                    assert_eq!(
                        system_time(time),
                        text.parse::<jiff::Timestamp>().unwrap().into(),
                        "{text}"
                    );
                    read += 1;
                }
            }
        }
        assert!(read > 60, "{read}");
    }
}
