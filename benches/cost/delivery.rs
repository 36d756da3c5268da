//! How many spans arrive, and how fast, through our exporter and through the stock processor.

use std::time::{Duration, Instant};

use opentelemetry::KeyValue;
use opentelemetry::trace::Tracer;
use phasetrace::Sink;
use phasetrace::export::Exporter;

use crate::contenders::stock_provider;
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
    Sink::builder().tracer_provider(&stock_provider(receiver)).build().unwrap()
}

const BURST: usize = 200_000_usize.next_multiple_of(SPANS_PER_RUN);

pub(crate) fn burst() {
    println!("\n## A burst of {BURST} spans, to a receiver that answers in 20 ms\n");
    println!("| Spans made | Pipeline | Lost | Seconds | Delivered a second | Against stock |");
    println!("|---|---|--:|--:|--:|--:|");
    for (source, make) in [("from events", from_events as fn(&Sink)), ("by the SDK", by_the_sdk)] {
        let mut stock_rate = None;
        for (name, pipeline) in PIPELINES {
            let receiver = Receiver::start(Duration::ZERO, LATENCY);
            let (sink, start) = (pipeline(&receiver), Instant::now());
            make(&sink);
            // What arrived is counted at the receiver.
            let _ = sink.shutdown(PATIENCE);
            let (seconds, arrived) = (start.elapsed().as_secs_f64(), receiver.spans());
            let (lost, rate) = (BURST - arrived, arrived as f64 / seconds);
            let ratio = rate / *stock_rate.get_or_insert(rate);
            println!("| {source} | {name} | {lost} | {seconds:.2} | {rate:.0} | {ratio:.1}x |");
        }
    }
}

/// As fast as one thread can make and record the workload.
fn from_events(sink: &Sink) {
    (0..BURST / SPANS_PER_RUN).flat_map(workload::run).for_each(|event| sink.record(event));
}

/// Spans of six attributes, which come fast enough to show what the processor itself can do.
fn by_the_sdk(sink: &Sink) {
    let tracer = sink.tracer();
    for number in 0..BURST as i64 {
        let attributes = [
            KeyValue::new("gen_ai.tool.name", "search_documents"),
            KeyValue::new("gen_ai.tool.call.id", "toolu_00000000000000000001"),
            KeyValue::new("phasetrace.run.id", "0198c7a2-5b1e-7c3d-9f40-000000000001"),
            KeyValue::new("phasetrace.phase.name", "request"),
            KeyValue::new("phasetrace.phase.attempt", number),
            KeyValue::new("phasetrace.outcome", "completed"),
        ];
        drop(
            tracer
                .span_builder("search_documents/request")
                .with_attributes(attributes)
                .start(&tracer),
        );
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
