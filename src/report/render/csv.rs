//! Answers as CSV, for a spreadsheet.

use std::io::{self, Write};

use serde_json::Value;

use super::json::Json;
use crate::report::select::Caveats;
use crate::util::printable::printable;

/// A column has the field of its name. One such as `base_count` has the `count` of the object `base`.
/// The fields of an object with an empty name need no prefix.
#[derive(Default)]
pub(crate) struct Sheet {
    /// With commas between them.
    pub(super) columns: String,
    pub(super) records: Vec<Json>,
}

impl Sheet {
    pub(super) fn write(self, caveats: &Caveats, mut out: impl Write) -> io::Result<()> {
        // Built in memory, since `csv` would hide the kind of an error such as a closed pipe.
        let mut csv = csv::Writer::from_writer(Vec::new());
        csv.write_record(self.columns.split(','))?;
        for record in self.records {
            let record = record.with("partial", !caveats.partial.is_empty());
            let cells = self.columns.split(',').map(|column| field(&record, column).map(cell));
            csv.write_record(cells.map(Option::unwrap_or_default))?;
        }
        csv.flush()?;
        out.write_all(csv.get_ref())
    }
}

fn field<'a>(object: &'a Json, column: &str) -> Option<&'a Value> {
    let Json::Object(fields) = object else { return None };
    fields.iter().find_map(|(name, value)| match value {
        Json::Value(value) => (*name == column).then_some(value),
        _ if name.is_empty() => field(value, column),
        _ => field(value, column.strip_prefix(name)?.strip_prefix('_')?),
    })
}

fn cell(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => escape_formula(text),
        Value::Number(number) if let (true, Some(it)) = (number.is_f64(), number.as_f64()) => {
            it.to_string()
        }
        Value::Array(items) => items.iter().map(cell).collect::<Vec<_>>().join("; "),
        Value::Object(fields) => {
            let pairs: Vec<_> =
                fields.iter().map(|(key, value)| format!("{key}={}", cell(value))).collect();
            escape_formula(&pairs.join("; "))
        }
        other => other.to_string(),
    }
}

/// `text` in a form that a spreadsheet shows rather than runs.
fn escape_formula(text: &str) -> String {
    let text = printable(text);
    let is_formula = text.trim_start().starts_with(['=', '+', '-', '@']);
    format!("{}{text}", if is_formula { "'" } else { "" })
}
