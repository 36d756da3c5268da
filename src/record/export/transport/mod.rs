//! Makes one attempt at one request. Retrying is the worker's business.
//!
//! Both clients use the process's rustls provider if the host has installed one, and otherwise
//! name their own. So neither installs one, nor panics in a build that has several.

#[cfg(feature = "_grpc")]
mod grpc;
mod http;
mod json;
mod reply;
mod tls;

use std::error::Error;
use std::sync::Arc;

use bytes::Bytes;
use parking_lot::Mutex;
use tokio::runtime::Handle;

use super::config::{Signal, Target};
use super::{ConfigError, LineWriter, Protocol};
use crate::util::http::{Redactor, root_cause, shown};
pub(super) use reply::{Reply, ReplyKind};

/// Enough to hide the latency of a receiver in another region.
const MAX_IN_FLIGHT: usize = 8;

/// What proxies commonly allow a request, and readers of files a line.
const USUAL_LIMIT: usize = 1_000_000;

/// The way to one destination, for one signal.
pub(super) struct Transport {
    wire: Wire,
    signal: Signal,
    json: bool,
    request_limit: usize,
    destination: String,
    redactor: Redactor,
}

enum Wire {
    Http(http::Http),
    #[cfg(feature = "_grpc")]
    Grpc(Box<grpc::Grpc>),
    Lines(Arc<Mutex<Box<dyn LineWriter>>>),
}

impl Transport {
    /// A transport to be used on `runtime`.
    pub(super) fn network(
        target: &Target,
        request_limit: usize,
        runtime: &Handle,
    ) -> Result<Self, ConfigError> {
        let _entered = runtime.enter();
        let wire = match target.protocol {
            #[cfg(feature = "_grpc")]
            Protocol::Grpc => Wire::Grpc(Box::new(
                grpc::Grpc::new(target).map_err(|error| unusable(target, &error))?,
            )),
            _ => Wire::Http(http::Http::new(target).map_err(|error| unusable(target, &*error))?),
        };
        Ok(Self {
            wire,
            signal: target.signal,
            json: target.protocol == Protocol::HttpJson,
            request_limit,
            destination: shown(&target.endpoint.url),
            redactor: Redactor::new(&target.endpoint.url, &target.headers),
        })
    }

    pub(super) fn lines(
        writer: Box<dyn LineWriter>,
        destination: String,
        request_limit: usize,
    ) -> Self {
        Self {
            wire: Wire::Lines(Arc::new(Mutex::new(writer))),
            signal: Signal::Traces,
            json: true,
            request_limit,
            destination,
            redactor: Redactor::default(),
        }
    }

    /// Where requests go, as messages may show it.
    pub(super) fn destination(&self) -> &str {
        &self.destination
    }

    /// The size of request to aim for, in protobuf. As JSON it is about three times that.
    pub(super) fn batch_bytes(&self) -> usize {
        self.request_limit.min(if self.json { USUAL_LIMIT / 4 } else { USUAL_LIMIT })
    }

    /// How many requests may be under way at once.
    pub(super) fn max_in_flight(&self) -> usize {
        if self.writes_lines() { 1 } else { MAX_IN_FLIGHT }
    }

    pub(super) fn writes_lines(&self) -> bool {
        matches!(self.wire, Wire::Lines(_))
    }

    /// Sends a request given in protobuf. The reply holds no secret.
    pub(super) async fn send(&self, request: Bytes) -> Reply {
        let Reply { kind, detail } = match (self.body(request), &self.wire) {
            (Err(reply), _) => reply,
            (Ok(body), Wire::Http(http)) => http.send(body).await,
            #[cfg(feature = "_grpc")]
            (Ok(body), Wire::Grpc(grpc)) => grpc.send(body).await,
            (Ok(body), Wire::Lines(writer)) => write(Arc::clone(writer), body).await,
        };
        Reply::new(kind, self.redactor.excerpt(&detail))
    }

    fn body(&self, mut request: Bytes) -> Result<Bytes, Reply> {
        if self.json {
            request = json::transcode(self.signal, &request)
                .map_err(|error| Reply::new(ReplyKind::Refused, format!("cannot encode: {error}")))?
                .into();
        }
        let (bytes, limit) = (request.len(), self.request_limit);
        if bytes > limit {
            let detail = format!("a request of {bytes} bytes is over the limit of {limit}");
            return Err(Reply::new(ReplyKind::TooLarge, detail));
        }
        Ok(request)
    }
}

async fn write(writer: Arc<Mutex<Box<dyn LineWriter>>>, line: Bytes) -> Reply {
    // A pipe can block for ever, and the worker has to keep packing spans meanwhile.
    match tokio::task::spawn_blocking(move || writer.lock().write_line(&line)).await {
        Ok(Ok(())) => Reply::accepted(0, ""),
        Ok(Err(error)) => Reply::new(ReplyKind::Declined, format!("cannot write: {error}")),
        Err(_) => Reply::new(ReplyKind::Declined, "the writer panicked"),
    }
}

/// A client cannot be built. The rest of a target is checked already, so TLS is the likely cause.
fn unusable(target: &Target, error: &(dyn Error + 'static)) -> ConfigError {
    let cause = root_cause(error);
    match &target.tls {
        Some(tls) => ConfigError::new(tls.suspects(), format!("cannot set up TLS: {cause}")),
        None => ConfigError::new("endpoint", cause),
    }
}
