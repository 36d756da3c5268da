//! How events and spans are laid out while they are sorted.
//!
//! Each is some numbers and then all its text in one piece, which is checked once when it is read
//! back. A serde format would check each field by itself, which is slower.

use super::events::Logged;
use crate::model::event::Outcome;
use crate::model::event::outline::{About, Edge, Outline};
use crate::model::span::{Flags, Role, Span, TEXTS, Texts};
use crate::util::clock::Now;

pub(super) trait Record<'a>: Sized {
    fn encode(&self, out: &mut Vec<u8>);

    /// `None` only if the temporary file was damaged.
    fn decode(bytes: &'a [u8]) -> Option<Self>;
}

/// Takes fields off the front of a record.
struct Fields<'a>(&'a [u8]);

impl<'a> Fields<'a> {
    #[inline(always)]
    fn bytes<const N: usize>(&mut self) -> Option<[u8; N]> {
        let first;
        (first, self.0) = self.0.split_first_chunk()?;
        Some(*first)
    }

    #[inline(always)]
    fn wide<const N: usize>(&mut self) -> Option<[u64; N]> {
        let (numbers, _) = self.0.split_off(..8 * N)?.as_chunks();
        Some(std::array::from_fn(|at| u64::from_le_bytes(numbers[at])))
    }

    #[inline(always)]
    fn narrow<const N: usize>(&mut self) -> Option<[u32; N]> {
        let (numbers, _) = self.0.split_off(..4 * N)?.as_chunks();
        Some(std::array::from_fn(|at| u32::from_le_bytes(numbers[at])))
    }

    /// Numbers that are left out where they are all 0, as they are in most records.
    #[inline(always)]
    fn rare<const N: usize>(&mut self) -> Option<[u64; N]> {
        if self.bytes()? == [0] { Some([0; N]) } else { self.wide() }
    }

    #[inline(always)]
    fn text(self) -> Option<&'a str> {
        simdutf8::basic::from_utf8(self.0).ok()
    }
}

#[inline(always)]
fn put_rare<const N: usize>(out: &mut Vec<u8>, numbers: [u64; N]) {
    let has_any = numbers.iter().any(|&number| number != 0);
    out.push(has_any.into());
    if has_any {
        out.extend_from_slice(numbers.map(u64::to_le_bytes).as_flattened());
    }
}

/// An optional number as one that is 0 for none.
fn plus_one(number: Option<u64>) -> u64 {
    number.map_or(0, |number| number.saturating_add(1))
}

impl<'a> Record<'a> for Logged<'a> {
    #[inline]
    fn encode(&self, out: &mut Vec<u8>) {
        let (it, names) = (
            &self.outline,
            [self.outline.run, self.outline.id, self.outline.owner, self.outline.phase],
        );
        let time = it.time.or(self.arrived.map(|now| now.wall)).unwrap_or(0);
        out.extend_from_slice(
            [self.digest, time, plus_one(it.marker)].map(u64::to_le_bytes).as_flattened(),
        );
        out.extend_from_slice(names.map(|name| (name.len() as u32).to_le_bytes()).as_flattened());
        out.extend_from_slice(&[
            it.about as u8,
            it.edge as u8,
            it.is_zoneless.into(),
            it.has_failed_phase.into(),
        ]);
        put_rare(out, [it.attempt, plus_one(self.arrived.map(|now| now.steady))]);
        names.iter().chain(&it.json).for_each(|text| out.extend_from_slice(text.as_bytes()));
    }

    #[inline(always)]
    fn decode(bytes: &'a [u8]) -> Option<Self> {
        let mut fields = Fields(bytes);
        let ([digest, time, marker], [run, id, owner, phase]) = (fields.wide()?, fields.narrow()?);
        let ([about, edge, is_zoneless, has_failed], [attempt, steady]) =
            (fields.bytes()?, fields.rare()?);
        let (run, rest) = fields.text()?.split_at_checked(run as usize)?;
        let (id, rest) = rest.split_at_checked(id as usize)?;
        let (owner, rest) = rest.split_at_checked(owner as usize)?;
        let (phase, json) = rest.split_at_checked(phase as usize)?;
        let arrived = steady.checked_sub(1).map(|steady| Now { wall: time, steady });
        let outline = Outline {
            time: arrived.is_none().then_some(time),
            is_zoneless: is_zoneless != 0,
            has_failed_phase: has_failed != 0,
            about: *About::ALL.get(usize::from(about))?,
            edge: *[Edge::Start, Edge::Inside, Edge::End].get(usize::from(edge))?,
            marker: marker.checked_sub(1),
            json: Some(json).filter(|json| !json.is_empty()),
            run,
            id,
            owner,
            phase,
            attempt,
        };
        Some(Self { digest, arrived, outline })
    }
}

impl Record<'_> for Span {
    #[inline]
    fn encode(&self, out: &mut Vec<u8>) {
        out.extend_from_slice(&self.trace.to_le_bytes());
        out.extend_from_slice(
            [self.id, self.parent, self.start, self.end].map(u64::to_le_bytes).as_flattened(),
        );
        out.extend_from_slice(
            [self.flags.bits(), self.attempt].map(u32::to_le_bytes).as_flattened(),
        );
        out.extend_from_slice(self.texts.ends.map(u32::to_le_bytes).as_flattened());
        out.extend_from_slice(&[self.role as u8, self.outcome as u8]);
        put_rare(out, self.tokens.map(plus_one));
        put_rare(out, [self.open_ms[0], self.open_ms[1], self.arguments]);
        out.extend_from_slice(self.texts.all.as_bytes());
        // Writing to memory cannot fail.
        self.failure.iter().for_each(|failure| _ = serde_json::to_writer(&mut *out, failure));
    }

    #[inline(always)]
    fn decode(bytes: &[u8]) -> Option<Self> {
        let mut fields = Fields(bytes);
        let (trace, [id, parent, start, end]) = (fields.bytes()?, fields.wide()?);
        let ([flags, attempt], ends, [role, outcome]) =
            (fields.narrow()?, fields.narrow()?, fields.bytes()?);
        let (tokens, [open_ms, quiet_ms, arguments]) = (fields.rare()?, fields.rare()?);
        let (all, failure) = fields.text()?.split_at_checked(ends[TEXTS - 1] as usize)?;
        Some(Self {
            trace: u128::from_le_bytes(trace),
            texts: Texts { all: all.to_owned(), ends },
            role: *Role::ALL.get(usize::from(role))?,
            outcome: *Outcome::ALL.get(usize::from(outcome))?,
            flags: Flags::from_bits_retain(flags),
            tokens: tokens.map(|count| count.checked_sub(1)),
            failure: Some(failure)
                .filter(|it| !it.is_empty())
                .and_then(|it| serde_json::from_str(it).ok()),
            id,
            parent,
            start,
            end,
            attempt,
            open_ms: [open_ms, quiet_ms],
            arguments,
        })
    }
}

/// The role and the flags of an encoded span.
#[inline]
pub(super) fn peek(span: &[u8]) -> Option<(Role, Flags)> {
    let mut fields = Fields(span);
    let (_, [flags, _], _) = (fields.wide::<6>()?, fields.narrow()?, fields.narrow::<TEXTS>()?);
    let [role] = fields.bytes()?;
    Some((*Role::ALL.get(usize::from(role))?, Flags::from_bits_retain(flags)))
}
