//! entelix's retry layer, with each try traced.

use entelix_core::NamedLayer;
use entelix_core::tools::RetryToolLayer;
use tower::Layer;

use super::{ToolLayer, ToolService};
use crate::Sink;

impl Sink {
    /// Use this in place of `retry`, which hides every error but the last from the layers around it.
    /// Each try is then a call, whether [`tool_layer`](Self::tool_layer) comes before or after.
    pub fn retry_layer(&self, retry: RetryToolLayer) -> RetryLayer {
        RetryLayer { retry, tracing: self.tool_layer() }
    }
}

/// A `RetryToolLayer` whose tries are traced. Made by [`Sink::retry_layer`].
#[derive(Clone, Debug)]
pub struct RetryLayer {
    retry: RetryToolLayer,
    tracing: ToolLayer,
}

impl NamedLayer for RetryLayer {
    fn layer_name(&self) -> &'static str {
        self.retry.layer_name()
    }
}

impl<S> Layer<S> for RetryLayer
where
    RetryToolLayer: Layer<ToolService<S>>,
{
    type Service = <RetryToolLayer as Layer<ToolService<S>>>::Service;

    fn layer(&self, inner: S) -> Self::Service {
        self.retry.layer(self.tracing.layer(inner))
    }
}
