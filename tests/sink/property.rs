//! Whatever happens to events on their way, the trace is sound.

use phasetrace::Anomaly;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use crate::support::Traced;

/// Two runs, a sub-agent, a reused id, a call outside any run, and errors of every kind.
const EVENTS: &str = r#"run_start agent=a; tool_start c; c/a started@0; c/a running@4; c/a failed@9
    c/a started@9; c/b started@12; c/a completed@20; c/b completed@30; tool_end c duration_ms=31
    tool_start c; c/a started@1; run_start run_id=s parent_run_id=r; d/a started@0 run_id=s
    d/a completed@5 run_id=s; tool_error d run_id=s; run_end run_id=s; tool_error c duration_ms=50
    e/a started@2; f/a started@2; tool_error; tool_error run_id=r error=other; e/a completed@7
    t/a started@0 run_id=null; t/a completed@3 run_id=null; tool_error tool_use_id=t
    run_end outcome=interrupted; run_start; c/a started@0 tool_name=u; run_end error=broken"#;

/// How often an event comes, how far it slips, and whether it has a timestamp.
fn fates() -> impl Strategy<Value = Vec<(usize, Vec<usize>, bool)>> {
    let count = EVENTS.split([';', '\n']).count();
    (1..60_usize).prop_flat_map(move |disorder| {
        let copies = prop_oneof![1 => Just(0_usize), 4 => Just(1), 1 => 2..4_usize];
        prop::collection::vec((copies, prop::collection::vec(0..disorder, 3), any::<bool>()), count)
    })
}

proptest! {
    #![proptest_config(Config { cases: 200, rng_seed: RngSeed::Fixed(3), failure_persistence: None, ..Config::default() })]

    #[test]
    fn shuffled_duplicated_and_dropped_events_give_a_sound_trace(fates in fates(), all_stamped: bool) {
        let mut arrivals = Vec::new();
        for (place, (event, (copies, slips, stamped))) in EVENTS.split([';', '\n']).zip(fates).enumerate() {
            let event = if stamped || all_stamped { format!("{event} t={}", place * 5) } else { event.into() };
            arrivals.extend(slips[..copies].iter().map(|slip| (place + slip, event.clone())));
        }
        arrivals.sort();
        let traced = Traced::new();
        for (_, event) in &arrivals {
            traced.play(event);
        }

        // Ids are distinct, every parent resolves, and no end precedes its start.
        let trace = traced.finish();
        trace.assert_sound();
        let stats = traced.sink.stats();
        prop_assert_eq!((stats.events, stats.count(Anomaly::Panic)), (arrivals.len() as u64, 0));
        prop_assert_eq!((stats.spans_ended, stats.spans_open), (trace.spans.len() as u64, 0));
    }
}
