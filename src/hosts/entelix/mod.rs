#![doc = include_str!("../../../docs/entelix.md")]

mod dispatch;
mod ending;
mod events;
mod layer;
mod watch;

pub use self::dispatch::{phase_context, phases};
pub use self::layer::{ToolLayer, ToolService};
pub use self::watch::Watched;
use crate::Sink;
use crate::timeline::RunFacts;

fn run_facts(sink: &Sink, run_id: &str) -> Option<RunFacts> {
    let run_id = sink.engine().policy.name(run_id.to_owned());
    sink.engine().inspect(|timeline| timeline.run_facts(&run_id))
}
