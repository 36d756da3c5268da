//! Reads times and durations exactly. Fractions go by their digits, never through a float's rounding.

use std::time::{Duration, SystemTime};

use crate::util::clock::{Nanos, system_time};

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

/// [`timestamp`] as nanoseconds since 1970.
pub(super) fn unix_nanos(text: &str) -> Result<Nanos, &'static str> {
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
