//! The critical path, which gives each instant of a run to one innermost step.
//!
//! A cursor starts at the run's end. Of the steps that began before it, the one that ends last gets
//! the time back to its start, and divides that among its own steps in the same way. Time in which
//! no step is open is the holder's own.

use std::cmp::Reverse;

use super::Tree;
use crate::util::clock::Nanos;

impl Tree {
    /// The time on the path of each span that is `top` or under it. They add up to its length.
    pub(crate) fn critical_path(&self, top: usize) -> Vec<Nanos> {
        let is_held = |&index: &usize| self.spans[index].is_step();
        let place = |index: usize| {
            let (span, holder) = (&self.spans[index], self.holder(index)?);
            Some((
                holder,
                Reverse(span.end.min(self.spans[holder].end)),
                span.start,
                span.id,
                index,
            ))
        };
        let mut steps: Vec<_> =
            self.subtree(top).skip(1).filter(is_held).filter_map(place).collect();
        steps.sort_unstable();

        let mut times = vec![0; self.subtree(top).len()];
        let mut stack = vec![(top, self.spans[top].time())];
        while let Some((holder, window)) = stack.pop() {
            let (mut cursor, first) = (window.end, steps.partition_point(|step| step.0 < holder));
            for &(_, Reverse(end), start, _, step) in
                steps[first..].iter().take_while(|it| it.0 == holder)
            {
                let part = start.max(window.start)..end.min(cursor);
                if !part.is_empty() {
                    times[holder - top] += cursor - part.end;
                    cursor = part.start;
                    stack.push((step, part));
                }
            }
            times[holder - top] += cursor - window.start;
        }
        times
    }
}
