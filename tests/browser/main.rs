//! The HTML pages in a real browser: `cargo test --test browser`.

mod chromium;
#[path = "../support/mod.rs"]
mod support;

use serde_json::json;

use self::chromium::Chromium;
use self::support::command::{Feed, phasetrace};
use self::support::fleet::{fleet, named};
use self::support::script::json_lines;

fn page(args: &[&str], events: &str) -> String {
    phasetrace(args).args(["--format", "html"]).feed(events).ok()
}

#[test]
fn each_page_leads_with_its_answer_and_fits_a_phone_offline() {
    let (browser, events) = (Chromium::start(), fleet("v1", 60, 1) + &fleet("v2", 60, 3));
    let phone = json!({"width": 390, "height": 640, "deviceScaleFactor": 1, "mobile": true});
    browser.emulate("setDeviceMetricsOverride", phone);
    for (args, lead, drawn) in [
        (
            &["report"][..],
            "The step that takes most is the phase t/query",
            ".split i, .area, polyline, .span i",
        ),
        (&["report", "--by", "region"], "For region=eu, t/query takes", "td"),
        (
            &["compare", "--by", "release", "--base", "v1", "--new", "v2"],
            "t/query is slower",
            ".area",
        ),
        (&["show", "--run", "v2-3"], "critical path is the phase t/query", ".span i"),
        (&["runs", "--failed"], "12 runs in which something failed", "td"),
        (&["runs", "--slowest", "5"], "The slowest 5 of 120 runs.", "td"),
        (&["explain"], "Nearly all of that is the phase t/query", "td, .span i, .axis span"),
    ] {
        assert_eq!(browser.open(&page(args, &events)), [""; 0]);
        let heading = browser.evaluate("document.querySelector('h1').innerText");
        assert!(heading.as_str().unwrap().contains(lead), "{heading}");
        assert_eq!(browser.evaluate("document.documentElement.scrollWidth"), 390, "{args:?}");
        let is_clipped =
            "it => it.getBoundingClientRect().right > 390 || it.scrollWidth > it.clientWidth + 1";
        let clipped = format!(
            "[...document.querySelectorAll('td, dd, .scroll')].filter({is_clipped}).length"
        );
        assert_eq!(browser.evaluate(&clipped), 0, "{args:?}");
        for selector in drawn.split(", ") {
            let widths = format!(
                "[...document.querySelectorAll('{selector}')].map(it => it.getBoundingClientRect().width)"
            );
            assert_eq!(
                browser.evaluate(&format!("Math.max(...{widths}) > 20")),
                true,
                "{selector}"
            );
        }
    }
}

#[test]
fn a_page_follows_the_colour_scheme_but_prints_light() {
    let browser = Chromium::start();
    browser.open(&page(&["report"], &fleet("v", 5, 1)));
    for (media, scheme, is_ink_dark) in
        [("screen", "light", true), ("screen", "dark", false), ("print", "dark", true)]
    {
        let features = json!([{"name": "prefers-color-scheme", "value": scheme}]);
        browser.emulate("setEmulatedMedia", json!({"media": media, "features": features}));
        let is_dark = r"getComputedStyle(document.body).color.match(/\d+/)[0] < 100";
        assert_eq!(browser.evaluate(is_dark), is_ink_dark, "{media} {scheme}");
    }
}

