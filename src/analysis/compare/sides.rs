//! Decides which runs are the base, and which are new.

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::Mutex;

use indexmap::IndexMap;

use super::catalog::{Attempt, Catalog};
use super::series::Side;
use crate::analysis::load;
use crate::model::{Found, Kept, Observation, RecordedTest, Run};
use crate::run_dir::ReadOptions;
use crate::support::{Error, Result, lock, parallel, some_of};

#[derive(Default)]
pub(crate) struct Sides {
    pub(super) catalog: Catalog,
    pub(super) base: Side,
    pub(super) new: Side,
    /// The base has no run but the new one.
    pub(super) is_self: bool,
    /// How many earlier runs of the new side's paths are on neither side.
    pub(super) left_out: usize,
    pub(crate) warnings: Vec<String>,
}

/// A run without its results, and their attempts. On a new path each has a `D` beside it.
type Loaded<D> = (Run, Vec<Kept<(Attempt, Option<D>)>>);

impl Sides {
    /// `new_run` names the new side's run in the place of the latest.
    pub(crate) fn load(base: &[PathBuf], new: &[PathBuf], new_run: Option<&str>) -> Result<Self> {
        let mut sides = Self::default();
        let runs = sides.choose(base, new, new_run, drop)?;
        Ok(sides.with(runs))
    }

    /// Also returns the new side's runs with their whole results, which are fetched for those alone.
    #[cfg(feature = "analysis")]
    pub(crate) fn load_whole(base: &[PathBuf], new: &[PathBuf]) -> Result<(Self, Vec<Run>)> {
        let (mut sides, mut whole) = (Self::default(), Vec::new());
        let [base, mut new] = sides.choose(base, new, None, RecordedTest::defer)?;
        for (run, tests) in &mut new {
            let fetched =
                parallel::map(tests, |kept| Some(kept.test.1.take()?.fetch(kept.shared_gpu)));
            let results = fetched.into_iter().flatten().collect::<Result<_>>()?;
            whole.push(Run { results, ..run.clone() });
        }
        Ok((sides.with([base, new]), whole))
    }

    /// Takes the runs as they are given.
    pub(super) fn of_runs(base: &[Run], new: &[Run]) -> Result<Self> {
        let mut sides = Self::default();
        for (side, runs) in [(&mut sides.base, base), (&mut sides.new, new)] {
            for run in runs {
                let attempts =
                    run.results.iter().map(|test| sides.catalog.add(Observation::of(run, test)));
                let attempts: Vec<Attempt> = attempts.collect::<Result<_>>()?;
                side.add(
                    Run { sessions: run.sessions.clone(), ..Run::default() },
                    attempts,
                    &sides.catalog,
                );
            }
            side.sort(&sides.catalog);
        }
        Ok(sides)
    }

    fn with<D>(mut self, [base, new]: [Vec<Loaded<D>>; 2]) -> Self {
        let attempt =
            |Kept { test: (attempt, _), shared_gpu, .. }| Attempt { shared_gpu, ..attempt };
        for (side, runs) in [(&mut self.base, base), (&mut self.new, new)] {
            for (run, tests) in runs {
                side.add(run, tests.into_iter().map(attempt), &self.catalog);
            }
            side.sort(&self.catalog);
        }
        if self.is_self {
            self.base = self.new.clone();
        }
        self
    }

    /// Reads each path once, and returns the base's runs and the new ones.
    fn choose<D: Send>(
        &mut self,
        base: &[PathBuf],
        new: &[PathBuf],
        new_run: Option<&str>,
        keep: fn(RecordedTest) -> D,
    ) -> Result<[Vec<Loaded<D>>; 2]> {
        let real = |path: &PathBuf| (path.canonicalize().unwrap_or(path.clone()), path.clone());
        let [base, new] =
            [base, new].map(|paths| IndexMap::<_, _>::from_iter(paths.iter().map(real)));
        let paths = IndexMap::<_, _>::from_iter(base.iter().chain(&new));
        let options = ReadOptions { splits_rows: true, ..ReadOptions::default() };
        let catalog = Mutex::new(&mut self.catalog);
        let found = parallel::map(&paths, |(real, path)| {
            let is_new = new.contains_key(*real);
            load::read(path, options, &mut |run, test| {
                let attempt = lock(&catalog).add(Observation::of(run, &test))?;
                Ok((attempt, is_new.then(|| keep(test))))
            })
        });

        let (mut base_runs, mut new_runs) = (Vec::new(), Vec::new());
        for (path, found) in paths.keys().zip(found) {
            let Found { mut runs, warnings, errors } = found?;
            // A gate must not pass because the row that regressed could not be read.
            if !errors.is_empty() {
                return Err(Error::Usage(some_of(&errors, 3)));
            }
            self.warnings.extend(warnings);
            new_runs.extend(match new_run {
                _ if !new.contains_key(*path) => Vec::new(),
                Some(id) => runs.extract_if(.., |(run, _)| run.run_id == id).collect(),
                None => runs.split_off(latest(&runs, &self.catalog)),
            });
            if base.contains_key(*path) {
                base_runs.extend(runs)
            } else {
                self.left_out += runs.len()
            }
        }
        // The new run may be among the base's by another path too, such as a merged copy.
        let marks = HashSet::<_>::from_iter(new_runs.iter().filter_map(mark));
        let had_runs = !base_runs.is_empty() || base.keys().any(|path| new.contains_key(path));
        base_runs.retain(|run| mark(run).is_none_or(|mark| !marks.contains(&mark)));
        self.is_self = had_runs && base_runs.is_empty();
        Ok([base_runs, new_runs])
    }
}

/// The same for two copies of one journaled run.
fn mark<D>((run, tests): &Loaded<D>) -> Option<(String, i64)> {
    Some((run.run_id.clone(), tests.first().map(|test| test.recorded_at).filter(|at| *at != 0)?))
}

/// Where the latest run begins, with those just before it that ran other tests, as a series of commands does.
fn latest<D>(runs: &[Loaded<D>], catalog: &Catalog) -> usize {
    // Older results must not pass for those of a run that has none.
    if runs.len() < 2 || runs[runs.len() - 1].1.is_empty() {
        return runs.len().saturating_sub(1);
    }
    // Two harnesses may each report on one test, as pytest-benchmark and JUnit do.
    let identity = |Kept { test: (attempt, _), .. }: &Kept<(Attempt, _)>| {
        let conditions = catalog.conditions(attempt.conditions);
        (attempt.name, conditions.rank, &conditions.machine, &conditions.harness)
    };
    let mut seen = HashSet::new();
    let repeats = |(_, tests): &Loaded<D>| {
        let is_repeat = tests.iter().any(|test| seen.contains(&identity(test)));
        seen.extend(tests.iter().filter(|_| !is_repeat).map(identity));
        is_repeat
    };
    runs.iter().rposition(repeats).map_or(0, |at| at + 1)
}
