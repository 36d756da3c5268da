//! As much of a logged event as it takes to put it in order.
//!
//! Most lines of a log are progress of which only the names and the times matter. For those the
//! outline is all that is kept, and the text is never read again.

use std::borrow::Cow;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use super::field::{Field, millis, status};
use super::log_time::LogTime;
use super::read::Fields;
use super::{Event, PHASE_ID, ParseError, Progress, Reading, Status};
use crate::Limits;
use crate::util::clock::{Nanos, nanos, system_time, unix_nanos};
use crate::util::json;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum About {
    Run,
    Call,
    ModelCall,
    Phase,
    /// An error that names no call.
    AnyCall,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Edge {
    Start,
    Inside,
    End,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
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
    pub(crate) marker: Option<Nanos>,
    pub(crate) has_failed_phase: bool,
    /// The event's text, unless the outline has all that is needed of it.
    pub(crate) json: Option<&'a str>,
}

/// Checks an event, and lends its outline to `take`. `is_wanted` tells from a phase's status and
/// the text of its metadata whether that is needed.
#[inline]
pub(crate) fn read<T>(
    json: &str,
    around: Option<LogTime>,
    is_wanted: impl Fn(Status, &str) -> bool,
    mut take: impl FnMut(Outline<'_>) -> T,
) -> Result<T, ParseError> {
    let reading = Reading { around, assume_utc: true, ..Reading::default() };
    reading.fields(json, |fields| {
        let kind = fields.kind(reading)?;
        let is_zoneless = fields.logged.is_some_and(|time| !time.has_zone);
        let has_id = fields.metadata.json().is_some_and(|it| it.contains(PHASE_ID));
        if kind == "progress"
            && !has_id
            && let Some(outline) = bare_progress(fields, &is_wanted)
        {
            return Ok(take(Outline { is_zoneless, ..outline }));
        }
        // Any value will do in these, so checking the event need not parse them.
        (fields.args, fields.tool_args) = (Field::default(), Field::default());
        fields.metadata = if has_id { fields.metadata } else { Field::default() };
        let event = fields.event(&kind)?;
        Ok(take(Outline { is_zoneless, json: Some(json), ..Outline::of(&event) }))
    })
}

/// `None` unless it is sound, and has nothing to scrub, cut or count.
#[inline]
fn bare_progress<'a>(
    fields: &Fields<'a>,
    is_wanted: impl Fn(Status, &str) -> bool,
) -> Option<Outline<'a>> {
    let status = fields.status.if_valid(status)?;
    let has_more = matches!(status, Status::Failed | Status::Unknown)
        || fields.phase_id.or(fields.error).json().is_some()
        || fields.metadata.json().is_some_and(|metadata| is_wanted(status, metadata));
    let name = |field: Field<'a>| match json::string(field.json()?)? {
        Cow::Borrowed(name) if name.len() <= Limits::DEFAULT_NAME_BYTES => Some(name),
        _ => None,
    };
    if has_more {
        return None;
    }
    let call = [name(fields.run_id)?, name(fields.tool_use_id)?, name(fields.tool_name)?];
    let marker = fields.dispatch_elapsed_ms.if_valid(millis)?;
    let time = fields.timestamp().ok()?;
    Some(Outline::of_phase(call, name(fields.phase)?, status, Some(marker), time))
}

impl<'a> Outline<'a> {
    #[inline]
    fn new(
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

    #[inline]
    fn of_phase(
        call: [&'a str; 3],
        phase: &'a str,
        status: Status,
        marker: Option<Duration>,
        at: Option<SystemTime>,
    ) -> Self {
        let edge = match status {
            Status::Started => Edge::Start,
            Status::Completed | Status::Failed => Edge::End,
            Status::Running | Status::Unknown => Edge::Inside,
        };
        let (marker, has_failed_phase) = (marker.map(nanos), status == Status::Failed);
        Self { phase, marker, has_failed_phase, ..Self::new(About::Phase, edge, call, at) }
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
            Event::Progress(it) => {
                let call = [&*it.run_id, &it.tool_use_id, &it.tool_name];
                let phase = Self::of_phase(call, &it.phase, it.status, it.marker(), it.timestamp);
                return Self { attempt: it.id_digest().map_or(0, u64::from), ..phase };
            }
        };
        Self::new(about, edge, names, event.timestamp())
    }

    /// The whole event. Its text was checked when the outline was made.
    pub(crate) fn event(&self) -> Option<Event> {
        let time = self.time.map(system_time);
        if let Some(json) = self.json {
            let around = time.map(LogTime::exact);
            return Reading { around, assume_utc: true, ..Reading::default() }.event(json).ok();
        }
        let status = [Status::Started, Status::Running, Status::Completed][self.edge as usize];
        let marker = Duration::from_nanos(self.marker?);
        let progress = Progress::new(self.run, self.id, self.owner, self.phase, status, marker);
        Some(Progress { timestamp: time, ..progress }.into())
    }
}
