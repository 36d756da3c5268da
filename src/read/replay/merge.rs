//! Reads several inputs as one, in the order of their timestamps.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::{Entry, Window};
use crate::util::clock::Nanos;

/// What the windows of all open inputs may hold together.
const MAX_BYTES: usize = 128 << 20;

/// An input that is opened only when its turn comes, as a folder may hold thousands.
pub(crate) struct Unopened<'a> {
    /// Its first entry's time and digest, from [`start_of`]. `None` keeps it in its place.
    pub(crate) start: Option<(Nanos, u64)>,
    pub(crate) open: Box<dyn FnOnce() -> Window<'a> + 'a>,
}

/// `None` if the input does not begin with a timestamp.
pub(crate) fn start_of(input: &mut Window<'_>) -> Option<(Nanos, u64)> {
    input.peek(MAX_BYTES).filter(|&(time, _)| time > 0)
}

/// Inputs that have a start are merged, in the place of the first of them. The others are read one
/// after another.
pub(crate) fn merge(inputs: Vec<Unopened<'_>>, mut take: impl FnMut(Entry)) {
    let before = inputs.iter().take_while(|input| input.start.is_none()).count();
    let (timed, untimed): (Vec<_>, Vec<_>) =
        inputs.into_iter().partition(|input| input.start.is_some());
    let mut groups: Vec<_> = untimed.into_iter().map(|input| vec![input]).collect();
    groups.insert(before, timed);
    for group in groups {
        interleave(group, &mut take);
    }
}

fn interleave(mut inputs: Vec<Unopened<'_>>, take: &mut impl FnMut(Entry)) {
    if let [_] = inputs[..]
        && let Some(only) = inputs.pop()
    {
        let mut window = (only.open)();
        return std::iter::from_fn(|| window.pop(MAX_BYTES)).for_each(take);
    }
    // Ties go by this order, which does not depend on the order of the names.
    inputs.sort_by_key(|input| input.start);
    let mut unopened = inputs.into_iter().peekable();
    let mut windows: Vec<Option<Window<'_>>> = Vec::new();
    let mut heads = BinaryHeap::<Reverse<(Nanos, usize)>>::new();
    loop {
        let next = heads.peek().map_or(Nanos::MAX, |&Reverse((time, _))| time);
        let max_bytes = MAX_BYTES / heads.len().max(1);
        let index = match unopened.next_if(|input| input.start.unwrap_or_default().0 <= next) {
            Some(input) => {
                windows.push(Some((input.open)()));
                windows.len() - 1
            }
            None => {
                let Some(Reverse((_, index))) = heads.pop() else { return };
                if let Some(mut entry) =
                    windows[index].as_mut().and_then(|window| window.pop(max_bytes))
                {
                    entry.input = index;
                    take(entry);
                }
                index
            }
        };
        match windows[index].as_mut().and_then(|window| window.peek(max_bytes)) {
            Some((time, _)) => heads.push(Reverse((time, index))),
            None => windows[index] = None,
        }
    }
}
