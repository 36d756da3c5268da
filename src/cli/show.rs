//! `phasetrace show`.

use super::args::ShowArgs;
use super::{Console, Exit};
use crate::library::needs;
use crate::read::Needs;
use crate::report::Waterfall;

pub(super) fn run(args: &ShowArgs, console: &Console) -> Result<(), Exit> {
    let (filter, run) = (args.source.filter()?, args.run.as_deref());
    if run.is_none() && (args.source.jaeger.is_some() || args.source.tempo.is_some()) {
        return Err(Exit::usage("--run is needed with --jaeger or --tempo"));
    }
    let needs = Needs { is_drawn: true, ..needs(&filter, None) };
    let source = args.source.read(&filter, needs, run, console)?;
    let waterfall = match run {
        Some(id) => Waterfall::of_id(&source, &filter, id).map_err(Exit::failure)?,
        None => Waterfall::of_all(&source, &filter),
    };
    let waterfall = if args.unfold { waterfall.unfolded() } else { waterfall };
    console.answer(&waterfall, args.format)?;
    args.source.input.check_strict(source.account())
}
