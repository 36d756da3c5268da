//! Runs: finding them, starting them, and nesting sub-agents.

use super::call_index::Scope;
use super::endings::Until;
use super::state::{OpenRun, Place, Run, RunKey};
use super::{
    Certainty, Ending, HostRelation, Name, Nanos, Opening, Recorder, RunContext, RunIdentity,
    RunOpening, Subject, Time, Timeline,
};
use crate::Anomaly;

/// Activity and endings recurse through sub-agents, so their depth has a bound.
const MAX_DEPTH: usize = 64;

/// Where a run's span goes.
struct Placement<H> {
    above: Option<Place>,
    parent: Option<H>,
    links: Vec<H>,
    late: bool,
}

impl<H> Placement<H> {
    fn root() -> Self {
        Self { above: None, parent: None, links: Vec::new(), late: false }
    }
}

impl<R: Recorder> Timeline<R> {
    pub(super) fn find_run(&self, run: &str, id_or_tool: &str) -> Option<RunKey> {
        match run {
            "" => self.runless_by_call.get(id_or_tool),
            _ => self.runs_by_id.get(run),
        }
        .copied()
    }

    /// The run of an event. If it is new, it has no span until [`Self::infer_run`].
    pub(super) fn run_for(&mut self, run: &str, id_or_tool: &str) -> RunKey {
        if let Some(key) = self.find_run(run, id_or_tool) {
            return key;
        }
        let id = Name::from(run);
        let (index, index_key) = match run {
            "" => (&mut self.runless_by_call, Name::from(id_or_tool)),
            _ => (&mut self.runs_by_id, id.clone()),
        };
        let key = self.runs.insert(Run::new(id, index_key.clone()));
        index.insert(index_key, key);
        key
    }

    /// Opens a span for a run that has events but no `run_start`: from `start`, or from where it
    /// was wrongly presumed to have ended.
    pub(super) fn infer_run(&mut self, key: RunKey, start: Nanos) {
        let run = &self.runs[key];
        if run.handle.is_none() && !run.id.is_empty() {
            self.open_run(key, None, Placement::root(), start, Time::Borrowed(start));
        } else if run.end == Some(Certainty::Presumed) && run.open.is_none() {
            let placement =
                Placement { parent: run.first_handle.clone(), late: true, ..Placement::root() };
            self.open_run(key, None, placement, run.last_activity, Time::Borrowed(start));
            // Its host will report the true end, so it never merely looks finished.
            self.runs[key].open.iter_mut().for_each(|open| open.has_start = true);
        }
    }

    pub(super) fn start_run(
        &mut self,
        opening: &RunOpening<R::HostSpan>,
        time: Time,
        detail: &mut R::Detail,
    ) -> RunKey {
        let key = self.run_for(&opening.run, "");
        let parent = opening.parent_run.as_deref().and_then(|id| self.run_handle(id));
        let run = &mut self.runs[key];
        let own_time = run.time_of(time);
        let mut at = 0;
        match &mut run.open {
            Some(open) if open.has_start => self.recorder.count(Anomaly::Duplicate),
            Some(open) => {
                open.has_start = true;
                run.context = opening.context.clone();
                // A span cannot move once it has started, so it can only point to where it belongs.
                let host = opening.host.iter().map(
                    |(HostRelation::Link(host) | HostRelation::Join(host))| {
                        R::handle_of_host_span(host)
                    },
                );
                let links: Vec<_> = parent.into_iter().chain(host).collect();
                let identity = identity(&run.id, &run.context, Some(opening));
                self.recorder.rename_run(&mut open.span, identity, &links);
                self.recorder.count(Anomaly::LateStart);
            }
            None => {
                run.context = opening.context.clone();
                let placement = self.placement(key, opening, time);
                let floor = placement.above.map_or(0, |above| self.runs[above.run].latest());
                at = time.not_before(own_time.max(floor));
                self.open_run(key, Some(opening), placement, at, time);
            }
        }
        if let Some(open) = &mut self.runs[key].open {
            self.recorder.add_detail(&mut open.span, detail);
        }
        self.note_activity(Place { run: key, call: None }, at);
        key
    }

    pub(super) fn set_conversation(
        &mut self,
        run: &str,
        id: &Name,
        detail: &mut R::Detail,
    ) -> Option<RunKey> {
        let key = *self.runs_by_id.get(run)?;
        if let Run { open: Some(open), context, .. } = &mut self.runs[key]
            && context.conversation.is_none()
        {
            context.conversation = Some(id.clone());
            self.recorder.add_detail(&mut open.span, detail);
        }
        Some(key)
    }

