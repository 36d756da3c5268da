//! The headers sent with every request. No error here shows any part of one.

use http::{HeaderMap, HeaderName, HeaderValue};
use percent_encoding::percent_decode_str;

use super::endpoint::Endpoint;
use super::{ConfigError, Env, Signal};

/// Merges the URL's credentials, the variable and the settings; a later one wins.
pub(super) fn resolve(
    signal: Signal,
    endpoint: &Endpoint,
    settings: &[(String, String)],
    env: &Env,
) -> Result<HeaderMap, ConfigError> {
    let mut headers = HeaderMap::new();
    if let Some(basic) = &endpoint.basic_auth {
        insert(&mut headers, "authorization", basic.as_bytes())
            .map_err(|problem| ConfigError::new("endpoint", problem))?;
    }
    if let Some(list) = env.otlp(signal, "HEADERS")? {
        let entries = list.value.split(',').zip(1..);
        for (entry, number) in entries.filter(|(entry, _)| !entry.trim().is_empty()) {
            insert_entry(&mut headers, entry)
                .map_err(|problem| list.error(format!("entry {number} {problem}")))?;
        }
    }
    for ((name, value), number) in settings.iter().zip(1..) {
        insert(&mut headers, name, value.as_bytes())
            .map_err(|problem| ConfigError::new("header", format!("number {number} {problem}")))?;
    }
    Ok(headers)
}

fn insert_entry(headers: &mut HeaderMap, entry: &str) -> Result<(), &'static str> {
    let (name, value) = entry.split_once('=').ok_or("is not of the form name=value")?;
    let value: Vec<u8> = percent_decode_str(value.trim()).collect();
    insert(headers, name.trim(), &value)
}

fn insert(headers: &mut HeaderMap, name: &str, value: &[u8]) -> Result<(), &'static str> {
    let name = HeaderName::try_from(name).map_err(|_| "has an invalid name")?;
    let mut value = HeaderValue::from_bytes(value).map_err(|_| "has an invalid value")?;
    value.set_sensitive(true);
    headers.try_insert(name, value).map_err(|_| "is one too many")?;
    Ok(())
}
