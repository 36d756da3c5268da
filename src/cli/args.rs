//! The command line, and its help.

use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use clap::builder::NonEmptyStringValueParser;
use clap::{ArgGroup, Args, Parser, Subcommand, ValueEnum};
use regex::Regex;

use super::values;
use crate::Scrubbing;
use crate::export::Protocol;

/// Which step inside which of an agent's tools was slow, or broke?
#[derive(Parser)]
#[command(
    version,
    max_term_width = 100,
    after_help = "\
Examples:
  phasetrace report events.jsonl                 which phase is slow?
  phasetrace show events.jsonl --run run-7       what happened in this run?
  tail -F events.jsonl | phasetrace export       send traces to Jaeger, Tempo or a collector

Exit status: 0 on success, 1 on failure, 2 for wrong usage."
)]
pub(super) struct Cli {
    #[command(subcommand)]
    pub(super) command: Command,
}

#[derive(Subcommand)]
pub(super) enum Command {
    /// Pair events into spans, and send them by OTLP or write them to a file
    Export(ExportArgs),
    /// Draw runs as waterfalls
    Show(ShowArgs),
    /// Print where the time went, with exact percentiles for each agent, model, tool and phase
    Report(ReportArgs),
    /// Print the id of a run's trace
    #[command(after_help = "\
Examples:
  open http://localhost:16686/trace/$(phasetrace trace-id run-7)")]
    TraceId {
        /// The run's id
        #[arg(value_parser = NonEmptyStringValueParser::new())]
        run_id: String,
    },
}

#[derive(Args)]
pub(super) struct InputArgs {
    /// Logs or JSON Lines, or folders of them, in any order. None, or `-`, is standard input
    #[arg(value_name = "FILE")]
    pub(super) files: Vec<PathBuf>,
    /// Exit with status 1 if a line is skipped
    #[arg(long)]
    pub(super) strict: bool,
    #[command(flatten)]
    pub(super) secrets: SecretArgs,
}

#[derive(Args)]
pub(super) struct SecretArgs {
    /// Also redact the values under this key in events. Repeat it, or use commas, for more keys
    #[arg(long, value_name = "KEY", value_delimiter = ',', value_parser = values::key)]
    secret_key: Vec<String>,
    /// Keep the values under this key, whatever its name says. Their text is still searched
    #[arg(long, value_name = "KEY", value_delimiter = ',', value_parser = values::key)]
    exempt_key: Vec<String>,
    /// Also redact what this regular expression matches. Repeat it for more patterns
    #[arg(long, value_name = "REGEX")]
    secret_pattern: Vec<Regex>,
}

impl SecretArgs {
    pub(super) fn are_given(&self) -> bool {
        self.secret_key.len() + self.exempt_key.len() + self.secret_pattern.len() > 0
    }

    pub(super) fn scrubbing(&self) -> Scrubbing {
        let scrubbing = self.secret_key.iter().fold(Scrubbing::default(), Scrubbing::secret_key);
        let scrubbing = self.exempt_key.iter().fold(scrubbing, Scrubbing::exempt_key);
        self.secret_pattern.iter().map(Regex::as_str).fold(scrubbing, Scrubbing::pattern)
    }
}

#[derive(Args)]
#[command(after_help = "\
The standard OTEL_* variables apply, and flags beat them. SIGINT and SIGTERM deliver what has been
read; a second one gives up.

Examples:
  phasetrace export events.jsonl --endpoint http://localhost:4318
  my-agent | phasetrace export --live --service my-agent --protocol grpc
  phasetrace export events.jsonl --out spans.json")]
