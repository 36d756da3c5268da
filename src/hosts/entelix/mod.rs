#![doc = include_str!("../../../docs/entelix.md")]

mod dispatch;
mod ending;
mod events;
mod layer;
mod retry;
mod watch;

pub use self::dispatch::{phase_context, phases};
pub use self::layer::{ToolLayer, ToolService};
pub use self::retry::RetryLayer;
pub use self::watch::Watched;
