//! Users' text stays text in every format, and every format fits where it is shown.

use crate::support::command::{Feed, SAMPLE, phasetrace, saved};
use crate::support::fleet::named;

const HOSTILE: &str = "=1|<img src=x>\x1b[2J\n```[a](http://b) @c *d*";

#[test]
fn a_hostile_name_is_inert_everywhere() {
    let file = saved(&named(HOSTILE));
    let path = file.path().to_str().unwrap();
    let commands =
        [&["report"][..], &["report", "--by", "k"], &["runs"], &["show"], &["compare", path]];
    for (command, format) in commands.into_iter().flat_map(|it| {
        let formats = ["table", "json", "csv", "markdown", "html"].into_iter();
        formats
            .filter(move |&format| (it[0], format) != ("show", "csv"))
            .map(move |format| (it, format))
    }) {
        let out = phasetrace(command).args([path, "--format", format]).run().ok();
        assert!(out.contains("img src=x") && !out.contains('\x1b'), "{command:?} {format}: {out}");
        let is_inert = match format {
            "csv" => !out.contains(",=1") && !out.contains("\n=1") && !out.contains("\"=1"),
            "html" => !out.contains("<img"),
            "markdown" if command[0] == "show" => {
                out.starts_with("````text\n") && out.ends_with("\n````\n")
            }
            "markdown" => ["<img", "1|", "``", "[a]", "http://", "@c", " *d"]
                .iter()
                .all(|it| !out.contains(it)),
            _ => !out.contains("\n```"),
        };
        assert!(is_inert, "{command:?} {format}: {out}");
    }
}

#[test]
fn tables_fit_the_width() {
    let commands =
        [&["report"][..], &["report", "--by", "hits"], &["runs"], &["show"], &["compare", SAMPLE]];
    for (command, width) in commands.into_iter().flat_map(|it| [(it, 60), (it, 80), (it, 140)]) {
        let out = phasetrace(command).arg(SAMPLE).env("COLUMNS", width.to_string()).run().ok();
        // A conclusion is one line, which the terminal folds.
        let mut lines = out.lines().skip((command[0] == "compare").into());
        assert!(lines.all(|line| line.chars().count() <= width), "{width}:\n{out}");
    }
}
