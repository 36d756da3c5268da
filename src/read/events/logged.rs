//! An event while it waits to be sorted.
//!
//! What its neighbours tend to share comes first, since sorting then stores it once. All its text is
//! in one piece: a derived format would check each field apart, in a tenth of a report's time.

use crate::model::event::outline::{About, Edge, Outline};
use crate::util::clock::{Nanos, Now};

#[derive(Clone, Copy)]
pub(in crate::read) struct Logged<'a> {
    /// Of its text, to know it when it comes again.
    pub(in crate::read) digest: u64,
    /// Set if it has no time of its own.
    pub(in crate::read) arrived: Option<Now>,
    pub(in crate::read) outline: Outline<'a>,
}

impl<'a> Logged<'a> {
    /// Stands for the time of one that has none, until a [`Sequence`](super::Sequence) places it.
    pub(in crate::read) const UNTIMED: Nanos = Nanos::MAX;

    #[inline]
    pub(in crate::read) fn encode(&self, out: &mut Vec<u8>) {
        let Self { digest, arrived, outline: it } = self;
        let plus_one = |number: Option<u64>| number.map_or(0, |it| it.saturating_add(1));
        let (time, steady) = (it.time.or(arrived.map(|it| it.wall)), arrived.map(|it| it.steady));
        let names = [it.run, it.id, it.owner, it.phase];
        let json = it.json.unwrap_or_default();

        out.extend([it.attempt, plus_one(steady)].map(u64::to_le_bytes).as_flattened());
        out.extend(
            [it.run, it.id, it.owner, json]
                .map(|it| (it.len() as u32).to_le_bytes())
                .as_flattened(),
        );
        names.iter().chain([&json]).for_each(|text| out.extend_from_slice(text.as_bytes()));
        out.extend(
            [*digest, time.unwrap_or(0), plus_one(it.marker)].map(u64::to_le_bytes).as_flattened(),
        );
        out.extend(&[
            it.about as u8,
            it.edge as u8,
            it.is_zoneless.into(),
            it.has_failed_phase.into(),
        ]);
    }

    /// `None` only if the temporary file was damaged.
    #[inline(always)]
    pub(in crate::read) fn decode(bytes: &'a [u8]) -> Option<Self> {
        let (rare, bytes) = bytes.split_first_chunk::<16>()?;
        let (lengths, bytes) = bytes.split_first_chunk::<16>()?;
        let (bytes, &[about, edge, is_zoneless, has_failed]) = bytes.split_last_chunk()?;
        let (text, numbers) = bytes.split_last_chunk::<24>()?;

        let [attempt, steady] = rare.as_chunks().0.first_chunk()?.map(u64::from_le_bytes);
        let [digest, time, marker] = numbers.as_chunks().0.first_chunk()?.map(u64::from_le_bytes);
        let [run, id, owner, json] =
            lengths.as_chunks().0.first_chunk()?.map(|it| u32::from_le_bytes(it) as usize);
        let (run, text) = simdutf8::basic::from_utf8(text).ok()?.split_at_checked(run)?;
        let (id, text) = text.split_at_checked(id)?;
        let (owner, text) = text.split_at_checked(owner)?;
        let (phase, json) = text.split_at_checked(text.len().checked_sub(json)?)?;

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
