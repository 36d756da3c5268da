//! Listens, and serves a bounded number of connections on a thread of its own.

use std::io::{self, ErrorKind};
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr, TcpListener, ToSocketAddrs};
use std::sync::Arc;
use std::time::{Duration, Instant};

use hyper::service::service_fn;
use hyper_util::rt::{TokioExecutor, TokioIo};
use hyper_util::server::conn::auto;
use parking_lot::Mutex;
use tokio::net::TcpStream;
use tokio::task::JoinHandle;

use super::Recording;
use super::body::Budget;
use super::exchange::Exchange;
use crate::record::export::survive_file_size_limit;

/// One more closes the connection that has been silent for longest.
const MAX_CONNECTIONS: usize = 512;
const MAX_STREAMS: u32 = 32;
const BUFFER_BYTES: usize = 64 << 10;

/// Each may hold one request, unpacked.
const MAX_WORKERS: usize = 4;

/// At the end, requests are waited for until none has been under way for this long.
const QUIET: Duration = Duration::from_millis(100);

/// Binds all that `host:port` means. `localhost` is both loopback addresses, as a sender may try either.
pub(crate) fn listen(address: &str) -> io::Result<Vec<TcpListener>> {
    let mut addresses: Vec<SocketAddr> = address.to_socket_addrs()?.collect();
    if address.starts_with("localhost:") {
        let port = addresses.first().map_or(0, SocketAddr::port);
        addresses = vec![(Ipv4Addr::LOCALHOST, port).into(), (Ipv6Addr::LOCALHOST, port).into()];
    }
    let mut listeners: Vec<TcpListener> = Vec::new();
    for mut address in addresses {
        // If any free port will do, all take the one that the first got.
        listeners
            .first()
            .map(TcpListener::local_addr)
            .transpose()?
            .inspect(|it| address.set_port(it.port()));
        match TcpListener::bind(address) {
            Ok(listener) => listeners.push(listener),
            // The machine may have no IPv6.
            Err(error) if !listeners.is_empty() && error.kind() != ErrorKind::AddrInUse => {}
            Err(error) => return Err(error),
        }
    }
    Ok(listeners)
}

pub(crate) struct Receiver {
    exchange: Arc<Exchange>,
}

/// A connection's task, and when its latest request began.
type Connection = (JoinHandle<()>, Arc<Mutex<Instant>>);

impl Receiver {
    /// It serves until the process ends.
    pub(crate) fn start(
        listeners: Vec<TcpListener>,
        recording: Arc<Recording>,
    ) -> io::Result<Self> {
        let is_loopback =
            listeners.iter().all(|it| it.local_addr().is_ok_and(|it| it.ip().is_loopback()));
        let exchange = Arc::new(Exchange { recording, budget: Budget::default(), is_loopback });
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .max_blocking_threads(std::thread::available_parallelism()?.get().min(MAX_WORKERS))
            .on_thread_start(survive_file_size_limit)
            .build()?;
        let connections = Arc::new(Mutex::default());
        for listener in listeners {
            let _entered = runtime.enter();
            listener.set_nonblocking(true)?;
            runtime.spawn(accept(
                listener.try_into()?,
                Arc::clone(&exchange),
                Arc::clone(&connections),
            ));
        }
        std::thread::Builder::new()
            .spawn(move || runtime.block_on(std::future::pending::<()>()))?;
        Ok(Self { exchange })
    }

    /// Waits up to `patience` for the requests that are under way. After that nothing more is written.
    pub(crate) fn finish(self, patience: Duration) {
        let (start, mut quiet_since) = (Instant::now(), Instant::now());
        let mut begun = self.exchange.budget.begun();
        while quiet_since.elapsed() < QUIET && start.elapsed() < patience {
            std::thread::sleep(QUIET / 10);
            let before = std::mem::replace(&mut begun, self.exchange.budget.begun());
            if begun != before || self.exchange.budget.is_in_use() {
                quiet_since = Instant::now();
            }
        }
        self.exchange.recording.close(patience);
    }
}

async fn accept(
    listener: tokio::net::TcpListener,
    exchange: Arc<Exchange>,
    connections: Arc<Mutex<Vec<Connection>>>,
) {
    loop {
        let accepted = listener.accept().await;
        // The usual cause of an error is that the process may open no more files.
        make_room(&mut connections.lock(), accepted.is_err());
        let Ok((stream, _)) = accepted else {
            tokio::time::sleep(Duration::from_millis(1)).await;
            continue;
        };
        let active = Arc::new(Mutex::new(Instant::now()));
        let task = tokio::spawn(serve(stream, Arc::clone(&exchange), Arc::clone(&active)));
        connections.lock().push((task, active));
    }
}

fn make_room(connections: &mut Vec<Connection>, is_full: bool) {
    connections.retain(|(task, _)| !task.is_finished());
    if is_full || connections.len() >= MAX_CONNECTIONS {
        let oldest = (0..connections.len()).min_by_key(|&index| *connections[index].1.lock());
        oldest.inspect(|&index| connections.swap_remove(index).0.abort());
    }
}

async fn serve(stream: TcpStream, exchange: Arc<Exchange>, active: Arc<Mutex<Instant>>) {
    let _ = stream.set_nodelay(true);
    let mut server = auto::Builder::new(TokioExecutor::new());
    server.http1().max_buf_size(BUFFER_BYTES).half_close(true);
    server.http2().max_concurrent_streams(MAX_STREAMS);
    let service = service_fn(|request| {
        *active.lock() = Instant::now();
        let exchange = Arc::clone(&exchange);
        async move { Ok::<_, io::Error>(exchange.answer(request).await) }
    });
    // A connection that breaks is its sender's to report.
    let _ = server.serve_connection(TokioIo::new(stream), service).await;
}
