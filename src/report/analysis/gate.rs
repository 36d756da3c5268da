//! What a budget or a comparison decides.

/// Whether a check lets a change through, the worst first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Gate {
    /// Something is over its budget, or has regressed.
    Failed,
    /// There was nothing to judge, or the data is partial.
    Undecided,
    /// All is well.
    Passed,
}
