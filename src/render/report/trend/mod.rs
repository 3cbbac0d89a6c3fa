//! The page of trends: what is open, what changed when, and each test over the runs.

mod chart;
mod groups;
mod series;
mod summary;

use std::collections::HashMap;

use askama::Template;

use self::chart::Timeline;
use self::groups::{Listed, Listing};
use self::series::{Test, series_table};
use super::address::address;
use super::banner::Banner;
use super::gallery::{Exhibit, Gallery};
use super::page::{Content, View};
use super::run::{Details, Entry};
use super::table::Table;
use super::{Report, is_paired};
use crate::ingest::sort_by_time;
use crate::judge::history::{Change, History};
use crate::model::Run;
use crate::support::{counted, parallel};

/// Each change of each series, with the word for what it is now.
type Changes<'a> = HashMap<usize, Vec<(&'a Change, &'static str)>>;

#[derive(Template)]
#[template(path = "trend/overview.html")]
struct Overview<'a> {
    banner: Banner,
    sections: Vec<Listed>,
    series: Table,
    notes: &'a [String],
    galleries: [&'a Gallery; 2],
}

#[derive(Template)]
#[template(path = "trend/test.html")]
struct TestView<'a> {
    test: &'a Test,
    changes: Table,
    related: &'a [(&'static str, &'a Exhibit)],
    /// The HTML of its latest run on each machine, where that has more than values.
    latest: Vec<String>,
}

/// `runs` may have the logs and samples of the history's runs. `doubt` says why it may be incomplete.
pub(super) fn page(
    history: &History,
    runs: &[Run],
    doubt: Option<String>,
    report: &Report,
) -> Content {
    let findings = history.changes_with(report.gate, report.progress);
    let mut changes = Changes::new();
    for (all, is_suspect) in [(&findings.changes, false), (&findings.suspects, true)] {
        all.iter().for_each(|it| {
            changes.entry(it.series).or_default().push((it, groups::word(it, is_suspect)))
        });
    }
    changes.values_mut().for_each(|own| own.sort_by_key(|(change, _)| change.between.start));
    let (extent, timeline) = (history.extent(), Timeline::of(history, report.commit_url));
    let mut tests = parallel::map(history.courses(), |machines| {
        let courses =
            Vec::from_iter(machines.into_iter().map(|series| history.course(series, report.gate)));
        Test::of(&courses, &changes, &timeline)
    });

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
    let listing = Listing::new(&tests, &extent, report.commit_url);
    let views = parallel::map(&tests, |test| {
        let (own, mut warnings) =
            (entries.get(&test.name).copied().unwrap_or_default(), Vec::new());
        let is_shown = |entry: &&Entry| {
            report.gate.machine.as_deref().is_none_or(|it| entry.machine == Some(it))
        };
        let view = TestView {
            test,
            changes: listing.of_test(test, &changes),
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
    let overview = Overview {
        banner: summary::banner(history, &findings, &tests, doubt),
        sections: findings.sections().iter().map(|section| listing.of_section(section)).collect(),
        series: series_table(&tests, extent.setups > 1),
        notes: &findings.short_notes[history.notes.len()..],
        galleries,
    };
    Content { overview: overview.to_string(), timeline: Some(timeline.json()), ..content }
}
