//! Other tracers' spans count, each piece of work once. The spans are made by hand, in their shapes.

use opentelemetry::KeyValue;
use opentelemetry::trace::Status;
use serde_json::{Value, json};

use crate::support::command::{answered, fields};
use crate::support::spans::{Made, otlp, report, run};

pub(crate) const OPERATION: &str = "gen_ai.operation.name";
pub(crate) const INPUT: &str = "gen_ai.usage.input_tokens";
pub(crate) const OUTPUT: &str = "gen_ai.usage.output_tokens";

/// The root of a trace of 1,000 ms, with no attributes.
pub(crate) fn root(trace: &str) -> Made {
    let mut root = run(trace, 0, 1_000);
    (root.data.name, root.data.attributes) = ("POST /".into(), Vec::new());
    root
}

impl Made {
    pub(crate) fn agent(&self, id: u64, start: u64, end: u64) -> Self {
        self.foreign(id, "invoke_agent a", start, end).with(OPERATION, "invoke_agent")
    }

    pub(crate) fn tool(&self, id: u64, name: &str, start: u64, end: u64) -> Self {
        let span = self.foreign(id, "tool", start, end).with(OPERATION, "execute_tool");
        span.with("gen_ai.tool.name", name.to_owned())
    }

    fn chat(&self, id: u64, start: u64, end: u64) -> Self {
        self.foreign(id, "chat m", start, end).with(OPERATION, "chat")
    }
}

/// Each row in brief, after checking that neither the order of the spans nor their repeats matter.
pub(crate) fn rows(spans: &[Made]) -> Vec<String> {
    let whole = report(spans, "");
    assert_eq!(report(&spans.iter().rev().chain(spans).cloned().collect::<Vec<_>>(), ""), whole);
    assert_eq!(whole["partial"], serde_json::json!([]));
    brief(&whole)
}

fn brief(report: &Value) -> Vec<String> {
    let forms = [
        (
            "agents",
            "run {agent} ×{runs} [{model_ms}, {tool_ms}, {other_ms}] {input_tokens}+{output_tokens}",
        ),
        ("models", "model {model} ×{calls} {total_ms}ms {input_tokens}+{output_tokens}"),
        ("tools", "tool {tool} ×{calls} {total_ms}ms"),
        ("phases", "{tool}/{phase} {total_ms}ms"),
    ];
    let fill = |form: &str, row: &Value| {
        row.as_object().unwrap().iter().fold(form.to_owned(), |text, (key, value)| {
            text.replace(
                &format!("{{{key}}}"),
                &value.to_string().replace('"', "").replace("null", "-"),
            )
        })
    };
    let lists = forms.into_iter().map(|(list, form)| (report[list].as_array().unwrap(), form));
    lists.flat_map(|(rows, form)| rows.iter().map(move |row| fill(form, row))).collect()
}

#[test]
fn a_tool_s_children_are_its_phases_and_a_run_s_own_tokens_are_not_added() {
    let root = root("r");
    let agent = root.agent(2, 0, 900).with(INPUT, 10);
    let between = agent.foreign(3, "running tools", 100, 600);
    let tool = between.tool(4, "search", 100, 500);
    let query = tool.foreign(5, "query", 100, 400);
    let spans = [
        agent.chat(6, 0, 100).with(INPUT, 10).with(OUTPUT, 2),
        tool.chat(7, 400, 500).with(INPUT, 1),
        query.foreign(8, "GET", 150, 300),
    ];
    let spans = [&spans[..], &[query, tool, between, agent, root]].concat();
    assert_eq!(
        rows(&spans),
        [
            "run a ×1 [100, 400, 400] 11+2",
            "model m ×2 200ms 11+2",
            "tool search ×1 400ms",
            "search/query 300ms"
        ]
    );
    assert!(brief(&report(&spans, "--own-only")).is_empty());
    assert_eq!(brief(&report(&spans, "--tool search")).len(), 2);
}

