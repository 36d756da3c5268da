//! Headers as users give them. No error here shows any part of one, since a bad name is often a whole
//! `Name: value` line.

use http::{HeaderMap, HeaderName, HeaderValue};
use percent_encoding::percent_decode_str;

/// Adds each of `name=value,name=value`, whose values are percent-encoded.
pub(crate) fn insert_list(headers: &mut HeaderMap, list: &str) -> Result<(), String> {
    for (entry, number) in list.split(',').zip(1..).filter(|(entry, _)| !entry.trim().is_empty()) {
        let pair = entry.split_once('=').ok_or("is not of the form name=value");
        let decoded = |value: &str| percent_decode_str(value.trim()).collect::<Vec<u8>>();
        pair.and_then(|(name, value)| insert(headers, name.trim(), decoded(value)))
            .map_err(|problem| format!("entry {number} {problem}"))?;
    }
    Ok(())
}

/// Adds a header, in place of any earlier one of that name.
pub(crate) fn insert(
    headers: &mut HeaderMap,
    name: &str,
    value: impl AsRef<[u8]>,
) -> Result<(), &'static str> {
    let name = HeaderName::try_from(name).map_err(|_| "has an invalid name")?;
    let mut value = HeaderValue::from_bytes(value.as_ref()).map_err(|_| "has an invalid value")?;
    value.set_sensitive(true);
    headers.try_insert(name, value).map_err(|_| "is one too many")?;
    Ok(())
}
