//! The three OTLP protocols.

use std::fmt;
use std::str::FromStr;

use super::ConfigError;
use super::env::Variable;

/// How requests travel to the receiver. Parses from, and displays as, the spelling that
/// `OTEL_EXPORTER_OTLP_PROTOCOL` takes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Protocol {
    /// `http/protobuf`, usually on port 4318.
    #[default]
    HttpProtobuf,
    /// `http/json`, usually on port 4318.
    HttpJson,
    /// `grpc`, usually on port 4317. Needs the crate's `grpc` feature.
    Grpc,
}

impl Protocol {
    fn name(self) -> &'static str {
        match self {
            Self::HttpProtobuf => "http/protobuf",
            Self::HttpJson => "http/json",
            Self::Grpc => "grpc",
        }
    }

    pub(super) fn named_by(variable: &Variable) -> Result<Self, ConfigError> {
        let all = [Self::HttpProtobuf, Self::HttpJson, Self::Grpc];
        variable.one_of(&all.map(|protocol| (protocol.name(), protocol)))
    }
}

impl FromStr for Protocol {
    type Err = ConfigError;

    fn from_str(name: &str) -> Result<Self, ConfigError> {
        Self::named_by(&Variable::new("protocol", name))
    }
}

impl fmt::Display for Protocol {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}
