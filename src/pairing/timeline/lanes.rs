//! Queues that keep keys in the order of their last activity.

use super::Nanos;

/// `N` queues of slab keys, each key in at most one. Every operation takes constant time.
///
/// All keys in a lane wait equally long and join at the back, so only the front can be due.
pub(super) struct Lanes<const N: usize> {
    /// Indexed by key.
    nodes: Vec<Option<Node>>,
    lanes: [Ends; N],
}

#[derive(Clone, Copy)]
struct Node {
    lane: usize,
    since: Nanos,
    ahead: Option<usize>,
    behind: Option<usize>,
}

#[derive(Clone, Copy, Default)]
struct Ends {
    front: Option<usize>,
    back: Option<usize>,
    len: usize,
}

/// The key that has waited longest in a lane.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Front {
    pub(super) key: usize,
    pub(super) since: Nanos,
}

impl<const N: usize> Lanes<N> {
    pub(super) fn new() -> Self {
        Self { nodes: Vec::new(), lanes: [Ends::default(); N] }
    }

    /// Moves `key` to the back of `lane`, from wherever it is.
    #[inline]
    pub(super) fn place(&mut self, key: usize, lane: usize, since: Nanos) {
        match self.nodes.get_mut(key) {
            Some(Some(node)) if node.lane == lane && node.behind.is_none() => node.since = since,
            _ => self.append(key, lane, since),
        }
    }

    #[inline(never)]
    fn append(&mut self, key: usize, lane: usize, since: Nanos) {
        self.remove(key);
        if self.nodes.len() <= key {
            self.nodes.resize(key + 1, None);
        }
        let ahead = self.lanes[lane].back.replace(key);
        match self.node(ahead) {
            Some(node) => node.behind = Some(key),
            None => self.lanes[lane].front = Some(key),
        }
        self.lanes[lane].len += 1;
        self.nodes[key] = Some(Node { lane, since, ahead, behind: None });
    }

    pub(super) fn remove(&mut self, key: usize) {
        let Some(gone) = self.nodes.get_mut(key).and_then(Option::take) else {
            return;
        };
        match self.node(gone.ahead) {
            Some(node) => node.behind = gone.behind,
            None => self.lanes[gone.lane].front = gone.behind,
        }
        match self.node(gone.behind) {
            Some(node) => node.ahead = gone.ahead,
            None => self.lanes[gone.lane].back = gone.ahead,
        }
        self.lanes[gone.lane].len -= 1;
    }

    pub(super) fn front(&self, lane: usize) -> Option<Front> {
        let key = self.lanes[lane].front?;
        Some(Front { key, since: self.nodes[key]?.since })
    }

    pub(super) fn since(&self, key: usize) -> Option<Nanos> {
        Some((*self.nodes.get(key)?)?.since)
    }

    pub(super) fn latest_first(&self, lane: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(self.lanes[lane].back, |&key| self.nodes[key]?.ahead)
    }

    pub(super) fn len(&self, lane: usize) -> usize {
        self.lanes[lane].len
    }

    fn node(&mut self, key: Option<usize>) -> Option<&mut Node> {
        self.nodes[key?].as_mut()
    }
}
