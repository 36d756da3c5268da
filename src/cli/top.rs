//! `phasetrace top`.

use std::io::{self, IsTerminal};
use std::path::Path;
use std::time::{Duration, SystemTime};

use super::args::TopArgs;
use super::inputs::Inputs;
use super::screen::Screen;
use super::signals::Stop;
use super::{Console, Exit};
use crate::read::Collector;
use crate::read::follow::Follow;
use crate::record::journal::{has_journal, read_open};
use crate::record::sink::replay::Replay;
use crate::report::Table;
use crate::report::render::{Format, OpenList};
use crate::report::select::Caveats;
use crate::util::clock::unix_nanos;
use crate::util::printable::printable;
use crate::{OpenWork, Sink};

const REFRESH: Duration = Duration::from_millis(500);

/// The title, the headings, and a line for trouble.
const MARGIN: usize = 3;

enum TopSource<'a> {
    Journal(&'a Path),
    /// The sink that pairs its events, and what could not be read of them.
    Log(Sink, Vec<String>),
}

impl TopSource<'_> {
    /// The oldest of what is open.
    fn look(&self, limit: usize, console: &Console) -> OpenList {
        let (open, partial) = match self {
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
            Self::Log(sink, partial) => {
                // A log says when things happened, however long ago it was written.
                let now = unix_nanos(SystemTime::now());
                (
                    sink.open_work_at(limit, |open| now.saturating_sub(open.last_activity)),
                    partial.clone(),
                )
            }
        };
        OpenList { open, caveats: Caveats { partial, ..Caveats::default() } }
    }
}

pub(super) fn run(args: &TopArgs, console: &Console) -> Result<(), Exit> {
    let is_live = !args.once && args.format == Format::Table && io::stdout().is_terminal();
    let source = match args.path.is_dir() {
        true if has_only_other_files(&args.path) => {
            console.warning(format_args!(
                "{} has no journal. To read a log, name its file",
                args.path.display()
            ));
            TopSource::Journal(&args.path)
        }
        true => TopSource::Journal(&args.path),
        false => read_log(args, is_live, console)?,
    };
    if is_live {
        return refresh(&source, &args.path, console)
            .map_err(|error| Exit::io("the terminal", &error));
    }
    let list = source.look(usize::MAX, console);
    console.answer(&list, args.format)?;
    match source {
        TopSource::Journal(_) if !list.caveats.partial.is_empty() => {
            Err(Exit::failure("a journal could not be read"))
        }
        _ => Ok(()),
    }
}

fn has_only_other_files(folder: &Path) -> bool {
    !has_journal(folder) && folder.read_dir().is_ok_and(|mut entries| entries.next().is_some())
}

/// Reads all of it, or else follows it on another thread.
fn read_log(args: &TopArgs, is_live: bool, console: &Console) -> Result<TopSource<'static>, Exit> {
    let sink =
        Sink::builder().scrubbing(args.secrets.scrubbing()).build_for_top().map_err(Exit::usage)?;
    if !is_live {
        let inputs = Inputs::check(std::slice::from_ref(&args.path), console)?;
        let partial = inputs.feed(Collector::of_events(), &sink, &Stop::default())?.partial();
        return Ok(TopSource::Log(sink, partial));
    }
    let log =
        Follow::open(args.path.clone()).map_err(|error| Exit::io(args.path.display(), &error))?;
    let pairing = sink.clone();
    let follow = move || {
        let replay = Replay(&pairing);
        let record = |event, now| replay.record(event, now);
        Collector::of_events().follow(|| Ok(log), replay.anomalies(), || false, |_, _| {}, record)
    };
    std::thread::Builder::new().spawn(follow).map_err(Exit::failure)?;
    Ok(TopSource::Log(sink, Vec::new()))
}

fn refresh(source: &TopSource<'_>, path: &Path, console: &Console) -> io::Result<()> {
    let (stop, screen) = (Stop::listen()?, Screen::enter()?);
    while !stop.is_asked() {
        let height = console.height().unwrap_or(24);
        let room = height.saturating_sub(MARGIN).max(1);
        let mut list = source.look(room + 1, console);
        let trouble = std::mem::take(&mut list.caveats.partial);
        let which =
            if list.open.len() > room { format!("the {room} oldest") } else { "all".to_owned() };
        list.open.truncate(room);

        let title = format!("Open in {}: {which}. Press q to leave.", path.display());
        let notes = [title].into_iter().chain(trouble.into_iter().take(1));
        let notes: Vec<_> = notes.map(|note| printable(&note).into_owned()).collect();
        let table = Table { answer: &list, look: console.look() }.to_string();
        screen.draw(notes.iter().map(String::as_str).chain(table.lines()).take(height))?;
        if screen.wait(REFRESH)? {
            break;
        }
    }
    Ok(())
}
