//! What there was, for when a filter selects none of it.

use std::collections::BTreeSet;
use std::fmt;

use compact_str::CompactString;
use jiff::Timestamp;

use super::{Filter, Span};
use crate::clock::Nanos;

const MAX_NAMES: usize = 10;

#[derive(Debug, Default)]
pub(crate) struct Inventory {
    tools: Names,
    services: Names,
    pub(crate) runs: Names,
    /// The first and the last.
    starts: Option<[Nanos; 2]>,
}

impl Inventory {
    pub(crate) fn add(&mut self, span: &Span) {
        self.tools.add(span.tool.as_deref());
        self.services.add(span.service.as_deref());
        self.runs.add(span.run_id.as_deref());
        let [first, last] = self.starts.unwrap_or([span.start; 2]);
        self.starts = Some([first.min(span.start), last.max(span.start)]);
    }

    pub(crate) fn add_service(&mut self, name: &str) {
        self.services.add(Some(name));
    }

    /// Sets what `filter` asks for against what there is. `None` if it asks for nothing.
    pub(crate) fn explain(&self, filter: &Filter) -> Option<String> {
        let (mut asked, mut found) = (Vec::new(), Vec::new());
        for (kind, wanted, names) in
            [("tool", &filter.tool, &self.tools), ("service", &filter.service, &self.services)]
        {
            if let Some(wanted) = wanted {
                asked.push(format!("{kind} `{wanted}`"));
                found.extend((!names.is_empty()).then(|| format!("; the {kind}s are {names}")));
            }
        }
        asked.extend(filter.since.map(|time| format!("a start at or after {}", utc(time))));
        asked.extend(filter.until.map(|time| format!("a start before {}", utc(time))));
        if let Some([first, last]) = filter.since.or(filter.until).and(self.starts) {
            found.push(format!("; spans start from {} to {}", utc(first), utc(last)));
        }
        (!asked.is_empty())
            .then(|| format!("nothing has {}{}", asked.join(" and "), found.concat()))
    }
}

fn utc(time: Nanos) -> Timestamp {
    Timestamp::from_nanosecond(time.into()).unwrap_or(Timestamp::MAX)
}

/// The first few in sorted order, and one more to show that there are others.
#[derive(Debug, Default)]
pub(crate) struct Names(BTreeSet<CompactString>);

impl Names {
    fn add(&mut self, name: Option<&str>) {
        let Some(name) = name.filter(|name| !self.0.contains(*name)) else { return };
        self.0.insert(name.into());
        if self.0.len() > MAX_NAMES + 1 {
            self.0.pop_last();
        }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl fmt::Display for Names {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names: Vec<_> = self.0.iter().take(MAX_NAMES).map(|name| format!("`{name}`")).collect();
        write!(f, "{}{}", names.join(", "), if self.0.len() > MAX_NAMES { " and more" } else { "" })
    }
}
