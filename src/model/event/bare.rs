//! Most lines of a log are progress of which only the names and the times matter.

use std::time::Duration;

use arrayvec::ArrayString;

use super::{Progress, Status};

/// Room for two UUIDs and two long names.
const NAMES_BYTES: usize = 140;

/// A [`Progress`] without its timestamp, and with nothing to scrub: it has no metadata, id or error.
/// It is all in one piece of memory, which makes it cheap to pass to another thread.
pub(crate) struct BareProgress {
    /// `Started`, `Running` or `Completed`.
    pub(crate) status: Status,
    pub(crate) marker: Duration,
    /// Where each name but the last ends.
    ends: [u8; 3],
    names: ArrayString<NAMES_BYTES>,
}

impl BareProgress {
    /// `names` are those of its run, its call, its tool and its phase. `None` if they are too long.
    #[inline]
    pub(super) fn new(names: [&str; 4], status: Status, marker: Duration) -> Option<Box<Self>> {
        let mut bare = Box::new(Self { status, marker, ends: [0; 3], names: ArrayString::new() });
        for (name, end) in names.iter().zip(&mut bare.ends) {
            bare.names.try_push_str(name).ok()?;
            *end = bare.names.len() as u8;
        }
        bare.names.try_push_str(names[3]).ok()?;
        Some(bare)
    }

    #[inline]
    pub(crate) fn names(&self) -> [&str; 4] {
        let ([run, call, tool], names) = (self.ends.map(usize::from), &self.names);
        [&names[..run], &names[run..call], &names[call..tool], &names[tool..]]
    }

    pub(crate) fn to_progress(&self) -> Progress {
        let [run, call, tool, phase] = self.names();
        Progress::new(run, call, tool, phase, self.status, self.marker)
    }
}

#[cfg(test)]
mod tests {
    /// Bare progress is paired without being checked against the limits.
    #[test]
    fn no_name_that_fits_is_over_the_default_limit() {
        assert!(super::NAMES_BYTES <= crate::Limits::default().name_bytes);
    }
}
