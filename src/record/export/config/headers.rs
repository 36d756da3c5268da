//! The headers sent with every request. No error here shows any part of one.

use http::HeaderMap;

use super::endpoint::Endpoint;
use super::{ConfigError, Env, Signal};
use crate::util::http::headers::{insert, insert_list};

/// Merges the URL's credentials, the variable and the settings; a later one wins.
pub(super) fn resolve(
    signal: Signal,
    endpoint: &Endpoint,
    settings: &[(String, String)],
    env: &Env,
) -> Result<HeaderMap, ConfigError> {
    let mut headers = HeaderMap::new();
    if let Some(basic) = &endpoint.basic_auth {
        insert(&mut headers, "authorization", basic)
            .map_err(|problem| ConfigError::new("endpoint", problem))?;
    }
    if let Some(list) = env.otlp(signal, "HEADERS")? {
        insert_list(&mut headers, &list.value).map_err(|problem| list.error(problem))?;
    }
    for ((name, value), number) in settings.iter().zip(1..) {
        insert(&mut headers, name, value)
            .map_err(|problem| ConfigError::new("header", format!("number {number} {problem}")))?;
    }
    Ok(headers)
}
