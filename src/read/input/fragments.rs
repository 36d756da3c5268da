//! Joins the long lines that a container runtime has split.

use super::scan::{Scan, Scanner};
use super::wrappers::{Contents, Ending, object_start};
use super::{Cause, MAX_BYTES};
use crate::model::event::log_time::LogTime;

/// The unfinished line of standard output and that of standard error, whose fragments may alternate.
#[derive(Default)]
pub(crate) struct Fragments([Option<Unfinished>; 2]);

struct Unfinished {
    /// Of the first fragment, as is the time.
    line: u64,
    time: Option<LogTime>,
    text: Vec<u8>,
    /// Follows the first object in it, from where that starts.
    object: Option<(usize, Scanner)>,
}

/// A whole line, and the line of the input on which it began.
type Joined<'a> = (u64, Result<Contents<'a>, Cause>);

impl Fragments {
    /// Gives `contents` back with what came before it, unless there is more to come.
    pub(crate) fn join<'a>(&mut self, line: u64, contents: Contents<'a>) -> Option<Joined<'a>> {
        let Some((stream, ending)) = contents.stream else { return Some((line, Ok(contents))) };
        let slot = &mut self.0[stream as usize];
        if slot.is_none() && matches!(ending, Ending::Full) {
            return Some((line, Ok(contents)));
        }
        let new = Unfinished { line, time: contents.time, text: Vec::new(), object: None };
        let unfinished = slot.get_or_insert(new);
        if unfinished.text.len() <= MAX_BYTES {
            unfinished.text.extend(&*contents.text);
        }
        let is_whole = match ending {
            Ending::Full => true,
            Ending::Partial => false,
            Ending::Unmarked => unfinished.text.len() > MAX_BYTES || !unfinished.is_in_object(),
        };
        slot.take_if(|_| is_whole).map(Unfinished::finish)
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.iter().all(Option::is_none)
    }

    /// At the end of the input, gives the lines whose end never came.
    pub(crate) fn pop(&mut self) -> Option<Joined<'static>> {
        self.0.iter_mut().find_map(Option::take).map(Unfinished::finish)
    }
}

impl Unfinished {
    fn is_in_object(&mut self) -> bool {
        if self.object.is_none() {
            self.object = object_start(&self.text).map(|start| (start, Scanner::new(0)));
        }
        self.object.as_mut().is_some_and(|(start, scanner)| {
            matches!(scanner.scan(&self.text[*start + scanner.offset.bytes..]), Scan::NeedsMore)
        })
    }

    fn finish(self) -> Joined<'static> {
        if self.text.len() > MAX_BYTES {
            return (self.line, Err(Cause::TooLarge(MAX_BYTES)));
        }
        (self.line, Ok(Contents { text: self.text.into(), time: self.time, stream: None }))
    }
}
