//! The findings, each with the table of its changes.

use std::collections::{BTreeSet, HashMap};

use askama::Template;

use super::changes::{Marked, RETURNED};
use super::series::{Test, chart_address};
use crate::judge::history::{Change, Extent, Group, Kind, Section};
use crate::render::report::address::{CommitUrl, address};
use crate::render::report::banner::day;
use crate::render::report::table::{Cell, Role, Table};
use crate::support::with_rank;

const ROWS_AT_FIRST: usize = 4;
/// So many findings of a section show their changes at first, besides the new ones.
const UNFOLDED: usize = 3;

#[derive(Template)]
#[template(path = "trend/section.html")]
pub(super) struct Listed {
    title: &'static str,
    is_past: bool,
    groups: Vec<ListedGroup>,
}

impl Listed {
    /// How many findings the section shows before "Show more".
    fn at_first(&self) -> usize {
        if self.is_past { 3 } else { 10 }
    }
}

struct ListedGroup {
    heading: String,
    circumstances: String,
    is_unfolded: bool,
    /// By which `history accept` knows it, if it is open.
    id: Option<String>,
    /// The ends of its ranges in full, for the filter.
    commits: String,
    link: Option<String>,
    /// Each with whether it says what else changed, and not merely which machines moved.
    notes: Vec<(String, bool)>,
    table: Table,
    command: Option<String>,
}

pub(super) struct Listing<'a> {
    sparklines: HashMap<usize, &'a Cell>,
    /// The number of each series' row in the table of all series.
    series_rows: HashMap<usize, usize>,
    extent: &'a Extent,
    commit_url: Option<&'a CommitUrl>,
}

impl<'a> Listing<'a> {
    pub(super) fn new(
        tests: &'a [Test],
        series_rows: HashMap<usize, usize>,
        extent: &'a Extent,
        commit_url: Option<&'a CommitUrl>,
    ) -> Self {
        let rows = tests.iter().flat_map(|test| &test.rows);
        let sparklines = rows.filter_map(|row| Some((row.series?, &row.sparkline))).collect();
        Self { sparklines, series_rows, extent, commit_url }
    }

    fn link(&self, (from, to): &(Option<String>, Option<String>)) -> Option<String> {
        Some(self.commit_url?.of(from.as_deref(), to.as_deref()?))
    }

    /// The address of its point in its chart.
    fn address(change: &Change) -> String {
        let chart = chart_address(&with_rank(&change.name, change.rank), &change.metric);
        let (run, machine) = (address("at", &change.run_id), address("machine", &change.setup()));
        format!("{chart}&{run}&time={}&{machine}", change.time.unix_micros() / 1000)
    }

    /// Its machine, and the two levels.
    fn cells(&self, change: &Change) -> [Cell; 3] {
        let setup = if self.extent.setups > 1 { change.setup().into() } else { Cell::Empty };
        let [before, after, _] = change.figures();
        if change.kind == Kind::Failure {
            return [setup, before.into(), after.into()];
        }
        let (level, _) = change.present();
        [setup, Cell::Number(before, change.before), Cell::Number(after, level)]
    }

    pub(super) fn of_section(&self, section: &Section) -> Listed {
        let listed = |(at, group): (usize, &Group)| {
            let is_pressing = group.finding.new || (at < UNFOLDED && !group.finding.old);
            self.of_group(group, section.is_suspect, is_pressing && !section.is_past)
        };
        let groups = section.groups.iter().enumerate().map(listed).collect();
        Listed { title: section.title, is_past: section.is_past, groups }
    }

    fn of_group(&self, group: &Group, is_suspect: bool, is_unfolded: bool) -> ListedGroup {
        let finding = group.finding;
        // The commit that made some tests faster may only have fixed others.
        let mut changes = group.changes.clone();
        changes.retain(|change| Marked::new(change, finding, is_suspect).word != RETURNED);
        let shared = group.shared_notes();
        let row = |change: &&Change| {
            let marked = Marked::new(change, finding, is_suspect);
            let [setup, before, after] = self.cells(change);
            [
                Cell::view(with_rank(&change.name, change.rank), &Self::address(change)),
                change.metric.clone().into(),
                setup,
                self.sparklines.get(&change.series).map_or(Cell::Empty, |cell| (*cell).clone()),
                before,
                after,
                marked.size(),
                marked.badges(),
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
        let mut table =
            Table::new(columns, changes.iter().map(row), ROWS_AT_FIRST).with_notes_below();
        let series_row = |change: &&Change| self.series_rows.get(&change.series).copied();
        table.related = changes.iter().map(|change| Vec::from_iter(series_row(change))).collect();

        let ranges = changes.iter().map(|change| &change.commits);
        let ranges = ranges.chain([&finding.commits, &finding.possible_commits]);
        let ends = ranges.flat_map(|(from, to)| [from, to]).flatten();
        let commits: BTreeSet<&str> = ends.map(String::as_str).collect();
        let mut coded_notes = finding.coded_notes.iter();
        let peers = coded_notes.find(|note| note.code == "only_some_machines_moved");
        let is_cause = |note: &String| peers.is_none_or(|peers| peers.text != *note);
        ListedGroup {
            heading: group.heading(),
            circumstances: group.circumstances(self.extent),
            is_unfolded,
            id: (finding.is_open_regression() && !is_suspect).then(|| finding.id.clone()),
            commits: Vec::from_iter(commits).join(" "),
            link: self.link(&finding.commits),
            table,
            notes: shared.into_iter().map(|note| (note.clone(), is_cause(note))).collect(),
            command: finding.bisect.clone(),
        }
    }

    /// The changes of one test: the open regressions, and then the latest.
    pub(super) fn of_test(&self, test: &Test) -> Table {
        let mut own = Vec::from_iter(&test.changes);
        own.sort_by_key(|(marked, _)| (marked.word != "open", -marked.change.time.unix_micros()));
        let row = |(marked, duration): &(Marked, Option<String>)| {
            let change = marked.change;
            let [setup, before, after] = self.cells(change);
            let since = change.since().unix_micros();
            [
                Cell::view(&change.metric, &Self::address(change)),
                setup,
                Cell::Number(day(since), since as f64),
                duration.clone().unwrap_or_default().into(),
                self.link(&change.commits)
                    .map_or(change.origin().into(), |url| Cell::Link(change.origin(), url)),
                before,
                after,
                marked.size(),
                marked.badges(),
                change.notes.join("; ").into(),
            ]
        };
        let columns = [
            ("metric", Role::Name),
            ("machine", Role::Text),
            ("since", Role::Titled),
            ("lasted", Role::Titled),
            ("commits", Role::Text),
            ("before", Role::Titled),
            ("after", Role::Titled),
            ("change", Role::Key),
            ("status", Role::Text),
            ("notes", Role::Notes),
        ];
        Table::new(columns, own.into_iter().map(row), 3).with_notes_below()
    }
}
