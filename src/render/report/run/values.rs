//! Tables of values and verdicts: that of all tests, and that of one.

use super::entries::{Attempt, Entry};
use super::gpu::Energy;
use crate::judge::compare::{Evidence, Row, Verdict};
use crate::judge::jobs::Share;
use crate::model::{Better, Metric};
use crate::render::report::address::address;
use crate::render::report::table::{Cell, Role, Table};
use crate::support::quantity;

const ROWS_AT_FIRST: usize = 50;
/// Rows come in this order of their worst badge, and the others last.
const WORST_FIRST: [&str; 10] = [
    "failed",
    "invalid",
    "out_of_bounds",
    "regressed",
    "lost",
    "hung",
    "inconclusive",
    "missing",
    "improved",
    "new",
];
const FIRST_HARMLESS: usize = WORST_FIRST.len() - 2;

/// The cells of one metric.
#[derive(Default)]
struct Line {
    metric: Cell,
    verdict: Option<Verdict>,
    base: Cell,
    value: Cell,
    change: Cell,
    interval: Cell,
    notes: String,
    /// The value with its unit and direction, for a job's note.
    measured: Option<Metric>,
}

fn number(value: f64, unit: Option<&str>) -> Cell {
    let metric = Metric { unit: unit.map(str::to_owned), ..Metric::new("", value) };
    Cell::Number(
        quantity(value, unit.unwrap_or_default()),
        value / metric.units_per_second().unwrap_or(1.0),
    )
}

impl Line {
    fn of_metric(metric: &Metric) -> Self {
        let value = number(metric.value.as_f64(), metric.unit.as_deref());
        let measured = Some(Metric {
            unit: metric.unit.clone(),
            better: metric.stated_direction(),
            ..Metric::new(&metric.name, metric.value)
        });
        Self { metric: metric.name.clone().into(), value, measured, ..Self::default() }
    }

    fn of_row(row: &Row) -> Self {
        let [_, _, metric, _, _, _, interval, notes] = row.cells();
        let [base, value] = [row.base, row.new]
            .map(|it| it.map_or(Cell::Empty, |it| number(it, row.unit.as_deref())));
        let change =
            |share: f64| Cell::Change(share, (share > 0.0) == (row.better == Better::Lower));
        // The state says that it failed, and it is not known to be slower.
        let verdict = Some(row.verdict).filter(|_| row.evidence != Some(Evidence::Failure));
        let change = row.change.map_or(Cell::Empty, change);
        Self {
            metric: metric.into(),
            verdict,
            base,
            value,
            change,
            interval: interval.into(),
            measured: Some(Metric {
                unit: row.unit.clone(),
                ..Metric::new(&row.metric, row.new.unwrap_or(f64::NAN)).better(row.better)
            }),
            notes,
        }
    }

    /// The verdicts, and then the attempt's metrics that have none.
    fn all(entry: &Entry, attempt: Option<&Attempt>) -> Vec<Self> {
        let metrics = attempt.into_iter().flat_map(|attempt| attempt.test.result.figures());
        let unjudged =
            metrics.filter(|metric| entry.verdict(metric).is_none() && !metric.is_of_profile());
        entry
            .verdicts
            .iter()
            .copied()
            .map(Self::of_row)
            .chain(unjudged.map(|it| Self::of_metric(&it)))
            .collect()
    }
}

/// The column that stays beside the name on a phone is the change, or else the value.
fn value_column(is_judged: bool) -> (&'static str, Role) {
    if is_judged { ("value", Role::Titled) } else { ("value", Role::Key) }
}

pub(super) fn of_all(entries: &[Entry]) -> Table {
    let mut rows = Vec::new();
    for entry in entries {
        let (attempt, badges) = (entry.attempts.first(), entry.badges());
        let mut lines = Line::all(entry, attempt);
        let reason = attempt.and_then(|it| it.test.result.reason.as_deref()?.lines().next());
        if lines.is_empty() || entry.state() == Some("failed") {
            let notes = lines.into_iter().next().map(|line| line.notes).unwrap_or_default();
            lines = vec![Line { notes: reason.map_or(notes, str::to_owned), ..Line::default() }];
        }
        let energy = attempt.and_then(|attempt| Energy::of(&attempt.test.result));
        for Line { metric, verdict, base, value, change, notes, measured, .. } in lines {
            let notes =
                if notes.is_empty() { reason.unwrap_or_default().to_owned() } else { notes };
            let verdict = verdict.map(Verdict::as_str);
            let rank =
                WORST_FIRST.iter().position(|word| badges.contains(word) || verdict == Some(word));
            // Regressions begin with the worst, and improvements with the best.
            let size = rank.and(change.key()).map_or(0.0, f64::abs);
            let cells = [
                Cell::view(&entry.name, &address("test", &entry.name)),
                entry.machine.filter(|_| entry.shows_machine).unwrap_or_default().to_owned().into(),
                Cell::badges(badges.iter().copied()),
                metric,
                base,
                value,
                change,
                Cell::badges(verdict),
                energy
                    .map_or(Cell::Empty, |energy| Cell::Number(energy.to_string(), energy.joules)),
                notes.into(),
            ];
            rows.push((rank.unwrap_or(usize::MAX), size, cells, entry, measured));
        }
    }
    rows.sort_by(|left, right| left.0.cmp(&right.0).then(right.1.total_cmp(&left.1)));
    let columns = [
        ("test", Role::Name),
        ("machine", Role::Text),
        ("state", Role::Text),
        ("metric", Role::Text),
        ("base", Role::Titled),
        value_column(entries.iter().any(|entry| !entry.verdicts.is_empty())),
        ("change", Role::Key),
        ("verdict", Role::Text),
        ("test's energy", Role::Titled),
        ("notes", Role::Notes),
    ];
    let (cells, about): (Vec<_>, Vec<_>) = rows
        .into_iter()
        .map(|(order, _, cells, entry, metric)| (cells, (order, entry, metric)))
        .unzip();
    let ranks = about.iter().map(|(order, entry, metric)| {
        let key = (entry.job.0, entry.machine, metric.as_ref().map(Metric::identity));
        // An improved rank does not hide a slower one.
        entry.job.1.map(|_| (key, Share::of((*order).min(FIRST_HARMLESS), metric.as_ref())))
    });
    let mut table = Table::of_jobs(columns, cells.into_iter().zip(ranks), ROWS_AT_FIRST);
    table.id = Some("results");
    table
}

/// The verdicts stand with the attempt that decides.
pub(super) fn of_attempt(entry: &Entry, attempt: Option<&Attempt>, is_deciding: bool) -> Table {
    let lines =
        if is_deciding { Line::all(entry, attempt) } else { Line::all(&Entry::default(), attempt) };
    let columns = [
        ("metric", Role::Name),
        ("base", Role::Titled),
        value_column(is_deciding && !entry.verdicts.is_empty()),
        ("change", Role::Key),
        ("verdict", Role::Text),
        ("95% interval", Role::Titled),
        ("notes", Role::Notes),
    ];
    let cells = |Line { metric, verdict, base, value, change, interval, notes, .. }| {
        [
            metric,
            base,
            value,
            change,
            Cell::badges(verdict.map(Verdict::as_str)),
            interval,
            Cell::from(notes),
        ]
    };
    Table::new(columns, lines.into_iter().map(cells), ROWS_AT_FIRST)
}
