//! Runs of one agent in two regions, as scripts of events.

use super::script::json_lines;

/// `runs` runs, a second apart, named `{release}-{number}`. `query` takes 100 to 139 ms, and `slower`
/// times that in `eu`. One call in ten fails.
pub(crate) fn fleet(release: &str, runs: u64, slower: u64) -> String {
    let run = |n: u64| {
        let (region, factor) = if n.is_multiple_of(2) { ("eu", slower) } else { ("us", 1) };
        let (id, took) = (format!("run_id={release}-{n}"), (100 + n * 7 % 40) * factor);
        let at = |millis: u64| format!("{id} t={}", n * 1_000 + millis);
        let end = if n % 10 == 3 { "tool_error c error_type=io" } else { "tool_end c" };
        format!(
            r#"run_start agent=a metadata={{"release":"{release}"}} {}; tool_start c {}
            c/embed started@0 {}; c/embed completed@20 metadata={{"cache":{{"hit":{}}}}} {}
            c/query started@20 {}; c/query completed@{} {}; {end} {}
            run_end metadata={{"region":"{region}"}} {};"#,
            at(0),
            at(10),
            at(10),
            n.is_multiple_of(4),
            at(30),
            at(30),
            20 + took,
            at(30 + took),
            at(30 + took),
            at(40 + took),
        )
    };
    json_lines(&(0..runs).map(run).collect::<String>())
}

/// A run in which every name and message is `text`.
pub(crate) fn named(text: &str) -> String {
    let script = "run_start agent=NAME metadata={\"k\":\"NAME\"} t=0; model_start m model=NAME t=1
        model_end m t=2; tool_start c t=3; c/NAME started@0 t=3; tool_error c error=NAME error_type=NAME t=9
        run_end error=NAME t=10";
    let lines = json_lines(script).replace("\"t\"", "\"NAME\"").replace("\"r\"", "\"NAME\"");
    lines.replace("\"NAME\"", &serde_json::to_string(text).unwrap())
}
