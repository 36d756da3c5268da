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
    let phone = json!({"width": 360, "height": 640, "deviceScaleFactor": 1, "mobile": true});
    browser.emulate("setDeviceMetricsOverride", phone);
    for (args, lead, drawn) in [
        (
            &["report"][..],
            "The phase that takes most is t/query",
            ".split i, .area, polyline, .span i",
        ),
        (&["report", "--by", "region"], "a spends 0% of its time in models", "td"),
        (&["compare", "--by", "release", "--base", "v1", "--new", "v2"], "is t/query", ".area"),
        (&["show", "--run", "v2-3"], "Its longest step is query", ".span i"),
        (&["runs", "--failed"], "12 runs found", "td"),
    ] {
        assert_eq!(browser.open(&page(args, &events)), [""; 0]);
        let heading = browser.evaluate("document.querySelector('h1').innerText");
        assert!(heading.as_str().unwrap().contains(lead), "{heading}");
        assert_eq!(browser.evaluate("document.documentElement.scrollWidth"), 360, "{args:?}");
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
    for args in [&["report"][..], &["report", "--by", "k"], &["runs"], &["show"]] {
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
