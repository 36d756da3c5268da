//! Resident memory under a load that never lets up.

use std::time::Duration;

use phasetrace::event::Event;

use crate::delivery::ours;
use crate::receiver::Receiver;
use crate::workload;

/// A figure of `/proc/<process>/status`, in MiB.
pub(crate) fn resident(process: &str, figure: &str) -> Option<f64> {
    let status = std::fs::read_to_string(format!("/proc/{process}/status")).ok()?;
    let kib = status.split_once(figure)?.1.split_whitespace().nth(1)?;
    Some(kib.parse::<f64>().ok()? / 1024.0)
}

pub(crate) fn receiver_down() {
    let receiver = Receiver::down();
    let sink = ours(&receiver);
    (0..40_000).flat_map(workload::run).for_each(|event| sink.record(event));
    let delivery = sink.stats().delivery.unwrap();
    println!("\n## The receiver down for good\n");
    println!(
        "{} spans ended: {} queued, {} dropped and counted. Peak memory {:.0} MiB, with a queue limit of 128.",
        delivery.ended,
        delivery.queued,
        delivery.queue_full,
        resident("self", "VmHWM").unwrap(),
    );
    assert_eq!(sink.shutdown(Duration::ZERO).unwrap_err().undelivered(), Some(delivery.ended));
}

pub(crate) fn with_lifecycle() {
    ten_million("with starts and ends", |_| true);
}

/// Nothing says that a call is over, so this runs into the limit on open spans.
pub(crate) fn with_progress_alone() {
    ten_million("of progress alone", workload::is_transition);
}

fn ten_million(what: &str, keep: fn(&Event) -> bool) {
    let receiver = Receiver::start(Duration::ZERO, Duration::ZERO);
    let sink = ours(&receiver);
    let mut events = (0..).flat_map(workload::run).filter(keep);
    let each_million = [(); 10].map(|()| {
        events.by_ref().take(1_000_000).for_each(|event| sink.record(event));
        format!("{:.0}", resident("self", "VmRSS").unwrap())
    });
    let _ = sink.shutdown(Duration::from_secs(60));
    println!("\n## 10 million events {what}\n");
    let lost = sink.stats().spans_ended - receiver.spans() as u64;
    println!("MiB after each million: {}. Spans lost: {lost}.", each_million.join(", "));
}
