//! What the page keeps of each test of a history, and the table of all series.

use std::collections::HashMap;

use super::changes::{Changes, Marked, RETURNED};
use super::chart::{Chart, Figure, Timeline};
use crate::dataset::TestSeries;
use crate::judge::gate::Gate;
use crate::judge::history::{Course, Health, Judged, Kind, LATEST_RUNS};
use crate::judge::jobs::Share;
use crate::judge::stats::changes::FEWEST_VALUES;
use crate::model::{Metric, parameters};
use crate::render::report::address::address;
use crate::render::report::banner::day;
use crate::render::report::run::Entry;
use crate::render::report::table::{Cell, Role, Table};
use crate::render::scaling::{Point, Position};
use crate::support::{counted, quantity, spread, with_rank};

const ROWS_AT_FIRST: usize = 50;
const SPARKLINE_POINTS: usize = 25;
/// Rows come in this order of their worst badge, and the others last.
const WORST_FIRST: [&str; 8] =
    ["open", "failing", "lost", "hung", "suspect", "missing", "unmeasured", "flaky"];

pub(super) struct Test<'a> {
    /// With its rank.
    pub(super) name: String,
    pub(super) figures: Vec<Figure>,
    /// What the signs in its charts mean.
    pub(super) key: String,
    /// Each with how long it lasted, if it is a regression that has ended.
    pub(super) changes: Vec<(Marked<'a>, Option<String>)>,
    /// On how it runs, each with the badge that it explains.
    pub(super) remarks: Vec<(&'static str, String)>,
    pub(super) rows: Vec<Row>,
    /// Its name alone.
    pub(super) job: String,
    position: Position,
    rank: Option<u32>,
    /// The setups on which its latest run failed.
    failed_on: Vec<String>,
}

/// One series, or a test on one machine that has none.
#[derive(Default)]
pub(super) struct Row {
    pub(super) series: Option<usize>,
    pub(super) badges: Vec<&'static str>,
    pub(super) sparkline: Cell,
    /// Whether it has enough values to confirm a change.
    pub(super) is_long: bool,
    place: String,
    machine: Option<String>,
    /// With the latest value.
    metric: Option<Metric>,
    /// Whether that is of the test's latest run.
    is_current: bool,
    noise: Cell,
    /// Of the change that matters most.
    change: Cell,
    since: Cell,
    note: Cell,
    /// The series under which the failures of its test are kept.
    failures: usize,
}

fn remarks(course: &Course) -> impl Iterator<Item = (&'static str, String)> {
    let last = || day(course.context.time);
    let health = match course.health {
        _ if course.is_quarantined => Some(("quarantined", "It is not judged.".to_owned())),
        Health::Sound => None,
        Health::Flaky => Some(("flaky", "It fails now and then.".to_owned())),
        Health::Failing(LATEST_RUNS) => {
            Some(("failing", format!("It has failed in {LATEST_RUNS} or more runs in a row.")))
        }
        Health::Failing(runs) => {
            Some(("failing", format!("It has failed in {} in a row.", counted(runs as u64, "run"))))
        }
        Health::Stopped(_) => Some(("stopped", format!("It last ran on {}.", last()))),
    };
    let turns = counted(course.missed_turns.into(), "turn");
    let is_flaky = health.as_ref().is_some_and(|(word, _)| *word == "flaky");
    let failing = (is_flaky && course.has_just_failed)
        .then(|| ("failing", "Its latest run failed.".to_owned()));
    failing.into_iter().chain(health).chain(
        course
            .is_missing()
            .then(|| ("missing", format!("It has missed {turns} since {}.", last()))),
    )
}

/// A test's changes on one setup. A regression's row tells of its fix, so that has none.
fn changes_of<'a>(
    numbers: &TestSeries,
    course: &Course,
    changes: &Changes<'a>,
) -> Vec<(Marked<'a>, Option<String>)> {
    let failures = changes.of_series(numbers.start).iter();
    let failures = failures.filter(|marked| marked.change.kind == Kind::Failure);
    let mut all: Vec<_> = failures.map(|marked| (*marked, None)).collect();
    for Judged { series, .. } in &course.series {
        let own = changes.of_series(*series).iter().filter(|marked| marked.word != RETURNED);
        all.extend(own.map(|marked| (*marked, marked.change.duration())));
    }
    all
}

