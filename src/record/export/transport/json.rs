//! Transcodes a request from protobuf to OTLP/JSON.

use std::error::Error;

use opentelemetry_proto::tonic::collector::metrics::v1::ExportMetricsServiceRequest;
use opentelemetry_proto::tonic::collector::trace::v1::ExportTraceServiceRequest;
use opentelemetry_proto::tonic::common::v1::any_value::Value;
use opentelemetry_proto::tonic::common::v1::{AnyValue, KeyValue};
use prost::Message;

use crate::record::export::config::Signal;

pub(super) fn transcode(signal: Signal, request: &[u8]) -> Result<Vec<u8>, Box<dyn Error>> {
    Ok(match signal {
        Signal::Traces => {
            let mut request = ExportTraceServiceRequest::decode(request)?;
            for_each_attribute_list(&mut request, |attributes| {
                attributes
                    .iter_mut()
                    .flat_map(|pair| &mut pair.value)
                    .for_each(spell_out_non_finite);
            });
            serde_json::to_vec(&request)?
        }
        Signal::Metrics => serde_json::to_vec(&ExportMetricsServiceRequest::decode(request)?)?,
    })
}

fn for_each_attribute_list(
    request: &mut ExportTraceServiceRequest,
    visit: impl Fn(&mut [KeyValue]),
) {
    for group in &mut request.resource_spans {
        group.resource.iter_mut().for_each(|resource| visit(&mut resource.attributes));
        for group in &mut group.scope_spans {
            group.scope.iter_mut().for_each(|scope| visit(&mut scope.attributes));
            for span in &mut group.spans {
                visit(&mut span.attributes);
                span.events.iter_mut().for_each(|event| visit(&mut event.attributes));
                span.links.iter_mut().for_each(|link| visit(&mut link.attributes));
            }
        }
    }
}

/// JSON has no such numbers, and serde would write `null`, which loses the value at best. Every
/// reader takes a string, whereas some fail the whole request on `"doubleValue": "NaN"`.
fn spell_out_non_finite(any: &mut AnyValue) {
    match &mut any.value {
        Some(Value::DoubleValue(number)) if !number.is_finite() => {
            let name = match *number {
                f64::INFINITY => "Infinity",
                f64::NEG_INFINITY => "-Infinity",
                _ => "NaN",
            };
            any.value = Some(Value::StringValue(name.into()));
        }
        Some(Value::ArrayValue(array)) => array.values.iter_mut().for_each(spell_out_non_finite),
        _ => {}
    }
}
