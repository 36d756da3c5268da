//! The signals that ask a command to finish. SIGHUP is left alone, so that `nohup` works.

use std::io;

/// From now on, calls `handler` on a thread of its own for each of them.
pub(super) fn on_stop(handler: impl Fn() + Send + 'static) -> io::Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_io().build()?;
    let (mut interrupt, mut terminate) = runtime.block_on(async {
        #[cfg(unix)]
        {
            use tokio::signal::unix::{SignalKind, signal};
            io::Result::Ok((signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?))
        }
        #[cfg(windows)]
        {
            use tokio::signal::windows::{ctrl_break, ctrl_c};
            io::Result::Ok((ctrl_c()?, ctrl_break()?))
        }
    })?;
    let listen = async move {
        loop {
            tokio::select! {
                Some(()) = interrupt.recv() => handler(),
                Some(()) = terminate.recv() => handler(),
                else => break,
            }
        }
    };
    std::thread::Builder::new().spawn(move || runtime.block_on(listen)).map(drop)
}
