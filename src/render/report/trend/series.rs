//! What the page keeps of each test of a history, and the table of all series.

use super::Changes;
use super::chart::{Chart, Timeline};
use crate::judge::history::{Change, Course, Direction, Health, Judged, LATEST_RUNS};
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

pub(super) struct Test {
    /// With its rank.
    pub(super) name: String,
    /// The heading and the JSON of each.
    pub(super) charts: Vec<(String, String)>,
    /// On how it runs, each with the badge that it explains.
    pub(super) remarks: Vec<(&'static str, String)>,
    pub(super) rows: Vec<Row>,
    /// Its name alone.
    pub(super) job: String,
    position: Position,
    rank: Option<u32>,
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

impl Test {
    /// Takes its course on each machine.
    pub(super) fn of(courses: &[Course], changes: &Changes, timeline: &Timeline) -> Self {
        let (subject, mut rows, mut all_remarks) = (courses[0].subject, Vec::new(), Vec::new());
        for course in courses {
            let place = course.context.setup();
            let blank = || Row {
                place: place.clone(),
                machine: course.context.machine.clone(),
                badges: remarks(course).map(|it| it.0).collect(),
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
        let titled = |chart: &Chart| {
            let unit =
                if chart.unit.is_empty() { String::new() } else { format!("{}, ", chart.unit) };
            (format!("{} ({unit}{} is better)", chart.metric, chart.better), chart.json())
        };
        Self {
            name: with_rank(&subject.name, subject.rank),
            job: subject.name.to_owned(),
            charts: Chart::all(courses, changes, timeline).iter().map(titled).collect(),
            remarks: all_remarks,
            rows,
            position: Position::of(
                &subject.name,
                &parameters::from_cell(subject.parameters.as_deref()),
            ),
            rank: subject.rank,
        }
    }

    /// Its current values, for scaling charts.
    pub(super) fn points(&self) -> impl Iterator<Item = Point<'_>> {
        let Self { name: test, position, rank, .. } = self;
        self.rows.iter().filter(|row| row.is_current).filter_map(move |row| {
            Some(Point {
                test,
                position,
                rank: *rank,
                machine: &row.place,
                metric: row.metric.clone()?,
            })
        })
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
        let (trend, own) =
            (&judged.trend, changes.get(&judged.series).map_or(&[][..], Vec::as_slice));
        let largest = |word: &str| {
            let marked = own.iter().filter(|(_, own)| *own == word);
            marked.max_by(|left, right| left.0.size().total_cmp(&right.0.size()))
        };
        let shown = largest("open").or(own.last());
        self.badges.splice(..0, shown.map(|(_, word)| *word));
        let more = [
            largest("suspect").map(|_| "suspect"),
            // A metric that is gone passes any gate.
            course.lacks(trend).then_some("unmeasured"),
            (course.is_unmeasured(trend) && !course.is_quarantined).then_some("stopped"),
            own.iter().any(|(it, _)| it.new && it.is_open_regression()).then_some("new"),
        ];
        let more =
            Vec::from_iter(more.into_iter().flatten().filter(|word| !self.badges.contains(word)));
        self.badges.extend(more);
        let (is_long, noise) = (trend.values.len() >= FEWEST_VALUES, judged.detection.noise);
        let time = |change: &Change| change.time.unix_micros();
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
            change: shown.map_or(Cell::Empty, |(it, _)| {
                Cell::Change(it.change, it.direction == Direction::Worse)
            }),
            since: shown
                .map_or(Cell::Empty, |(it, _)| Cell::Number(day(time(it)), time(it) as f64)),
            ..self
        }
    }
}

/// The address of one metric's chart in a test's view.
pub(super) fn chart_address(test: &str, metric: &str) -> String {
    format!("{}&{}", address("test", test), address("metric", metric))
}

pub(super) fn series_table(tests: &[Test], shows_machine: bool) -> Table {
    let mut rows =
        Vec::from_iter(tests.iter().flat_map(|test| test.rows.iter().map(move |row| (test, row))));
    let urgency =
        |row: &Row| WORST_FIRST.iter().position(|it| row.badges.contains(it)).unwrap_or(usize::MAX);
    rows.sort_by_cached_key(|(test, row)| (urgency(row), crate::support::natural(&test.name)));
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
        let address = match row.metric.as_ref().filter(|_| test.charts.len() > 1) {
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
            Cell::Empty,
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
    table
}
