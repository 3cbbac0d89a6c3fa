//! Tables of changes: those of a range of commits, and those of one test.

use std::collections::HashMap;

use askama::Template;

use super::Changes;
use super::series::{Test, chart_address};
use crate::judge::history::{Change, Direction, Extent, Group, Kind, Section};
use crate::render::report::address::{CommitUrl, address};
use crate::render::report::banner::day;
use crate::render::report::table::{Cell, Role, Table};
use crate::support::with_rank;

const ROWS_AT_FIRST: usize = 6;

/// The badge of a change. In a table, "better" says which way it went.
pub(super) fn word(change: &Change, is_suspect: bool) -> &'static str {
    if change.direction == Direction::Better { "improved" } else { change.word(is_suspect) }
}

#[derive(Template)]
#[template(path = "trend/section.html")]
pub(super) struct Listed {
    title: &'static str,
    is_past: bool,
    groups: Vec<ListedGroup>,
}

impl Listed {
    /// How many groups the section shows before "Show more".
    fn at_first(&self) -> usize {
        if self.is_past { 3 } else { 8 }
    }
}

struct ListedGroup {
    headline: String,
    commits: Option<String>,
    notes: Vec<String>,
    table: Table,
    command: Option<String>,
}

pub(super) struct Listing<'a> {
    sparklines: HashMap<usize, &'a Cell>,
    extent: &'a Extent,
    commit_url: Option<&'a CommitUrl>,
}

impl<'a> Listing<'a> {
    pub(super) fn new(
        tests: &'a [Test],
        extent: &'a Extent,
        commit_url: Option<&'a CommitUrl>,
    ) -> Self {
        let rows = tests.iter().flat_map(|test| &test.rows);
        let sparklines = rows.filter_map(|row| Some((row.series?, &row.sparkline))).collect();
        Self { sparklines, extent, commit_url }
    }

    fn commits(&self, (from, to): &(Option<String>, Option<String>)) -> Option<String> {
        Some(self.commit_url?.of(from.as_deref(), to.as_deref()?))
    }

    /// The address of its point in its chart.
    fn address(change: &Change) -> String {
        let chart = chart_address(&with_rank(&change.name, change.rank), &change.metric);
        let (run, machine) = (address("at", &change.run_id), address("machine", &change.setup()));
        format!("{chart}&{run}&time={}&{machine}", change.time.unix_micros() / 1000)
    }

    /// Its machine, the two levels, and its size.
    fn cells(&self, change: &Change) -> [Cell; 4] {
        let setup = if self.extent.setups > 1 { change.setup().into() } else { Cell::Empty };
        let [before, after, _] = change.figures();
        if change.kind == Kind::Failure {
            return [setup, before.into(), after.into(), Cell::Empty];
        }
        let (level, size) = change.present();
        [
            setup,
            Cell::Number(before, change.before),
            Cell::Number(after, level),
            Cell::Change(size, change.direction == Direction::Worse),
        ]
    }

    pub(super) fn of_section(&self, section: &Section) -> Listed {
        let groups =
            section.groups.iter().map(|group| self.of_group(group, section.is_suspect)).collect();
        Listed { title: section.title, is_past: section.is_past, groups }
    }

    fn of_group(&self, group: &Group, is_suspect: bool) -> ListedGroup {
        let shared = group.shared_notes();
        let row = |change: &&Change| {
            let [place, before, after, size] = self.cells(change);
            [
                Cell::view(with_rank(&change.name, change.rank), &Self::address(change)),
                change.metric.clone().into(),
                place,
                self.sparklines.get(&change.series).map_or(Cell::Empty, |cell| (*cell).clone()),
                before,
                after,
                size,
                Cell::badges(
                    [word(change, is_suspect)]
                        .into_iter()
                        .chain((change.new && change.is_open_regression()).then_some("new")),
                ),
                group.own_notes(change, &shared).into(),
            ]
        };
        let columns = [
            ("test", Role::Name),
            ("metric", Role::Text),
            ("machine", Role::Text),
            ("trend", Role::Picture),
            ("before", Role::Titled),
            ("after", Role::Titled),
            ("change", Role::Key),
            ("status", Role::Text),
            ("notes", Role::Notes),
        ];
        ListedGroup {
            headline: format!("{}, {}", group.heading(), group.circumstances(self.extent)),
            commits: self.commits(&group.finding.commits),
            table: Table::new(columns, group.changes.iter().map(row), ROWS_AT_FIRST),
            notes: shared.into_iter().cloned().collect(),
            command: group.finding.bisect.clone(),
        }
    }

    /// Open regressions first, and then the latest.
    pub(super) fn of_test(&self, test: &Test, changes: &Changes) -> Table {
        let own = test.rows.iter().filter_map(|row| changes.get(&row.series?));
        let mut own = Vec::from_iter(own.flatten());
        own.sort_by_key(|(change, _)| (!change.is_open_regression(), -change.time.unix_micros()));
        let row = |(change, word): &(&Change, &'static str)| {
            let [place, before, after, size] = self.cells(change);
            let time = change.time.unix_micros();
            [
                Cell::view(&change.metric, &Self::address(change)),
                place,
                Cell::Number(day(time), time as f64),
                self.commits(&change.commits)
                    .map_or(change.origin().into(), |url| Cell::Link(change.origin(), url)),
                before,
                after,
                size,
                Cell::badges([*word]),
                change.notes.join("; ").into(),
            ]
        };
        let columns = [
            ("metric", Role::Name),
            ("machine", Role::Text),
            ("since", Role::Titled),
            ("commits", Role::Text),
            ("before", Role::Titled),
            ("after", Role::Titled),
            ("change", Role::Key),
            ("status", Role::Text),
            ("notes", Role::Notes),
        ];
        Table::new(columns, own.into_iter().map(row), 3)
    }
}