impl<'a> Test<'a> {
    /// Takes its series and its course on each setup.
    pub(super) fn of(
        setups: &[TestSeries],
        courses: &[Course],
        changes: &Changes<'a>,
        timeline: &Timeline,
        gate: &Gate,
    ) -> Self {
        let (subject, mut rows, mut all_remarks) = (courses[0].subject, Vec::new(), Vec::new());
        let mut own_changes = Vec::new();
        for (numbers, course) in setups.iter().zip(courses) {
            own_changes.extend(changes_of(numbers, course, changes));
            let place = course.context.setup();
            let blank = || Row {
                place: place.clone(),
                machine: course.context.machine.clone(),
                badges: remarks(course).map(|it| it.0).collect(),
                failures: numbers.start,
                ..Row::default()
            };
            rows.extend(course.series.iter().map(|judged| blank().with(course, judged, changes)));
            rows.extend(
                Some(blank()).filter(|row| course.series.is_empty() && !row.badges.is_empty()),
            );
            let start = if courses.len() > 1 { format!("{place}: ") } else { String::new() };
            all_remarks
                .extend(remarks(course).map(|(word, sentence)| (word, start.clone() + &sentence)));
        }
        let charts = Chart::all(courses, changes, timeline);
        let figure = |chart: &Chart| {
            chart.figure(gate.rule(subject.name, &chart.metric).headline == Some(true))
        };
        let failed =
            courses.iter().filter(|course| course.has_just_failed && !course.has_stopped());
        Self {
            name: with_rank(subject.name, subject.rank),
            job: subject.name.to_owned(),
            figures: charts.iter().map(figure).collect(),
            key: Chart::key(&charts),
            changes: own_changes,
            remarks: all_remarks,
            rows,
            position: Position::of(subject.name, &parameters::from_cell(subject.parameters)),
            rank: subject.rank,
            failed_on: failed.map(|course| course.context.setup()).collect(),
        }
    }

    /// Its current values and failures, for scaling charts.
    pub(super) fn points(&self) -> Vec<Point<'_>> {
        let Self { name: test, position, rank, .. } = self;
        let point = |machine, metric| Point { test, position, rank: *rank, machine, metric };
        let current = self.rows.iter().filter(|row| row.is_current);
        let values = current.map(|row| point(&row.place, row.metric.clone()));
        values.chain(self.failed_on.iter().map(|setup| point(setup, None))).collect()
    }

    /// Adds what only the run itself tells of the latest attempt on a machine.
    pub(super) fn mark(&mut self, entry: &Entry) {
        let is_own =
            |row: &&mut Row| row.machine.as_deref() == entry.machine || entry.machine.is_none();
        for row in self.rows.iter_mut().filter(is_own) {
            let is_judged = !["quarantined", "stopped"].iter().any(|it| row.badges.contains(it));
            for word in entry.latest_badges().filter(|_| is_judged) {
                let word = if ["failed", "invalid"].contains(&word) { "failing" } else { word };
                row.badges.extend(Some(word).filter(|word| !row.badges.contains(word)));
            }
        }
    }

    pub(super) fn has(&self, badge: &str) -> bool {
        self.rows.iter().any(|row| row.badges.contains(&badge))
    }
}

