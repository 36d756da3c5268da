//! Finds, for a call, the call of another tracer that is the same one.
//!
//! Both kinds are sorted by their id, or by their tool where there is no id, and then by time. So
//! only the calls that are open together have to be in memory.

use std::io;
use std::ops::ControlFlow;

use borsh::{BorshDeserialize, BorshSerialize};
use foldhash::HashSet;
use xxhash_rust::xxh3::xxh3_64;

use crate::model::names::{MADE_UP_CALL, MADE_UP_RUN, are_one_tool};
use crate::model::span::{Flags, Span, Text};
use crate::read::sort::Sorter;
use crate::util::clock::{MILLISECOND, Nanos};

/// How far the proxy's call may reach beyond the host's, as their clocks are read apart.
const SLACK: Nanos = 50 * MILLISECOND;

/// An id this long is random, so it needs no conversation to tell it from others.
const UNIQUE_ID: usize = 20;

/// Calls are matched in batches of the first size. Past the second, those still open are too.
const BATCH: usize = 64;
const MAX_OPEN: usize = 4_000;

/// A call and then all that is under it, with the group that they go to. A host is kept as a guest
/// of one span is.
#[derive(BorshSerialize, BorshDeserialize)]
pub(super) struct Guest {
    pub(super) group: u64,
    pub(super) spans: Vec<Span>,
}

impl Guest {
    fn call(&self) -> &Span {
        &self.spans[0]
    }
}

#[derive(Default)]
pub(super) struct Matcher(Sorter);

impl Matcher {
    pub(super) fn add_host(&mut self, group: u64, call: &Span) {
        let mut brief = Span { failure: None, ..call.clone() };
        [Text::Resource, Text::Attributes].into_iter().for_each(|text| brief.set(text, ""));
        let host = (true, Guest { group, spans: vec![brief] });
        for key in [id_key(call), Some(tool_key(call))].into_iter().flatten() {
            self.0.records().push((key, call.start), &host);
        }
    }

    pub(super) fn add_guest(&mut self, guest: Guest) {
        let call = guest.call();
        self.0
            .records()
            .push((id_key(call).unwrap_or_else(|| tool_key(call)), call.start), &(false, guest));
    }

    /// Hands over every guest, under its host if it has one.
    pub(super) fn finish(self, mut take: impl FnMut(Guest)) -> io::Result<()> {
        let (mut open, mut last_key) = (Open::default(), None);
        let read = self.0.finish().for_each(|(key, start), record| {
            let count = open.hosts.len() + open.guests.len();
            if last_key.replace(key) != Some(key) || count > MAX_OPEN {
                open.settle(Nanos::MAX, &mut take);
            } else if count >= BATCH + 2 * open.carried {
                open.settle(start, &mut take);
            }
            if let Ok((is_host, call)) = borsh::from_slice(record) {
                if is_host { &mut open.hosts } else { &mut open.guests }.push(call);
            }
            ControlFlow::Continue(())
        });
        open.settle(Nanos::MAX, &mut take);
        read
    }
}

fn has_id(call: &Span) -> bool {
    !call.call_id().is_empty() && !call.call_id().starts_with(MADE_UP_CALL)
}

fn id_key(call: &Span) -> Option<u64> {
    has_id(call).then(|| xxh3_64(call.call_id().as_bytes()))
}

/// Of the last word of its tool's name, which no prefix changes.
fn tool_key(call: &Span) -> u64 {
    let word = call.tool().rsplit(|it: char| !it.is_alphanumeric()).next().unwrap_or_default();
    !xxh3_64(word.as_bytes())
}

/// The calls with one key that may yet be matched.
#[derive(Default)]
struct Open {
    hosts: Vec<Guest>,
    guests: Vec<Guest>,
    /// How many were left the last time.
    carried: usize,
}

impl Open {
    /// Matches the guests whose host cannot start at or after `now`, the closest fit first.
    fn settle(&mut self, now: Nanos, take: &mut impl FnMut(Guest)) {
        let is_over =
            |call: &Span, time: Nanos| call.end.saturating_add(SLACK) < time || time == Nanos::MAX;
        let is_due = |guest: &mut Guest| match guest.call() {
            call if call.has(Flags::DEFERRED) && now < Nanos::MAX => {
                self.hosts.iter().any(|host| misfit(call, host.call()).is_some())
            }
            call => is_over(call, now),
        };
        let mut due: Vec<_> = self.guests.extract_if(.., is_due).collect();
        let mut fits = Vec::new();
        for (guest, at) in due.iter().zip(0..) {
            let fit =
                |(host, of): (&Guest, usize)| Some((misfit(guest.call(), host.call())?, at, of));
            fits.extend(self.hosts.iter().zip(0..).filter_map(fit));
        }
        fits.sort_unstable();

        // A host may have two spans for one call, which share an id.
        let identity = |host: &Guest| {
            let call = host.call();
            (host.group, id_key(call).unwrap_or(call.id), call.tool().to_owned())
        };
        let (mut is_placed, mut taken) = (vec![false; due.len()], Vec::<usize>::new());
        for (_, at, of) in fits {
            let (host, guest) = (&self.hosts[of], &mut due[at]);
            let is_same = |&other: &usize| {
                let other = &self.hosts[other];
                overlap(other.call(), host.call()) && identity(other) == identity(host)
            };
            if !is_placed[at] && (guest.call().has(Flags::DEFERRED) || !taken.iter().any(is_same)) {
                (is_placed[at], guest.group) = (true, host.group);
                let call = &mut guest.spans[0];
                call.parent = host.call().id;
                call.flags.set(Flags::MOVED, call.trace != host.call().trace);
                taken.push(of);
            }
        }
        due.into_iter().for_each(take);

        let first_start = self.guests.iter().map(|it| it.call().start).fold(now, Nanos::min);
        let (taken, mut indices) = (HashSet::from_iter(taken), 0..);
        self.hosts.retain(|host| {
            indices.next().is_some_and(|it| !taken.contains(&it))
                && !is_over(host.call(), first_start)
        });
        self.carried = self.hosts.len() + self.guests.len();
    }
}

fn overlap(one: &Span, other: &Span) -> bool {
    one.start <= other.end && other.start <= one.end
}

/// How far two calls are apart, or `None` if they cannot be one.
fn misfit(guest: &Span, host: &Span) -> Option<Nanos> {
    let is_same_tool = are_one_tool(guest.tool(), host.tool());
    let is_same_id = has_id(guest) && guest.call_id() == host.call_id();
    if guest.has(Flags::DEFERRED) {
        let ids = [guest.conversation(), host.conversation()];
        let goes_on = is_same_id && is_same_tool && (ids[0] == ids[1] || ids.contains(&""));
        return host.start.checked_sub(guest.end).filter(|_| goes_on);
    }
    let is_same_run = [host.conversation(), host.run_id()].contains(&guest.run_id());
    let may_be_same_run = host.conversation().is_empty()
        || guest.run_id().starts_with(MADE_UP_RUN)
        || guest.call_id().len() >= UNIQUE_ID;
    let fits = match has_id(guest) {
        true => {
            is_same_id && overlap(guest, host) && (is_same_run || (is_same_tool && may_be_same_run))
        }
        false => {
            let is_inside = host.start <= guest.start.saturating_add(SLACK)
                && guest.end <= host.end.saturating_add(SLACK);
            guest.has(Flags::PROXIED) && is_same_tool && is_inside
        }
    };
    // A host may wait long before it sends a call, but not once it has the result.
    fits.then(|| {
        (guest.start.abs_diff(host.start) / 4).saturating_add(guest.end.abs_diff(host.end))
    })
}
