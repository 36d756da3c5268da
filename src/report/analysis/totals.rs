//! The sums behind a report's rows. They do not depend on the order of the spans.

use std::collections::BTreeMap;
use std::time::Duration;

use compact_str::CompactString;
use foldhash::HashMap;

use super::figures::{AgentRow, ModelRow, PhaseRow, Report, ToolRow};
use super::rollup::{Breakdown, Rolled, add_tokens};
use super::row_stats::{RowStats, accrue};
use crate::model::names::OTHER_ERROR;
use crate::report::spans::{Filter, Role, Span, Tokens};

#[derive(Debug, Default)]
pub(super) struct Totals {
    agents: HashMap<Option<CompactString>, Agent>,
    models: HashMap<CompactString, Model>,
    tools: HashMap<CompactString, Tool>,
}

#[derive(Debug, Default)]
struct Agent {
    runs: RowStats,
    in_tools: Duration,
    in_models: Duration,
    tokens: Tokens,
}

#[derive(Debug, Default)]
struct Model {
    calls: RowStats,
    tokens: Tokens,
}

#[derive(Debug, Default)]
struct Tool {
    calls: RowStats,
    inferred: u64,
    in_phases: Duration,
    errors: BTreeMap<String, u64>,
    phases: HashMap<CompactString, Phase>,
    /// The time of each phase's measured attempts, in the measured calls.
    by_phase: HashMap<CompactString, Duration>,
}

#[derive(Debug, Default)]
struct Phase {
    attempts: RowStats,
    unmeasured_time: Duration,
}

impl Totals {
    /// Counts a span that `filter` has selected.
    pub(super) fn add(&mut self, span: &Span, rolled: Rolled, filter: &Filter, has_trend: bool) {
        if rolled.agent_tokens != Tokens::default() {
            let agent = self.agents.entry(span.agent.clone()).or_default();
            add_tokens(&mut agent.tokens, rolled.agent_tokens);
        }
        match (span.role, rolled.breakdown) {
            (_, Breakdown::Run { in_tools, in_models }) => {
                let agent = self.agents.entry(span.agent.clone()).or_default();
                if agent.runs.add(span, span.is_measured(), has_trend) {
                    accrue(&mut agent.in_tools, in_tools);
                    accrue(&mut agent.in_models, in_models);
                }
            }
            (Role::ModelCall, _) => {
                let model = self.models.entry(span.model.clone().unwrap_or_default()).or_default();
                model.calls.add(span, span.is_measured(), has_trend);
                add_tokens(&mut model.tokens, span.tokens);
            }
            (_, breakdown) => {
                let tool = self.tools.entry(span.tool.clone().unwrap_or_default()).or_default();
                tool.add(span, breakdown, filter, has_trend);
            }
        }
    }

    pub(super) fn merge(&mut self, other: &Self) {
        for (name, other) in &other.agents {
            let agent = self.agents.entry(name.clone()).or_default();
            agent.runs.merge(&other.runs);
            accrue(&mut agent.in_tools, other.in_tools);
            accrue(&mut agent.in_models, other.in_models);
            add_tokens(&mut agent.tokens, other.tokens);
        }
        for (name, other) in &other.models {
            let model = self.models.entry(name.clone()).or_default();
            model.calls.merge(&other.calls);
            add_tokens(&mut model.tokens, other.tokens);
        }
        for (name, other) in &other.tools {
            self.tools.entry(name.clone()).or_default().merge(other);
        }
    }

    pub(super) fn into_report(self) -> Report {
        let mut report = Report::default();
        report.agents.extend(self.agents.into_iter().map(|(name, agent)| agent.into_row(name)));
        report.models.extend(self.models.into_iter().map(|(name, model)| model.into_row(name)));
        for (name, tool) in self.tools {
            tool.add_rows(name.into(), &mut report);
        }
        let Report { agents, models, tools, phases, .. } = &mut report;
        agents.sort_by(|a, b| (b.total, &a.agent).cmp(&(a.total, &b.agent)));
        models.sort_by(|a, b| (b.total, &a.model).cmp(&(a.total, &b.model)));
        tools.sort_by(|a, b| (b.total, &a.tool).cmp(&(a.total, &b.tool)));
        phases.sort_by(|a, b| (b.total, &a.tool, &a.phase).cmp(&(a.total, &b.tool, &b.phase)));
        report
    }
}

