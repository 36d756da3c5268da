//! The certificate variables.

use rustls_pki_types::pem::PemObject;
use rustls_pki_types::{CertificateDer, PrivateKeyDer};

use super::env::Variable;
use super::{ConfigError, Env, Signal};

/// PEM files, read and found to hold what they should. Not `Debug`: one is a private key.
pub(crate) struct Tls {
    /// The authorities to trust in place of the system's.
    pub(crate) roots: Option<Vec<u8>>,
    pub(crate) identity: Option<Identity>,
}

/// What the exporter proves itself with.
pub(crate) struct Identity {
    pub(crate) certificates: Vec<u8>,
    pub(crate) key: Vec<u8>,
    /// The variables that it came from.
    source: String,
}

impl Tls {
    pub(super) fn resolve(signal: Signal, env: &Env) -> Result<Self, ConfigError> {
        let roots = env.otlp(signal, "CERTIFICATE")?;
        let roots = roots.map(|path| read::<CertificateDer>(&path, "certificate")).transpose()?;
        let identity =
            match (env.otlp(signal, "CLIENT_CERTIFICATE")?, env.otlp(signal, "CLIENT_KEY")?) {
                (Some(certificates), Some(key)) => Some(Identity {
                    certificates: read::<CertificateDer>(&certificates, "certificate")?,
                    key: read::<PrivateKeyDer>(&key, "private key")?,
                    source: format!("{} and {}", certificates.name, key.name),
                }),
                (Some(alone), None) => {
                    return Err(alone.error("needs OTEL_EXPORTER_OTLP_CLIENT_KEY too"));
                }
                (None, Some(alone)) => {
                    return Err(alone.error("needs OTEL_EXPORTER_OTLP_CLIENT_CERTIFICATE too"));
                }
                (None, None) => None,
            };
        Ok(Self { roots, identity })
    }

    /// The variables to look at when a client cannot be built from this.
    pub(crate) fn suspects(&self) -> String {
        let roots = "OTEL_EXPORTER_OTLP_CERTIFICATE";
        match &self.identity {
            Some(identity) => format!("{}, or {roots}", identity.source),
            None => roots.into(),
        }
    }
}

/// Errors leave the path out, since a key is sometimes pasted where its path belongs.
fn read<T: PemObject>(path: &Variable, what: &str) -> Result<Vec<u8>, ConfigError> {
    let pem = std::fs::read(&path.value)
        .map_err(|error| path.error(format!("cannot read the file it names: {error}")))?;
    match T::pem_slice_iter(&pem).collect::<Result<Vec<_>, _>>() {
        Ok(found) if !found.is_empty() => Ok(pem),
        _ => Err(path.error(format!("the file it names is not a {what} in PEM form"))),
    }
}
