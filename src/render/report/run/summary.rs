//! The banner of a run: what went wrong, and what it was compared with.

use std::collections::BTreeSet;

use indexmap::IndexMap;

use super::Base;
use super::entries::Entry;
use crate::judge::compare::{Evidence, Verdict};
use crate::model::Run;
use crate::render::report::banner::{Banner, Count, Facts, days};
use crate::support::{counted, short_commit};

pub(super) fn banner(
    entries: &[Entry],
    runs: &[Run],
    base: Option<&Base>,
    doubt: Option<String>,
) -> Banner {
    // The ranks of a job count as one test.
    let mut jobs = IndexMap::<_, Vec<&Entry>>::new();
    entries
        .iter()
        .for_each(|entry| jobs.entry((entry.job.0, entry.machine)).or_default().push(entry));
    let badges = |ranks: &Vec<&Entry>| BTreeSet::from_iter(ranks.iter().flat_map(|it| it.badges()));
    let badges = Vec::from_iter(jobs.values().map(badges));
    let marked = |word: &str| badges.iter().filter(|badges| badges.contains(word)).count();
    let verdicts = |entry: &Entry| {
        let rows = entry.verdicts.iter().filter(|row| row.evidence != Some(Evidence::Failure));
        BTreeSet::<Verdict>::from_iter(
            rows.map(|row| row.verdict).filter(|_| entry.state() != Some("failed")),
        )
    };
    let verdicts =
        |ranks: &Vec<&Entry>| BTreeSet::from_iter(ranks.iter().copied().flat_map(verdicts));
    let verdicts = Vec::from_iter(jobs.values().map(verdicts));
    let any = |verdict: Verdict| verdicts.iter().filter(|own| own.contains(&verdict)).count();
    let only = |verdict: Verdict| verdicts.iter().filter(|own| own.iter().eq([&verdict])).count();
    let (all, missing) = (counted(jobs.len() as u64, "test"), only(Verdict::Missing));
    let with_gpu = |word| Count::with_gpu(marked(word), word);
    let problems = [
        Count::plain(marked("failed"), "failed"),
        Count::plain(marked("invalid"), "invalid"),
        Count::of(any(Verdict::OutOfBounds), "out_of_bounds", |count| {
            format!("{count} out of bounds")
        }),
        Count::of(any(Verdict::Regressed), "regressed", |count| counted(count, "regression")),
        Count::of(missing, "missing", |count| format!("{count} of {all} missing")),
        Count::of(any(Verdict::Missing) - missing, "missing", |it| {
            format!("{} lacking a metric", counted(it, "test"))
        }),
        with_gpu("lost"),
        with_gpu("hung"),
        Count::plain(any(Verdict::Inconclusive), "inconclusive"),
        Count::of(marked("running"), "running", |count| format!("{count} still running")),
    ];
    let counts = [
        Count::plain(any(Verdict::Improved), "improved"),
        Count::plain(only(Verdict::New), "new"),
        Count::plain(only(Verdict::Unchanged), "unchanged"),
        Count::plain(marked("valid"), "valid").filter(|_| base.is_none()),
    ];
    let others =
        ["skipped", "throttled", "busy", "retried"].map(|word| Count::plain(marked(word), word));
    let mut banner = Banner {
        problems: problems.into_iter().flatten().collect(),
        counts: counts.into_iter().chain(others).flatten().collect(),
        all_clear: format!("{all}, none failed"),
        doubt: doubt.or_else(|| (marked("valid") == 0).then(|| "No test is valid.".to_owned())),
        ..Banner::default()
    };
    let Some(Base { comparison, name, runs: base_runs }) = base else {
        banner.facts = Facts::from_iter([
            ("Tests", jobs.len().to_string()),
            ("Base", "none, so nothing is judged".to_owned()),
        ]);
        return banner;
    };
    let sides = match comparison.runs.rounds {
        Some(_) => {
            vec![("Base", format!("the other side of each round. {}", comparison.runs.sentence()))]
        }
        None if comparison.runs.base.is_empty() => {
            vec![("Base", "none, so only bounds are checked".to_owned())]
        }
        None => {
            let [of_base, of_new] = comparison.runs.of_sides();
            vec![
                ("Base", format!("{name}: {}", described(of_base, base_runs))),
                ("New", described(of_new, runs)),
            ]
        }
    };
    let gate = if comparison.passes() { "passes" } else { "does not pass" }.to_owned();
    let facts = [("Tests", jobs.len().to_string())].into_iter().chain(sides);
    Banner {
        all_clear: if comparison.tally.is_judged { "No regression" } else { "Not judged" }
            .to_owned(),
        doubt: comparison.tally.obstacle.as_ref().map(ToString::to_string).or(banner.doubt),
        fails: !comparison.passes(),
        facts: facts.chain([("Gate", gate)]).collect(),
        notes: comparison.notes.clone(),
        ..banner
    }
}

/// Adds the dates of the runs, and their first and last commit.
fn described(ids: String, runs: &[Run]) -> String {
    let sessions = runs.iter().flat_map(|run| &run.sessions);
    let mut commits = sessions.filter_map(|it| Some(short_commit(&it.commit()?, 7)));
    let commits = match (commits.next(), commits.next_back()) {
        (Some(first), Some(last)) if first != last => format!("commits {first} to {last}"),
        (first, _) => first.map_or(String::new(), |only| format!("commit {only}")),
    };
    let parts = [ids, days(runs.iter().filter_map(Run::began)), commits];
    Vec::from_iter(parts.into_iter().filter(|part| !part.is_empty())).join(", ")
}
