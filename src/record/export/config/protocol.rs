//! The three OTLP protocols.

use std::str::FromStr;

use super::ConfigError;
use super::env::Variable;
use crate::util::words::words;

words! {
    /// How requests travel to the receiver. Parses from, and displays as, the spelling that
    /// `OTEL_EXPORTER_OTLP_PROTOCOL` takes.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    #[non_exhaustive]
    pub enum Protocol {
        /// `http/protobuf`, usually on port 4318.
        #[default]
        HttpProtobuf = "http/protobuf",
        /// `http/json`, usually on port 4318.
        HttpJson = "http/json",
        /// `grpc`, usually on port 4317. Needs the crate's `grpc` feature.
        Grpc = "grpc",
    }
}

impl Protocol {
    pub(super) fn named_by(variable: &Variable) -> Result<Self, ConfigError> {
        variable.one_of(&Self::ALL.map(|protocol| (protocol.as_str(), protocol)))
    }
}

impl FromStr for Protocol {
    type Err = ConfigError;

    fn from_str(name: &str) -> Result<Self, ConfigError> {
        Self::named_by(&Variable::new("protocol", name))
    }
}