#[test]
fn of_nested_model_spans_the_innermost_counts_with_the_tokens_around_it() {
    let doubled = root("r").with(OPERATION, "invoke_agent");
    let agent = doubled.agent(2, 0, 1_000);
    let outer = agent.foreign(3, "call_llm", 0, 800).with("gen_ai.request.model", "g");
    let outer = outer.with(INPUT, 50).with(OUTPUT, 5);
    let inner = |id, start, end| {
        outer.foreign(id, "generate", start, end).with(OPERATION, "generate_content")
    };
    let spans =
        [inner(4, 0, 100), inner(5, 100, 600).with(OUTPUT, 4), outer.tool(6, "t", 600, 800)];
    assert_eq!(
        rows(&[&spans[..], &[outer, agent, doubled]].concat()),
        ["run a ×1 [600, 200, 200] 50+4", "model g ×2 600ms 50+4", "tool t ×1 200ms"]
    );
}

#[test]
fn the_root_stands_for_a_run_in_each_dialect() {
    let (first, second) = (root("r"), root("s"));
    let kind = "openinference.span.kind";
    let spans = [
        (first.foreign(2, "llm", 0, 100).with(kind, "LLM").with("llm.model_name", "m"))
            .with("llm.token_count.prompt", 8)
            .with("llm.token_count.completion", 1),
        first.foreign(3, "x", 100, 300).with(kind, "TOOL").with("tool.name", "t"),
        first.foreign(4, "parser", 300, 400).with(kind, "CHAIN"),
        (second.foreign(2, "ai", 0, 100).with("ai.operationId", "ai.streamText.doStream"))
            .with("ai.model.id", "m")
            .with("gen_ai.usage.prompt_tokens", 2),
        second
            .foreign(3, "x", 100, 300)
            .with("ai.operationId", "ai.toolCall")
            .with("ai.toolCall.name", "t"),
        first,
        second.with("ai.usage.promptTokens", 2),
        root("no work in it"),
    ];
    assert_eq!(
        rows(&spans),
        ["run - ×2 [200, 400, 1400] 10+1", "model m ×2 200ms 10+1", "tool t ×2 400ms"]
    );
}

#[test]
fn ours_counts_whether_it_is_inside_or_around() {
    let run = run("r", 0, 1_000);
    let around = run.tool(2, "t", 0, 300);
    let between = around.foreign(3, "POST", 5, 295);
    let ours = between.call(4, "t", 10, 290);
    let inside = ours.tool(5, "t", 20, 280);
    let model = run.child(6, "chat m", 400, 900).with("gen_ai.request.model", "m");
    let spans = [model.chat(7, 410, 890).with(INPUT, 9), inside.foreign(8, "work", 30, 130)];
    assert_eq!(
        rows(&[&spans[..], &[model, inside, ours, between, around, run]].concat()),
        ["run - ×1 [500, 280, 220] 9+0", "model m ×1 500ms 9+0", "tool t ×1 280ms", "t/work 100ms"]
    );
}

#[test]
fn a_call_of_another_tool_or_with_another_id_is_its_own_work() {
    let root = root("r");
    let outer = root.tool(2, "t", 0, 500).with("gen_ai.tool.call.id", "1");
    let spans = [
        outer.tool(3, "t", 0, 400).with("gen_ai.tool.call.id", "1"),
        outer.tool(4, "t", 400, 450).with("gen_ai.tool.call.id", "2"),
        outer.tool(5, "u", 450, 700),
    ];
    assert_eq!(
        rows(&[&spans[..], &[outer, root]].concat()),
        ["run - ×1 [0, 700, 300] 0+0", "tool t ×2 550ms", "tool u ×1 250ms"]
    );
}

