//! The journal under load, in a long outage, and while `top` reads it.

use std::path::Path;
use std::time::{Duration, Instant};

use phasetrace::Sink;
use phasetrace::event::ToolStart;
use phasetrace::export::Exporter;

use crate::memory::resident;
use crate::receiver::Receiver;
use crate::report::phasetrace;
use crate::workload::{self, SPANS_PER_RUN};

const PATIENCE: Duration = Duration::from_secs(600);

fn journaled(receiver: &Receiver, folder: &Path) -> Sink {
    let exporter = Exporter::builder().endpoint(&receiver.url).build().unwrap();
    Sink::builder().exporter(exporter).journal(folder).build().unwrap()
}

/// Records runs at so many spans a second.
fn paced(sink: &Sink, runs: std::ops::Range<usize>, rate: u32) {
    let start = Instant::now();
    for (done, run) in runs.enumerate() {
        let due = Duration::from_secs((done * SPANS_PER_RUN) as u64) / rate;
        std::thread::sleep(due.saturating_sub(start.elapsed()));
        workload::run(run).into_iter().for_each(|event| sink.record(event));
    }
}

pub(crate) fn steady() {
    let (receiver, folder) =
        (Receiver::start(Duration::ZERO, Duration::from_millis(20)), tempfile::tempdir().unwrap());
    let (sink, runs, start) =
        (journaled(&receiver, folder.path()), 200_000 / SPANS_PER_RUN, Instant::now());
    paced(&sink, 0..runs, 20_000);
    let (seconds, behind) = (start.elapsed().as_secs_f64(), sink.stats().delivery.unwrap().queued);
    sink.shutdown(PATIENCE).unwrap();
    println!("\n## The journal at 20,000 spans a second\n");
    println!(
        "{} spans in {seconds:.1} s, {behind} still on their way at the end, and {} lost.",
        runs * SPANS_PER_RUN,
        runs * SPANS_PER_RUN - receiver.spans()
    );
}

/// The spans of an hour at 2,000 a second, made 25 times as fast.
pub(crate) fn outage() {
    let (receiver, folder) = (Receiver::down(), tempfile::tempdir().unwrap());
    let (sink, runs) =
        (journaled(&receiver, folder.path()), (3_600 * 2_000_usize).div_ceil(6 * SPANS_PER_RUN));
    let memory = [0, 1, 2, 3, 4, 5].map(|part| {
        paced(&sink, part * runs..(part + 1) * runs, 50_000);
        format!("{:.0}", resident("self", "VmRSS").unwrap())
    });
    let bytes: u64 =
        folder.path().read_dir().unwrap().map(|it| it.unwrap().metadata().unwrap().len()).sum();
    receiver.come_up();
    sink.shutdown(PATIENCE).unwrap();
    let spans = 6 * runs * SPANS_PER_RUN;
    println!("\n## The journal in an outage of {spans} spans\n");
    println!(
        "MiB after each sixth: {}; {:.0} at the peak. On disk: {} MiB. Spans lost: {}.",
        memory.join(", "),
        resident("self", "VmHWM").unwrap(),
        bytes >> 20,
        spans - receiver.spans(),
    );
}

pub(crate) fn top() {
    let (receiver, folder) =
        (Receiver::start(Duration::ZERO, Duration::ZERO), tempfile::tempdir().unwrap());
    let sink = journaled(&receiver, folder.path());
    // With their run and the one at work, just within the limit on open spans.
    (0..99_990).for_each(|id| sink.record(ToolStart::new("stuck", id.to_string(), "fetch_page")));
    let top =
        || phasetrace(&["top", "--format", "json"]).arg(folder.path()).output().unwrap().stdout;
    while String::from_utf8(top()).unwrap().matches("fetch_page").count() < 99_990 {}

    println!(
        "\n## Recording beside 100,000 open spans\n\n| Meanwhile | p99 µs | Longest, ms |\n|---|--:|--:|"
    );
    let watchers: [(&str, &(dyn Fn() + Sync)); 3] = [
        ("nothing", &|| std::thread::sleep(Duration::from_millis(100))),
        ("`top`, without a pause", &|| drop(top())),
        ("`open_work`, without a pause", &|| drop(sink.open_work(100))),
    ];
    let mut runs = 0..;
    for (name, watch) in watchers {
        let (end, mut took) = (Instant::now() + Duration::from_secs(3), Vec::new());
        std::thread::scope(|scope| {
            scope.spawn(|| std::iter::repeat_with(watch).find(|()| Instant::now() > end));
            for run in runs.by_ref().take_while(|_| Instant::now() < end) {
                for event in workload::run(run) {
                    let start = Instant::now();
                    sink.record(event);
                    took.push(start.elapsed().as_secs_f64());
                }
                std::thread::sleep(Duration::from_millis(2));
            }
        });
        took.sort_by(f64::total_cmp);
        println!(
            "| {name} | {:.0} | {:.1} |",
            took[took.len() * 99 / 100] * 1e6,
            took[took.len() - 1] * 1e3
        );
    }
    sink.shutdown(PATIENCE).unwrap();
}
