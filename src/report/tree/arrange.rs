//! Puts spans in the order of their tree.
//!
//! Parent ids are outside input: they may be missing, circular, or a million deep. So nothing here
//! recurses, and every span is listed exactly once.

use super::{Link, Moves, Tree};
use crate::model::span::{Flags, Role, Span};

impl Tree {
    pub(super) fn by_parent_ids(spans: Vec<Span>) -> Self {
        let mut ids: Vec<_> =
            spans.iter().zip(0..).map(|(it, index)| ((it.id, it.trace), index)).collect();
        ids.sort_unstable();
        let parent = |span: &Span| {
            let first = ids.partition_point(|it| it.0.0 < span.parent);
            let mut found = ids[first..].iter().take_while(|it| it.0.0 == span.parent);
            found.find(|it| (it.0.1 == span.trace) != span.has(Flags::MOVED)).map(|it| it.1)
        };
        let parents: Vec<_> = spans.iter().map(parent).collect();
        Self::arrange(spans, &parents)
    }

    /// `parents` has the index of each span's parent.
    pub(super) fn arrange(mut spans: Vec<Span>, parents: &[Option<usize>]) -> Self {
        let mut by_time: Vec<_> = (0..spans.len()).collect();
        by_time.sort_unstable_by(|&a, &b| {
            let (a, b) = (&spans[a], &spans[b]);
            let rest =
                || (a.end, a.attempt, a.name(), a.id).cmp(&(b.end, b.attempt, b.name(), b.id));
            a.start.cmp(&b.start).then_with(rest)
        });
        let (mut first_child, mut next_sibling) =
            (vec![None; spans.len()], vec![None; spans.len()]);
        for &index in by_time.iter().rev() {
            next_sibling[index] =
                parents[index].and_then(|parent| first_child[parent].replace(index));
        }

        let (mut links, mut stack) = (Vec::<Link>::with_capacity(spans.len()), Vec::new());
        let mut places = vec![usize::MAX; spans.len()];
        // Whatever the roots do not reach hangs from a cycle, and is listed from its earliest span.
        for &root in by_time.iter().filter(|&&it| parents[it].is_none()).chain(&by_time) {
            stack.push((root, None));
            while let Some((index, parent)) = stack.pop() {
                stack.extend(parent.and(next_sibling[index]).map(|sibling| (sibling, parent)));
                if places[index] == usize::MAX {
                    places[index] = links.len();
                    stack.extend(first_child[index].map(|child| (child, Some(links.len()))));
                    let depth = parent.map_or(0, |parent: usize| links[parent].depth + 1);
                    links.push(Link { parent, holder: None, depth, end: links.len() + 1 });
                }
            }
        }
        for index in (0..links.len()).rev() {
            let Link { parent, end, .. } = links[index];
            parent.inspect(|&parent| links[parent].end = links[parent].end.max(end));
            while places[index] != index {
                let place = places[index];
                spans.swap(index, place);
                places.swap(index, place);
            }
        }
        let mut tree = Self { spans, links, ..Self::default() };
        tree.find_holders();
        tree
    }

    /// Gives some spans, and all that were added, new parents. It also takes in changes of roles.
    pub(super) fn moved(mut self, moves: Moves) -> Self {
        if moves.is_empty() {
            self.find_holders();
            return self;
        }
        let mut parents: Vec<_> = self.indices().map(|it| self.links.get(it)?.parent).collect();
        moves.into_iter().for_each(|(index, parent)| parents[index] = Some(parent));
        Self::arrange(self.spans, &parents)
    }

    fn find_holders(&mut self) {
        for index in self.indices() {
            self.links[index].holder =
                self.parent(index).and_then(|it| match self.spans[it].role {
                    Role::Run | Role::Call | Role::Attempt => Some(it),
                    _ => self.holder(it),
                });
        }
        self.find_waits();
    }

    /// Keeps some spans, each under the nearest one above it that is kept.
    pub(crate) fn only(mut self, is_kept: impl Fn(usize, &Span) -> bool) -> Self {
        // For each span, the new index of the nearest that is kept: itself, or one above.
        let (mut nearest, mut parents) = (Vec::<Option<usize>>::new(), Vec::new());
        self.spans.retain(|span| {
            let index = nearest.len();
            let (above, is_kept) =
                (self.links[index].parent.and_then(|it| nearest[it]), is_kept(index, span));
            nearest.push(if is_kept { Some(parents.len()) } else { above });
            parents.extend(is_kept.then_some(above));
            is_kept
        });
        Self::arrange(self.spans, &parents)
    }

    /// A copy of a span and all that is under it.
    pub(crate) fn branch(&self, top: usize) -> Self {
        let parents: Vec<_> =
            self.subtree(top).map(|it| self.parent(it)?.checked_sub(top)).collect();
        let mut spans = self.spans[self.subtree(top)].to_vec();
        spans[0].parent = 0;
        Self::arrange(spans, &parents)
    }
}
