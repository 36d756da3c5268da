//! The open calls, and all the ways in which a message can name one.

use std::collections::{BTreeMap, BTreeSet};

use super::call::Call;
use super::json::Id;

/// Calls are numbered in the order of their start.
pub(super) type Number = u64;

/// Each direction counts its own ids, so they are kept apart.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Key {
    /// A request of the client's whose response is the call's result.
    Request(Id),
    /// A request of the client's whose response is the status of the call's task.
    Poll(Id),
    /// A `tasks/cancel`, whose response is a status too.
    Cancel(Id),
    /// A request of the server's.
    ServerRequest(Id),
    Token(Id),
    Task(Id),
    Round(u64),
}

/// Beyond this a call's oldest keys are forgotten: requests that were never answered, old tokens.
const KEYS_PER_CALL: usize = 256;

#[derive(Default)]
pub(super) struct Calls {
    open: BTreeMap<Number, (Call, Vec<Key>)>,
    index: BTreeSet<(Key, Number)>,
    pub(super) started: Number,
}

impl Calls {
    pub(super) fn add(&mut self, call: Call) -> Number {
        self.started += 1;
        self.open.insert(self.started, (call, Vec::new()));
        self.started
    }

    pub(super) fn add_key(&mut self, number: Number, key: Key) {
        let Some((_, keys)) = self.open.get_mut(&number) else { return };
        if keys.len() >= KEYS_PER_CALL {
            let is_minor = |key: &Key| !matches!(key, Key::Task(_) | Key::Request(_));
            let oldest = keys.iter().position(is_minor).unwrap_or(keys.len() - 1);
            self.index.remove(&(keys.remove(oldest), number));
        }
        if self.index.insert((key.clone(), number)) {
            keys.push(key);
        }
    }

    /// The calls that have this key, the oldest first.
    pub(super) fn with_key(&self, key: &Key) -> impl DoubleEndedIterator<Item = Number> {
        self.index.range((key.clone(), 0)..=(key.clone(), Number::MAX)).map(|entry| entry.1)
    }

    /// The key as it was given or, as clients allow, with the id `7` in place of `"7"` or the reverse.
    fn as_known(&self, key: &Key) -> Key {
        let mut respelled = key.clone();
        if let Key::Request(id)
        | Key::Poll(id)
        | Key::Cancel(id)
        | Key::ServerRequest(id)
        | Key::Token(id) = &mut respelled
            && self.with_key(key).next().is_none()
        {
            id.respell();
        }
        respelled
    }

    /// Of several calls with one key, the oldest. But a question that is asked again was abandoned.
    pub(super) fn find(&mut self, key: &Key) -> Option<(Number, &mut Call)> {
        let key = self.as_known(key);
        let number = match key {
            Key::Round(_) => self.with_key(&key).next_back(),
            _ => self.with_key(&key).next(),
        }?;
        Some((number, self.get(number)?))
    }

    /// Finds a call by a key that is used once, and forgets the key.
    pub(super) fn claim(&mut self, key: Key) -> Option<(Number, &mut Call)> {
        let key = self.as_known(&key);
        let (number, _) = self.find(&key)?;
        let (call, keys) = self.open.get_mut(&number)?;
        keys.retain(|known| *known != key);
        self.index.remove(&(key, number));
        Some((number, call))
    }

    pub(super) fn get(&mut self, number: Number) -> Option<&mut Call> {
        self.open.get_mut(&number).map(|(call, _)| call)
    }

    pub(super) fn remove(&mut self, number: Number) -> Option<Call> {
        let (call, keys) = self.open.remove(&number)?;
        for key in keys {
            self.index.remove(&(key, number));
        }
        Some(call)
    }

    /// The oldest first.
    pub(super) fn iter(&mut self) -> impl ExactSizeIterator<Item = (Number, &mut Call)> {
        self.open.iter_mut().map(|(&number, (call, _))| (number, call))
    }
}
