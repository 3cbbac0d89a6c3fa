//! The page of trends: what is open, what changed when, and each test over the runs.

mod changes;
mod chart;
mod groups;
mod picture;
mod series;
mod summary;

use std::collections::HashMap;

use askama::Template;

use self::changes::Changes;
use self::chart::Timeline;
use self::groups::{Listed, Listing};
use self::picture::Picture;
use self::series::{Test, series_table};
use super::address::address;
use super::banner::Banner;
use super::gallery::{Exhibit, Gallery};
use super::page::{Content, View};
use super::run::{Details, Entry};
use super::table::Table;
use super::{Report, is_paired};
use crate::ingest::sort_by_time;
use crate::judge::gate::Gate;
use crate::judge::history::History;
use crate::judge::history::index::Index;
use crate::model::Run;
use crate::support::{counted, parallel};

/// How many tests one thread takes at a time.
const BLOCK: usize = 32;

#[derive(Template)]
#[template(path = "trend/overview.html")]
struct Overview<'a> {
    banner: Banner,
    picture: Picture<'a>,
    sections: Vec<Listed>,
    series: Table,
    notes: &'a [String],
    galleries: [&'a Gallery; 2],
}

#[derive(Template)]
#[template(path = "trend/test.html")]
struct TestView<'a> {
    test: &'a Test<'a>,
    changes: Table,
    related: &'a [(&'static str, &'a Exhibit)],
    /// The HTML of its latest run on each machine, where that has more than values.
    latest: Vec<String>,
}

/// All tests, and their index at these points. Each series is judged once for both.
fn tests_and_index<'a>(
    history: &History,
    gate: &Gate,
    changes: &Changes<'a>,
    timeline: &Timeline,
    points: &'a [u32],
) -> (Vec<Test<'a>>, Index<'a>) {
    let blocks = parallel::map(history.courses().chunks(BLOCK), |block| {
        let mut tests = Vec::new();
        let mut index = Index::new(points);
        for setups in block {
            let courses: Vec<_> =
                setups.iter().map(|series| history.course(series.clone(), gate)).collect();
            courses.iter().for_each(|course| index.add(course));
            tests.push(Test::of(setups, &courses, changes, timeline, gate));
        }
        (tests, index)
    });
    let mut all_tests = Vec::new();
    let mut whole_index = Index::new(points);
    for (tests, index) in blocks {
        all_tests.extend(tests);
        whole_index.merge(index);
    }
    (all_tests, whole_index)
}

/// `runs` may have the logs and samples of the history's runs. `doubt` says why it may be incomplete.
pub(super) fn page(
    history: &History,
    runs: &[Run],
    doubt: Option<String>,
    report: &Report,
) -> Content {
    let findings = history.changes_with(report.gate, report.progress);
    let changes = Changes::of(&findings);
    let extent = history.extent();
    let timeline = Timeline::of(history, report.commit_url);
    let points = history.index_points();
    let (mut tests, index) = tests_and_index(history, report.gate, &changes, &timeline, &points);

    let mut content = Content::default();
    let is_on_branch = |run: &&Run| {
        run.sessions
            .iter()
            .all(|it| it.branch().is_none() || it.branch() == history.branch.as_deref())
    };
    let mut runs = Vec::from_iter(runs.iter().filter(|run| !is_paired(run)).filter(is_on_branch));
    sort_by_time(&mut runs, |run| [run.began(), None]);
    // A run that died before its first result is in no series.
    let empty = runs.iter().rev().take_while(|run| run.results.is_empty()).count() as u64;
    let doubt = doubt
        .or((empty > 0)
            .then(|| format!("The latest {} recorded no result.", counted(empty, "run"))));
    let entries = Entry::latest(runs);
    let details = Details::new(&entries, &mut content.warnings);
    let entries = entries.chunk_by(|left, right| left.name == right.name);
    let entries = HashMap::<_, _>::from_iter(entries.map(|entries| (&entries[0].name, entries)));
    for test in &mut tests {
        entries.get(&test.name).copied().unwrap_or_default().iter().for_each(|it| test.mark(it));
    }
    let galleries =
        [&details.shared(), &Gallery::of_scaling(tests.iter().flat_map(Test::points).collect())];
    let related = Gallery::by_test(&galleries);
    let (series, series_rows) = series_table(&tests, extent.setups > 1);
    let listing = Listing::new(&tests, series_rows, &extent, report.commit_url);
    let views = parallel::map(&tests, |test| {
        let (own, mut warnings) =
            (entries.get(&test.name).copied().unwrap_or_default(), Vec::new());
        let is_shown = |entry: &&Entry| {
            report.gate.machine.as_deref().is_none_or(|it| entry.machine == Some(it))
        };
        let view = TestView {
            test,
            changes: listing.of_test(test),
            related: related.get(&*test.name).map_or(&[], Vec::as_slice),
            latest: own
                .iter()
                .filter(is_shown)
                .map(|entry| details.of(entry, &mut warnings))
                .collect(),
        };
        (View { address: address("test", &test.name), html: view.to_string() }, warnings)
    });
    for (view, warnings) in views {
        content.views.push(view);
        content.warnings.extend(warnings);
    }
    content.views.extend(galleries.iter().flat_map(|gallery| gallery.views()));
    let picture = Picture::new(&index, &tests, &timeline);
    content.warnings.extend(picture.warning.clone());
    let overview = Overview {
        banner: summary::banner(history, &findings, &tests, doubt),
        picture,
        sections: findings.sections().iter().map(|section| listing.of_section(section)).collect(),
        series,
        notes: &findings.short_notes[history.notes.len()..],
        galleries,
    };
    Content { overview: overview.to_string(), timeline: Some(timeline.json()), ..content }
}
