//! `phasetrace runs`.

use super::args::RunsArgs;
use super::{Console, Exit};
use crate::library::needs;
use crate::report::render::Format;
use crate::report::{RunList, RunQuery};

/// The lines of a screen that is not known, and those of it that are no run.
const SCREEN: usize = 24;
const MARGIN: usize = 4;

const PAGE: usize = 1_000;

pub(super) fn run(args: &RunsArgs, console: &Console) -> Result<(), Exit> {
    // An error has a line of its own.
    let lines = console.height().unwrap_or(SCREEN).saturating_sub(MARGIN);
    let screenful = (lines / if args.failed { 2 } else { 1 }).max(1);
    let limit = args.slowest.or(args.limit).or(match args.format {
        Format::Table | Format::Markdown => Some(screenful),
        Format::Html => Some(PAGE),
        Format::Json | Format::Csv => None,
    });
    let query = limit.into_iter().fold(RunQuery::new(), RunQuery::limit);
    let query = if args.slowest.is_some() { query.slowest() } else { query };
    let query = if args.failed { query.failed() } else { query };

    let filter = args.source.filter()?;
    let source = args.source.read(&filter, needs(&filter, None), None, console)?;
    console
        .answer(&RunList::of(&source, &filter, query, args.format == Format::Html), args.format)?;
    args.source.input.check_strict(source.account())
}
