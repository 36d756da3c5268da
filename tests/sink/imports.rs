//! Imports follow the flow of docs/architecture.md, so recording and reading stay apart.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};

use regex::Regex;

/// Each folder of `src/`, and the others that it may import from.
const ALLOWED: [(&str, &str); 10] = [
    ("util", ""),
    ("model", "util"),
    ("pairing", "util model"),
    ("tracers", "util model pairing"),
    ("record", "util model pairing"),
    ("sources", "util model pairing tracers record"),
    ("read", "util model pairing tracers"),
    ("report", "util model"),
    ("library", "util model pairing tracers read report"),
    ("cli", "util model pairing tracers record sources read report library"),
];

/// `report/` is pure, so that the same spans always give the same answer.
const IO: &str = r"\b(std::(fs|net|env|process|thread)|tempfile|reqwest|SystemTime::now|Instant)\b";

fn sources(path: &Path) -> Vec<PathBuf> {
    match fs::read_dir(path) {
        Ok(entries) => entries.flat_map(|entry| sources(&entry.unwrap().path())).collect(),
        Err(_) => vec![path.to_owned()],
    }
}

fn code(file: &Path) -> String {
    Regex::new("//.*").unwrap().replace_all(&fs::read_to_string(file).unwrap(), "").into_owned()
}

/// The first name of each path in `crate::a::b` and `crate::{a, b::c}`.
fn imports(code: &str) -> Vec<String> {
    let paths = Regex::new(r"\bcrate::(\w+|\{[^;]*\})").unwrap();
    let first_names = Regex::new(r"(\w+)(?:::(?:\w+|\{[^}]*\}))*").unwrap();
    let lists = paths.captures_iter(code).map(|found| found.get(1).unwrap().as_str());
    lists.flat_map(|list| first_names.captures_iter(list)).map(|name| name[1].to_owned()).collect()
}

fn src() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("src")
}

#[test]
fn each_folder_imports_only_what_it_may() {
    let root = code(&src().join("lib.rs"));
    let mut homes = HashMap::new();
    for export in Regex::new(r"pub use self::(\w+)::([^;]*);").unwrap().captures_iter(&root) {
        let (_, [folder, items]) = export.extract();
        let names = items.rsplit("::").next().unwrap().split(['{', '}', ',']);
        homes.extend(names.map(|name| (name.trim(), folder)));
    }

    let mut checked = 0;
    for file in sources(&src()).into_iter().filter(|file| file.parent() != Some(&src())) {
        let folder = file.strip_prefix(src()).unwrap().iter().next().unwrap().to_str().unwrap();
        let (_, allowed) = ALLOWED.iter().find(|row| row.0 == folder).expect("a known folder");
        // The public module `report` also names what `library` has.
        for import in imports(&code(&file).replace("pub use crate::library", "")) {
            let home = homes.get(&*import).copied().unwrap_or(&import);
            let is_allowed = home == folder || allowed.split(' ').any(|it| it == home);
            assert!(is_allowed, "{} imports {import}", file.display());
            checked += 1;
        }
    }
    assert!(checked > 100);
}

#[test]
fn figures_are_worked_out_without_io() {
    let (files, io) = (sources(&src().join("report")), Regex::new(IO).unwrap());
    assert!(files.len() > 10);
    for file in files {
        assert_eq!(io.find(&code(&file)).map(|it| it.as_str()), None, "{}", file.display());
    }
}
