//! Standard output for results; standard error for messages and the progress bar.

use std::fmt::{self, Display, Write as _};
use std::io::{self, BufWriter, ErrorKind, IsTerminal, Write};
use std::sync::{Arc, LazyLock, OnceLock};
use std::time::Duration;

use anstream::{AutoStream, ColorChoice};
use anstyle::{AnsiColor, Style};
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use terminal_size::{Height, Width, terminal_size_of};
use tracing::field::Field;
use tracing::{Event, Level, Subscriber};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};

use super::Exit;
use super::messages::Messages;
use crate::pairing::scrub::Scrubber;
use crate::report::render::{Answer, Format, Look, WIDTH};
use crate::util::printable::printable;
use crate::{Anomaly, Scrubbing};

const ERROR: Style = AnsiColor::Red.on_default().bold();
const WARNING: Style = AnsiColor::Yellow.on_default().bold();

#[derive(Clone)]
pub(super) struct Console {
    /// Hidden until there is work to measure.
    bar: ProgressBar,
    is_quiet: bool,
    scrubber: Arc<LazyScrubber>,
    /// Set once a message must never make its caller wait.
    detached: Arc<OnceLock<Messages>>,
}

/// Compiling the rules takes some milliseconds, which a command with nothing to scrub can save.
type LazyScrubber = LazyLock<Arc<Scrubber>, Box<dyn FnOnce() -> Arc<Scrubber> + Send>>;

pub(super) fn set_color(choice: clap::ColorChoice) {
    match choice {
        clap::ColorChoice::Auto => {}
        clap::ColorChoice::Always => ColorChoice::Always.write_global(),
        clap::ColorChoice::Never => ColorChoice::Never.write_global(),
    }
}

impl Console {
    /// A quiet one gives only results and errors.
    pub(super) fn new(is_quiet: bool, scrubbing: Scrubbing) -> Self {
        // The patterns were checked with the other flags.
        let compile = || Arc::new(Scrubber::new(scrubbing).unwrap_or_default());
        let scrubber = Arc::new(LazyScrubber::new(Box::new(compile)));
        Self { bar: ProgressBar::hidden(), is_quiet, scrubber, detached: Arc::default() }
    }

    pub(super) fn scrubber(&self) -> Arc<Scrubber> {
        Arc::clone(&self.scrubber)
    }

    /// From now on no message waits for standard error, which a host may never read.
    pub(super) fn detach(&self) {
        self.detached.get_or_init(Messages::start);
    }

    /// Gives the messages that are on their way this long to be written.
    pub(super) fn flush(&self, timeout: Duration) {
        self.detached.get().inspect(|messages| messages.flush(timeout));
    }

    /// What standard output can show.
    pub(super) fn look(&self) -> Look {
        look_of(terminal_size_of(io::stdout()), AutoStream::choice(&io::stdout()))
    }

    /// Prints an answer on standard error, where standard output is another program's.
    #[cfg(unix)]
    pub(super) fn aside(&self, answer: &dyn Answer) {
        let look = look_of(terminal_size_of(io::stderr()), AutoStream::choice(&io::stderr()));
        if !self.is_quiet {
            // With standard error gone, there is nobody to tell.
            let _ = writeln!(anstream::stderr(), "\n{}", crate::report::Table { answer, look });
        }
    }

    /// The lines of the terminal, if results go to one.
    pub(super) fn height(&self) -> Option<usize> {
        terminal_size_of(io::stdout()).map(|(_, lines)| lines.0.into())
    }

    pub(super) fn answer(&self, answer: &dyn Answer, format: Format) -> Result<(), Exit> {
        self.print(|out| format.write(answer, self.look(), out))?;
        // The answer has its caveats, but nobody may be looking at it.
        if format != Format::Table || !io::stdout().is_terminal() {
            answer.caveats().warnings.iter().for_each(|warning| self.warning(warning));
            for reason in &answer.caveats().partial {
                self.warning(format_args!("the report may be partial: {reason}"));
            }
        }
        Ok(())
    }

    /// Writes a result. A reader that stops early, as `head` does, is no failure.
    pub(super) fn print(
        &self,
        write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> Result<(), Exit> {
        self.clear_progress();
        let mut out = BufWriter::new(anstream::stdout().lock());
        match write(&mut out).and_then(|()| out.flush()) {
            Err(error) if error.kind() != ErrorKind::BrokenPipe => {
                Err(Exit::io("standard output", &error))
            }
            _ => Ok(()),
        }
    }

    pub(super) fn error(&self, message: impl Display) {
        Self { is_quiet: false, ..self.clone() }.say(ERROR, "error: ", message);
    }

    pub(super) fn warning(&self, message: impl Display) {
        self.say(WARNING, "warning: ", message);
    }

    pub(super) fn line(&self, message: impl Display) {
        self.say(Style::new(), "", message);
    }

    /// Says what only a person needs to hear.
    pub(super) fn remark(&self, message: impl Display) {
        if io::stderr().is_terminal() {
            self.line(message);
        }
    }

    /// Says what the sink had to drop or repair.
    pub(super) fn anomalies(&self, counts: impl Iterator<Item = (Anomaly, u64)>) {
        for (anomaly, count) in counts {
            self.warning(format_args!("{count} × {anomaly}: {}", anomaly.meaning()));
        }
    }

    fn say(&self, style: Style, label: &str, message: impl Display) {
        if self.is_quiet {
            return;
        }
        let message = message.to_string();
        let line = format!("{style}{label}{style:#}{}\n", printable(&self.scrubber.text(&message)));
        match self.detached.get() {
            Some(messages) => messages.send(line),
            // With standard error gone, there is nobody to tell.
            None => drop(self.bar.suspend(|| anstream::stderr().write_all(line.as_bytes()))),
        }
    }

    /// Starts the progress bar, with an indicatif `template`. It shows only on a terminal.
    pub(super) fn progress(&self, template: &str) -> ProgressBar {
        if let Ok(style) = ProgressStyle::with_template(template)
            && !self.is_quiet
        {
            self.bar.reset();
            self.bar.set_style(style.progress_chars("━╸─"));
            self.bar.set_draw_target(ProgressDrawTarget::stderr());
        }
        self.bar.clone()
    }

    pub(super) fn clear_progress(&self) {
        self.bar.finish_and_clear();
    }

    /// Prints the library's warnings under `target` as they come.
    pub(super) fn relay_warnings(&self, target: &'static str) {
        let relay = self.clone().with_filter(Targets::new().with_target(target, Level::WARN));
        // This is the process's only subscriber, and it is set once.
        let _ = tracing::subscriber::set_global_default(tracing_subscriber::registry().with(relay));
    }
}

fn look_of(terminal: Option<(Width, Height)>, colors: ColorChoice) -> Look {
    let set = std::env::var("COLUMNS").ok().and_then(|columns| columns.parse().ok());
    let of_terminal = terminal.map(|(columns, _)| columns.0.into());
    Look {
        width: set.filter(|&columns| columns > 0).or(of_terminal).unwrap_or(WIDTH),
        is_styled: colors != ColorChoice::Never,
    }
}

impl<S: Subscriber> Layer<S> for Console {
    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        let mut message = String::new();
        event.record(&mut |field: &Field, value: &dyn fmt::Debug| {
            if field.name() == "message" {
                let _ = write!(message, "{value:?}");
            }
        });
        self.warning(message);
    }
}