impl Row {
    fn with(mut self, course: &Course, judged: &Judged, changes: &Changes) -> Self {
        let trend = &judged.trend;
        let own = changes.of_series(judged.series);
        let largest = |word: &str| {
            let marked = own.iter().filter(|marked| marked.word == word);
            marked.max_by(|left, right| left.change.size().total_cmp(&right.change.size()))
        };
        let shown = largest("open").or(own.iter().rfind(|marked| marked.is_telling()));
        if let Some(Marked { word, .. }) = shown.filter(|it| !self.badges.contains(&it.word)) {
            self.badges.insert(0, word);
        }
        let more = [
            largest("suspect").map(|_| "suspect"),
            // A metric that is gone passes any gate.
            course.lacks(trend).then_some("unmeasured"),
            (course.is_unmeasured(trend) && !course.is_quarantined).then_some("stopped"),
            own.iter().any(|marked| marked.is_new).then_some("new"),
        ];
        let more =
            Vec::from_iter(more.into_iter().flatten().filter(|word| !self.badges.contains(word)));
        self.badges.extend(more);
        let (is_long, noise) = (trend.values.len() >= FEWEST_VALUES, judged.detection.noise);
        let since = shown.map(|marked| marked.change.since().unix_micros());
        let duration = shown.and_then(|marked| marked.change.duration());
        Self {
            series: Some(judged.series),
            sparkline: Cell::sparkline(&trend.outline(SPARKLINE_POINTS)),
            is_long,
            metric: Some(Metric {
                value: trend.values[trend.values.len() - 1].into(),
                ..trend.measure.with_value(f64::NAN)
            }),
            is_current: course.current(trend).is_some(),
            noise: if is_long { Cell::Number(spread(noise), noise) } else { Cell::Empty },
            change: shown.map_or(Cell::Empty, Marked::size),
            since: since.map_or(Cell::Empty, |time| Cell::Number(day(time), time as f64)),
            note: duration.map_or(Cell::Empty, |duration| format!("lasted {duration}").into()),
            ..self
        }
    }
}

/// The address of one metric's chart in a test's view.
pub(super) fn chart_address(test: &str, metric: &str) -> String {
    format!("{}&{}", address("test", test), address("metric", metric))
}

/// Also returns the number of each series' row.
pub(super) fn series_table(tests: &[Test], shows_machine: bool) -> (Table, HashMap<usize, usize>) {
    let mut rows =
        Vec::from_iter(tests.iter().flat_map(|test| test.rows.iter().map(move |row| (test, row))));
    let urgency =
        |row: &Row| WORST_FIRST.iter().position(|it| row.badges.contains(it)).unwrap_or(usize::MAX);
    rows.sort_by_cached_key(|(test, row)| (urgency(row), crate::support::natural(&test.name)));
    let mut numbers = HashMap::new();
    for (number, (_, row)) in rows.iter().enumerate() {
        numbers.entry(row.failures).or_insert(number);
        numbers.extend(row.series.map(|series| (series, number)));
    }
    let cells = |(test, row): (&Test, &Row)| {
        let latest = |metric: &Metric| {
            let (value, unit) = (metric.value.as_f64(), metric.unit.as_deref().unwrap_or_default());
            Cell::Number(quantity(value, unit), value / metric.units_per_second().unwrap_or(1.0))
        };
        let machine = if shows_machine {
            format!("&{}", address("machine", &row.place))
        } else {
            String::new()
        };
        let address = match row.metric.as_ref().filter(|_| test.figures.len() > 1) {
            Some(metric) => chart_address(&test.name, &metric.name),
            None => address("test", &test.name),
        };
        [
            Cell::view(&test.name, &(address + &machine)),
            row.metric.as_ref().map_or(Cell::Empty, |metric| metric.name.clone().into()),
            if shows_machine { row.place.clone().into() } else { Cell::Empty },
            row.sparkline.clone(),
            row.metric.as_ref().map_or(Cell::Empty, latest),
            row.noise.clone(),
            row.change.clone(),
            row.since.clone(),
            Cell::badges(row.badges.iter().copied()),
            row.note.clone(),
        ]
    };
    let columns = [
        ("test", Role::Name),
        ("metric", Role::Text),
        ("machine", Role::Text),
        ("trend", Role::Picture),
        ("latest", Role::Number),
        ("noise", Role::Number),
        ("change", Role::Key),
        ("since", Role::Titled),
        ("status", Role::Text),
        ("notes", Role::Notes),
    ];
    let rows = rows.into_iter().map(|(test, row)| {
        let key = || (&test.job, &row.place, row.metric.as_ref().map(Metric::identity));
        (
            cells((test, row)),
            test.rank.map(|_| (key(), Share::of(urgency(row), row.metric.as_ref()))),
        )
    });
    let mut table = Table::of_jobs(columns, rows, ROWS_AT_FIRST);
    table.id = Some("results");
    (table, numbers)
}
