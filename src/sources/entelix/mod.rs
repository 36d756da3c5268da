#![doc = include_str!("../../../docs/entelix.md")]

mod approver;
mod dispatch;
mod ending;
mod events;
mod layer;
mod model_call;
mod model_layer;
mod retry;
mod traced_model;
mod watch;

pub use self::dispatch::{phase_context, phases};
pub use self::layer::{ToolLayer, ToolService};
pub use self::model_call::add_usage;
pub use self::model_layer::{ModelLayer, ModelService};
pub use self::retry::RetryLayer;
pub use self::traced_model::TracedModel;
pub use self::watch::Watched;