#[test]
fn missing_and_wrongly_typed_attributes_cost_only_themselves() {
    let root = root("r");
    let mut broken = root.foreign(4, "fetch.tool", 200, 300).with(OPERATION, "execute_tool");
    broken.data.status = Status::error("no");
    let spans = [
        root.chat(2, 0, 100).with(INPUT, "12").with(OUTPUT, 3.0),
        root.chat(3, 100, 200).with(INPUT, "many").with(OUTPUT, -1),
        root.foreign(5, "odd", 0, 1).with(OPERATION, 7),
        broken.exception(vec![KeyValue::new("exception.type", "Timeout")]),
        root,
    ];
    assert_eq!(
        rows(&spans),
        ["run - ×1 [200, 100, 700] 12+3", "model m ×2 200ms 12+3", "tool fetch ×1 100ms"]
    );
    assert_eq!(report(&spans, "")["tools"][0]["errors"]["Timeout"], 1);
}

#[test]
fn traces_are_whole_however_far_apart_their_spans_are() {
    // Enough for several batches on disk.
    let roots: Vec<_> = (0..25_000).map(|n| root(&n.to_string())).collect();
    let tool = |root: &Made| root.tool(2, "t", 0, 2);
    let kinds: [&dyn Fn(&Made) -> Made; 4] =
        [&|root| tool(root).foreign(3, "p", 0, 1), &Made::clone, &tool, &tool];
    let line = |made: Made| otlp(&[made]) + "\n";
    let lines: String = kinds.iter().flat_map(|make| roots.iter().map(make).map(line)).collect();
    assert_eq!(
        brief(&crate::support::command::reported(&lines)),
        ["run - ×25000 [0, 50000, 24950000] 0+0", "tool t ×25000 50000ms", "t/p 25000ms"]
    );
}

fn runs(spans: &[Made], flags: &[&str]) -> Value {
    let list = answered(&[&["runs"], flags].concat(), &otlp(spans));
    fields(
        &list["runs"],
        &["agent", "duration_ms", "exact", "outcome", "failed_calls", "input_tokens"],
    )
}

#[test]
fn work_belongs_to_the_run_around_its_time_or_else_to_an_inferred_one() {
    let (root, lost) = (root("r"), root("r").foreign(9, "lost", 0, 0));
    let work = |parent: &Made| {
        [
            parent.chat(3, 10, 410).with(INPUT, 100),
            parent.tool(4, "t", 410, 510).with("error.type", "io"),
        ]
    };
    for parent in [&root, &lost] {
        let spans = [&work(parent)[..], &[root.agent(2, 1, 999), root.clone()]].concat();
        assert_eq!(rows(&spans)[0], "run a ×1 [400, 100, 498] 100+0");
        assert_eq!(runs(&spans, &["--failed"]), json!([["a", 998, true, "completed", 1, 100]]));
    }
    assert_eq!(runs(&work(&lost), &[]), json!([[null, 500, false, "unfinished", 1, 100]]));
}

#[test]
fn sibling_spans_are_one_model_call_unless_their_responses_differ() {
    let root = root("r");
    let pair = [("ChatOpenAI", 2, 10, 900), ("ChatCompletion", 3, 12, 898)].map(
        |(name, id, start, end)| {
            let span = root.foreign(id, name, start, end).with(OPERATION, "chat");
            span.with("gen_ai.request.model", "m").with(INPUT, 500).with(OUTPUT, 80)
        },
    );
    let with_ids = |ids: [&'static str; 2]| {
        let spans =
            pair.iter().zip(ids).map(|(span, id)| span.clone().with("gen_ai.response.id", id));
        rows(&spans.chain([root.clone()]).collect::<Vec<_>>()).remove(1)
    };
    assert_eq!([with_ids(["", ""]), with_ids(["x", "x"])], ["model m ×1 886ms 500+80"; 2]);
    assert_eq!(with_ids(["x", "y"]), "model m ×2 1776ms 1000+160");
}

