//! Histograms and counters, through the real SDK.

use insta::assert_snapshot;
use opentelemetry::KeyValue;
use opentelemetry_sdk::metrics::data::{AggregatedMetrics, MetricData};
use opentelemetry_sdk::metrics::{InMemoryMetricExporter, SdkMeterProvider};
use opentelemetry_sdk::trace::{Sampler, SdkTracerProvider};
use phasetrace::{Limits, Sink};

use crate::support::Traced;

/// Every series that is not zero, from a sink that samples no run.
fn series(limits: Limits, script: &str) -> String {
    let exporter = InMemoryMetricExporter::default();
    let meters = SdkMeterProvider::builder().with_periodic_exporter(exporter.clone()).build();
    let unsampled = SdkTracerProvider::builder().with_sampler(Sampler::AlwaysOff);
    let traced = Traced::on(unsampled, Sink::builder().meter_provider(&meters).limits(limits));
    assert_eq!(traced.play(script).finish().spans, []);
    meters.force_flush().unwrap();

    let labels = |labels: &mut dyn Iterator<Item = &KeyValue>| {
        let mut labels: Vec<_> =
            labels.map(|label| format!("{}={}", label.key, label.value)).collect();
        labels.sort();
        labels.join(" ")
    };
    let mut lines = Vec::new();
    let exported = exporter.get_finished_metrics().unwrap();
    for metric in exported[0].scope_metrics().flat_map(|scope| scope.metrics()) {
        let name = metric.name();
        match metric.data() {
            AggregatedMetrics::F64(MetricData::Histogram(histogram)) => {
                lines.extend(histogram.data_points().map(|point| {
                    let bounds: Vec<_> = point.bounds().collect();
                    let (count, sum, unit) = (point.count(), point.sum(), metric.unit());
                    let range = format!("{}..{}", bounds[0], bounds[bounds.len() - 1]);
                    format!(
                        "{name} {count} × {sum}{unit} in {range}: {}",
                        labels(&mut point.attributes())
                    )
                }));
            }
            AggregatedMetrics::U64(MetricData::Histogram(histogram)) => {
                lines.extend(histogram.data_points().map(|point| {
                    format!("{name} {}: {}", point.sum(), labels(&mut point.attributes()))
                }));
            }
            AggregatedMetrics::U64(MetricData::Sum(sum)) => {
                let points = sum.data_points().filter(|point| point.value() > 0);
                lines.extend(points.map(|point| {
                    format!("{name} {}: {}", point.value(), labels(&mut point.attributes()))
                }));
            }
            other => panic!("unexpected {other:?}"),
        }
    }
    lines.sort();
    lines.join("\n")
}

#[test]
fn durations_are_recorded_whether_or_not_the_run_is_sampled() {
    let script = "run_start t=0 agent=helper; tool_start c t=0; c/a started@0; c/a failed@250
                  c/a started@250; c/a completed@750; tool_error c t=1000 error_type=io; run_end t=2000";
    assert_snapshot!(series(Limits::default(), script), @r"
    gen_ai.execute_tool.duration 1 × 1s in 0.01..81.92: error.type=io gen_ai.tool.name=t phasetrace.outcome=failed
    gen_ai.invoke_agent.duration 1 × 2s in 0.1..409.6: gen_ai.agent.name=helper phasetrace.outcome=completed
    phasetrace.phase.duration 1 × 0.25s in 0.001..3600: gen_ai.tool.name=t phasetrace.outcome=failed phasetrace.phase.name=a
    phasetrace.phase.duration 1 × 0.5s in 0.001..3600: gen_ai.tool.name=t phasetrace.outcome=completed phasetrace.phase.name=a
    phasetrace.phase.retries 1: gen_ai.tool.name=t phasetrace.outcome=completed phasetrace.phase.name=a
    ");
}

#[test]
fn model_calls_give_their_duration_and_their_tokens() {
    let script = "model_start m t=0 provider=p; model_end m t=500 input_tokens=30 output_tokens=4
                  run_start run_id=s agent=a t=0; run_end run_id=s t=1000 input_tokens=7";
    assert_snapshot!(series(Limits::default(), script), @r"
    gen_ai.client.operation.duration 1 × 0.5s in 0.01..81.92: gen_ai.operation.name=chat gen_ai.provider.name=p gen_ai.request.model=x phasetrace.outcome=completed
    gen_ai.client.token.usage 30: gen_ai.operation.name=chat gen_ai.provider.name=p gen_ai.request.model=x gen_ai.token.type=input
    gen_ai.client.token.usage 4: gen_ai.operation.name=chat gen_ai.provider.name=p gen_ai.request.model=x gen_ai.token.type=output
    gen_ai.client.token.usage 7: gen_ai.agent.name=a gen_ai.operation.name=invoke_agent gen_ai.token.type=input
    gen_ai.invoke_agent.duration 1 × 1s in 0.1..409.6: gen_ai.agent.name=a phasetrace.outcome=completed
    phasetrace.spans.unmeasured 1: phasetrace.outcome=completed phasetrace.span.kind=run
    ");
}

#[test]
fn guesses_stay_out_of_the_histograms_and_are_counted() {
    assert_snapshot!(series(Limits::default(), "c/a completed@5; c/b started@6; tool_end c"), @r"
    phasetrace.anomalies 1: phasetrace.cause=inferred_start
    phasetrace.anomalies 1: phasetrace.cause=unfinished
    phasetrace.spans.unmeasured 1: gen_ai.tool.name=t phasetrace.outcome=completed phasetrace.phase.name=a phasetrace.span.kind=phase
    phasetrace.spans.unmeasured 1: gen_ai.tool.name=t phasetrace.outcome=completed phasetrace.span.kind=call
    phasetrace.spans.unmeasured 1: gen_ai.tool.name=t phasetrace.outcome=unfinished phasetrace.phase.name=b phasetrace.span.kind=phase
    phasetrace.spans.unmeasured 1: phasetrace.outcome=completed phasetrace.span.kind=run
    ");
}

#[test]
fn labels_are_bounded() {
    let mut limits = Limits::default();
    limits.distinct_names = 1;
    let call = |n| {
        format!(
            "tool_start c{n} t=0; c{n}/p{n} started@0; c{n}/p{n} completed@1000; tool_error c{n} t=0 error_type=e{n}\n"
        )
    };
    let series = series(limits, &(0..100).map(call).collect::<String>());
    assert_snapshot!(series.lines().filter(|line| line.contains("duration")).collect::<Vec<_>>().join("\n"), @r"
    gen_ai.execute_tool.duration 1 × 1s in 0.01..81.92: error.type=e0 gen_ai.tool.name=t phasetrace.outcome=failed
    gen_ai.execute_tool.duration 99 × 99s in 0.01..81.92: error.type=_OTHER gen_ai.tool.name=t phasetrace.outcome=failed
    phasetrace.phase.duration 1 × 1s in 0.001..3600: gen_ai.tool.name=t phasetrace.outcome=completed phasetrace.phase.name=p0
    phasetrace.phase.duration 99 × 99s in 0.001..3600: gen_ai.tool.name=_other phasetrace.outcome=completed phasetrace.phase.name=_other
    ");
}
