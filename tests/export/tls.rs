//! TLS, with a private authority and client certificates.

use std::sync::Arc;

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use tempfile::TempDir;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::crypto::aws_lc_rs;
use tokio_rustls::rustls::server::WebPkiClientVerifier;
use tokio_rustls::rustls::{RootCertStore, ServerConfig};

use crate::host::{CLOSE_TIMEOUT, each_protocol, first, run_process};
use crate::receiver::{Behaviour, Receiver};

const CERTIFICATE: &str = "OTEL_EXPORTER_OTLP_CERTIFICATE";
const CLIENT_CERTIFICATE: &str = "OTEL_EXPORTER_OTLP_CLIENT_CERTIFICATE";
const CLIENT_KEY: &str = "OTEL_EXPORTER_OTLP_CLIENT_KEY";
/// Stands in for the system's roots.
const SYSTEM_ROOTS: &str = "SSL_CERT_FILE";

/// A receiver that demands a client certificate, and the files that a client needs for it.
struct Secured {
    receiver: Receiver,
    url: String,
    authority: String,
    certificate: String,
    key: String,
    _directory: TempDir,
}

fn authority(name: &str) -> CertifiedIssuer<'static, KeyPair> {
    let mut params = CertificateParams::default();
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    params.distinguished_name.push(DnType::CommonName, name);
    CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap()
}

fn secured() -> Secured {
    let authority = authority("authority");
    let issue = |name: &str| {
        let key = KeyPair::generate().unwrap();
        let params = CertificateParams::new([name.into()]).unwrap();
        (params.signed_by(&key, &authority).unwrap(), key)
    };
    let (server, server_key) = issue("127.0.0.1");
    let (client, client_key) = issue("client");

    let provider = Arc::new(aws_lc_rs::default_provider());
    let mut roots = RootCertStore::empty();
    roots.add(authority.der().clone()).unwrap();
    let clients = WebPkiClientVerifier::builder_with_provider(roots.into(), provider.clone());
    let mut config = ServerConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_client_cert_verifier(clients.build().unwrap())
        .with_single_cert(
            vec![server.der().clone()],
            server_key.serialize_der().try_into().unwrap(),
        )
        .unwrap();
    config.alpn_protocols = vec![b"h2".into(), b"http/1.1".into()];
    let receiver = Receiver::down();
    receiver.listen(Some(TlsAcceptor::from(Arc::new(config))));

    let directory = TempDir::new().unwrap();
    let save = |name, pem: String| {
        let path = directory.path().join(name);
        std::fs::write(&path, pem).unwrap();
        path.to_str().unwrap().to_owned()
    };
    Secured {
        url: receiver.url().replace("http:", "https:"),
        receiver,
        authority: save("authority.pem", authority.pem()),
        certificate: save("client.pem", client.pem()),
        key: save("client.key", client_key.serialize_pem()),
        _directory: directory,
    }
}

#[test]
fn the_authority_may_be_named_or_among_the_systems() {
    each_protocol(|protocol| {
        for roots in [CERTIFICATE, SYSTEM_ROOTS] {
            let tls = secured();
            let variables = [
                (roots, &*tls.authority),
                (CLIENT_CERTIFICATE, &tls.certificate),
                (CLIENT_KEY, &tls.key),
            ];
            let output = run_process(&tls.url, protocol, &variables);
            assert_eq!(tls.receiver.accepted(), first(10), "{output}");
        }
    });
}

#[test]
fn an_untrusted_receiver_is_sent_nothing() {
    each_protocol(|protocol| {
        let (tls, stranger) = (secured(), secured());
        let variables = [(CERTIFICATE, &*stranger.authority), (CLOSE_TIMEOUT, "1500")];
        let output = run_process(&tls.url, protocol, &variables);
        assert!(
            output.contains("last failure: cannot connect: invalid peer certificate"),
            "{output}"
        );
        assert!(tls.receiver.requests().is_empty());
    });
}

#[test]
fn a_key_of_another_certificate_is_an_error_at_the_start() {
    each_protocol(|protocol| {
        let (tls, stranger) = (secured(), secured());
        let variables = [
            (CERTIFICATE, &*tls.authority),
            (CLIENT_CERTIFICATE, &tls.certificate),
            (CLIENT_KEY, &stranger.key),
        ];
        let output = run_process(&tls.url, protocol, &variables);
        assert!(
            output.contains(&format!("cannot start: {CLIENT_CERTIFICATE} and {CLIENT_KEY}")),
            "{output}"
        );
    });
}

#[test]
fn plain_http_needs_no_system_roots() {
    each_protocol(|protocol| {
        let receiver = Receiver::start(Behaviour::Accept);
        let empty = tempfile::NamedTempFile::new().unwrap();
        let output = run_process(
            &receiver.url(),
            protocol,
            &[(SYSTEM_ROOTS, empty.path().to_str().unwrap())],
        );
        assert_eq!(receiver.accepted(), first(10), "{output}");
    });
}
