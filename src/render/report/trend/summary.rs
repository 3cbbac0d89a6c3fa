//! The banner of the trends: what needs attention this morning, and what the history holds.

use indexmap::IndexSet;

use super::series::Test;
use crate::judge::history::{Findings, History};
use crate::judge::stats::changes::FEWEST_VALUES;
use crate::render::report::banner::{Banner, Count, Fact, days, minute};
use crate::support::{counted, some_of};

pub(super) fn banner(
    history: &History,
    findings: &Findings,
    tests: &[Test],
    doubt: Option<String>,
) -> Banner {
    // The ranks of a job count as one test.
    let jobs = |is_wanted: &dyn Fn(&&Test) -> bool| {
        IndexSet::<_>::from_iter(tests.iter().filter(is_wanted).map(|it| &it.job)).len()
    };
    let marked = |word: &str| jobs(&|test| test.has(word));
    let new = jobs(&|test| test.has("new"));
    let new = if new > 0 { format!(" ({new} new)") } else { String::new() };
    let all = counted(jobs(&|_| true) as u64, "test");
    let with_gpu = |word| Count::with_gpu(marked(word), word);
    let problems = [
        Count::of(marked("open"), "open", |it| {
            format!("{} with an open regression{new}", counted(it, "test"))
        }),
        Count::plain(marked("failing"), "failing"),
        Count::of(marked("suspect"), "suspect", |count| counted(count, "suspect")),
        Count::of(marked("missing"), "missing", |count| format!("{count} of {all} missing")),
        Count::of(marked("unmeasured"), "unmeasured", |it| {
            format!("{} lacking a value", counted(it, "test"))
        }),
        with_gpu("lost"),
        with_gpu("hung"),
    ];
    // A test has not stopped because one of its machines or metrics has.
    let stopped = jobs(&|test| {
        test.has("stopped") && test.rows.iter().all(|row| row.badges.contains(&"stopped"))
    });
    let counts = [
        Count::plain(marked("flaky"), "flaky"),
        Count::plain(marked("throttled"), "throttled"),
        Count::plain(stopped, "stopped"),
        Count::plain(marked("quarantined"), "quarantined"),
    ];
    let rows = || tests.iter().flat_map(|test| &test.rows);
    let too_few = match () {
        () if findings.judged == 0 => Some("No series has a value to judge.".to_owned()),
        () if rows().any(|row| row.is_long) => None,
        () => Some(format!(
            "No series has the {FEWEST_VALUES} values that it takes to confirm a change."
        )),
    };

    let obstacles: Vec<&str> = findings.obstacles.iter().map(|note| &*note.text).collect();
    let obstacle = (!obstacles.is_empty()).then(|| obstacles.join(" "));

    let (extent, contexts) = (history.extent(), &history.contexts());
    let machines = Vec::from_iter(history.machines().into_iter().flatten());
    let facts = [
        ("Runs", format!("{}, {}", extent.runs, days(contexts.iter().map(|context| context.time)))),
        ("Branch", history.branch.clone().unwrap_or_default()),
        ("Machines", some_of(&machines, 4)),
        (
            "Tests",
            format!(
                "{}, with {} series",
                jobs(&|_| true),
                rows().filter(|row| row.series.is_some()).count()
            ),
        ),
    ];
    let latest = Fact { time: Some(extent.latest), ..("Latest run", minute(extent.latest)).into() };
    Banner {
        problems: problems.into_iter().flatten().collect(),
        all_clear: "No open regression".to_owned(),
        doubt: doubt.or(obstacle).or(too_few),
        fails: false,
        is_out_of_bounds: findings.obstacles.iter().any(|note| note.code == "out_of_bounds"),
        counts: counts.into_iter().flatten().collect(),
        facts: [latest].into_iter().chain(facts.map(Fact::from)).collect(),
        notes: history.note_texts(),
    }
}
