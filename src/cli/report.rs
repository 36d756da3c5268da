//! `phasetrace report`.

use super::args::{Format, ReportArgs};
use super::output::print_answer;
use super::{Console, Exit};
use crate::model::names::OTHER_NAME;
use crate::report::analysis::MAX_GROUPS;
use crate::report::{Gate, Report, Tally};

pub(super) fn run(args: &ReportArgs, console: &Console) -> Result<(), Exit> {
    let tally = Tally::new(args.source.filter_if_gate(!args.budget.is_empty())?);
    let tally = args.by.iter().fold(tally, Tally::group_by);
    let mut tally = if args.format == Format::Html { tally.with_charts() } else { tally };
    let counts = args.source.read(&mut tally, console)?;

    let mut report = tally.finish();
    args.budget.iter().for_each(|budget| report.check(budget));
    print_answer!(report, args.format, console)?;
    report.why_empty.iter().chain(&report.unmatched).for_each(|why| console.warning(why));
    if report.groups.iter().filter(|group| group.value.is_some()).count() > MAX_GROUPS {
        console.warning(format_args!(
            "values after the first {MAX_GROUPS} are grouped as `{OTHER_NAME}`"
        ));
    }
    if !args.budget.is_empty() {
        pass_gate(&report)?;
    }
    counts.check_strict()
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
