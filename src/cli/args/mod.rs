//! The command line, and its help.

mod reading;
mod sending;
mod source;

use clap::builder::NonEmptyStringValueParser;
use clap::{ColorChoice, Parser, Subcommand};
use clap_complete::Shell;

pub(super) use self::reading::{CompareArgs, ExplainArgs, ReportArgs, RunsArgs, ShowArgs, TopArgs};
pub(super) use self::sending::{DestinationArgs, ExportArgs, RecoverArgs, SinkArgs};
#[cfg(unix)]
pub(super) use self::sending::{McpArgs, RecordArgs};
pub(super) use self::source::{InputArgs, SecretArgs, SourceArgs};

/// Which step inside which of an agent's tools was slow, or broke?
#[derive(Parser)]
#[command(
    name = "phasetrace",
    version,
    max_term_width = 100,
    after_help = "\
Examples:
  phasetrace record -- python agent.py           trace any agent into spans.jsonl
  phasetrace explain spans.jsonl                 why are runs slow?
  phasetrace report events.jsonl                 how long does each step take?
  phasetrace runs events.jsonl --failed          which runs failed?
  phasetrace show events.jsonl --run run-7       what happened in this run?
  phasetrace compare before.jsonl after.jsonl    what changed?
  phasetrace top events.jsonl                    what is stuck now?
  tail -F events.jsonl | phasetrace export       send traces to Jaeger, Tempo or a collector

Exit status: 0 on success, 1 on failure, 2 for wrong usage, 3 for a broken budget or a regression."
)]
pub(super) struct Cli {
    #[command(subcommand)]
    pub(super) command: Command,
    /// When to use colours
    #[arg(long, global = true, value_name = "WHEN", default_value = "auto", display_order = 900)]
    pub(super) color: ColorChoice,
    /// Print no warnings and no progress, only results and errors
    #[arg(long, short, global = true, display_order = 900)]
    pub(super) quiet: bool,
}

impl Command {
    pub(super) fn secrets(&self) -> Option<&SecretArgs> {
        match self {
            Self::Report(ReportArgs { source, .. })
            | Self::Explain(ExplainArgs { source, .. })
            | Self::Runs(RunsArgs { source, .. })
            | Self::Show(ShowArgs { source, .. })
            | Self::Compare(CompareArgs { source, .. }) => Some(&source.input.secrets),
            Self::Top(args) => Some(&args.secrets),
            Self::Export(args) => Some(&args.input.secrets),
            #[cfg(unix)]
            Self::Mcp(args) => Some(&args.secrets),
            #[cfg(unix)]
            Self::Record(args) => Some(&args.secrets),
            Self::Recover(_) | Self::TraceId { .. } | Self::Completions { .. } => None,
        }
    }
}

#[derive(Subcommand)]
pub(super) enum Command {
    /// Run a command, or listen, and append the spans that come by OTLP to a file
    #[cfg(unix)]
    Record(RecordArgs),
    /// Say which step makes runs slow, for whom, and what time gave no result
    Explain(ExplainArgs),
    /// Print where the time went, with exact percentiles for each agent, model, tool and phase
    Report(ReportArgs),
    /// List runs, the newest first
    Runs(RunsArgs),
    /// Draw runs as waterfalls
    Show(ShowArgs),
    /// Tell what got slower, fails more or is cut off more, and which step explains it
    Compare(CompareArgs),
    /// Show what is open now, the oldest first
    Top(TopArgs),
    /// Send spans by OTLP or write them to a file, from events or from files of spans
    Export(ExportArgs),
    /// Run an MCP server, and trace the tool calls that pass between it and its client
    #[cfg(unix)]
    Mcp(McpArgs),
    /// Deliver what processes that have died left in a journal
    Recover(RecoverArgs),
    /// Print the id of a run's trace
    #[command(after_help = "\
Examples:
  open http://localhost:16686/trace/$(phasetrace trace-id run-7)")]
    TraceId {
        /// The run's id
        #[arg(value_parser = NonEmptyStringValueParser::new())]
        run_id: String,
    },
    /// Print a script that completes commands and flags in a shell
    #[command(after_help = "\
Examples:
  source <(phasetrace completions bash)")]
    Completions {
        /// The shell
        shell: Shell,
    },
}