impl Agent {
    fn into_row(mut self, name: Option<CompactString>) -> AgentRow {
        let [input_tokens, output_tokens] = self.tokens.map(Option::unwrap_or_default);
        AgentRow {
            agent: name.map(Into::into),
            runs: self.runs.all(),
            failed: self.runs.failed,
            unmeasured: self.runs.unmeasured,
            latency: self.runs.latency(),
            total: self.runs.total,
            tool_time: self.in_tools,
            model_time: self.in_models,
            other_time: self
                .runs
                .total
                .saturating_sub(self.in_tools)
                .saturating_sub(self.in_models),
            input_tokens,
            output_tokens,
        }
    }
}

impl Model {
    fn into_row(mut self, name: CompactString) -> ModelRow {
        let [input_tokens, output_tokens] = self.tokens.map(Option::unwrap_or_default);
        ModelRow {
            model: name.into(),
            calls: self.calls.all(),
            failed: self.calls.failed,
            unmeasured: self.calls.unmeasured,
            latency: self.calls.latency(),
            total: self.calls.total,
            input_tokens,
            output_tokens,
        }
    }
}

impl Tool {
    fn add(&mut self, span: &Span, breakdown: Breakdown, filter: &Filter, has_trend: bool) {
        if let (Role::Attempt, Some(phase)) = (span.role, &span.phase) {
            let phase = self.phases.entry(phase.clone()).or_default();
            if !phase.attempts.add(span, span.is_measured(), has_trend) {
                accrue(&mut phase.unmeasured_time, span.duration());
            }
            return;
        }
        if let Some(failure) = &span.failure {
            let error_type = failure.error_type.as_deref().unwrap_or(OTHER_ERROR);
            *self.errors.entry(error_type.to_owned()).or_default() += 1;
        }
        let Breakdown::Call { by_phase, in_phases } = breakdown else { return };
        // Of a call known only by its error there is no length. Of one that outlasts the window,
        // the later attempts are in no row, so the shares would not add up.
        let has_length = span.completed_or_failed() && !span.unmatched && !span.unverified;
        if self.calls.add(span, has_length && filter.covers(span.end), has_trend) {
            self.inferred += u64::from(span.inferred);
            accrue(&mut self.in_phases, in_phases);
            for (phase, time) in by_phase {
                accrue(self.by_phase.entry(phase).or_default(), time);
            }
        }
    }

    fn merge(&mut self, other: &Self) {
        self.calls.merge(&other.calls);
        self.inferred += other.inferred;
        accrue(&mut self.in_phases, other.in_phases);
        for (error_type, count) in &other.errors {
            *self.errors.entry(error_type.clone()).or_default() += count;
        }
        for (name, other) in &other.phases {
            let phase = self.phases.entry(name.clone()).or_default();
            phase.attempts.merge(&other.attempts);
            accrue(&mut phase.unmeasured_time, other.unmeasured_time);
        }
        for (name, &time) in &other.by_phase {
            accrue(self.by_phase.entry(name.clone()).or_default(), time);
        }
    }

    fn add_rows(mut self, name: String, report: &mut Report) {
        let tool = ToolRow {
            tool: name,
            calls: self.calls.all(),
            failed: self.calls.failed,
            unmeasured: self.calls.unmeasured,
            inferred: self.inferred,
            total: self.calls.total,
            unaccounted: self.calls.total.saturating_sub(self.in_phases),
            errors: self.errors,
            latency: self.calls.latency(),
        };
        for (name, Phase { mut attempts, unmeasured_time }) in self.phases {
            let in_calls = self.by_phase.get(&name).copied().unwrap_or_default();
            report.phases.push(PhaseRow {
                tool: tool.tool.clone(),
                phase: name.into(),
                count: attempts.measured(),
                failed: attempts.failed,
                unmeasured: attempts.unmeasured,
                unmeasured_time,
                total: attempts.total,
                share: tool.share_of(in_calls).filter(|_| attempts.measured() > 0),
                latency: attempts.latency(),
            });
        }
        report.tools.push(tool);
    }
}
