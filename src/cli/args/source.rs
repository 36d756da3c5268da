//! The flags that say what to read.

use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use clap::{ArgGroup, Args};
use regex::Regex;

use crate::Scrubbing;
use crate::cli::values;

#[derive(Args, Clone)]
pub(in crate::cli) struct InputArgs {
    /// Logs or JSON Lines, or folders of them, in any order. None, or `-`, is standard input
    #[arg(value_name = "FILE", value_parser = values::path())]
    pub(in crate::cli) files: Vec<PathBuf>,
    /// Exit with status 1 if a line is skipped
    #[arg(long)]
    pub(in crate::cli) strict: bool,
    #[command(flatten)]
    pub(in crate::cli) secrets: SecretArgs,
}

#[derive(Args, Clone)]
pub(in crate::cli) struct SecretArgs {
    /// Also redact the values under this key. Repeat it, or use commas, for more keys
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
    pub(in crate::cli) fn scrubbing(&self) -> Scrubbing {
        let scrubbing = self.secret_key.iter().fold(Scrubbing::default(), Scrubbing::secret_key);
        let scrubbing = self.exempt_key.iter().fold(scrubbing, Scrubbing::exempt_key);
        self.secret_pattern.iter().map(Regex::as_str).fold(scrubbing, Scrubbing::pattern)
    }
}

#[derive(Args, Clone)]
#[command(group(ArgGroup::new("backend").args(["jaeger", "tempo"]).conflicts_with_all(["files"])))]
pub(in crate::cli) struct SourceArgs {
    #[command(flatten)]
    pub(in crate::cli) input: InputArgs,
    /// Read from Jaeger at this base URL, such as http://localhost:16686
    #[arg(long, value_name = "URL")]
    pub(in crate::cli) jaeger: Option<String>,
    /// Read from Tempo at this base URL, such as http://localhost:3200
    #[arg(long, value_name = "URL")]
    pub(in crate::cli) tempo: Option<String>,
    /// Only spans with this service.name. Repeat it for more
    #[arg(long, value_name = "NAME")]
    pub(in crate::cli) service: Vec<String>,
    /// Only this tool. Repeat it for more
    #[arg(long, value_name = "T")]
    pub(in crate::cli) tool: Vec<String>,
    /// Only spans with this attribute or metadata, on them, on a span above them or on their resource. Repeat
    /// it for more keys, or for more values of one
    #[arg(long = "where", value_name = "KEY=VALUE", value_parser = values::pair)]
    pub(in crate::cli) conditions: Vec<(String, String)>,
    /// Leave out the spans of other tracers
    #[arg(long)]
    pub(in crate::cli) own_only: bool,
    /// Do not count a call of this tool as failed because its result has an `error`. Repeat it for more
    #[arg(long, value_name = "TOOL")]
    pub(in crate::cli) error_is_data: Vec<String>,
    /// Only what starts at or after this: a time ago (90s, 1h, 7d), RFC 3339, a UTC date or Unix time
    #[arg(long, value_name = "WHEN", value_parser = values::moment)]
    pub(in crate::cli) since: Option<SystemTime>,
    /// Only what starts before this
    #[arg(long, value_name = "WHEN", value_parser = values::moment)]
    pub(in crate::cli) until: Option<SystemTime>,
    /// Send this header, as `Name: value`. For secrets, prefer PHASETRACE_HEADERS=name=value,...
    #[arg(long, value_name = "HEADER", requires = "backend")]
    pub(in crate::cli) header: Vec<String>,
    /// How long one request may take [default: 60s]
    #[arg(long, value_name = "DURATION", requires = "backend", value_parser = values::duration)]
    pub(in crate::cli) timeout: Option<Duration>,
    /// How often to try a failed request again [default: 3]
    #[arg(long, value_name = "N", requires = "backend")]
    pub(in crate::cli) retries: Option<u32>,
    /// How many traces a search asks for at first. It changes the requests, not the answer [default: 200
    /// for Jaeger, 1000 for Tempo]
    #[arg(long, value_name = "N", requires = "backend", hide_short_help = true)]
    pub(in crate::cli) search_limit: Option<std::num::NonZeroUsize>,
}
