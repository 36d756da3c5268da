//! A report by the values of a key: each row with its groups below each other.

use foldhash::HashMap;

use super::grid::{Cell, Column};
use super::rows;
use super::section::Section;
use super::text::{DOUBT, STRONG, short_duration};
use crate::report::analysis::{Kind, Report, Row, Standout};

pub(super) fn sections(report: &Report, key: &str, has_agents: bool) -> Vec<Section> {
    let mut groups = HashMap::<_, Vec<_>>::default();
    for (value, rows) in &report.groups {
        rows.0
            .iter()
            .for_each(|row| groups.entry(&row.id).or_default().push((value.as_deref(), row)));
    }
    let parts = |kind| {
        let all = report.rows.of(kind).iter();
        let parts =
            all.flat_map(|all| groups.get(&all.id).into_iter().flatten().map(move |it| (all, it)));
        parts.map(|(all, &(value, part))| (value, part, Standout::of(part, all)))
    };
    let standouts =
        Kind::ALL.into_iter().flat_map(parts).filter_map(|it| Some((it.0, it.1, it.2?)));
    let most = standouts.filter(|it| !it.1.is_wait).max_by(|a, b| a.2.added.total_cmp(&b.2.added));

    let kinds = Kind::ALL.into_iter().zip(["Agents", "Models", "Tools", "Phases"]);
    let grids = kinds.skip(usize::from(!has_agents)).map(|(kind, title)| {
        let columns =
            [rows::group_columns(kind), vec![Column::figure("against the rest", 6)]].concat();
        let (rows, weights) = parts(kind)
            .map(|(value, part, standout)| {
                let factor = standout.map(|it| Cell::new(times(it), DOUBT)).unwrap_or_default();
                let weight =
                    standout.map_or(0.0, |it| (it.mean - it.mean_of_rest) * part.measured as f64);
                ([rows::in_group(part, value), vec![factor]].concat(), weight)
            })
            .unzip();
        Section { weights, ..Section::grid(&format!("{title} by {key}"), columns, rows) }
    });
    let answer = match report.groups.iter().any(|group| group.0.is_some()) {
        true => answer(key, most),
        false => format!("Nothing has the key {key}, so all is in one group."),
    };
    [Section::note(answer, STRONG)].into_iter().chain(grids).collect()
}

fn times(Standout { mean, mean_of_rest, .. }: Standout) -> String {
    if mean_of_rest > 0.0 { format!("{:.1}×", mean / mean_of_rest) } else { "longer".to_owned() }
}

fn answer(key: &str, most: Option<(Option<&str>, &Row, Standout)>) -> String {
    let Some((value, row, standout)) = most else {
        return format!("No value of {key} takes much longer than the rest.");
    };
    let group = value.map_or(format!("Without {key}"), |value| format!("For {key}={value}"));
    let [mean, rest] = [standout.mean, standout.mean_of_rest].map(|it| short_duration(it as u64));
    format!("{group}, {} takes {mean} on average, against {rest} for the rest.", row.id.name())
}
