//! Puts spans in the order of their tree, each before those under it.
//!
//! Parent ids are outside input: they may be missing, circular, or a million deep. So nothing here
//! recurses, and every span is listed exactly once.

use foldhash::{HashMap, HashSet};

use super::{Span, SpanKey};

/// A span, and its place in the tree.
#[derive(Clone, Debug)]
pub(crate) struct Node {
    pub(crate) span: Span,
    /// Its parent's place in the list.
    pub(crate) parent: Option<usize>,
    pub(crate) depth: usize,
    /// Whether no sibling follows it.
    pub(crate) last: bool,
}

/// The traces of `spans`, the earliest first. Each lists the spans that `wanted` picks and all that
/// is under them, depth first.
pub(crate) fn arrange(mut spans: Vec<Span>, wanted: impl Fn(&Span) -> bool) -> Vec<Vec<Node>> {
    spans.sort_by_cached_key(|span| {
        let ids = (span.trace_id.to_bytes(), span.id.to_bytes());
        (span.start, span.end, span.attempt, span.name.clone(), ids)
    });
    let mut seen = HashSet::default();
    spans.retain(|span| seen.insert(span.key()));

    let mut children = HashMap::<SpanKey, Vec<usize>>::default();
    for (index, span) in spans.iter().enumerate() {
        if let Some(parent) = span.parent_key() {
            children.entry(parent).or_default().push(index);
        }
    }
    let shown = with_descendants(&spans, &children, wanted);
    let is_root = |span: &Span| span.parent_key().is_none_or(|parent| !shown.contains(&parent));
    let (roots, others): (Vec<_>, Vec<_>) = (0..spans.len())
        .filter(|&index| shown.contains(&spans[index].key()))
        .partition(|&index| is_root(&spans[index]));

    let mut unlisted: Vec<_> = spans.into_iter().map(Some).collect();
    let mut traces = Vec::<Vec<Node>>::new();
    let mut trace_index = HashMap::default();
    // Whatever the roots do not reach hangs from a cycle, and is listed from its earliest span.
    for root in roots.into_iter().chain(others) {
        let mut stack = vec![(root, None, 0, true)];
        while let Some((index, parent, depth, last)) = stack.pop() {
            let Some(span) = unlisted[index].take() else {
                continue;
            };
            let below = children.get(&span.key()).into_iter().flatten();
            let below = below.filter(|&&child| unlisted[child].is_some()).rev();
            let trace = *trace_index.entry(span.trace_id).or_insert_with(|| {
                traces.push(Vec::new());
                traces.len() - 1
            });
            let place = Some(traces[trace].len());
            stack
                .extend(below.enumerate().map(|(nth, &child)| (child, place, depth + 1, nth == 0)));
            traces[trace].push(Node { span, parent, depth, last });
        }
    }
    traces
}

fn with_descendants(
    spans: &[Span],
    children: &HashMap<SpanKey, Vec<usize>>,
    wanted: impl Fn(&Span) -> bool,
) -> HashSet<SpanKey> {
    let mut found = HashSet::default();
    let mut stack: Vec<_> = spans.iter().filter(|span| wanted(span)).collect();
    while let Some(span) = stack.pop() {
        if found.insert(span.key()) {
            let below = children.get(&span.key()).into_iter().flatten();
            stack.extend(below.map(|&child| &spans[child]));
        }
    }
    found
}
