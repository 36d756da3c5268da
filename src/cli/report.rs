//! `phasetrace report`.

use super::args::ReportArgs;
use super::{Console, Exit};
use crate::library::needs;
use crate::report::analysis::ReportQuery;
use crate::report::render::Format;
use crate::report::{Gate, Report};

pub(super) fn run(args: &ReportArgs, console: &Console) -> Result<(), Exit> {
    let filter = args.source.filter_if_gate(!args.budget.is_empty())?;
    let source = args.source.read(&filter, needs(&filter, args.by.as_deref()), None, console)?;
    let query = ReportQuery {
        filter,
        by: args.by.clone(),
        has_charts: args.format == Format::Html,
        has_samples: false,
    };
    let mut report = Report::of(&source, &query);
    args.budget.iter().for_each(|budget| report.check(budget));
    console.answer(&report, args.format)?;
    if !args.budget.is_empty() {
        pass_gate(&report)?;
    }
    args.source.input.check_strict(source.account())
}

fn pass_gate(report: &Report) -> Result<(), Exit> {
    let gate = report.gate();
    let rows = report.budgets.iter().filter(|row| row.gate == gate);
    let reasons = rows.map(|row| format!("the budget {row}")).collect::<Vec<_>>().join("; ");
    match gate {
        Gate::Passed => Ok(()),
        Gate::Failed => Err(Exit::gate(reasons)),
        _ if reasons.is_empty() => Err(Exit::failure("budgets cannot pass on a partial report")),
        _ => Err(Exit::failure(reasons)),
    }
}
