//! Random runs in which everything overlaps, and their figures worked out one millisecond at a time.

use std::collections::BTreeMap;
use std::ops::Range;

use fastrand::Rng;
use serde_json::{Value, json};

const FIGURES: [&str; 8] = [
    "runs",
    "failed",
    "total_ms",
    "tool_ms",
    "model_ms",
    "other_ms",
    "input_tokens",
    "output_tokens",
];

pub(crate) struct WholeRuns {
    rng: Rng,
    events: Vec<(u64, Value)>,
    agents: BTreeMap<String, [u64; FIGURES.len()]>,
}

impl WholeRuns {
    /// They start after `since`, in Unix milliseconds.
    pub(crate) fn new(seed: u64, since: u64) -> Self {
        let mut runs =
            Self { rng: Rng::with_seed(seed), events: Vec::new(), agents: BTreeMap::new() };
        for n in 0..runs.rng.usize(1..8) {
            let time = runs.part_of(since..since + 2_000);
            runs.run(&format!("{seed}-{n}"), None, time);
        }
        runs.events.sort_by_key(|(time, _)| *time);
        runs
    }

    pub(crate) fn lines(&self) -> String {
        self.events.iter().map(|(_, event)| format!("{event}\n")).collect()
    }

    /// Whether a sub-agent starts in the very instant in which a call of its parent starts or ends.
    /// Then only the order of the lines says whether that call started it.
    pub(crate) fn depends_on_order(&self) -> bool {
        let calls = || self.events.iter().filter(|(_, event)| event["tool_name"] == "t");
        self.events.iter().any(|(time, start)| {
            calls().any(|(at, call)| at == time && call["run_id"] == start["parent_run_id"])
        })
    }

    #[track_caller]
    pub(crate) fn assert_agents_of(&self, report: &Value) {
        let row = |row: &Value| {
            (
                row["agent"].as_str().unwrap().to_owned(),
                FIGURES.map(|key| row[key].as_u64().unwrap()),
            )
        };
        let reported: BTreeMap<_, _> =
            report["agents"].as_array().unwrap().iter().map(row).collect();
        assert_eq!(reported, self.agents, "{FIGURES:?}");
    }

    fn run(&mut self, id: &str, parent: Option<&str>, time: Range<u64>) {
        let agent = format!("agent{}", self.rng.u8(0..3));
        let has_failed = self.rng.u8(0..4) == 0;
        self.emit(
            time.start,
            json!({"type": "run_start", "run_id": id, "agent": agent, "parent_run_id": parent}),
        );
        let (mut calls, mut model_calls, mut tokens) = (Vec::new(), Vec::new(), 0);
        for n in 0..self.rng.usize(0..6) {
            let (mut time, mut caller) = (self.part_of(time.clone()), None);
            let is_call = self.rng.bool();
            if is_call {
                let call = json!({"run_id": id, "tool_use_id": n, "tool_name": "t"});
                self.emit(time.start, with(&call, "type", "tool_start"));
                self.emit(time.end, with(&call, "type", "tool_end"));
                calls.push(time.clone());
                (time, caller) = (self.part_of(time), Some(n));
            }
            if is_call && parent.is_none() && self.rng.bool() {
                self.run(&format!("{id}-{n}"), Some(id), time);
                continue;
            }
            let count = self.rng.u64(0..1_000);
            let model_call = json!({
                "run_id": id, "model_call_id": n, "model": "m", "tool_use_id": caller,
                "input_tokens": count, "output_tokens": 2 * count, "duration_ms": time.end - time.start,
            });
            self.emit(time.start, with(&model_call, "type", "model_start"));
            self.emit(time.end, with(&model_call, "type", "model_end"));
            model_calls.push(time);
            tokens += count;
        }
        self.emit(
            time.end,
            json!({"type": "run_end", "run_id": id, "error": has_failed.then_some("no")}),
        );

        let mut split = [0; 3];
        for instant in time.clone() {
            let is_in = |times: &[Range<u64>]| times.iter().any(|time| time.contains(&instant));
            split[[is_in(&calls), is_in(&model_calls), true].iter().position(|&it| it).unwrap()] +=
                1;
        }
        let [tool, model, other] = split;
        let figures =
            [1, has_failed.into(), time.end - time.start, tool, model, other, tokens, 2 * tokens];
        let sums = self.agents.entry(agent).or_default();
        sums.iter_mut().zip(figures).for_each(|(sum, figure)| *sum += figure);
    }

    fn part_of(&mut self, whole: Range<u64>) -> Range<u64> {
        let [a, b] = [(); 2].map(|()| self.rng.u64(whole.start..=whole.end));
        a.min(b)..a.max(b)
    }

    fn emit(&mut self, time: u64, event: Value) {
        self.events.push((time, with(&event, "timestamp", time)));
    }
}

fn with(event: &Value, key: &str, value: impl Into<Value>) -> Value {
    let mut event = event.clone();
    event[key] = value.into();
    event
}
