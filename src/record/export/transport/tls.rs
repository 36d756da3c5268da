//! The TLS settings of the HTTP client.
//!
//! Left to itself, reqwest can fall back only on aws-lc-rs, and panics in a build without it.

use std::error::Error;
use std::sync::Arc;

use rustls::crypto::CryptoProvider;
#[cfg(feature = "otlp")]
use rustls::crypto::aws_lc_rs as built_in;
#[cfg(not(feature = "otlp"))]
use rustls::crypto::ring as built_in;
use rustls::{ClientConfig, RootCertStore};
use rustls_pki_types::pem::PemObject;
use rustls_pki_types::{CertificateDer, PrivateKeyDer};
use rustls_platform_verifier::BuilderVerifierExt;

use crate::record::export::config::Tls;

/// `tls` is `None` for a plain endpoint.
pub(super) fn client_config(tls: Option<&Tls>) -> Result<ClientConfig, Box<dyn Error>> {
    #[allow(deprecated, reason = "rustls discourages ring, but the host has chosen it")]
    let provider = (CryptoProvider::get_default().cloned())
        .unwrap_or_else(|| Arc::new(built_in::default_provider()));
    let config =
        ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions()?;
    let Some(Tls { roots, identity }) = tls else {
        // Loading the system's roots fails on a machine that has none.
        return Ok(config.with_root_certificates(RootCertStore::empty()).with_no_client_auth());
    };
    let config = match roots {
        Some(pem) => {
            let mut roots = RootCertStore::empty();
            for certificate in CertificateDer::pem_slice_iter(pem) {
                roots.add(certificate?)?;
            }
            config.with_root_certificates(roots)
        }
        None => config.with_platform_verifier()?,
    };
    let mut config = match identity {
        Some(identity) => config.with_client_auth_cert(
            CertificateDer::pem_slice_iter(&identity.certificates).collect::<Result<_, _>>()?,
            PrivateKeyDer::from_pem_slice(&identity.key)?,
        )?,
        None => config.with_no_client_auth(),
    };
    config.alpn_protocols = vec![b"http/1.1".into()];
    Ok(config)
}
