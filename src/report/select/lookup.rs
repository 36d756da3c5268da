//! Works out which run or trace an id means.

use super::{Caveats, Suggestions};
use crate::model::filter::Filter;
use crate::model::span::Span;
use crate::report::tree::{Forest, Tree};

const TRACE_DIGITS: usize = 32;

/// Tempo prints a trace id without its leading zeros.
const FEWEST_TRACE_DIGITS: usize = 28;

/// An id means no run, or is the beginning of several.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct LookupError(String);

impl LookupError {
    pub(crate) fn new(message: String) -> Self {
        Self(message)
    }
}

/// How well an id fits a span, the worst first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Fit {
    Prefix,
    ParentRun,
    Trace,
    Run,
}

struct Lookup<'a> {
    id: &'a str,
    /// By this a run is found even if its id was cut short for being long.
    own_trace: u128,
    /// The id as a number, if it could be the beginning of a trace id.
    digits: Option<u128>,
    best: Option<Fit>,
    /// The parts of trees that fit best.
    found: Vec<Tree>,
    /// The whole ids that it is a prefix of.
    completions: Suggestions,
    runs: Suggestions,
}

/// The spans that `id` means with all that is under them, in the trees of which `filter` selects any.
pub(crate) fn find(
    forest: &dyn Forest,
    filter: &Filter,
    id: &str,
) -> Result<(Vec<Tree>, Caveats), LookupError> {
    let mut lookup = Lookup {
        id,
        own_trace: u128::from_be_bytes(crate::trace_id(id).to_bytes()),
        digits: digits(id),
        best: None,
        found: Vec::new(),
        completions: Suggestions::new(id),
        runs: Suggestions::new(id),
    };
    let partial = forest.for_each(&mut |tree| lookup.add(&tree));
    let Lookup { best, found, completions, runs, .. } = lookup;
    if best.is_none() {
        return Err(LookupError(match &partial[..] {
            [] => format!("run `{id}` was not found{}", runs.offer("runs")),
            gaps => {
                format!("run `{id}` cannot be shown: it was not found, but {}", gaps.join("; "))
            }
        }));
    }
    if best == Some(Fit::Prefix) && completions.len() > 1 {
        return Err(LookupError(format!("`{id}` is the beginning of several ids: {completions}")));
    }

    let mut selected = Vec::new();
    let caveats = super::for_each(&Found(found, partial), filter, None, |selection| {
        selected.extend(selection.has_any().then(|| selection.tree.clone()));
        selection.has_any()
    });
    match caveats.warnings.first().filter(|_| selected.is_empty()) {
        Some(why) => Err(LookupError(format!("in run `{id}`, {why}"))),
        None => Ok((selected, caveats.about(forest, filter))),
    }
}

/// Some trees, and why their input is partial.
struct Found(Vec<Tree>, Vec<String>);

impl Forest for Found {
    fn for_each(&self, take: &mut dyn FnMut(Tree)) -> Vec<String> {
        self.0.iter().cloned().for_each(take);
        self.1.clone()
    }
}

/// `id` as a whole trace id.
pub(crate) fn as_trace_id(id: &str) -> Option<u128> {
    digits(id).filter(|_| id.len() >= FEWEST_TRACE_DIGITS)
}

fn digits(id: &str) -> Option<u128> {
    let is_hex = id.len() <= TRACE_DIGITS && id.bytes().all(|byte| byte.is_ascii_hexdigit());
    u128::from_str_radix(id, 16).ok().filter(|_| is_hex)
}

impl Lookup<'_> {
    fn add(&mut self, tree: &Tree) {
        let fits: Vec<_> = tree.spans.iter().map(|span| self.fit(span)).collect();
        let fit = fits.iter().copied().max().flatten();
        if self.best.is_none() {
            let named = tree.spans.iter().filter(|span| !span.run_id().is_empty());
            named.for_each(|span| self.runs.add(span.run_id()));
        }
        if fit.is_none() || fit < self.best {
            return;
        }
        if std::mem::replace(&mut self.best, fit) != fit {
            self.found.clear();
        }
        let mut is_meant: Vec<bool> = Vec::with_capacity(fits.len());
        for (index, span) in tree.spans.iter().enumerate() {
            is_meant.push(fits[index] == fit || tree.parent(index).is_some_and(|it| is_meant[it]));
            match fits[index].filter(|_| fit == Some(Fit::Prefix)) {
                Some(_) if span.run_id().starts_with(self.id) => {
                    self.completions.add(span.run_id())
                }
                Some(_) => self.completions.add(&format!("{:032x}", span.trace)),
                None => {}
            }
        }
        if fit != Some(Fit::Prefix) || self.completions.len() == 1 {
            self.found.push(tree.clone().only(|index, _| is_meant[index]));
        }
    }

    fn fit(&self, span: &Span) -> Option<Fit> {
        let beginning = || span.trace >> (4 * (TRACE_DIGITS - self.id.len()));
        if span.trace == self.own_trace || span.run_id() == self.id {
            Some(Fit::Run)
        } else if self.digits == Some(span.trace) && self.id.len() >= FEWEST_TRACE_DIGITS {
            Some(Fit::Trace)
        } else if span.parent_run_id() == self.id {
            Some(Fit::ParentRun)
        } else {
            let begins_trace = self.digits.is_some_and(|digits| digits == beginning());
            (span.run_id().starts_with(self.id) || begins_trace).then_some(Fit::Prefix)
        }
    }
}
