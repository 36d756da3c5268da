//! `phasetrace explain`.

use super::args::ExplainArgs;
use super::{Console, Exit};
use crate::library::needs;
use crate::read::Needs;
use crate::report::analysis::Explanation;
use crate::report::render::Format;

pub(super) fn run(args: &ExplainArgs, console: &Console) -> Result<(), Exit> {
    let (filter, run) = (args.source.filter()?, args.run.as_deref());
    let needs = Needs { has_arguments: true, ..needs(&filter, None) };
    let needs = if run.is_none() { needs.with_traits() } else { needs };
    // A backend may hold years of runs, so it is asked for the others only within a window.
    let only = run.filter(|_| args.source.since.is_none());
    let source = args.source.read(&filter, needs, only, console)?;
    let explanation = match run {
        Some(id) => Explanation::of_id(&source, &filter, id).map_err(Exit::failure)?,
        None => Explanation::of_all(&source, &filter, args.format == Format::Html),
    };
    console.answer(&explanation, args.format)?;
    args.source.input.check_strict(source.account())
}
