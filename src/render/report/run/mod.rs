//! The page of one run, with the verdict on it if it has a base.

mod attachments;
mod details;
mod entries;
mod gpu;
mod host;
mod log;
mod machine;
mod summary;
mod sweeps;
mod values;

use askama::Template;

pub(super) use self::details::Details;
pub(super) use self::entries::Entry;
use super::address::{CommitUrl, address};
use super::banner::{Banner, Facts};
use super::gallery::{Exhibit, Gallery};
use super::page::{Content, View};
use super::table::Table;
use crate::judge::compare::Comparison;
use crate::model::{Metric, Run};
use crate::render::scaling::{Point, Position};
use crate::support::parallel;

/// What a run was judged against.
pub(super) struct Base<'a> {
    pub(super) comparison: &'a Comparison,
    /// That of its paths.
    pub(super) name: String,
    pub(super) runs: &'a [Run],
}

#[derive(Template)]
#[template(path = "run/overview.html")]
struct Overview<'a> {
    banner: Banner,
    sweeps: Vec<sweeps::Sweep>,
    machine: Facts,
    results: Table,
    galleries: [&'a Gallery; 2],
}

#[derive(Template)]
#[template(path = "run/test.html")]
struct Test<'a> {
    name: &'a str,
    related: &'a [(&'static str, &'a Exhibit)],
    /// The HTML of each machine's part.
    parts: Vec<String>,
}

/// `doubt` says why the results may be wrong or incomplete.
pub(super) fn page(
    runs: &[Run],
    base: Option<&Base>,
    doubt: Option<String>,
    commit_url: Option<&CommitUrl>,
) -> Content {
    let entries = Entry::all(runs, base.map(|base| base.comparison));
    let mut content = Content::default();
    let details = Details::new(&entries, &mut content.warnings);
    let galleries = [&details.shared(), &scaling(&entries)];
    let related = Gallery::by_test(&galleries);
    let tests = Vec::from_iter(entries.chunk_by(|left, right| left.name == right.name));
    let views = parallel::map(tests, |entries| {
        let (name, mut warnings) = (&*entries[0].name, Vec::new());
        let parts = entries.iter().map(|entry| details.of(entry, &mut warnings)).collect();
        let test = Test { name, related: related.get(name).map_or(&[], Vec::as_slice), parts };
        (View { address: address("test", name), html: test.to_string() }, warnings)
    });
    for (view, warnings) in views {
        content.views.push(view);
        content.warnings.extend(warnings);
    }
    content.views.extend(galleries.iter().flat_map(|gallery| gallery.views()));
    let overview = Overview {
        banner: summary::banner(&entries, runs, base, doubt),
        sweeps: sweeps::all(&entries),
        machine: machine::facts(runs, commit_url),
        results: values::of_all(&entries),
        galleries,
    };
    Content { overview: overview.to_string(), ..content }
}

fn scaling(entries: &[Entry]) -> Gallery {
    let ended = entries.iter().filter_map(|entry| {
        let attempt = entry.attempts.first()?;
        let result = &attempt.test.result;
        (result.is_valid() || attempt.has_failed()).then_some((entry, result))
    });
    let ended: Vec<_> = ended.collect();
    let positions =
        parallel::map(&ended, |(_, it)| Position::of(&it.perf_case_name, &it.parameters));
    let mut points = Vec::new();
    for ((entry, result), position) in ended.iter().zip(&positions) {
        let machine = entry.machine.unwrap_or_default();
        let point =
            |metric| Point { test: &entry.name, position, rank: result.rank, machine, metric };
        if !result.is_valid() {
            points.push(point(None));
            continue;
        }
        for metric in result.figures().filter(|metric| !metric.is_of_profile()) {
            let judged = Metric::new(&metric.name, entry.value(&metric));
            points.push(point(Some(Metric { unit: metric.unit.clone(), ..judged })));
        }
    }
    Gallery::of_scaling(points)
}
