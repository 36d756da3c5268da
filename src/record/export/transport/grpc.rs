//! OTLP over gRPC.

use std::error::Error;
use std::time::Duration;

use bytes::{Buf, BufMut, Bytes};
use http::uri::PathAndQuery;
use opentelemetry_proto::tonic::collector::trace::v1::ExportTraceServiceResponse;
use parking_lot::Mutex;
use prost::Message;
use tonic::codec::{Codec, CompressionEncoding, DecodeBuf, Decoder, EncodeBuf, Encoder};
use tonic::metadata::MetadataMap;
use tonic::transport::{self, Certificate, Channel, ClientTlsConfig, Endpoint, Identity};
use tonic::{Code, ConnectError, Request, Status};
use tonic_types::StatusExt;

use super::reply::complains_of_size;
use super::{Reply, ReplyKind};
use crate::record::export::config::{Signal, Target};
use crate::util::http::{USER_AGENT, causes, shown};

pub(super) struct Grpc {
    endpoint: Endpoint,
    channel: Mutex<Channel>,
    method: PathAndQuery,
    metadata: MetadataMap,
    gzip: bool,
    timeout: Duration,
}

impl Grpc {
    /// The channel's tasks run on the runtime that is current.
    pub(super) fn new(target: &Target) -> Result<Self, transport::Error> {
        let mut endpoint =
            Endpoint::from_shared(shown(&target.endpoint.url))?.user_agent(USER_AGENT)?;
        if let Some(tls) = &target.tls {
            let mut config = match &tls.roots {
                Some(roots) => ClientTlsConfig::new().ca_certificate(Certificate::from_pem(roots)),
                None => ClientTlsConfig::new().with_native_roots(),
            };
            if let Some(identity) = &tls.identity {
                config = config.identity(Identity::from_pem(&identity.certificates, &identity.key));
            }
            // The channel's own task shakes hands, and would outlive a request that gave up.
            endpoint = endpoint.tls_config(config.timeout(target.timeout))?;
        }
        let method = match target.signal {
            Signal::Traces => "/opentelemetry.proto.collector.trace.v1.TraceService/Export",
            Signal::Metrics => "/opentelemetry.proto.collector.metrics.v1.MetricsService/Export",
        };
        Ok(Self {
            channel: Mutex::new(endpoint.connect_lazy()),
            endpoint,
            method: PathAndQuery::from_static(method),
            metadata: MetadataMap::from_headers(target.headers.clone()),
            gzip: target.gzip,
            timeout: target.timeout,
        })
    }

    pub(super) async fn send(&self, message: Bytes) -> Reply {
        let reply = match tokio::time::timeout(self.timeout, self.call(message)).await {
            Ok(Ok(response)) => {
                return match ExportTraceServiceResponse::decode(response) {
                    Ok(response) => Reply::accepted_in_protobuf(response),
                    Err(_) => Reply::new(ReplyKind::Unsupported, "gRPC Ok, but not an OTLP answer"),
                };
            }
            // Only a status made on our side has a source.
            Ok(Err(status)) if status.source().is_none() => return interpret(&status),
            Ok(Err(status)) => Reply::network_error(
                &status,
                causes(&status).any(|cause| cause.is::<ConnectError>()),
            ),
            Err(_) => Reply::timed_out(self.timeout),
        };
        // A channel would go on using a connection that has silently died.
        let fresh = self.endpoint.connect_lazy();
        let _stale = std::mem::replace(&mut *self.channel.lock(), fresh);
        reply
    }

    async fn call(&self, message: Bytes) -> Result<Bytes, Status> {
        let mut client = tonic::client::Grpc::new(self.channel.lock().clone());
        if self.gzip {
            client = client
                .send_compressed(CompressionEncoding::Gzip)
                .accept_compressed(CompressionEncoding::Gzip);
        }
        client.ready().await.map_err(|error| Status::from_error(error.into()))?;
        let request = Request::from_parts(self.metadata.clone(), Default::default(), message);
        Ok(client.unary(request, self.method.clone(), Verbatim).await?.into_inner())
    }
}

fn interpret(status: &Status) -> Reply {
    let retry_info = status.get_details_retry_info();
    let after = retry_info.as_ref().and_then(|info| info.retry_delay);
    let kind = match status.code() {
        Code::ResourceExhausted if retry_info.is_some() => {
            ReplyKind::Retry { after, in_doubt: false }
        }
        Code::ResourceExhausted | Code::OutOfRange if complains_of_size(status.message()) => {
            ReplyKind::TooLarge
        }
        // How tonic reports a proxy that answers in plain HTTP.
        Code::Unknown if status.message().ends_with("HTTP status code 413") => ReplyKind::TooLarge,
        Code::Unavailable | Code::Aborted | Code::OutOfRange => {
            ReplyKind::Retry { after, in_doubt: false }
        }
        Code::Cancelled | Code::DeadlineExceeded | Code::DataLoss => {
            ReplyKind::Retry { after, in_doubt: true }
        }
        Code::Unimplemented => ReplyKind::Unsupported,
        Code::InvalidArgument => ReplyKind::Refused,
        _ => ReplyKind::Declined,
    };
    Reply::with_status(kind, format!("gRPC {:?}", status.code()), status.message())
}

/// A codec for messages that are encoded already.
struct Verbatim;

impl Codec for Verbatim {
    type Encode = Bytes;
    type Decode = Bytes;
    type Encoder = Self;
    type Decoder = Self;

    fn encoder(&mut self) -> Self {
        Self
    }

    fn decoder(&mut self) -> Self {
        Self
    }
}

impl Encoder for Verbatim {
    type Item = Bytes;
    type Error = Status;

    fn encode(&mut self, message: Bytes, buffer: &mut EncodeBuf<'_>) -> Result<(), Status> {
        buffer.put_slice(&message);
        Ok(())
    }
}

impl Decoder for Verbatim {
    type Item = Bytes;
    type Error = Status;

    fn decode(&mut self, buffer: &mut DecodeBuf<'_>) -> Result<Option<Bytes>, Status> {
        Ok(Some(buffer.copy_to_bytes(buffer.remaining())))
    }
}
