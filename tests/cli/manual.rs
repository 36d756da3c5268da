//! The manual shows what the commands print, and names only flags and pages that there are.

use std::fs;
use std::path::{Path, PathBuf};

use regex::Regex;

use crate::support::command::{Feed, phasetrace};

fn pages() -> Vec<(PathBuf, String)> {
    let docs = fs::read_dir("docs").unwrap().map(|entry| entry.unwrap().path());
    let all = docs.chain(["README.md".into(), "CHANGELOG.md".into()]).filter(|it| it.is_file());
    all.map(|path| (path.clone(), fs::read_to_string(path).unwrap())).collect()
}

/// The first two groups of each match.
fn found<'a>(pattern: &str, text: &'a str) -> Vec<[&'a str; 2]> {
    Regex::new(pattern).unwrap().captures_iter(text).map(|it| it.extract().1).collect()
}

/// In a `console` block, a line `…` stands for any lines.
#[test]
fn each_command_prints_what_the_manual_shows() {
    let mut count = 0;
    for (path, text) in pages() {
        for [command, shown] in found(r"(?s)```console\n\$ phasetrace ([^\n]*)\n(.*?)```", &text) {
            let words: Vec<_> = command.split(' ').map(|word| word.trim_matches('\'')).collect();
            let printed = phasetrace(&words).run().out;
            let parts: Vec<_> = shown.split_inclusive('\n').collect();
            let line = |line: &&str| {
                if *line == "…\n" { "(?s:.*)".to_owned() } else { regex::escape(line) }
            };
            let pattern = format!("^{}$", parts.iter().map(line).collect::<String>());
            assert!(
                Regex::new(&pattern).unwrap().is_match(&printed),
                "{path:?}: {command}\n{printed}"
            );
            count += 1;
        }
    }
    assert!(count >= 10, "{count}");
}

#[test]
fn each_flag_is_in_the_help_of_its_command() {
    for (path, text) in pages() {
        for [command, rest] in found(r"(?m)(?:^|\$ |\| )phasetrace +([a-z-]+) ([^#|\n]*)", &text) {
            let help = phasetrace(&[command, "--help"]).run();
            let own = rest.split("-- ").next().unwrap();
            for [flag, _] in found(r"(--[a-z-]+)()", own) {
                assert!(help.out.contains(flag), "{path:?}: {command} {flag}");
            }
        }
    }
}

#[test]
fn each_link_leads_to_a_file_and_a_heading() {
    let anchor = |heading: &str| -> String {
        let kept = heading.chars().filter(|it| it.is_alphanumeric() || " -_".contains(*it));
        kept.collect::<String>().to_lowercase().replace(' ', "-")
    };
    for (path, text) in pages() {
        for [file, wanted] in found(r"\]\(([^):#]*)#?([^):]*)\)", &text) {
            let folder = path.parent().unwrap_or(Path::new(""));
            let target = if file.is_empty() { path.clone() } else { folder.join(file) };
            assert!(target.exists(), "{path:?}: {file}");
            let has_it = || {
                let page = fs::read_to_string(&target).unwrap();
                found(r"(?m)^(#+) (.*)$", &page).iter().any(|it| anchor(it[1]) == wanted)
            };
            assert!(wanted.is_empty() || has_it(), "{path:?}: {file}#{wanted}");
        }
    }
}