    pub(super) fn report_run_end(
        &mut self,
        run: &str,
        ending: &Ending,
        certainty: Certainty,
        time: Time,
        detail: &mut R::Detail,
    ) -> RunKey {
        let key = self.run_for(run, "");
        let mut end = self.runs[key].time_of(time);
        self.infer_run(key, end);
        let run = &mut self.runs[key];
        match &mut run.open {
            Some(open) => {
                if let (Certainty::Timed(length), false) = (certainty, open.inferred) {
                    end = open.start.saturating_add(length);
                }
                if end < open.start && !open.inferred {
                    open.inferred = true;
                    self.recorder.count(Anomaly::InferredStart);
                }
                open.untimed = !open.inferred && !time.measures_from(open.opened, self.source);
                if open.untimed {
                    self.recorder.count(Anomaly::Untimed);
                }
                self.recorder.add_detail(&mut open.span, detail);
            }
            None if run.end.is_some() => self.recorder.count(Anomaly::Duplicate),
            None => self.recorder.count(Anomaly::LateEnd),
        }
        run.end = Some(certainty);
        self.note_activity(Place { run: key, call: None }, end);
        self.end_run(key, ending, Until::Time(end));
        key
    }

    fn placement(
        &mut self,
        key: RunKey,
        opening: &RunOpening<R::HostSpan>,
        time: Time,
    ) -> Placement<R::Handle> {
        let mut placement = Placement::root();
        let parent = opening.parent_run.as_deref().and_then(|id| self.runs_by_id.get(id)).copied();
        if let Some(earlier) = &self.runs[key].first_handle {
            placement.parent = Some(earlier.clone());
            placement.late = true;
        } else if let Some(parent) = parent {
            let run = &self.runs[parent];
            if run.open.is_some() && run.depth < MAX_DEPTH {
                return self.nested_under(parent, opening, time);
            }
            if run.open.is_some() {
                self.recorder.count(Anomaly::TooDeep);
            }
            placement.links.extend(run.handle.clone());
        }
        match &opening.host {
            Some(HostRelation::Join(host)) if placement.parent.is_none() => {
                placement.parent = Some(R::handle_of_host_span(host));
            }
            Some(HostRelation::Join(host) | HostRelation::Link(host)) => {
                placement.links.push(R::handle_of_host_span(host))
            }
            None => {}
        }
        placement
    }

    /// Under the call that started it, or its only call under way, or else the parent itself.
    fn nested_under(
        &mut self,
        parent: RunKey,
        opening: &RunOpening<R::HostSpan>,
        time: Time,
    ) -> Placement<R::Handle> {
        let run = &self.runs[parent];
        let call = match opening.parent_call.and_then(|guard| run.guarded.get(&guard)) {
            Some(&starter) => Some(starter).filter(|&call| self.calls[call].is_open()),
            None => match self.calls_under_way(Scope::Run(&run.id.clone()), time)[..] {
                [only] => Some(only),
                _ => None,
            },
        };
        let run = &self.runs[parent];
        Placement {
            above: Some(Place { run: parent, call }),
            parent: call.map(|call| &self.calls[call].handle).or(run.handle.as_ref()).cloned(),
            ..Placement::root()
        }
    }

    fn open_run(
        &mut self,
        key: RunKey,
        opening: Option<&RunOpening<R::HostSpan>>,
        placement: Placement<R::Handle>,
        start: Nanos,
        opened: Time,
    ) {
        let mut depth = 0;
        if let Some(above) = placement.above {
            depth = self.runs[above.run].depth + 1;
            self.sub_runs_of(above).insert(key);
        }
        let run = &mut self.runs[key];
        let span = self.recorder.open(Opening {
            subject: Subject::Run(identity(&run.id, &run.context, opening)),
            parent: placement.parent.as_ref(),
            links: &placement.links,
            start,
            tie_break: if placement.late { run.resumption_ties.number(start) } else { 0 },
            late: placement.late,
        });
        self.open_spans += 1;
        run.handle = Some(R::handle(&span));
        run.first_handle.get_or_insert_with(|| R::handle(&span));
        let has_start = opening.is_some();
        run.open =
            Some(OpenRun { span, start, opened, untimed: false, inferred: !has_start, has_start });
        run.end = None;
        run.above = placement.above;
        run.depth = depth;
        run.reach(start);
    }

    pub(super) fn sub_runs_of(&mut self, place: Place) -> &mut std::collections::BTreeSet<RunKey> {
        match place.call {
            Some(call) => &mut self.calls[call].sub_runs,
            None => &mut self.runs[place.run].sub_runs,
        }
    }
}

fn identity<'a, H>(
    id: &'a Name,
    context: &'a RunContext,
    opening: Option<&'a RunOpening<H>>,
) -> RunIdentity<'a> {
    RunIdentity {
        id,
        context,
        parent_id: opening.and_then(|opening| opening.parent_run.as_deref()),
    }
}
