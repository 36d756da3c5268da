//! `phasetrace compare`.

use super::args::CompareArgs;
use super::{Console, Exit};
use crate::library::{Source, needs};
use crate::read::Account;
use crate::report::analysis::ReportQuery;
use crate::report::{Comparison, Filter, Gate, Report};

const USAGE: &str = "give two files or folders, or one source with --by, --base and --new";

pub(super) fn run(args: &CompareArgs, console: &Console) -> Result<(), Exit> {
    let filter = args.source.filter_if_gate(args.fail_on_regression)?;
    let mut accounts = Vec::new();
    let [base, new] = match (&args.by, &args.base, &args.new) {
        (Some(key), Some(base), Some(new)) => {
            two_groups(args, &filter, key, [base, new], &mut accounts, console)?
        }
        _ => two_inputs(args, &filter, &mut accounts, console)?,
    };

    let comparison = Comparison::new(&base, &new, args.threshold);
    console.answer(&comparison, args.format)?;
    match comparison.gate() {
        Gate::Failed if args.fail_on_regression => {
            let worse = comparison.changes.iter().filter(|it| it.verdict().is_regression());
            let worse: Vec<_> =
                worse.map(|it| format!("{} ({})", it.id.name(), it.verdict().as_str())).collect();
            Err(Exit::gate(format_args!("regressed: {}", worse.join(", "))))
        }
        Gate::Undecided if args.fail_on_regression => {
            Err(Exit::failure(match comparison.caveats.partial[..] {
                [] => "the gate cannot pass, as no row is in enough runs to be judged",
                _ => "the gate cannot pass on partial data",
            }))
        }
        _ => accounts.iter().try_for_each(|account| args.source.input.check_strict(account)),
    }
}

fn two_inputs(
    args: &CompareArgs,
    filter: &Filter,
    accounts: &mut Vec<Account>,
    console: &Console,
) -> Result<[Report; 2], Exit> {
    let [base, new] = &args.source.input.files[..] else { return Err(Exit::usage(USAGE)) };
    let [base, new] = [base, new].map(|path| {
        let mut args = args.source.clone();
        args.input.files = vec![path.clone()];
        let source = args.read(filter, needs(filter, None).with_traits(), None, console)?;
        accounts.push(source.account().clone());
        let mut report = side(&source, filter.clone());
        for why in &mut report.caveats.warnings {
            *why = format!("{}: {why}", path.display());
        }
        Ok(report)
    });
    Ok([base?, new?])
}

fn two_groups(
    args: &CompareArgs,
    filter: &Filter,
    key: &str,
    values: [&String; 2],
    accounts: &mut Vec<Account>,
    console: &Console,
) -> Result<[Report; 2], Exit> {
    if values[0] == values[1] {
        return Err(Exit::usage("--base and --new are the same value"));
    }
    let source = args.source.read(filter, needs(filter, Some(key)).with_traits(), None, console)?;
    accounts.push(source.account().clone());
    let [base, new] = values.map(|value| {
        let mut filter = filter.clone();
        filter.values.remove(key);
        let report = side(&source, filter.matching(key, value));
        match report.caveats.warnings.first().filter(|_| report.rows.0.is_empty()) {
            Some(why) => Err(Exit::failure(why)),
            None => Ok(report),
        }
    });
    Ok([base?, new?])
}

fn side(source: &Source, filter: Filter) -> Report {
    Report::of(source, &ReportQuery { filter, has_samples: true, ..ReportQuery::default() })
}
