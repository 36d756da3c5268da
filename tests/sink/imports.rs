//! Imports follow the flow of docs/architecture.md, so the modules form no cycle.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};

use regex::Regex;

/// A module may import only from those before it.
const ORDER: &str = "text paths generations names limits open_work clock printable warning anomaly traceparent scrub http event \
    timeline ids intake telemetry export pipeline sink hosts mcp \
    spans input replay backend analysis render report cli";

fn sources(path: &Path) -> Vec<PathBuf> {
    match fs::read_dir(path) {
        Ok(entries) => entries.flat_map(|entry| sources(&entry.unwrap().path())).collect(),
        Err(_) => vec![path.to_owned()],
    }
}

/// The first name of each path in `crate::a::b` and `crate::{a, b::c}`, outside comments.
fn imports(code: &str) -> Vec<String> {
    let code = Regex::new("//.*").unwrap().replace_all(code, "");
    let code = Regex::new(r"\(in crate::\w+\)").unwrap().replace_all(&code, "");
    let paths = Regex::new(r"\bcrate::(\w+|\{[^;]*\})").unwrap();
    let first_names = Regex::new(r"(\w+)(?:::(?:\w+|\{[^}]*\}))*").unwrap();
    let lists = paths.captures_iter(&code).map(|found| found.get(1).unwrap().as_str());
    lists.flat_map(|list| first_names.captures_iter(list)).map(|name| name[1].to_owned()).collect()
}

#[test]
fn no_import_points_back() {
    let src = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let root = fs::read_to_string(src.join("lib.rs")).unwrap();
    let mut homes = HashMap::new();
    for export in Regex::new(r"pub use self::(\w+)::([^;]*);").unwrap().captures_iter(&root) {
        let (_, [module, items]) = export.extract();
        homes.extend(items.split(['{', '}', ',']).map(|item| (item.trim(), module)));
    }
    let rank = |name: &str| {
        let module = homes.get(name).copied().unwrap_or(name);
        let rank = ORDER.split_whitespace().position(|known| known == module);
        rank.unwrap_or_else(|| panic!("`{module}` has no place in the order"))
    };

    let mut checked = 0;
    for file in sources(&src) {
        let top = file.strip_prefix(&src).unwrap().iter().next().unwrap().to_str().unwrap();
        let module = top.trim_end_matches(".rs");
        if file.extension().is_some_and(|kind| kind == "rs") && !matches!(module, "lib" | "main") {
            for import in imports(&fs::read_to_string(&file).unwrap()) {
                assert!(rank(&import) <= rank(module), "{} imports {import}", file.display());
                checked += 1;
            }
        }
    }
    assert!(checked > 100);
}
