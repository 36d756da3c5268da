//! A real Jaeger for one test, started through `scripts/jaeger`.

use std::io::{Read, Seek, Write};
use std::net::{TcpListener, TcpStream};
use std::process::{Child, Command, Stdio};
use std::sync::{Mutex, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

const SCRIPT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/scripts/jaeger");
const PATIENCE: Duration = Duration::from_secs(60);

/// One starts at a time, so that the binary is built once and no two are given the same port.
static STARTING: Mutex<()> = Mutex::new(());

/// An empty Jaeger on free loopback ports. It is killed when dropped.
pub(crate) struct Jaeger {
    process: Child,
    otlp_grpc: u16,
    otlp_http: u16,
    query: u16,
}

impl Jaeger {
    pub(crate) fn start() -> Self {
        let _turn = STARTING.lock().unwrap_or_else(PoisonError::into_inner);
        // A first build takes minutes, which must not count against the start.
        let built = Command::new(SCRIPT).stdout(Stdio::null()).status().unwrap();
        assert!(built.success(), "{SCRIPT} could not provide Jaeger");

        let [otlp_grpc, otlp_http, query_grpc, query] = free_ports();
        let mut log = tempfile::tempfile().unwrap();
        let process = Command::new(SCRIPT)
            .arg("run")
            .env("OTLP_GRPC_PORT", otlp_grpc.to_string())
            .env("OTLP_HTTP_PORT", otlp_http.to_string())
            .env("QUERY_GRPC_PORT", query_grpc.to_string())
            .env("QUERY_HTTP_PORT", query.to_string())
            .stdout(log.try_clone().unwrap())
            .stderr(log.try_clone().unwrap())
            .spawn()
            .unwrap();
        let mut jaeger = Self { process, otlp_grpc, otlp_http, query };

        let began = Instant::now();
        while !jaeger.is_ready() {
            if jaeger.process.try_wait().unwrap().is_some() || began.elapsed() > PATIENCE {
                let mut text = String::new();
                log.rewind().and_then(|()| log.read_to_string(&mut text)).unwrap();
                panic!("Jaeger did not start:\n{text}");
            }
            thread::sleep(Duration::from_millis(25));
        }
        jaeger
    }

    pub(crate) fn process_id(&self) -> u32 {
        self.process.id()
    }

    /// The base URL for OTLP over HTTP, without `/v1/traces`.
    pub(crate) fn otlp_http_url(&self) -> String {
        url(self.otlp_http)
    }

    pub(crate) fn otlp_grpc_url(&self) -> String {
        url(self.otlp_grpc)
    }

    /// The base URL of the query API.
    pub(crate) fn query_url(&self) -> String {
        url(self.query)
    }

    /// Asks by hand rather than with a blocking client, which an async test could not use.
    fn is_ready(&self) -> bool {
        let connect = |port| TcpStream::connect(("127.0.0.1", port));
        let mut status = [0; 12];
        let answered = connect(self.query).and_then(|mut stream| {
            stream.set_read_timeout(Some(PATIENCE))?;
            stream.write_all(b"GET /api/v3/services HTTP/1.0\r\n\r\n")?;
            stream.read_exact(&mut status)
        });
        let receiving =
            [self.otlp_grpc, self.otlp_http].into_iter().all(|port| connect(port).is_ok());
        answered.is_ok() && status.ends_with(b"200") && receiving
    }
}

impl Drop for Jaeger {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

fn free_ports() -> [u16; 4] {
    let listeners = [(); 4].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
    listeners.map(|listener| listener.local_addr().unwrap().port())
}

fn url(port: u16) -> String {
    format!("http://127.0.0.1:{port}")
}
