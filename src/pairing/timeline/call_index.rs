//! Finds calls by their tool, their run or their id alone, for errors and sub-agents that name none.
//!
//! Most hosts never need this, so the index is brought up to date only when it is searched.

use std::collections::BTreeSet;

use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::state::{Call, CallKey};
use super::{CallKind, Nanos, Recorder, Source, Time, Timeline, nanos};

/// One more than the links that a span keeps by default. With this many, more would change nothing.
const ENOUGH: usize = 129;

/// Bounds a search where timestamps are so out of order that most entries do not fit.
const MAX_EXAMINED: usize = 1_024;

/// What the calls of a search have in common.
#[derive(Clone, Copy)]
pub(super) enum Scope<'a> {
    Run(&'a str),
    Tool(&'a str),
    ToolInRun(&'a str, &'a str),
    Id(&'a str),
}

/// The kinds are searched apart, so that many idle calls cannot hide an active one.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Kind {
    Open { looks_finished: bool, is_active: bool },
    Ended,
}

const OPEN_KINDS: [Kind; 4] = [
    Kind::Open { looks_finished: false, is_active: false },
    Kind::Open { looks_finished: false, is_active: true },
    Kind::Open { looks_finished: true, is_active: false },
    Kind::Open { looks_finished: true, is_active: true },
];

/// How a call stands in the index.
#[derive(Clone, Copy, Default)]
pub(super) struct Listing {
    entry: Option<(Kind, Nanos)>,
    pub(super) is_current: bool,
}

/// By the digest of a scope, then by kind, then by last activity.
#[derive(Default)]
pub(super) struct CallIndex(BTreeSet<(u64, Kind, Nanos, CallKey)>);

impl Scope<'_> {
    fn digest(self) -> u64 {
        let digest = |text: &str, seed| xxh3_64_with_seed(text.as_bytes(), seed);
        match self {
            Self::Run(run) => digest(run, 0),
            Self::Tool(tool) => digest(tool, 1),
            Self::ToolInRun(tool, run) => digest(tool, digest(run, 0)),
            Self::Id(id) => digest(id, 2),
        }
    }

    /// The scopes that a call of this kind is listed in. An ended one is found only by its id, and
    /// a model call never.
    fn all_of<R: Recorder>(call: &Call<R>, kind: Kind) -> impl Iterator<Item = u64> {
        let (run, tool) = (&*call.identity.run, &*call.identity.tool);
        let all = [
            Scope::Id(call.id_or_tool()),
            Scope::Run(run),
            Scope::Tool(tool),
            Scope::ToolInRun(tool, run),
        ];
        let count = match (call.kind, kind) {
            (CallKind::Model, _) => 0,
            (_, Kind::Ended) => 1,
            _ => all.len(),
        };
        all.into_iter().take(count).map(Scope::digest)
    }
}

impl CallIndex {
    pub(super) fn remove<R: Recorder>(&mut self, key: CallKey, call: &Call<R>) {
        if let Some((kind, time)) = call.listing.entry {
            for scope in Scope::all_of(call, kind) {
                self.0.remove(&(scope, kind, time, key));
            }
        }
    }

    fn update<R: Recorder>(&mut self, key: CallKey, call: &mut Call<R>) {
        self.remove(key, call);
        let kind = match call.is_open() {
            true => {
                Kind::Open { looks_finished: call.looks_finished(), is_active: call.is_active() }
            }
            false => Kind::Ended,
        };
        call.listing = Listing { entry: Some((kind, call.last_activity)), is_current: true };
        self.0
            .extend(Scope::all_of(call, kind).map(|scope| (scope, kind, call.last_activity, key)));
    }

    fn search(&self, scope: Scope<'_>, kind: Kind, since: Nanos) -> impl Iterator<Item = CallKey> {
        let scope = scope.digest();
        let entries =
            self.0.range((scope, kind, since, 0)..=(scope, kind, Nanos::MAX, CallKey::MAX));
        entries.map(|&(.., key)| key).take(MAX_EXAMINED)
    }
}

impl<R: Recorder> Timeline<R> {
    /// The calls in `scope` that may be the cause of something at `time`, or enough of them.
    ///
    /// Such a call is open and had begun by then. If it looks finished, it was active shortly before
    /// or, in a replay without timestamps, wrote the last event. The leeway allows for clocks that
    /// differ.
    pub(super) fn calls_under_way(&mut self, scope: Scope<'_>, time: Time) -> Vec<CallKey> {
        self.update_index();
        let leeway = nanos(self.limits.error_window);
        let has_times = self.source == Source::Live || matches!(time, Time::Stamped(_));
        let fits = |&key: &CallKey| {
            let call = &self.calls[key];
            let time = time.not_before(self.runs[call.run].latest());
            call.start.saturating_sub(time) <= leeway
                && (!call.looks_finished() || time.saturating_sub(call.last_activity) <= leeway)
        };

        let mut found = Vec::new();
        for kind in OPEN_KINDS {
            let looks_finished = matches!(kind, Kind::Open { looks_finished: true, .. });
            let since = if looks_finished { time.not_before(0).saturating_sub(leeway) } else { 0 };
            if has_times || !looks_finished {
                let calls = self.call_index.search(scope, kind, since);
                found.extend(calls.filter(fits).take(ENOUGH));
            }
        }
        let is_in_scope = |&key: &CallKey| {
            let call = &self.calls[key];
            !has_times
                && call.looks_finished()
                && Scope::all_of(call, OPEN_KINDS[0]).any(|of| of == scope.digest())
        };
        found.extend(self.last_writer.filter(is_in_scope).filter(fits));
        found.sort_unstable();
        found
    }

    /// The calls of any run that have this id and tool: the open ones, else the remembered ones.
    pub(super) fn calls_with_id(&mut self, id: &str, tool: &str) -> Vec<CallKey> {
        self.update_index();
        let of_kind = |kind| {
            let calls = self.call_index.search(Scope::Id(id), kind, 0);
            calls.filter(|&key| self.calls[key].is_of(tool)).take(ENOUGH)
        };
        let mut found: Vec<_> = OPEN_KINDS.into_iter().flat_map(of_kind).collect();
        if found.is_empty() {
            found.extend(of_kind(Kind::Ended));
        }
        found.sort_unstable();
        found
    }

    /// A call that changes goes to the back of a lane, so that is where the outdated ones are.
    fn update_index(&mut self) {
        for lane in self.deadlines.calls_latest_first() {
            for key in lane {
                if self.calls[key].listing.is_current {
                    break;
                }
                self.call_index.update(key, &mut self.calls[key]);
            }
        }
    }
}
