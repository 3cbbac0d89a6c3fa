//! Which runs count on each side. docs/compare.md states the rules.

use std::hash::{BuildHasher, Hash, Hasher};

use foldhash::fast::FixedState;
use foldhash::{HashMap, HashSet};
use serde::Serialize;

use super::catalog::{Attempt, Catalog};
use crate::model::{Kept, Run};
use crate::support::{counted, some_of};

/// A pause between commands tells where a suite began if it is this long, in microseconds.
const LONG_PAUSE: i64 = 600_000_000;
/// How long a run whose end is not known is taken to have lasted at most.
const LONGEST_RUN: i64 = 36 * LONG_PAUSE;
/// After such a pause, the earlier parts of a suite may be those of another night.
const NIGHT: i64 = 72 * LONG_PAUSE;

/// A run without its results, and their attempts. On a new path each has a `D` beside it.
pub(super) struct Loaded<D> {
    pub(super) run: Run,
    pub(super) tests: Vec<Kept<(Attempt, Option<D>)>>,
    /// The index of the path in which it was found.
    pub(super) path: usize,
    pub(super) on_base_path: bool,
    pub(super) on_new_path: bool,
    /// What its file or its folder shares with that of other nights.
    pub(super) label: String,
}

/// The ids of the runs that a comparison used and left out, oldest first.
#[derive(Debug, Clone, Default, Serialize)]
#[non_exhaustive]
pub struct RunsUsed {
    /// The base's.
    pub base: Vec<String>,
    /// The new side's.
    pub new: Vec<String>,
    /// Those in the given paths that are on neither side.
    pub left_out: Vec<String>,
    /// If both sides are of one paired run, how many of its rounds count.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rounds: Option<usize>,
    /// How many suites the base's and the new side's make up.
    #[serde(skip)]
    pub(super) suites: [usize; 2],
}

impl<D> Loaded<D> {
    pub(super) fn attempts(&self) -> impl Iterator<Item = &Attempt> {
        self.tests.iter().map(|kept| &kept.test.0)
    }

    pub(super) fn attempts_mut(&mut self) -> impl Iterator<Item = &mut Attempt> {
        self.tests.iter_mut().map(|kept| &mut kept.test.0)
    }

    /// When a journal took its first result.
    pub(super) fn recorded_at(&self) -> Option<i64> {
        self.tests.first().map(|test| test.recorded_at).filter(|at| *at != 0)
    }

    /// Its id, or the path of its file.
    pub(super) fn id(&self) -> &str {
        self.run.file.as_ref().map_or(&self.run.run_id, |file| &file.path)
    }

    /// Equal for runs with the same tests and values.
    pub(super) fn digest(&self, catalog: &Catalog) -> u64 {
        let mut hasher = FixedState::default().build_hasher();
        for attempt in self.attempts() {
            attempt.name.hash(&mut hasher);
            catalog
                .points(attempt)
                .iter()
                .for_each(|point| point.value.to_bits().hash(&mut hasher));
        }
        hasher.finish()
    }

    pub(super) fn stamp(&self) -> &[String] {
        self.run.file.as_ref().map_or(&[], |file| &file.stamp)
    }

    /// The time since the run before it ended. Another commit counts as the longest pause.
    fn pause_after(&self, before: &Self) -> i64 {
        let commit = |loaded: &Self| loaded.run.sessions.first()?.commit();
        if commit(self).zip(commit(before)).is_some_and(|(own, other)| own != other) {
            return i64::MAX;
        }
        let Some(began) = self.run.began().or(self.recorded_at()) else { return 0 };
        // What `record` and `import` take has ended long before it is recorded.
        let recorded = before.tests.last().map(|test| test.recorded_at);
        let ended = recorded
            .filter(|at| (1..=began).contains(at))
            .or(before.run.began().map(|at| at.saturating_add(LONGEST_RUN)));
        ended.map_or(0, |ended| began.saturating_sub(ended).max(0))
    }
}

/// Equal for attempts of one test. Two harnesses may each report on it, as pytest-benchmark and JUnit do.
pub(super) fn identity(attempt: &Attempt, catalog: &Catalog) -> u64 {
    let conditions = catalog.conditions(attempt.conditions);
    FixedState::default().hash_one((
        attempt.name,
        conditions.rank,
        &conditions.machine,
        &conditions.harness,
    ))
}

