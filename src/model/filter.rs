//! What a user asks to select.

use std::collections::{BTreeMap, BTreeSet};
use std::time::SystemTime;

use super::span::bounded;
use crate::util::clock::{Nanos, timestamp, unix_nanos};

/// Selects spans by start time, tool, service and attributes. The default selects all.
///
/// ```
/// use std::time::{Duration, SystemTime};
/// use phasetrace::report::Filter;
///
/// let an_hour_ago = SystemTime::now() - Duration::from_secs(3600);
/// let filter = Filter::new().since(an_hour_ago).tools(["search"]).matching("region", "eu");
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[must_use]
pub struct Filter {
    pub(crate) since: Option<Nanos>,
    pub(crate) until: Option<Nanos>,
    pub(crate) tools: BTreeSet<String>,
    pub(crate) services: BTreeSet<String>,
    /// For each key, the values that will do.
    pub(crate) values: BTreeMap<String, BTreeSet<String>>,
    pub(crate) own_only: bool,
    pub(crate) error_is_data: Vec<String>,
}

impl Filter {
    /// A filter that selects every span.
    pub fn new() -> Self {
        Self::default()
    }

    /// Keeps spans that start at or after `time`.
    pub fn since(self, time: SystemTime) -> Self {
        Self { since: Some(unix_nanos(time)), ..self }
    }

    /// Keeps spans that start before `time`.
    pub fn until(self, time: SystemTime) -> Self {
        Self { until: Some(unix_nanos(time)), ..self }
    }

    /// Keeps the spans of any of these tools.
    pub fn tools(self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { tools: names.into_iter().map(Into::into).collect(), ..self }
    }

    /// Keeps the spans whose `service.name` is any of these.
    pub fn services(self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { services: names.into_iter().map(Into::into).collect(), ..self }
    }

    /// Keeps the spans that have this value for `key`, or any other that is given for the same key.
    ///
    /// A key is an attribute's name, or else a key of metadata. It is looked up on the span, then
    /// on the spans above it, and then on its resource.
    pub fn matching(mut self, key: impl Into<String>, value: &str) -> Self {
        self.values.entry(key.into()).or_default().insert(bounded(value).to_owned());
        self
    }

    /// Leaves out the spans of other tracers.
    pub fn own_only(self) -> Self {
        Self { own_only: true, ..self }
    }

    /// Takes an `error` in the result of this tool for data, and not for a failure of its call.
    pub fn error_is_data(mut self, tool: impl Into<String>) -> Self {
        self.error_is_data.push(tool.into());
        self
    }

    /// All that it asks of a span, in words.
    pub(crate) fn conditions(&self) -> Vec<String> {
        let lists = [("tool", &self.tools), ("service", &self.services)];
        let lists = lists.into_iter().chain(self.values.iter().map(|(key, it)| (key.as_str(), it)));
        let lists = lists.filter(|it| !it.1.is_empty());
        let mut all: Vec<_> = lists
            .map(|(key, it)| format!("{key}={}", Vec::from_iter(it.clone()).join(" or ")))
            .collect();
        all.extend(self.since.map(|time| format!("a start at or after {:.0}", timestamp(time))));
        all.extend(self.until.map(|time| format!("a start before {:.0}", timestamp(time))));
        all.extend(self.own_only.then(|| "phasetrace as their tracer".to_owned()));
        all
    }

    /// Whether `time` is in the window.
    pub(crate) fn covers(&self, time: Nanos) -> bool {
        self.since.is_none_or(|since| since <= time) && self.until.is_none_or(|until| time < until)
    }
}
