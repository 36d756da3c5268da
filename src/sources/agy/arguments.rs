//! A tool's parameters, with the JSON that they were read from.

use std::borrow::Cow;

use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::de::{Deserialize, DeserializeOwned, Deserializer, Error};
use serde_json::Value;

/// A tool gets only its typed parameters, but scrubbing needs the JSON: an error may quote a secret
/// from it. This reads as `P` does, and has the schema of `P`.
pub(super) struct Arguments<P> {
    pub(super) json: Value,
    pub(super) typed: P,
}

impl<'de, P: DeserializeOwned> Deserialize<'de> for Arguments<P> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let json = Value::deserialize(deserializer)?;
        let typed = P::deserialize(&json).map_err(D::Error::custom)?;
        Ok(Self { json, typed })
    }
}

impl<P: JsonSchema> JsonSchema for Arguments<P> {
    fn inline_schema() -> bool {
        P::inline_schema()
    }

    fn schema_name() -> Cow<'static, str> {
        P::schema_name()
    }

    fn schema_id() -> Cow<'static, str> {
        P::schema_id()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        P::json_schema(generator)
    }
}
