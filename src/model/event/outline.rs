//! As much of a logged event as it takes to put it in order.
//!
//! Of most lines of a log only the names and the times matter. For those the outline is all that is
//! kept, and the text is never read again.

use std::time::{Duration, SystemTime};

use super::field::Field;
use super::log_time::LogTime;
use super::{
    Event, PHASE_ID, ParseError, Progress, Reading, Status, ToolEnd, ToolStart, WAITING, plain,
};
use crate::Limits;
use crate::util::clock::{Nanos, nanos, system_time, unix_nanos};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum About {
    Run,
    Call,
    ModelCall,
    Phase,
    /// An error that names no call.
    AnyCall,
}

impl About {
    pub(crate) const ALL: [Self; 5] =
        [Self::Run, Self::Call, Self::ModelCall, Self::Phase, Self::AnyCall];
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Edge {
    Start,
    Inside,
    End,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Outline<'a> {
    pub(crate) time: Option<Nanos>,
    /// Whether the time is a logger's that had no zone.
    pub(crate) is_zoneless: bool,
    pub(crate) about: About,
    pub(crate) edge: Edge,
    pub(crate) run: &'a str,
    /// The id of its call or model call.
    pub(crate) id: &'a str,
    /// The name of its tool, the id of a model call's caller, or that of a run's parent.
    pub(crate) owner: &'a str,
    pub(crate) phase: &'a str,
    /// A digest of the attempt's id, or 0.
    pub(crate) attempt: u64,
    /// The marker of progress, or the length that a call's end reports.
    pub(crate) marker: Option<Nanos>,
    pub(crate) has_failed_phase: bool,
    /// The event's text, unless the outline has all that is needed of it.
    pub(crate) json: Option<&'a str>,
}

/// Tells from the JSON of an event's metadata, or of its arguments, whether they have to be read.
pub(crate) trait Wanted {
    fn metadata(&self, run_id: &str, about: About, json: &str) -> bool;
    fn arguments(&self, json: &str) -> bool;
}

/// Checks an event, and lends its outline to `take`. `around` is the time of a logger.
#[inline]
pub(crate) fn read<T>(
    json: &str,
    around: Option<LogTime>,
    wanted: &impl Wanted,
    mut take: impl FnMut(Outline<'_>) -> T,
) -> Result<T, ParseError> {
    match plain::outline(json, wanted) {
        Some(outline) => Ok(take(outline)),
        None => parse(json, around, wanted, take),
    }
}

#[inline(never)]
pub(super) fn parse<T>(
    json: &str,
    around: Option<LogTime>,
    wanted: &impl Wanted,
    mut take: impl FnMut(Outline<'_>) -> T,
) -> Result<T, ParseError> {
    let reading = Reading { around, assume_utc: true, ..Reading::default() };
    reading.fields(json, |fields| {
        let (kind, metadata) = (fields.kind(reading)?, fields.metadata.json());
        // Any value will do in these, so checking the event need not parse them.
        (fields.args, fields.tool_args) = (Field::default(), Field::default());
        if !metadata.is_some_and(|it| it.contains(PHASE_ID)) {
            fields.metadata = Field::default();
        }
        let event = fields.event(&kind)?;
        let it = Outline::of(&event);
        let is_all = matches!(&event, Event::Progress(it) if !it.waiting_for_user && !matches!(it.status, Status::Failed | Status::Unknown))
            && it.attempt == 0
            && it.marker.is_some()
            && [it.run, it.id, it.owner, it.phase].iter().all(|it| it.len() <= Limits::DEFAULT_NAME_BYTES)
            && !metadata.is_some_and(|json| json.contains(WAITING) || wanted.metadata(it.run, it.about, json));
        let is_zoneless = fields.logged.is_some_and(|time| !time.has_zone);
        Ok(take(Outline { is_zoneless, json: (!is_all).then_some(json), ..it }))
    })
}

impl<'a> Outline<'a> {
    #[inline]
    pub(super) fn new(
        about: About,
        edge: Edge,
        [run, id, owner]: [&'a str; 3],
        at: Option<SystemTime>,
    ) -> Self {
        Self {
            time: at.map(unix_nanos),
            is_zoneless: false,
            about,
            edge,
            run,
            id,
            owner,
            phase: "",
            attempt: 0,
            marker: None,
            has_failed_phase: false,
            json: None,
        }
    }

    fn of_progress(it: &'a Progress) -> Self {
        let edge = match it.status {
            Status::Started => Edge::Start,
            Status::Completed | Status::Failed => Edge::End,
            Status::Running | Status::Unknown => Edge::Inside,
        };
        Self {
            phase: &it.phase,
            attempt: it.id_digest().map_or(0, u64::from),
            marker: it.marker().map(nanos),
            has_failed_phase: it.status == Status::Failed,
            ..Self::new(
                About::Phase,
                edge,
                [&it.run_id, &it.tool_use_id, &it.tool_name],
                it.timestamp,
            )
        }
    }

    fn of(event: &'a Event) -> Self {
        use {About::*, Edge::*};
        let given = |text: &'a Option<String>| text.as_deref().unwrap_or_default();
        let (about, edge, names): (_, _, [&str; 3]) = match event {
            Event::RunStart(it) => (Run, Start, [&it.run_id, "", given(&it.parent_run_id)]),
            Event::RunEnd(it) => (Run, End, [&it.run_id, "", ""]),
            Event::ToolStart(it) => (Call, Start, [&it.run_id, &it.tool_use_id, &it.tool_name]),
            Event::ToolEnd(it) => (Call, End, [&it.run_id, &it.tool_use_id, given(&it.tool_name)]),
            Event::ToolError(it) => {
                let about = if it.tool_use_id.is_some() { Call } else { AnyCall };
                (about, End, [given(&it.run_id), given(&it.tool_use_id), &it.tool_name])
            }
            Event::ModelStart(it) => {
                (ModelCall, Start, [&it.run_id, &it.model_call_id, given(&it.tool_use_id)])
            }
            Event::ModelEnd(it) => (ModelCall, End, [&it.run_id, &it.model_call_id, ""]),
            Event::Progress(it) => return Self::of_progress(it),
        };
        let length = if let Event::ToolEnd(it) = event { it.duration.map(nanos) } else { None };
        Self { marker: length, ..Self::new(about, edge, names, event.timestamp()) }
    }

    /// The whole event. Its text was checked when the outline was made.
    pub(crate) fn event(&self) -> Option<Event> {
        let time = self.time.map(system_time);
        if let Some(json) = self.json {
            let around = time.map(LogTime::exact);
            return Reading { around, assume_utc: true, ..Reading::default() }.event(json).ok();
        }
        let (&Self { run, id, owner, .. }, marker) = (self, self.marker.map(Duration::from_nanos));
        Some(match (self.about, self.edge) {
            (About::Call, Edge::Start) => {
                ToolStart { timestamp: time, ..ToolStart::new(run, id, owner) }.into()
            }
            (About::Call, _) => {
                let tool_name = (!owner.is_empty()).then(|| owner.to_owned());
                ToolEnd { tool_name, duration: marker, timestamp: time, ..ToolEnd::new(run, id) }
                    .into()
            }
            (_, edge) => {
                let status = [Status::Started, Status::Running, Status::Completed][edge as usize];
                Progress {
                    timestamp: time,
                    ..Progress::new(run, id, owner, self.phase, status, marker?)
                }
                .into()
            }
        })
    }
}
