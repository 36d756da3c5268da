//! `phasetrace compare`.

use std::path::PathBuf;

use super::args::CompareArgs;
use super::output::print_answer;
use super::reading::ReadCounts;
use super::{Console, Exit};
use crate::report::{Comparison, Filter, Gate, Report, Tally};

const USAGE: &str = "give two files or folders, or one source with --by, --base and --new";

pub(super) fn run(args: &CompareArgs, console: &Console) -> Result<(), Exit> {
    let filter = args.source.filter_if_gate(args.fail_on_regression)?;
    let mut counts = Vec::new();
    let [base, new] = match (&args.by, &args.base, &args.new) {
        (Some(key), Some(base), Some(new)) => {
            two_groups(args, filter, key, [base, new], &mut counts, console)?
        }
        _ => two_inputs(args, &filter, &mut counts, console)?,
    };

    let comparison = Comparison::new(&base, &new, args.threshold);
    print_answer!(comparison, args.format, console)?;
    match comparison.gate() {
        Gate::Failed if args.fail_on_regression => {
            let worse = comparison.changes.iter().filter(|it| it.verdict.is_regression());
            let worse: Vec<_> =
                worse.map(|it| format!("{} ({})", it.name, it.verdict.as_str())).collect();
            Err(Exit::gate(format_args!("regressed: {}", worse.join(", "))))
        }
        Gate::Undecided if args.fail_on_regression => {
            Err(Exit::failure(match comparison.partial[..] {
                [] => "the gate cannot pass, as no row has enough spans to be judged",
                _ => "the gate cannot pass on partial data",
            }))
        }
        _ => counts.iter().try_for_each(ReadCounts::check_strict),
    }
}

fn two_inputs(
    args: &CompareArgs,
    filter: &Filter,
    counts: &mut Vec<ReadCounts>,
    console: &Console,
) -> Result<[Report; 2], Exit> {
    let [base, new] = &args.source.input.files[..] else { return Err(Exit::usage(USAGE)) };
    let mut read = |path: &PathBuf| {
        let (mut source, mut tally) = (args.source.clone(), Tally::new(filter.clone()));
        source.input.files = vec![path.clone()];
        counts.push(source.read(&mut tally, console)?);
        let report = tally.finish();
        for why in report.why_empty.iter().chain(&report.unmatched) {
            console.warning(format_args!("{}: {why}", path.display()));
        }
        Ok::<_, Exit>(report)
    };
    Ok([read(base)?, read(new)?])
}

fn two_groups(
    args: &CompareArgs,
    mut filter: Filter,
    key: &str,
    values: [&String; 2],
    counts: &mut Vec<ReadCounts>,
    console: &Console,
) -> Result<[Report; 2], Exit> {
    if values[0] == values[1] {
        return Err(Exit::usage("--base and --new are the same value"));
    }
    filter = values.into_iter().fold(filter, |filter, value| filter.matching(key, value));
    let mut tally = Tally::new(filter).group_by(key);
    counts.push(args.source.read(&mut tally, console)?);
    let Report { groups, why_empty, unmatched, .. } = tally.finish();

    let side = |value: &String| {
        let group = groups.iter().find(|group| group.value.as_ref() == Some(value));
        group.map(|group| group.report.clone()).ok_or_else(|| {
            let why = why_empty.as_ref().or(unmatched.first()).cloned();
            Exit::failure(why.unwrap_or_else(|| format!("nothing selected has {key} `{value}`")))
        })
    };
    let sides = [side(values[0])?, side(values[1])?];
    unmatched.iter().for_each(|why| console.warning(why));
    Ok(sides)
}
