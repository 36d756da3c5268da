//! The flags of the commands that read spans.

use std::path::PathBuf;

use clap::Args;
use clap::builder::{NonEmptyStringValueParser, PossibleValuesParser, TypedValueParser};

use super::{SecretArgs, SourceArgs};
use crate::cli::values;
use crate::report::Budget;
use crate::report::render::Format;

const FORMATS: [(&str, Format); 5] = [
    ("table", Format::Table),
    ("json", Format::Json),
    ("markdown", Format::Markdown),
    ("html", Format::Html),
    ("csv", Format::Csv),
];

/// Takes the first `count` of the [`FORMATS`].
fn formats(count: usize) -> impl TypedValueParser<Value = Format> {
    let named =
        |name: String| FORMATS.iter().find(|it| it.0 == name).map_or(Format::Table, |it| it.1);
    PossibleValuesParser::new(FORMATS[..count].iter().map(|it| it.0)).map(named)
}

#[derive(Args)]
#[command(after_help = "\
A file holds events or spans.

Examples:
  phasetrace explain spans.jsonl
  phasetrace explain spans.jsonl --run 14713de9
  phasetrace explain --jaeger http://localhost:16686 --since 1h --format html > why.html")]
pub(in crate::cli) struct ExplainArgs {
    /// Explain this run against the others: its id, its trace's, or the beginning of either. From a
    /// backend, the others are read only with --since
    #[arg(long, value_name = "ID", value_parser = NonEmptyStringValueParser::new())]
    pub(in crate::cli) run: Option<String>,
    /// What to print
    #[arg(long, default_value = "table", value_parser = formats(4))]
    pub(in crate::cli) format: Format,
    #[command(flatten)]
    pub(in crate::cli) source: SourceArgs,
}

#[derive(Args)]
#[command(after_help = "\
A file holds events or spans.

Examples:
  phasetrace runs events.jsonl --slowest 5
  phasetrace runs --jaeger http://localhost:16686 --since 1h --failed")]
pub(in crate::cli) struct RunsArgs {
    /// Only runs in which anything failed or was cut off
    #[arg(long)]
    pub(in crate::cli) failed: bool,
    /// The N slowest, in place of the newest
    #[arg(long, value_name = "N", conflicts_with = "limit")]
    pub(in crate::cli) slowest: Option<usize>,
    /// The N newest [default: a screenful in a table, and all for programs]
    #[arg(long, value_name = "N")]
    pub(in crate::cli) limit: Option<usize>,
    /// What to print
    #[arg(long, default_value = "table", value_parser = formats(5))]
    pub(in crate::cli) format: Format,
    #[command(flatten)]
    pub(in crate::cli) source: SourceArgs,
}

#[derive(Args)]
#[command(after_help = "\
A file holds events or spans.

Examples:
  phasetrace show events.jsonl
  phasetrace show --run run-7 --jaeger http://localhost:16686
  phasetrace show events.jsonl --run 14713de9 --format html > run.html")]
pub(in crate::cli) struct ShowArgs {
    /// Draw only this: a run's id, a trace's, the beginning of either, or a parent id. A backend
    /// needs it
    #[arg(long, value_name = "ID", value_parser = NonEmptyStringValueParser::new())]
    pub(in crate::cli) run: Option<String>,
    /// Also draw the spans that only wrap others, such as a graph's nodes
    #[arg(long)]
    pub(in crate::cli) unfold: bool,
    /// What to print
    #[arg(long, default_value = "table", value_parser = formats(4))]
    pub(in crate::cli) format: Format,
    #[command(flatten)]
    pub(in crate::cli) source: SourceArgs,
}

#[derive(Args)]
#[command(after_help = "\
A file holds events or spans.

Examples:
  phasetrace report events.jsonl --by region
  phasetrace report events.jsonl --budget 'search/query:p95<300ms'
  phasetrace report --jaeger http://localhost:16686 --since 1h --format html > report.html
  phasetrace report --tempo http://localhost:3200 --since 1d --header 'X-Scope-OrgID: a' --format csv")]
pub(in crate::cli) struct ReportArgs {
    /// Give the figures for each value of this attribute or metadata
    #[arg(long, value_name = "KEY", value_parser = values::key)]
    pub(in crate::cli) by: Option<String>,
    /// Exit with 3 unless this holds: a row's name, then p50, p95, p99, max or failed, and a limit
    #[arg(long, value_name = "NAME:FIGURE<LIMIT")]
    pub(in crate::cli) budget: Vec<Budget>,
    /// What to print
    #[arg(long, default_value = "table", value_parser = formats(5))]
    pub(in crate::cli) format: Format,
    #[command(flatten)]
    pub(in crate::cli) source: SourceArgs,
}

#[derive(Args)]
#[command(
    override_usage = "phasetrace compare [OPTIONS] <BASE> <NEW>
       phasetrace compare [OPTIONS] [FILE]... --by <KEY> --base <VALUE> --new <VALUE>",
    after_help = "\
BASE and NEW are each a file or a folder, of events or spans.

Examples:
  phasetrace compare main.jsonl branch.jsonl --fail-on-regression
  phasetrace compare --jaeger http://localhost:16686 --by service.version --base 1.4 --new 1.5"
)]
pub(in crate::cli) struct CompareArgs {
    /// Compare two values of this attribute or metadata, in one source
    #[arg(long, value_name = "KEY", requires_all = ["base", "new"], value_parser = values::key)]
    pub(in crate::cli) by: Option<String>,
    /// The value to compare against
    #[arg(long, value_name = "VALUE", requires = "by")]
    pub(in crate::cli) base: Option<String>,
    /// The value to judge
    #[arg(long, value_name = "VALUE", requires = "by")]
    pub(in crate::cli) new: Option<String>,
    /// Exit with 3 if anything is slower, fails more or is cut off more
    #[arg(long)]
    pub(in crate::cli) fail_on_regression: bool,
    /// The smallest change that counts
    #[arg(long, value_name = "PERCENT", default_value = "10%", value_parser = values::percent)]
    pub(in crate::cli) threshold: f64,
    /// What to print
    #[arg(long, default_value = "table", value_parser = formats(5))]
    pub(in crate::cli) format: Format,
    #[command(flatten)]
    pub(in crate::cli) source: SourceArgs,
}

#[derive(Args)]
#[command(after_help = "\
Press q to leave. Without a terminal it prints once.

Examples:
  phasetrace top /var/lib/agent/journal
  phasetrace top events.jsonl --once --format json")]
pub(in crate::cli) struct TopArgs {
    /// A journal's folder, or a log of events, which is followed through rotation
    #[arg(value_parser = values::path())]
    pub(in crate::cli) path: PathBuf,
    /// Print once, and leave
    #[arg(long)]
    pub(in crate::cli) once: bool,
    /// What to print
    #[arg(long, default_value = "table", value_parser = formats(2))]
    pub(in crate::cli) format: Format,
    #[command(flatten)]
    pub(in crate::cli) secrets: SecretArgs,
}
