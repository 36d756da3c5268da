//! The one source of whole runs that every answer reads from.

use std::time::SystemTime;

use crate::model::filter::Filter;
use crate::read::{Account, Collector, Needs, Spans};
use crate::report::tree::{Forest, Rules, Tree};
use crate::util::clock::unix_nanos;

pub(crate) struct Source {
    spans: Spans,
    rules: Rules,
    pub(crate) name: String,
    /// Asks a backend for [`Forest::other_values`].
    pub(crate) other_values: Box<ValuesOfKey>,
}

type ValuesOfKey = dyn Fn(&str) -> Vec<String>;

/// What it takes to apply `filter`, and to look up the key `by`.
pub(crate) fn needs(filter: &Filter, by: Option<&str>) -> Needs {
    let keys = filter.values.keys().map(String::as_str).chain(by);
    Needs { keys: keys.map(str::to_owned).collect(), ..Needs::default() }
}

impl Source {
    pub(crate) fn new(collector: Collector, filter: &Filter) -> Self {
        let rules = Rules {
            own_only: filter.own_only,
            error_is_data: filter.error_is_data.clone(),
            now: unix_nanos(SystemTime::now()),
        };
        Self {
            spans: collector.finish(filter.own_only),
            rules,
            name: String::new(),
            other_values: Box::new(|_| Vec::new()),
        }
    }

    pub(crate) fn account(&self) -> &Account {
        &self.spans.account
    }
}

impl Forest for Source {
    fn for_each(&self, take: &mut dyn FnMut(Tree)) -> Vec<String> {
        let rules = &self.rules;
        let trouble = self.spans.for_each_group(|spans| Tree::new(spans, rules), take);
        [self.account().partial(), trouble].concat()
    }

    fn name(&self) -> &str {
        &self.name
    }

    fn other_values(&self, key: &str) -> Vec<String> {
        (self.other_values)(key)
    }
}