pub(super) struct ExportArgs {
    #[command(flatten)]
    pub(super) input: InputArgs,
    /// The receiver's base URL [default: http://localhost:4318, or :4317 for gRPC]
    #[arg(long, value_name = "URL")]
    pub(super) endpoint: Option<String>,
    /// http/protobuf (the default), http/json or grpc
    #[arg(long, value_name = "P")]
    pub(super) protocol: Option<Protocol>,
    /// Send this header, as `Name: value`. For secrets, prefer OTEL_EXPORTER_OTLP_HEADERS
    #[arg(long, value_name = "HEADER")]
    pub(super) header: Vec<String>,
    /// Write OTLP/JSON to this file instead of sending. `-` is standard output
    #[arg(long, value_name = "FILE", conflicts_with_all = ["endpoint", "protocol", "header"])]
    pub(super) out: Option<PathBuf>,
    /// Set service.name
    #[arg(long, value_name = "NAME")]
    pub(super) service: Option<String>,
    /// Export each call's arguments, scrubbed
    #[arg(long)]
    pub(super) capture_args: bool,
    /// Never make the writer of the input wait: when the queue is full, drop spans and count them
    #[arg(long)]
    pub(super) live: bool,
    /// Give up after this long without progress, once the input has ended or the queue is full
    #[arg(long, value_name = "DURATION", default_value = "30s", value_parser = values::duration)]
    pub(super) give_up_after: Duration,
}

#[derive(Args)]
#[command(group(ArgGroup::new("backend").args(["jaeger", "tempo"]).conflicts_with_all(["files", "SecretArgs"])))]
pub(super) struct SourceArgs {
    #[command(flatten)]
    pub(super) input: InputArgs,
    /// Read from Jaeger at this base URL, such as http://localhost:16686
    #[arg(long, value_name = "URL")]
    pub(super) jaeger: Option<String>,
    /// Read from Tempo at this base URL, such as http://localhost:3200
    #[arg(long, value_name = "URL")]
    pub(super) tempo: Option<String>,
    /// Only spans with this service.name
    #[arg(long, value_name = "NAME")]
    pub(super) service: Option<String>,
    /// Leave out the spans of other tracers
    #[arg(long)]
    pub(super) own_only: bool,
    /// Only what starts at or after this: a time ago (90s, 1h, 7d), RFC 3339, a UTC date or Unix time
    #[arg(long, value_name = "WHEN", value_parser = values::moment)]
    pub(super) since: Option<SystemTime>,
    /// Only what starts before this
    #[arg(long, value_name = "WHEN", value_parser = values::moment)]
    pub(super) until: Option<SystemTime>,
    /// Send this header, as `Name: value`. For secrets, prefer PHASETRACE_HEADERS=name=value,...
    #[arg(long, value_name = "HEADER", requires = "backend")]
    pub(super) header: Vec<String>,
    /// How long one request may take [default: 60s]
    #[arg(long, value_name = "DURATION", requires = "backend", value_parser = values::duration)]
    pub(super) timeout: Option<Duration>,
    /// How often to try a failed request again [default: 3]
    #[arg(long, value_name = "N", requires = "backend")]
    pub(super) retries: Option<u32>,
}

#[derive(Args)]
#[command(after_help = "\
A file holds events or OTLP/JSON.

Examples:
  phasetrace show events.jsonl
  phasetrace show --run run-7 --jaeger http://localhost:16686")]
pub(super) struct ShowArgs {
    /// Draw only this run. A backend needs it
    #[arg(long, value_name = "ID", value_parser = NonEmptyStringValueParser::new())]
    pub(super) run: Option<String>,
    #[command(flatten)]
    pub(super) source: SourceArgs,
}

#[derive(Args)]
#[command(after_help = "\
A file holds events or OTLP/JSON.

Examples:
  phasetrace report events.jsonl
  phasetrace report --jaeger http://localhost:16686 --since 1h --tool search
  phasetrace report --tempo http://localhost:3200 --since 1d --header 'X-Scope-OrgID: a' --format csv")]
pub(super) struct ReportArgs {
    /// Only this tool
    #[arg(long, value_name = "T")]
    pub(super) tool: Option<String>,
    /// What to print
    #[arg(long, value_enum, default_value_t = Format::Table)]
    pub(super) format: Format,
    #[command(flatten)]
    pub(super) source: SourceArgs,
}

#[derive(Clone, Copy, ValueEnum)]
pub(super) enum Format {
    Table,
    Json,
    Csv,
}
