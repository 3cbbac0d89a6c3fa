//! Decides which runs are the base, and which are new.

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};

use indexmap::IndexMap;

use super::catalog::{Attempt, Catalog};
use super::series::Side;
use crate::analysis::load;
use crate::model::{Kept, Observation, RecordedTest, Run};
use crate::run_dir::ReadOptions;
use crate::support::{Error, Result, lock, parallel, some_of};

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
        Self::load_keeping(base, new, new_run, drop, |_, _| Ok(()))
    }

    /// Also returns the new side's runs with their whole results, which are fetched for those alone.
    #[cfg(feature = "analysis")]
    pub(crate) fn load_with_new_runs(
        base: &[PathBuf],
        new: &[PathBuf],
    ) -> Result<(Self, Vec<Run>)> {
        let mut runs = Vec::new();
        let sides = Self::load_keeping(base, new, None, RecordedTest::defer, |run, tests| {
            let results = parallel::map(tests, |(test, shared_gpu)| {
                test.fetch().map(|test| RecordedTest { shared_gpu, ..test })
            });
            runs.push(Run { results: results.into_iter().collect::<Result<_>>()?, ..run.clone() });
            Ok(())
        })?;
        Ok((sides, runs))
    }

    /// `take` gets each new run, with what `keep` made of its tests and whether they shared a GPU.
    fn load_keeping<D: Send>(
        base: &[PathBuf],
        new: &[PathBuf],
        new_run: Option<&str>,
        keep: fn(RecordedTest) -> D,
        mut take: impl FnMut(&Run, Vec<(D, bool)>) -> Result<()>,
    ) -> Result<Self> {
        let real = |path: &PathBuf| path.canonicalize().unwrap_or(path.clone());
        let distinct = |paths: &[PathBuf]| {
            IndexMap::<_, _>::from_iter(paths.iter().map(|path| (real(path), path.clone())))
        };
        let (base, new) = (distinct(base), distinct(new));
        let paths = IndexMap::<_, _>::from_iter(base.iter().chain(&new));
        let (catalog, options) = (
            Mutex::new(Catalog::new()),
            ReadOptions { splits_rows: true, ..ReadOptions::default() },
        );
        let found = parallel::map(&paths, |(real, path)| {
            let is_new = new.contains_key(*real);
            load::read(path, options, &mut |run, test| {
                let attempt = lock(&catalog).add(Observation::of(run, &test))?;
                Ok((attempt, is_new.then(|| keep(test))))
            })
        });
        let catalog = catalog.into_inner().unwrap_or_else(PoisonError::into_inner);

        let (mut base_runs, mut new_runs, mut warnings, mut left_out) =
            (Vec::new(), Vec::new(), Vec::new(), 0);
        for (path, found) in paths.keys().zip(found) {
            let found = found?;
            // A gate must not pass because the row that regressed could not be read.
            if !found.errors.is_empty() {
                return Err(Error::Usage(some_of(&found.errors, 3)));
            }
            warnings.extend(found.warnings);
            let mut runs = found.runs;
            if new.contains_key(*path) {
                new_runs.extend(match new_run {
                    Some(id) => runs.extract_if(.., |(run, _)| run.run_id == id).collect(),
                    None => runs.split_off(latest(&runs, &catalog)),
                });
            }
            if base.contains_key(*path) { base_runs.extend(runs) } else { left_out += runs.len() }
        }
        // The new run may be among the base's by another path too, such as a merged copy.
        let (marks, count) =
            (HashSet::<_>::from_iter(new_runs.iter().filter_map(mark)), base_runs.len());
        base_runs.retain(|run| mark(run).is_none_or(|mark| !marks.contains(&mark)));
        let is_self =
            base_runs.is_empty() && (count > 0 || base.keys().any(|path| new.contains_key(path)));
        for (run, tests) in &mut new_runs {
            take(
                run,
                tests
                    .iter_mut()
                    .filter_map(|kept| Some((kept.test.1.take()?, kept.shared_gpu)))
                    .collect(),
            )?;
        }

        let [base, new] = [base_runs, new_runs].map(|runs| {
            let attempt = |kept: Kept<(Attempt, _)>| kept.test.0.sharing(kept.shared_gpu);
            Side::new(
                runs.into_iter().map(|(run, tests)| (run, tests.into_iter().map(attempt))),
                &catalog,
            )
        });
        Ok(Self {
            base: if is_self { new.clone() } else { base },
            new,
            catalog,
            is_self,
            left_out,
            warnings,
        })
    }

    /// Takes the runs as they are given.
    pub(super) fn of_runs(base: &[Run], new: &[Run]) -> Result<Self> {
        let mut catalog = Catalog::new();
        let [base, new] = [base, new].map(|runs| {
            let runs = runs.iter().map(|run| {
                let attempt =
                    |test| Ok(catalog.add(Observation::of(run, test))?.sharing(test.shared_gpu));
                let attempts: Vec<Attempt> =
                    run.results.iter().map(attempt).collect::<Result<_>>()?;
                Ok((Run { sessions: run.sessions.clone(), ..Run::default() }, attempts))
            });
            runs.collect::<Result<Vec<_>>>().map(|runs| Side::new(runs, &catalog))
        });
        Ok(Self {
            base: base?,
            new: new?,
            catalog,
            is_self: false,
            left_out: 0,
            warnings: Vec::new(),
        })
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
