//! Takes in the bodies of requests, within one budget of memory for all of them.

use std::io::Read;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::time::Duration;

use flate2::read::MultiGzDecoder;
use http_body_util::BodyExt;
use hyper::body::{Body as _, Incoming};

use super::reply::Refusal;

/// Of one body, before and after it is unpacked.
pub(super) const MAX_BYTES: usize = 64 << 20;

/// Of all bodies together. The second is for those that are still small, so that large and slow
/// requests cannot shut them out.
const BUDGET_BYTES: [usize; 2] = [80 << 20, 96 << 20];
const SMALL_BYTES: usize = 1 << 20;

/// What a request counts for besides its body.
const REQUEST_BYTES: usize = 16 << 10;

const TIME_TO_SEND: Duration = Duration::from_secs(60);

#[derive(Default)]
pub(super) struct Budget {
    bytes: Arc<AtomicUsize>,
    begun: AtomicU64,
}

/// It gives its part of the budget back when it is dropped.
pub(super) struct Body {
    pub(super) bytes: Vec<u8>,
    charged: usize,
    budget: Arc<AtomicUsize>,
}

impl Budget {
    /// How many requests there have been.
    pub(super) fn begun(&self) -> u64 {
        self.begun.load(Relaxed)
    }

    pub(super) fn is_in_use(&self) -> bool {
        self.bytes.load(Relaxed) > 0
    }

    /// `framing` is how many of its bytes do not count towards the limit.
    pub(super) async fn receive(
        &self,
        incoming: &mut Incoming,
        framing: usize,
    ) -> Result<Body, Refusal> {
        self.begun.fetch_add(1, Relaxed);
        let mut body = Body { bytes: Vec::new(), charged: 0, budget: Arc::clone(&self.bytes) };
        body.charge(REQUEST_BYTES)?;
        let receive = async {
            loop {
                // With a `Content-Length`, that is known before the first byte.
                let to_come = usize::try_from(incoming.size_hint().lower()).unwrap_or(usize::MAX);
                if body.bytes.len().saturating_add(to_come) > MAX_BYTES + framing {
                    return Err(Refusal::TooLarge);
                }
                // Memory that is reserved and not yet written to costs nothing.
                body.bytes.reserve(to_come);
                let Some(frame) = incoming.frame().await else { return Ok(body) };
                let frame = frame
                    .map_err(|error| Refusal::Malformed(format!("the body is broken: {error}")))?;
                if let Some(data) = frame.data_ref() {
                    body.charge(data.len())?;
                    body.bytes.extend_from_slice(data);
                }
            }
        };
        tokio::time::timeout(TIME_TO_SEND, receive).await.unwrap_or(Err(Refusal::Slow))
    }
}

impl Body {
    fn charge(&mut self, bytes: usize) -> Result<(), Refusal> {
        self.charged += bytes;
        let all = self.budget.fetch_add(bytes, Relaxed) + bytes;
        if all > BUDGET_BYTES[usize::from(self.charged <= SMALL_BYTES)] {
            Err(Refusal::Busy)
        } else {
            Ok(())
        }
    }
}

impl Drop for Body {
    fn drop(&mut self) {
        self.budget.fetch_sub(self.charged, Relaxed);
    }
}

/// Reads and drops the rest of a request that is refused. Many senders look at the reply only once
/// they have sent everything, and would take a closed connection for a reason to try again.
pub(super) async fn discard(mut incoming: Incoming) {
    let discard = async { while let Some(Ok(_)) = incoming.frame().await {} };
    let _ = tokio::time::timeout(TIME_TO_SEND / 6, discard).await;
}

pub(super) fn gunzip(packed: &[u8]) -> Result<Vec<u8>, Refusal> {
    let mut plain = Vec::new();
    match MultiGzDecoder::new(packed).take(MAX_BYTES as u64 + 1).read_to_end(&mut plain) {
        Ok(bytes) if bytes > MAX_BYTES => Err(Refusal::TooLarge),
        Ok(_) => Ok(plain),
        Err(error) => Err(Refusal::Malformed(format!("the body is not valid gzip: {error}"))),
    }
}