/// Where the last `count` suites begin.
pub(super) fn last_suites<D>(runs: &[Loaded<D>], count: usize, catalog: &Catalog) -> usize {
    if runs.len() <= count {
        return 0;
    }
    let starts = suite_starts(runs, catalog);
    starts[starts.len().saturating_sub(count.max(1))]
}

/// A suite is successive runs of different tests, as a series of commands makes. Suites are counted
/// from the oldest run on, since counting back would take an older result for one that is missing.
pub(super) fn suite_starts<D>(runs: &[Loaded<D>], catalog: &Catalog) -> Vec<usize> {
    if runs.len() <= 1 {
        return vec![0];
    }
    let (mut starts, mut last_run_of) = (vec![0], HashMap::default());
    for (index, loaded) in runs.iter().enumerate() {
        let file = loaded.run.file.as_ref().map(|_| FixedState::default().hash_one(&loaded.label));
        let earlier = |key: u64| last_run_of.get(&key).map(|run| *run as usize);
        let repeated = match file {
            _ if !loaded.tests.is_empty() => {
                loaded.attempts().filter_map(|attempt| earlier(identity(attempt, catalog))).max()
            }
            // Older results must not pass for those of a run that has none.
            Some(file) => earlier(file),
            None => (index + 1 == runs.len()).then(|| index - 1),
        };
        if let Some(repeated) =
            repeated.filter(|run| starts.last().is_some_and(|start| run >= start))
        {
            // A new suite may have begun with tests that the last one lacked.
            let pause = |index: &usize| {
                let (own, before) = (&runs[*index], &runs[index - 1]);
                if own.stamp() == before.stamp() { own.pause_after(before) } else { i64::MAX }
            };
            let is_clear =
                |start: &usize| pause(start) >= LONG_PAUSE && pause(start) / 4 > pause(&index);
            starts.push((repeated + 1..index).max_by_key(pause).filter(is_clear).unwrap_or(index));
        }
        let keys = loaded.attempts().map(|attempt| identity(attempt, catalog)).chain(file);
        last_run_of.extend(keys.map(|key| (key, index as u32)));
    }
    starts
}

/// Says so if the latest suite of a path joins runs that may be of different nights.
pub(super) fn doubt_of_parts<D>(runs: &[Loaded<D>], catalog: &Catalog) -> Option<String> {
    runs.chunk_by(|left, right| left.path == right.path).find_map(|path| {
        let mut pairs = path[last_suites(path, 1, catalog)..].windows(2);
        let pair = pairs.rfind(|pair| pair[1].pause_after(&pair[0]) >= NIGHT)?;
        let (older, newer) = (pair[0].id(), pair[1].id());
        Some(format!(
            "Warning: {older} is much older than {newer}, or of another commit, and is taken for a part of the same run. If it is not, give --new-run."
        ))
    })
}

/// Drops the runs that came before by another path, as those of a merged copy do.
pub(super) fn drop_copies<D>(runs: &mut Vec<Loaded<D>>, seen: &mut HashSet<(String, i64)>) {
    runs.retain(|loaded| {
        loaded.recorded_at().is_none_or(|at| seen.insert((loaded.run.run_id.clone(), at)))
    });
}

impl RunsUsed {
    /// Such as "Base: 3 runs (a, b, c). New: 1 run in 2 parts (d, e)."
    #[cfg(feature = "analysis")]
    pub(crate) fn sentence(&self) -> String {
        if let Some(rounds) = self.rounds {
            return format!("Paired run {}: {}.", self.new[0], counted(rounds as u64, "round"));
        }
        let [base, new] = self.of_sides();
        format!("Base: {base}. New: {new}.")
    }

    /// Such as "2 runs (a, b)", of the base and of the new side.
    #[cfg(feature = "analysis")]
    pub(crate) fn of_sides(&self) -> [String; 2] {
        let side = |ids: &[String], suites: usize| match ids.len() > suites {
            true => format!("{} in {}", counted(suites as u64, "run"), describe(ids, "part")),
            false => describe(ids, "run"),
        };
        [side(&self.base, self.suites[0]), side(&self.new, self.suites[1])]
    }
}

pub(super) fn describe(ids: &[String], noun: &str) -> String {
    let mut distinct = ids.to_vec();
    distinct.dedup();
    let names = match &distinct[..] {
        [first, _, _, _, .., last] => format!("{first} to {last}"),
        few => some_of(few, 4),
    };
    format!("{} ({names})", counted(ids.len() as u64, noun))
}