#[test]
fn a_call_and_its_only_inner_call_are_one_if_that_has_its_name_and_most_of_its_time() {
    let root = root("r");
    let outer = root.tool(2, "mcp__files__read", 0, 500);
    let tools =
        |name, end| rows(&[outer.tool(3, name, 0, end), outer.clone(), root.clone()]).split_off(1);
    assert_eq!(tools("read", 400), ["tool mcp__files__read ×1 500ms"]);
    assert_eq!([tools("read", 399).len(), tools("ead", 500).len()], [2, 2]);
}

#[test]
fn a_run_has_its_own_tokens_the_length_of_its_work_and_the_failure_of_its_last_model_call() {
    let root = root("r");
    let alone =
        root.agent(2, 0, 5).with("gen_ai.request.model", "m").with(INPUT, 300).with(OUTPUT, 30);
    assert_eq!(rows(std::slice::from_ref(&alone)), ["run a ×1 [0, 0, 5] 300+30"]);
    for input in [5, 9_005] {
        let chat = alone
            .chat(3, 0, 3_000)
            .with(INPUT, input)
            .with("gen_ai.usage.cache_read.input_tokens", 9_000);
        assert_eq!(
            runs(&[alone.clone(), chat], &[]),
            json!([["a", 3_000, true, "completed", 0, 9_005]])
        );
    }
    let (failed, retried) = (alone.chat(3, 0, 2).with("error.type", "429"), alone.chat(4, 2, 4));
    assert_eq!(runs(&[alone.clone(), failed.clone()], &[])[0][3], "failed");
    assert_eq!(runs(&[alone, failed, retried], &["--failed"])[0][3], "completed");
}

#[test]
fn a_workflow_is_a_run_and_its_agents_are_sub_agents() {
    let workflow =
        root("r").foreign(2, "invoke_workflow w", 0, 900).with(OPERATION, "invoke_workflow");
    let agents = [workflow.agent(3, 0, 400), workflow.agent(4, 400, 900)];
    let spans = [
        agents[0].chat(5, 0, 400).with(INPUT, 7),
        agents[1].chat(6, 400, 900),
        workflow.with(INPUT, 7),
    ];
    assert_eq!(
        rows(&[&spans[..], &agents].concat())[..2],
        ["run a ×2 [900, 0, 0] 7+0", "run w ×1 [0, 0, 900] 0+0"]
    );
}

#[test]
fn a_phase_on_another_clock_makes_the_answer_partial() {
    let call = root("r").tool(2, "t", 2_000, 2_800);
    let whole = report(&[call.foreign(3, "p", 1_010, 1_790), call], "");
    assert!(whole["partial"][0].as_str().unwrap().contains("wrong clock"));
}

#[test]
fn a_run_has_a_key_where_its_work_agrees() {
    let run = root("r").with(OPERATION, "invoke_agent");
    let groups = |second: &'static str| {
        let calls = [
            run.tool(2, "t", 0, 1).with("tenant", "a"),
            run.tool(3, "t", 1, 2).with("tenant", second),
        ];
        let whole = report(&[&calls[..], std::slice::from_ref(&run)].concat(), "--by tenant");
        let groups = whole["groups"].as_array().unwrap().clone();
        groups.into_iter().find(|group| group["agents"] != json!([])).unwrap()["value"].clone()
    };
    assert_eq!([groups("a"), groups("b")], [json!("a"), json!(null)]);
}

#[test]
fn a_run_whose_last_work_was_cancelled_is_cut_off() {
    let run = root("r").agent(2, 0, 1_000);
    let mut call = run.tool(3, "t", 10, 1_002);
    call.data.status = Status::error("");
    let call =
        call.exception(vec![KeyValue::new("exception.type", "asyncio.exceptions.CancelledError")]);
    let whole = report(&[run.clone(), call.clone()], "");
    for list in ["agents", "tools"] {
        assert_eq!(fields(&whole[list], &["failed", "cut_off"]), json!([[0, 1]]));
    }
    assert_eq!(runs(&[run.chat(4, 1_002, 1_100), call, run], &[])[0][3], "completed");
}
