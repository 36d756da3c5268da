//! Hosts in processes of their own, and what a receiver has had from them.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use std::time::{Duration, SystemTime};

use phasetrace::Sink;
use serde_json::{Value, json};

use crate::support::command::{Feed, Ran, clean, phasetrace};
use crate::support::receiver::Receiver;
use crate::support::{Trace, eventually, script};

const SEED: &str = "HOST_SEED";

/// A host that runs [`busy`] until it is killed. The journal is turned on by its variable alone.
pub(crate) fn busy_host(journal: &Path, receiver: &Receiver, seed: u64) -> Command {
    let mut host = clean(std::env::current_exe().unwrap());
    host.args(["--exact", "journal::host::busy", "--ignored", "--nocapture", "--quiet"]);
    host.env(SEED, seed.to_string()).env("PHASETRACE_JOURNAL", journal);
    host.env("OTEL_EXPORTER_OTLP_ENDPOINT", receiver.url());
    host
}

/// Prints `opened` or `ended`, a span's id and the time, just after each happens.
#[test]
#[ignore = "not a test, but the body of `busy_host`"]
fn busy() {
    let Ok(seed) = std::env::var(SEED) else { return };
    let sink = Sink::from_env().unwrap();
    let say = |what: &str, traceparent: &str| {
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap().as_micros();
        println!("{what} {} {now}", &traceparent[36..52]);
    };
    let opened = |traceparent: Option<String>| traceparent.inspect(|it| say("opened", it)).unwrap();
    let work = |thread: u64| {
        let mut random = fastrand::Rng::with_seed(seed.parse::<u64>().unwrap() * 8 + thread);
        for number in 0.. {
            let run = sink.run(format!("run-{seed}-{thread}-{number}"));
            let of_run = opened(run.traceparent());
            for _ in 0..random.u32(1..20) {
                let call = run.call("fetch");
                let of_call = opened(call.traceparent());
                let phase = call.phase("download");
                let of_phase = opened(phase.traceparent());
                phase.progress(json!({"done": number}));
                // Each thread is four times slower than the last.
                std::thread::sleep(Duration::from_micros(random.u64(..4_000 << (2 * thread))));
                phase.complete();
                say("ended", &of_phase);
                call.complete();
                say("ended", &of_call);
            }
            run.complete();
            say("ended", &of_run);
        }
    };
    std::thread::scope(|scope| (0..4).for_each(|thread| drop(scope.spawn(move || work(thread)))));
}

/// `phasetrace export` on a pipe, with a journal.
pub(crate) struct Export(pub(crate) Child);

impl Export {
    pub(crate) fn start(journal: &Path, receiver: &Receiver, flags: &[&str]) -> Self {
        let mut export = phasetrace(&["export", "--endpoint", &receiver.url(), "--journal"]);
        Self(export.arg(journal).args(flags).spawn().unwrap())
    }

    pub(crate) fn play(&mut self, events: &str) {
        self.0.stdin.as_mut().unwrap().write_all(script::json_lines(events).as_bytes()).unwrap();
    }

    /// Closes its input, and waits for it to end.
    pub(crate) fn finish(self) -> Ran {
        self.0.wait_with_output().unwrap().into()
    }

    pub(crate) fn kill(mut self) {
        self.0.kill().unwrap();
        self.0.wait().unwrap();
    }
}

/// Plays `events`, and kills the process once its journal shows that `open` things are open.
pub(crate) fn crash(journal: &Path, events: &str, open: usize) {
    let mut export = Export::start(journal, &Receiver::down(), &["--service", "crashed"]);
    export.play(events);
    wait_for_open(journal, open);
    export.kill();
}

/// The rows of `top`, once there are so many and they have stayed for a few turns of the journal.
pub(crate) fn wait_for_open(journal: &Path, count: usize) -> Value {
    eventually(|| {
        let ran = phasetrace(&["top", "--once", "--format", "json"]).arg(journal).run();
        let open = serde_json::from_str::<Value>(&ran.out).ok()?["open"].take();
        let rows = open.as_array()?;
        (rows.len() == count && rows.iter().all(|row| row["quiet_ms"].as_f64() > Some(200.0)))
            .then_some(open)
    })
}

pub(crate) fn recover(journal: &Path, receiver: &Receiver) -> Ran {
    phasetrace(&["recover", "--endpoint", &receiver.url()]).arg(journal).run()
}

pub(crate) fn files(journal: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<_> = journal.read_dir().unwrap().map(|it| it.unwrap().path()).collect();
    paths.sort();
    paths
}

/// The spans that it has accepted, with any repeats.
pub(crate) fn arrived(receiver: &Receiver) -> Trace {
    let accepted = receiver.requests().into_iter().filter(|request| request.accepted);
    let json = accepted.map(|request| serde_json::to_string(&request.traces).unwrap());
    Trace::from_otlp_json(&json.collect::<String>())
}
