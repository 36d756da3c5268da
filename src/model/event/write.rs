//! How each type of field is written in JSON. One that was never set is left out.

use std::time::{Duration, SystemTime};

use serde::ser::{Error, SerializeMap};
use serde_json::Value;

use super::{Outcome, Status, Usage};

pub(super) trait Written {
    fn write<M: SerializeMap>(&self, key: &str, out: &mut M) -> Result<(), M::Error>;
}

/// Each row has a type, and how to write a value of it under a key.
macro_rules! written {
    ($($($type:ty),+ => |$value:ident, $key:pat_param, $out:ident| $write:expr;)+) => {$($(
        impl Written for $type {
            fn write<M: SerializeMap>(&self, $key: &str, $out: &mut M) -> Result<(), M::Error> {
                let $value = self;
                $write
            }
        }
    )+)+};
}

written! {
    String, Status, Outcome => |value, key, out| out.serialize_entry(key, value);
    bool => |flag, key, out| if *flag { out.serialize_entry(key, flag) } else { Ok(()) };
    Value => |json, key, out| if json.is_null() { Ok(()) } else { out.serialize_entry(key, json) };
    Duration => |length, key, out| {
        out.serialize_entry(&format_args!("{key}_ms"), &millis(*length))
    };
    SystemTime => |time, key, out| {
        let time = jiff::Timestamp::try_from(*time).map_err(Error::custom)?;
        out.serialize_entry(key, &format_args!("{time}"))
    };
    Usage => |usage, _, out| {
        let counts = serde_json::to_value(usage).map_err(Error::custom)?;
        counts.as_object().into_iter().flatten().try_for_each(|(key, count)| count.write(key, out))
    };
}

impl<T: Written> Written for Option<T> {
    fn write<M: SerializeMap>(&self, key: &str, out: &mut M) -> Result<(), M::Error> {
        self.iter().try_for_each(|value| value.write(key, out))
    }
}

/// It has no fraction unless it needs one.
fn millis(length: Duration) -> Value {
    match u64::try_from(length.as_millis()) {
        Ok(whole) if Duration::from_millis(whole) == length => whole.into(),
        _ => (length.as_nanos() as f64 / 1e6).into(),
    }
}
