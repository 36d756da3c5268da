//! A host whose own TLS leaves it to rustls to choose ring.

use std::io::Read;
use std::net::TcpListener;
use std::time::Duration;

use phasetrace::Sink;
use phasetrace::event::RunStart;
use phasetrace::export::{Exporter, Protocol};
use rustls::crypto::CryptoProvider;

/// The first byte of a TLS handshake.
const HANDSHAKE: u8 = 0x16;

fn main() {
    for protocol in [Protocol::HttpProtobuf, Protocol::Grpc] {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let endpoint = format!("https://{}", listener.local_addr().unwrap());
        let exporter = Exporter::builder().endpoint(endpoint).protocol(protocol).build().unwrap();
        let sink = Sink::builder().exporter(exporter).build().unwrap();
        sink.run(RunStart::new("run")).complete();

        let mut first = [0];
        listener.accept().unwrap().0.read_exact(&mut first).unwrap();
        assert_eq!(first, [HANDSHAKE], "{protocol}");
        sink.shutdown(Duration::ZERO).unwrap_err();
    }
    assert!(CryptoProvider::get_default().is_none(), "the default is the host's to install");

    // This panics in a build that has two providers.
    #[allow(deprecated)]
    let _ = rustls::ClientConfig::builder();
    println!("A host with ring sets up its TLS beside ours.");
}
