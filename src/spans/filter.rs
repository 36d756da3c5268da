//! Which spans count. Every source goes through this one test, so all of them agree.

use std::time::SystemTime;

use super::Span;
use crate::clock::{Nanos, unix_nanos};

/// Selects spans by start time, tool and service. The default selects all.
///
/// ```
/// use std::time::{Duration, SystemTime};
/// use phasetrace::report::Filter;
///
/// let an_hour_ago = SystemTime::now() - Duration::from_secs(3600);
/// let filter = Filter::new().since(an_hour_ago).tool("search");
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[must_use]
pub struct Filter {
    pub(crate) since: Option<Nanos>,
    pub(crate) until: Option<Nanos>,
    pub(crate) tool: Option<String>,
    pub(crate) service: Option<String>,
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
    pub fn tool(mut self, name: impl Into<String>) -> Self {
        self.tool = Some(name.into());
        self
    }

    /// Keeps the spans whose `service.name` is `name`.
    pub fn service(mut self, name: impl Into<String>) -> Self {
        self.service = Some(name.into());
        self
    }

    /// Leaves out the spans of other tracers.
    pub fn own_only(mut self) -> Self {
        self.own_only = true;
        self
    }

    /// Whether `span` is selected.
    pub(crate) fn matches(&self, span: &Span) -> bool {
        let fits =
            |wanted: &Option<String>, actual| wanted.is_none() || wanted.as_deref() == actual;
        self.covers(span.start)
            && (span.is_ours() || !self.own_only)
            && fits(&self.tool, span.tool.as_deref())
            && fits(&self.service, span.service.as_deref())
    }

    /// Events name no service, so a span made from them is of whichever one is asked for.
    pub(crate) fn adopt(&self, span: Span) -> Span {
        self.service.iter().fold(span, |span, service| span.with_service(service))
    }

    /// Whether `time` is in the window.
    pub(crate) fn covers(&self, time: Nanos) -> bool {
        self.since.is_none_or(|since| since <= time) && self.until.is_none_or(|until| time < until)
    }
}
