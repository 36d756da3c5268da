//! The flags of the commands that send spans.

use std::path::PathBuf;
use std::time::Duration;

use clap::Args;

use super::InputArgs;
use crate::cli::values;
use crate::record::export::Protocol;

/// Where spans go.
#[derive(Args)]
pub(in crate::cli) struct DestinationArgs {
    /// The receiver's base URL [default: http://localhost:4318, or :4317 for gRPC]
    #[arg(long, value_name = "URL")]
    pub(in crate::cli) endpoint: Option<String>,
    /// http/protobuf (the default), http/json or grpc
    #[arg(long, value_name = "P")]
    pub(in crate::cli) protocol: Option<Protocol>,
    /// Send this header, as `Name: value`. For secrets, prefer OTEL_EXPORTER_OTLP_HEADERS
    #[arg(long, value_name = "HEADER")]
    pub(in crate::cli) header: Vec<String>,
    /// Write OTLP/JSON to this file instead of sending. `export` replaces only its own earlier output;
    /// other commands append. `-` is standard output, except for `mcp`
    #[arg(long, value_name = "FILE", value_parser = values::path(), conflicts_with_all = ["endpoint", "protocol", "header"])]
    pub(in crate::cli) out: Option<PathBuf>,
}

/// How spans are made, and kept until they are delivered.
#[derive(Args)]
pub(in crate::cli) struct SinkArgs {
    /// Set service.name
    #[arg(long, value_name = "NAME")]
    pub(in crate::cli) service: Option<String>,
    /// Export each call's arguments, scrubbed
    #[arg(long)]
    pub(in crate::cli) capture_args: bool,
    /// Keep open and undelivered spans in this folder, so that they outlast a crash [default: $PHASETRACE_JOURNAL]
    #[arg(long, value_name = "DIR", value_parser = values::path())]
    pub(in crate::cli) journal: Option<PathBuf>,
    /// Send a `still_open` span for work that has been open for this long. Events from files get none
    #[arg(long, value_name = "DURATION", default_value = "1m", value_parser = values::duration)]
    pub(in crate::cli) stall_after: Duration,
}

#[derive(Args)]
#[command(after_help = "\
The standard OTEL_* variables apply, and flags beat them. SIGINT and SIGTERM deliver what has been
read; a second one gives up.

Examples:
  phasetrace export events.jsonl --endpoint http://localhost:4318
  my-agent | phasetrace export --service my-agent --protocol grpc
  phasetrace export events.jsonl --out spans.json")]
pub(in crate::cli) struct ExportArgs {
    #[command(flatten)]
    pub(in crate::cli) input: InputArgs,
    #[command(flatten)]
    pub(in crate::cli) destination: DestinationArgs,
    #[command(flatten)]
    pub(in crate::cli) sink: SinkArgs,
    /// Do not wait even for a slow receiver: once memory and temporary files are full, drop spans and count them
    #[arg(long)]
    pub(in crate::cli) live: bool,
    /// Give up after this long without progress, once the input has ended
    #[arg(long, value_name = "DURATION", default_value = "30s", value_parser = values::duration)]
    pub(in crate::cli) give_up_after: Duration,
}

#[cfg(unix)]
#[derive(Args)]
#[command(after_help = "\
Put it in front of the server's command in the client's settings. Most clients
pass no OTEL_* variable on, so use flags. The exit status is the server's.

Examples:
  phasetrace mcp --out /tmp/spans.jsonl -- npx -y @modelcontextprotocol/server-everything
  phasetrace mcp --endpoint http://localhost:4318 --service search -- python server.py")]
pub(in crate::cli) struct McpArgs {
    #[command(flatten)]
    pub(in crate::cli) destination: DestinationArgs,
    #[command(flatten)]
    pub(in crate::cli) sink: SinkArgs,
    #[command(flatten)]
    pub(in crate::cli) secrets: super::SecretArgs,
    /// The run of every call [default: the client's turn, conversation or session, or the connection]
    #[arg(long, value_name = "ID", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    pub(in crate::cli) run_id: Option<String>,
    /// A progress message that matches begins the phase that its first group names. Repeat it for more
    #[arg(long, value_name = "REGEX")]
    pub(in crate::cli) phase_pattern: Vec<regex::Regex>,
    /// Make no phases of progress messages, and ask for none
    #[arg(long, conflicts_with = "phase_pattern")]
    pub(in crate::cli) no_phases: bool,
    /// The server's command and its arguments
    #[arg(value_name = "COMMAND", required = true, last = true)]
    pub(in crate::cli) command: Vec<std::ffi::OsString>,
}

#[cfg(unix)]
#[derive(Args)]
#[command(after_help = "\
It takes OTLP over HTTP and gRPC on one port. Secrets, prompts, replies and email addresses are left
out. With a command it sets the OTEL_* variables, ends with the command, and prints its report on
standard error. The exit status is then the command's.

Examples:
  phasetrace record -- python agent.py
  phasetrace record --out claude.jsonl -- claude
  phasetrace record --listen localhost:4318")]
pub(in crate::cli) struct RecordArgs {
    /// The file to append to
    #[arg(long, value_name = "FILE", default_value = "spans.jsonl", value_parser = values::path())]
    pub(in crate::cli) out: PathBuf,
    /// The host and the port [default: localhost:4318, or a free port for a command]
    #[arg(long, value_name = "ADDRESS", value_parser = values::address)]
    pub(in crate::cli) listen: Option<String>,
    /// Keep each call's arguments and result, scrubbed
    #[arg(long)]
    pub(in crate::cli) capture_args: bool,
    #[command(flatten)]
    pub(in crate::cli) secrets: super::SecretArgs,
    /// The command to run, and its arguments
    #[arg(value_name = "COMMAND", trailing_var_arg = true)]
    pub(in crate::cli) command: Vec<std::ffi::OsString>,
}

#[derive(Args)]
#[command(after_help = "\
The journals of live processes are left alone. The standard OTEL_* variables apply.

Examples:
  phasetrace recover /var/lib/agent/journal --endpoint http://localhost:4318")]
pub(in crate::cli) struct RecoverArgs {
    /// The journal's folder
    #[arg(value_name = "DIR", value_parser = values::path())]
    pub(in crate::cli) folder: PathBuf,
    #[command(flatten)]
    pub(in crate::cli) destination: DestinationArgs,
    /// Give up after this long without progress. What is not delivered stays in the journal
    #[arg(long, value_name = "DURATION", default_value = "30s", value_parser = values::duration)]
    pub(in crate::cli) give_up_after: Duration,
}
