//! Which spans count. Every source goes through this one test, so all of them agree.

use std::collections::{BTreeMap, BTreeSet};
use std::time::SystemTime;

use super::Span;
use super::attributes::bounded;
use crate::util::clock::{Nanos, unix_nanos};

/// Selects spans by start time, tool, service and attributes. The default selects all.
///
/// ```
/// use std::time::{Duration, SystemTime};
/// use phasetrace::report::Filter;
///
/// let an_hour_ago = SystemTime::now() - Duration::from_secs(3600);
/// let filter = Filter::new().since(an_hour_ago).tool("search").matching("region", "eu");
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[must_use]
pub struct Filter {
    pub(crate) since: Option<Nanos>,
    pub(crate) until: Option<Nanos>,
    pub(crate) tools: Vec<String>,
    pub(crate) services: Vec<String>,
    /// For each key, the values that will do.
    pub(crate) values: BTreeMap<String, Vec<String>>,
    pub(crate) own_only: bool,
}

impl Filter {
    /// A filter that selects every span.
    pub fn new() -> Self {
        Self::default()
    }

    /// Keeps spans that start at or after `time`.
    pub fn since(mut self, time: SystemTime) -> Self {
        self.since = Some(unix_nanos(time));
        self
    }

    /// Keeps spans that start before `time`.
    pub fn until(mut self, time: SystemTime) -> Self {
        self.until = Some(unix_nanos(time));
        self
    }

    /// Keeps the spans of one tool.
    pub fn tool(self, name: impl Into<String>) -> Self {
        self.tools([name])
    }

    /// Keeps the spans of any of these tools.
    pub fn tools(self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { tools: distinct(names), ..self }
    }

    /// Keeps the spans whose `service.name` is `name`.
    pub fn service(self, name: impl Into<String>) -> Self {
        self.services([name])
    }

    /// Keeps the spans of any of these services.
    pub fn services(self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { services: distinct(names), ..self }
    }

    /// Keeps the spans that have this value for `key`, or any other that is given for the same key.
    ///
    /// A key is an attribute's name, or else a key of metadata. It is looked up on the span, then
    /// on the calls and runs above it, and then on its resource.
    pub fn matching(mut self, key: impl Into<String>, value: &str) -> Self {
        self.values.entry(key.into()).or_default().push(bounded(value).to_owned());
        self
    }

    /// Leaves out the spans of other tracers.
    pub fn own_only(mut self) -> Self {
        self.own_only = true;
        self
    }

    /// Whether `span` is selected. It must have inherited the [`keys`](Self::keys).
    pub(crate) fn matches(&self, span: &Span) -> bool {
        self.covers(span.start) && self.fits(span)
    }

    /// The same, whatever its time.
    pub(crate) fn fits(&self, span: &Span) -> bool {
        let is_among = |wanted: &[String], actual: Option<&str>| {
            wanted.is_empty() || wanted.iter().any(|it| Some(it.as_str()) == actual)
        };
        (span.is_ours() || !self.own_only)
            && is_among(&self.tools, span.tool.as_deref())
            && is_among(&self.services, span.service.as_deref())
            && self.values.iter().all(|(key, values)| is_among(values, span.value(key).as_deref()))
    }

    pub(crate) fn keys(&self) -> Vec<String> {
        self.values.keys().cloned().collect()
    }

    /// Events name no service, so a span made from them is of whichever one is asked for.
    pub(crate) fn assume_service(&self, span: &mut Span) {
        if let Some(service) = self.services.first() {
            span.service = Some(service.into());
        }
    }

    /// Whether `time` is in the window.
    pub(crate) fn covers(&self, time: Nanos) -> bool {
        self.since.is_none_or(|since| since <= time) && self.until.is_none_or(|until| time < until)
    }
}

fn distinct(names: impl IntoIterator<Item = impl Into<String>>) -> Vec<String> {
    let names: BTreeSet<_> = names.into_iter().map(Into::into).collect();
    names.into_iter().collect()
}
