//! The exporter needs no runtime, and blocking on it is safe in any.

use tokio::runtime::Builder;

use crate::host::{AMPLE, BRIEF, Host, each_protocol, first, to};
use crate::receiver::{Behaviour, Receiver, eventually};

/// Runs `work` with no runtime, then inside a current-thread and a multi-thread one.
fn in_each_runtime(work: impl Fn()) {
    work();
    for mut builder in [Builder::new_current_thread(), Builder::new_multi_thread()] {
        builder.enable_all().build().unwrap().block_on(async { work() });
    }
}

#[test]
fn a_whole_life_fits_inside_any_runtime() {
    each_protocol(|protocol| {
        let receiver = Receiver::start(Behaviour::Accept);
        in_each_runtime(|| {
            let host = Host::new(to(&receiver, protocol));
            host.end_spans(5);
            host.exporter.flush(AMPLE).unwrap();
            host.end_spans(5);
            host.provider.shutdown_with_timeout(AMPLE).unwrap();
        });
        assert_eq!(
            receiver.accepted(),
            first(10).into_iter().flat_map(|n| [n; 3]).collect::<Vec<_>>()
        );
    });
}

#[test]
fn a_failed_build_does_not_panic_inside_a_runtime() {
    let receiver = Receiver::down();
    in_each_runtime(|| {
        let error = to(&receiver, Default::default()).header("a", "\n").build().unwrap_err();
        assert_eq!(error.to_string(), "header: number 1 has an invalid value");
    });
}

#[test]
fn shutdown_with_a_silent_receiver_returns_by_its_deadline_with_the_count() {
    each_protocol(|protocol| {
        let receiver = Receiver::start(Behaviour::Hang);
        in_each_runtime(|| {
            let seen = receiver.requests().len();
            let host = Host::new(to(&receiver, protocol));
            host.end_spans(7);
            eventually(|| receiver.requests().len() > seen);

            // Had it waited for the request to time out, that would be the last failure.
            let error = host.provider.shutdown_with_timeout(BRIEF).unwrap_err().to_string();
            assert!(
                error.contains("7 spans were not delivered") && !error.contains("last failure"),
                "{error}"
            );
            assert_eq!(host.delivery().unconfirmed, 7);
        });
    });
}