#[test]
fn a_hostile_name_is_shown_as_it_is() {
    let (browser, name) = (Chromium::start(), r#""'></svg><img src=/x><script>a()</script>"#);
    for args in [&["report"][..], &["report", "--by", "k"], &["runs"], &["show"], &["explain"]] {
        assert_eq!(browser.open(&page(args, &named(name))), [""; 0]);
        assert_eq!(browser.evaluate("document.querySelectorAll('img, script').length"), 0);
        assert!(browser.evaluate("document.body.innerText").as_str().unwrap().contains(name));
    }
}

#[test]
fn a_page_stays_small_whatever_the_names_and_errors() {
    let (long, error) = ("<".repeat(240), "<".repeat(3_000));
    let call = |n: u64| {
        let ids = format!("run_id=r{} tool_name={}{long}", n % 12, n % 200);
        format!(
            "c{n}/{n}{long} started@0 {ids} t={n}; tool_error c{n} {ids} error={error} error_type={n}{long} t={};",
            n + 9
        )
    };
    let events = json_lines(&(0..3_000).map(call).collect::<String>());
    for args in [&["report"][..], &["report", "--by", "phasetrace.run.id"]] {
        let html = page(args, &events);
        assert!(html.contains("left out") && html.len() < 2_000_000, "{}", html.len());
    }
}

const AGENT: &str = "tests/agents/saved/langgraph_openllmetry.jsonl.gz";

#[test]
fn every_link_leads_somewhere_and_a_run_s_opens_its_waterfall() {
    let browser = Chromium::start();
    for command in ["report", "explain", "runs"] {
        browser.open(&page(&[command, AGENT], ""));
        let targets = "[...document.links].map(it => document.querySelectorAll(it.hash).length)";
        let targets = browser.evaluate(&format!("[...new Set({targets})]"));
        assert_eq!(targets, json!([1]), "{command}");
    }
    let link =
        browser.post("element", json!({"using": "css selector", "value": "tr:last-child a"}));
    let link = link.as_object().unwrap().values().next().unwrap().as_str().unwrap();
    let is_open = "document.querySelector('details:last-of-type').open";
    assert_eq!(browser.evaluate(is_open), false);
    browser.post(&format!("element/{link}/click"), json!({}));
    assert_eq!(browser.evaluate(is_open), true);
    assert_eq!(
        browser.evaluate("document.querySelectorAll('details:last-of-type .longest').length"),
        1
    );
}

#[test]
fn a_page_says_what_it_covers_and_how_to_see_a_run_that_it_does_not_draw() {
    let browser = Chromium::start();
    let text = |args: &[&str], events: &str| {
        browser.open(&page(args, events));
        browser.evaluate("document.body.innerText").as_str().unwrap().to_owned()
    };
    let mistyped = text(&["runs", AGENT, "--where", "tenant=glob"], "");
    for said in ["No run fits", AGENT, "with tenant=glob", "the values are `acme`, `globex`"] {
        assert!(mistyped.contains(said), "{mistyped}");
    }
    let oldest = phasetrace::trace_id("v-0");
    assert!(
        text(&["runs"], &fleet("v", 150, 1))
            .contains(&format!("phasetrace show FILE --run {oldest}"))
    );
    assert!(text(&["show"], "").contains("There is no run to show."));
    let sides = ["compare", "--by", "release", "--base", "v1", "--new", "v2"];
    let compared = text(&sides, &(fleet("v1", 10, 1) + &fleet("v2", 10, 1)));
    assert!(
        compared.contains("Base: Spans with release=v1. New: Spans with release=v2."),
        "{compared}"
    );
}

#[test]
fn errors_keep_their_lines_and_their_ends_and_parallel_phases_their_own_bars() {
    let error = format!(r"Traceback\n{}\nCause:{}!", r"frame\n".repeat(40), "x".repeat(900));
    let call = |n| {
        format!(
            r#"tool_start c{n} t=0; c{n}/a started@0 t=0; c{n}/b started@0 t=0; c{n}/a completed@9 t=9
            c{n}/b completed@9 t=9; tool_error c{n} error="{error}" t=9;"#
        )
    };
    let (browser, events) = (Chromium::start(), json_lines(&(0..30).map(call).collect::<String>()));
    browser.open(&page(&["show"], &events));
    let causes =
        "[...document.querySelectorAll('p.bad')].filter(it => /^Cause:x+…x+!$/.test(it.innerText))";
    assert_eq!(browser.evaluate(&format!("{causes}.length")), 30);
    browser.open(&page(&["report"], &events));
    let tops = "[...document.querySelectorAll('.parallel i')].map(it => it.offsetTop)";
    assert_eq!(browser.evaluate(&format!("new Set({tops}).size")), 2);
}

#[test]
fn a_page_that_cannot_have_all_rows_keeps_the_unusual_ones() {
    let call = |n: u64| {
        let (tenant, tool) = (n % 90, n / 90 % 20);
        let (ids, took) = (
            format!("run_id=r{n} tool_name=t{tool}"),
            if (tenant, tool) == (89, 19) { 30 } else { 100 - 5 * tool },
        );
        format!(
            r#"tool_start c {ids} metadata={{"tenant":"n{tenant}"}} t=0; tool_end c {ids} t={took};"#
        )
    };
    let html =
        page(&["report", "--by", "tenant"], &json_lines(&(0..5_400).map(call).collect::<String>()));
    assert!(
        html.contains("left out")
            && html.contains(">6.0×")
            && html.contains("For tenant=n89, t19 takes")
    );
}
