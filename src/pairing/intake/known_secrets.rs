//! Remembers the secrets in calls' arguments, since the event that quotes one comes without them.

use std::hash::BuildHasher;
use std::ops::Deref;
use std::sync::atomic::{AtomicBool, Ordering};

use foldhash::quality::RandomState;
use parking_lot::Mutex;

use crate::pairing::scrub::{MAX_SECRETS, Secret, is_distinctive};
use crate::pairing::timeline::CallName;
use crate::util::generations::Generations;

/// A generation is full at this size, and there are two.
const GENERATION_BYTES: usize = 8 << 20;

/// About what a list, or a secret in it, takes besides its text.
const OVERHEAD: usize = 48;

/// Whose event it is, as far as it says. What it does not say is empty.
#[derive(Clone, Copy, Default)]
pub(crate) struct Owner<'a> {
    pub(super) run: &'a str,
    pub(super) id: &'a str,
    pub(super) tool: &'a str,
}

impl<'a, S: Deref<Target = str>> From<&'a CallName<S>> for Owner<'a> {
    fn from(call: &'a CallName<S>) -> Self {
        Self { run: &call.run, id: &call.id, tool: &call.tool }
    }
}

impl<'a> Owner<'a> {
    fn name(self) -> &'a str {
        if self.id.is_empty() { self.tool } else { self.id }
    }
}

/// Where a secret may be quoted. Each scope has its latest [`MAX_SECRETS`].
#[derive(Hash)]
enum Scope<'a> {
    Call {
        run: &'a str,
        name: &'a str,
    },
    Run(&'a str),
    /// An error that names no run, and only this id or tool.
    Runless(&'a str),
    /// Any error, as a sub-agent's may end its parent. Only distinctive secrets go here.
    Everywhere,
}

#[derive(Default)]
pub(super) struct KnownSecrets {
    /// Spares a host whose calls have no secrets the lock.
    has_any: AtomicBool,
    hasher: RandomState,
    lists: Mutex<Lists>,
}

impl KnownSecrets {
    pub(super) fn learn(&self, call: Owner<'_>, secrets: &[Secret]) {
        if secrets.is_empty() {
            return;
        }
        let scopes = [
            Scope::Call { run: call.run, name: call.name() },
            Scope::Run(call.run),
            Scope::Runless(call.name()),
            Scope::Runless(call.tool),
        ];
        let mut lists = self.lists.lock();
        for scope in scopes {
            lists.add(self.hasher.hash_one(scope), secrets.iter());
        }
        let distinctive = secrets.iter().filter(|secret| is_distinctive(secret));
        lists.add(self.hasher.hash_one(Scope::Everywhere), distinctive);
        self.has_any.store(true, Ordering::Release);
    }

    /// What a call's metadata may quote.
    #[inline]
    pub(super) fn of_call(&self, call: Owner<'_>) -> Option<Vec<Secret>> {
        let gather = || self.gather(&[], [Scope::Call { run: call.run, name: call.name() }]);
        self.has_any.load(Ordering::Acquire).then(gather)
    }

    /// What an error may quote. `own` are the secrets that its guard has kept.
    pub(super) fn of_call_and_run(&self, owner: Owner<'_>, own: &[Secret]) -> Vec<Secret> {
        let (run, name) = (owner.run, owner.name());
        let wider = if run.is_empty() { Scope::Runless(name) } else { Scope::Run(run) };
        self.gather(own, [Scope::Call { run, name }, wider, Scope::Everywhere])
    }

    #[inline(never)]
    fn gather<const N: usize>(&self, own: &[Secret], scopes: [Scope<'_>; N]) -> Vec<Secret> {
        let (mut secrets, mut lists) = (own.to_vec(), self.lists.lock());
        for scope in scopes {
            secrets.extend_from_slice(lists.get(self.hasher.hash_one(scope)));
        }
        drop(lists);
        secrets.sort_unstable();
        secrets.dedup();
        secrets
    }
}

/// Reading a list protects it from eviction.
struct Lists(Generations<Vec<Secret>>);

impl Default for Lists {
    fn default() -> Self {
        Self(Generations::new(GENERATION_BYTES, |list| list_bytes(list)))
    }
}

impl Lists {
    fn get(&mut self, scope: u64) -> &[Secret] {
        self.0.renew(scope);
        self.0.get(scope).map_or(&[], Vec::as_slice)
    }

    fn add<'s>(&mut self, scope: u64, secrets: impl Iterator<Item = &'s Secret>) {
        let mut list = self.0.remove(scope).unwrap_or_default();
        for secret in secrets {
            list.retain(|known| known != secret);
            list.push(Secret::clone(secret));
        }
        list.drain(..list.len().saturating_sub(MAX_SECRETS));
        self.0.insert(scope, list);
    }
}

fn list_bytes(list: &[Secret]) -> usize {
    OVERHEAD + list.iter().map(|secret| secret.len() + OVERHEAD).sum::<usize>()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn memory_is_bounded_and_a_call_that_keeps_reporting_keeps_its_secrets() {
        let (known, busy) = (KnownSecrets::default(), Owner { run: "r", id: "busy", tool: "t" });
        known.learn(busy, &["hunter".into()]);
        for number in 0..3_000 {
            let id = number.to_string();
            known.learn(Owner { run: &id, id: &id, tool: "t" }, &[format!("{id:<8000}").into()]);
            if number % 100 == 0 {
                assert!(known.of_call_and_run(busy, &[]).contains(&"hunter".into()));
            }
        }
        let held = known.lists.lock().0.total_weight();
        assert!(held < 5 * GENERATION_BYTES / 2, "{held}");
    }
}
