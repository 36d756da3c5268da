//! `phasetrace top`.

use std::io::{self, IsTerminal};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, SystemTime};

use super::args::{InputArgs, TopArgs, TopFormat};
use super::follow::Follow;
use super::inputs::Inputs;
use super::pairing::pair_into;
use super::screen::Screen;
use super::{Console, Exit, live, signals};
use crate::read::replay::{ArrivalClock, Unopened, Window, merge};
use crate::record::journal::{has_journal, read_open};
use crate::report::render::{open_table, write_open_json};
use crate::util::clock::unix_nanos;
use crate::util::printable::printable;
use crate::{OpenWork, Sink};

const REFRESH: Duration = Duration::from_millis(500);

/// The title, the headings, and a line for trouble.
const MARGIN: usize = 3;

enum TopSource<'a> {
    Journal(&'a Path),
    /// The sink that pairs its events.
    Log(Sink),
}

impl TopSource<'_> {
    /// The oldest of what is open, and what could not be read.
    fn look(&self, limit: usize, console: &Console) -> (Vec<OpenWork>, Vec<String>) {
        match self {
            Self::Journal(folder) => {
                let (mut open, unread) = read_open(folder, limit);
                for OpenWork { run_id, tool, phase, model, progress, .. } in &mut open {
                    for text in [run_id, tool, phase, model, progress].into_iter().flatten() {
                        *text = console.scrubber().text(text).into_owned();
                    }
                }
                (
                    open,
                    unread.iter().map(|(path, why)| format!("{}: {why}", path.display())).collect(),
                )
            }
            Self::Log(sink) => {
                // A log says when things happened, however long ago it was written.
                let now = unix_nanos(SystemTime::now());
                (
                    sink.open_work_at(limit, |open| now.saturating_sub(open.last_activity)),
                    Vec::new(),
                )
            }
        }
    }
}

pub(super) fn run(args: &TopArgs, console: &Console) -> Result<(), Exit> {
    let is_live = !args.once && args.format == TopFormat::Table && io::stdout().is_terminal();
    let source = match args.path.is_dir() {
        true if has_only_other_files(&args.path) => {
            console.warning(format_args!(
                "{} has no journal. To read a log, name its file",
                args.path.display()
            ));
            TopSource::Journal(&args.path)
        }
        true => TopSource::Journal(&args.path),
        false => TopSource::Log(read_log(args, is_live, console)?),
    };
    if is_live {
        return refresh(&source, &args.path, console)
            .map_err(|error| Exit::io("the terminal", &error));
    }
    let (open, trouble) = source.look(usize::MAX, console);
    console.print(|out| match args.format {
        TopFormat::Json => write_open_json(&open, out),
        TopFormat::Table => {
            write!(out, "{}", open_table(&open).styled(console.is_styled()).width(console.width()))
        }
    })?;
    if trouble.is_empty() { Ok(()) } else { Err(Exit::failure(trouble.join("; "))) }
}

fn has_only_other_files(folder: &Path) -> bool {
    !has_journal(folder) && folder.read_dir().is_ok_and(|mut entries| entries.next().is_some())
}

/// Reads all of it, or else follows it on another thread.
fn read_log(args: &TopArgs, is_live: bool, console: &Console) -> Result<Sink, Exit> {
    let sink =
        Sink::builder().scrubbing(args.secrets.scrubbing()).build_for_top().map_err(Exit::usage)?;
    if !is_live {
        let input = InputArgs {
            files: vec![args.path.clone()],
            strict: false,
            secrets: args.secrets.clone(),
        };
        let inputs = Inputs::check(&input, console)?;
        pair_into(&sink, |take| inputs.read_events(&|| false, take))?.check_not_empty()?;
        return Ok(sink);
    }
    let log =
        Follow::open(args.path.clone()).map_err(|error| Exit::io(args.path.display(), &error))?;
    let pairing = sink.clone();
    let follow = move || {
        let mut next = live::batches(|| Ok(log), &ArrivalClock::new(), || false);
        let window = Window::new(std::iter::from_fn(move || next().ok()?));
        pair_into(&pairing, |take| {
            merge(vec![Unopened { start: None, open: Box::new(|| window) }], take)
        });
    };
    std::thread::Builder::new().spawn(follow).map_err(Exit::failure)?;
    Ok(sink)
}

fn refresh(source: &TopSource<'_>, path: &Path, console: &Console) -> io::Result<()> {
    let signalled = Arc::new(AtomicBool::new(false));
    let flag = Arc::clone(&signalled);
    signals::on_stop(move || flag.store(true, Ordering::Relaxed))?;
    let screen = Screen::enter()?;
    while !signalled.load(Ordering::Relaxed) {
        let height = console.height().unwrap_or(24);
        let room = height.saturating_sub(MARGIN).max(1);
        let (mut open, trouble) = source.look(room + 1, console);
        let which = if open.len() > room { format!("the {room} oldest") } else { "all".to_owned() };
        open.truncate(room);

        let title = format!("Open in {}: {which}. Press q to leave.", path.display());
        let notes = [title].into_iter().chain(trouble.into_iter().take(1));
        let notes: Vec<_> = notes.map(|note| printable(&note).into_owned()).collect();
        let table =
            open_table(&open).styled(console.is_styled()).width(console.width()).to_string();
        screen.draw(notes.iter().map(String::as_str).chain(table.lines()).take(height))?;
        if screen.wait(REFRESH)? {
            break;
        }
    }
    Ok(())
}
