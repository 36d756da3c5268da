//! How many spans arrive, and how fast, through our exporter and through the stock processor.

use std::time::{Duration, Instant};

use opentelemetry_otlp::{Protocol, SpanExporter, WithExportConfig, WithHttpConfig};
use opentelemetry_sdk::trace::SdkTracerProvider;
use phasetrace::Sink;
use phasetrace::export::Exporter;

use crate::receiver::Receiver;
use crate::workload::{self, SPANS_PER_RUN};

const PATIENCE: Duration = Duration::from_secs(60);
const LATENCY: Duration = Duration::from_millis(20);

type Pipeline = (&'static str, fn(&Receiver) -> Sink);

const PIPELINES: [Pipeline; 2] = [("stock processor", stock), ("phasetrace", ours)];

pub(crate) fn ours(receiver: &Receiver) -> Sink {
    Sink::builder()
        .exporter(Exporter::builder().endpoint(&receiver.url).build().unwrap())
        .build()
        .unwrap()
}

fn stock(receiver: &Receiver) -> Sink {
    let exporter = SpanExporter::builder()
        .with_http()
        .with_http_client(reqwest::blocking::Client::new())
        .with_protocol(Protocol::HttpBinary)
        .with_endpoint(format!("{}/v1/traces", receiver.url));
    let provider =
        SdkTracerProvider::builder().with_batch_exporter(exporter.build().unwrap()).build();
    Sink::builder().tracer_provider(&provider).build().unwrap()
}

pub(crate) fn burst() {
    let runs = 200_000_usize.div_ceil(SPANS_PER_RUN);
    println!(
        "\n## A burst of {} spans, to a receiver that answers in 20 ms\n",
        runs * SPANS_PER_RUN
    );
    println!(
        "| Pipeline | Lost | Seconds | Delivered a second | Against stock |\n|---|--:|--:|--:|--:|"
    );
    let mut stock_rate = None;
    for (name, pipeline) in PIPELINES {
        let receiver = Receiver::start(Duration::ZERO, LATENCY);
        let sink = pipeline(&receiver);
        let events: Vec<_> = (0..runs).flat_map(workload::run).collect();
        let start = Instant::now();
        events.into_iter().for_each(|event| sink.record(event));
        // What arrived is counted at the receiver.
        let _ = sink.shutdown(PATIENCE);
        let (seconds, arrived) = (start.elapsed().as_secs_f64(), receiver.spans());
        let (lost, rate) = (runs * SPANS_PER_RUN - arrived, arrived as f64 / seconds);
        let ratio = rate / *stock_rate.get_or_insert(rate);
        println!("| {name} | {lost} | {seconds:.2} | {rate:.0} | {ratio:.1}x |");
    }
}

pub(crate) fn outage() {
    const DOWN: Duration = Duration::from_secs(60);
    let runs = (2_000 * 62_usize).div_ceil(SPANS_PER_RUN);
    println!(
        "\n## {} spans at 2,000 a second, the receiver down for the first 60 s\n",
        runs * SPANS_PER_RUN
    );
    let pipelines = PIPELINES.map(|(name, pipeline)| {
        let receiver = Receiver::start(DOWN, LATENCY);
        (name, pipeline(&receiver), receiver)
    });
    let start = Instant::now();
    for run in 0..runs {
        let due = Duration::from_secs(1) * (run * SPANS_PER_RUN) as u32 / 2_000;
        std::thread::sleep(due.saturating_sub(start.elapsed()));
        for (_, sink, _) in &pipelines {
            workload::run(run).into_iter().for_each(|event| sink.record(event));
        }
    }
    println!("| Pipeline | Lost |\n|---|--:|");
    for (name, sink, receiver) in pipelines {
        let _ = sink.shutdown(PATIENCE);
        println!("| {name} | {} |", runs * SPANS_PER_RUN - receiver.spans());
    }
}
