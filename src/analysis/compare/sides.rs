//! Reads the paths of a comparison into its two sides.

use std::borrow::Cow;
use std::path::PathBuf;
use std::sync::Mutex;

use foldhash::HashSet;
use indexmap::IndexMap;

use super::catalog::{Attempt, Catalog, Observed};
use super::selection::{
    Loaded, RunsUsed, describe, doubt_of_parts, drop_copies, last_suites, suite_starts,
};
use super::series::Side;
use super::{Gate, naming, places};
use crate::analysis::load;
use crate::analysis::load::deriver::Deriver;
use crate::model::{Found, Kept, RecordedTest, Run};
use crate::run_dir::ReadOptions;
use crate::support::{Error, Result, lock, parallel, some_of};

#[derive(Default)]
pub(crate) struct Sides {
    pub(super) catalog: Catalog,
    pub(super) base: Side,
    pub(super) new: Side,
    pub(crate) used: RunsUsed,
    /// Of a paired run: the gate that was given, completed by the run's own.
    pub(super) gate: Option<Gate>,
    /// The new side's files that are empty, although the base's of the same name have results.
    pub(super) blank_files: Vec<String>,
    /// What a history in the base says beside its values.
    #[cfg(feature = "analysis")]
    pub(super) history: crate::analysis::history::Base,
    /// What was assumed in choosing the runs and naming the tests.
    pub(crate) notes: Vec<String>,
    pub(crate) warnings: Vec<String>,
}

impl Sides {
    pub(crate) fn load(base: &[PathBuf], new: &[PathBuf], gate: &Gate) -> Result<Self> {
        let mut sides = Self::default();
        let chosen = sides.choose(base, new, drop, gate)?;
        Ok(sides.with(chosen))
    }

    /// Also returns the new side's runs with their whole results, which are fetched for those alone.
    #[cfg(feature = "analysis")]
    pub(crate) fn load_whole(
        base: &[PathBuf],
        new: &[PathBuf],
        gate: &Gate,
    ) -> Result<(Self, Vec<Run>)> {
        let (mut sides, mut whole) = (Self::default(), Vec::new());
        let [base, mut new] = sides.choose(base, new, RecordedTest::defer, gate)?;
        for Loaded { run, tests, .. } in &mut new {
            let fetched =
                parallel::map(tests, |Kept { test: (attempt, deferred), shared_gpu, .. }| {
                    Some(deferred.take()?.fetch(sides.catalog.text(attempt.name), *shared_gpu))
                });
            let mut results: Vec<_> = fetched.into_iter().flatten().collect::<Result<_>>()?;
            results.iter_mut().for_each(|test| test.result.derive(&gate.derived));
            whole.push(Run { results, ..run.clone() });
        }
        if sides.used.rounds.is_some() {
            whole = Vec::from_iter(super::joined_rounds::joined(whole));
        }
        Ok((sides.with([base, new]), whole))
    }

    /// The base's runs without their results, oldest first.
    #[cfg(feature = "analysis")]
    pub(crate) fn base_runs(&self) -> &[Run] {
        &self.base.runs
    }

    /// Takes the runs as they are given.
    pub(super) fn of_runs(base: &[Run], new: &[Run], gate: &Gate) -> Result<Self> {
        let (mut sides, mut runs) = (Self::default(), Vec::new());
        let deriver = Deriver::new(&gate.derived);
        for (index, mut run) in base.iter().chain(new).map(Cow::Borrowed).enumerate() {
            if !gate.derived.is_empty() {
                run.to_mut().results.iter_mut().for_each(|test| deriver.add_to(&mut test.result));
            }
            runs.push(sides.held::<()>(&run, index < base.len())?);
        }
        sides.note_omissions(deriver);
        sides.notes.extend(naming::by_variant(&mut runs, &mut sides.catalog));
        let new = runs.split_off(base.len());
        Ok(sides.with([runs, new]))
    }

    fn note_omissions(&mut self, deriver: Deriver) {
        self.notes.extend(deriver.notes().iter().map(|note| format!("There is {note}.")));
    }

    /// Takes the observations of a run that is in memory.
    pub(super) fn held<D>(&mut self, run: &Run, is_base: bool) -> Result<Loaded<D>> {
        let kept = |test: &RecordedTest| {
            let attempt = self.catalog.add(&Observed::of(run, test))?;
            Ok(Kept { test: (attempt, None), recorded_at: 0, shared_gpu: test.shared_gpu })
        };
        let tests = run.results.iter().map(kept).collect::<Result<_>>()?;
        let run =
            Run { run_id: run.run_id.clone(), sessions: run.sessions.clone(), ..Run::default() };
        Ok(Loaded {
            run,
            tests,
            path: usize::MAX,
            on_base_path: is_base,
            on_new_path: !is_base,
            label: String::new(),
        })
    }

    /// Reads each path once, even if it is on both sides.
    fn read<D: Send>(
        &mut self,
        base: &[PathBuf],
        new: &[PathBuf],
        keep: fn(RecordedTest) -> D,
        deriver: Deriver,
    ) -> Result<Vec<Loaded<D>>> {
        let real = |path: &PathBuf| (path.canonicalize().unwrap_or(path.clone()), path.clone());
        let [base, new] =
            [base, new].map(|paths| IndexMap::<_, _>::from_iter(paths.iter().map(real)));
        let paths = IndexMap::<_, _>::from_iter(base.iter().chain(&new));
        let options = ReadOptions { for_verdicts: true, ..ReadOptions::default() };
        let catalog = Mutex::new(&mut self.catalog);
        let found = parallel::map(&paths, |(real, path)| {
            let is_new = new.contains_key(*real);
            load::read(path, options, &mut |run, mut test| {
                deriver.add_to(&mut test.result);
                let observed = Observed::of(run, &test);
                let attempt = lock(&catalog).add(&observed)?;
                Ok((attempt, is_new.then(|| keep(test))))
            })
        });
        self.note_omissions(deriver);
        let mut all = Vec::new();
        for (path, (real, found)) in paths.keys().zip(found).enumerate() {
            let Found { runs, warnings, errors } = found?;
            // A gate must not pass because the row that regressed could not be read.
            if !errors.is_empty() {
                return Err(Error::Usage(some_of(&errors, 3)));
            }
            self.warnings.extend(warnings);
            let (on_base_path, on_new_path) = (base.contains_key(*real), new.contains_key(*real));
            let loaded = |(run, tests)| Loaded {
                run,
                tests,
                path,
                on_base_path,
                on_new_path,
                label: String::new(),
            };
            all.extend(runs.into_iter().map(loaded));
        }
        let (real, given): (Vec<_>, Vec<_>) = paths.into_iter().unzip();
        places::drop_new_files_from_base(&mut all, &real, &self.catalog);
        places::restore_folders(&mut all, &real);
        places::label_folders(&mut all, &given);
        Ok(all)
    }

    /// The base's runs, and the new ones.
    fn choose<D: Send>(
        &mut self,
        base: &[PathBuf],
        new: &[PathBuf],
        keep: fn(RecordedTest) -> D,
        gate: &Gate,
    ) -> Result<[Vec<Loaded<D>>; 2]> {
        #[cfg(feature = "analysis")]
        let (histories, base) = &super::against_history::histories(base);
        #[cfg(not(feature = "analysis"))]
        let histories: [(); 0] = [];
        let mut runs = self.read(base, new, keep, Deriver::new(&gate.derived))?;
        if let Some(paired) = self.take_paired(&mut runs, !histories.is_empty(), gate)? {
            return self.split_rounds(paired);
        }
        self.notes.extend(naming::by_variant(&mut runs, &mut self.catalog));
        self.notes.extend(naming::by_file(&mut runs, &mut self.catalog, gate.new_runs.is_none()));
        self.notes.extend(naming::by_folder(&mut runs, &mut self.catalog));
        places::order_files(&mut runs);
        let mut is_new = Vec::new();
        for path in runs.chunk_by(|left, right| left.path == right.path) {
            let count = if path[0].on_new_path { gate.new_runs.unwrap_or(1) } else { usize::MAX };
            let first = last_suites(path, count, &self.catalog);
            if gate.new_runs.is_none() && gate.new_run.is_none() {
                places::check_order(path, first)?;
            }
            let is_wanted = |index, loaded: &Loaded<D>| {
                gate.new_run
                    .as_ref()
                    .map_or(index >= first, |id| *id == loaded.run.run_id || id == loaded.id())
            };
            is_new.extend(
                path.iter()
                    .enumerate()
                    .map(|(index, loaded)| loaded.on_new_path && is_wanted(index, loaded)),
            );
        }
        let (has_base, mut is_new) =
            (runs.iter().any(|loaded| loaded.on_base_path), is_new.into_iter());
        let (mut new, rest): (Vec<_>, Vec<_>) =
            runs.into_iter().partition(|_| is_new.next() == Some(true));
        let (mut base, mut earlier): (Vec<_>, Vec<_>) =
            rest.into_iter().partition(|loaded| loaded.on_base_path);
        if let Some(id) = gate.new_run.as_ref().filter(|_| new.is_empty()) {
            return Err(Error::Usage(format!(
                "the new side has no run {id:?}; `perfscribe show` lists its runs"
            )));
        }
        let mut seen = HashSet::default();
        [&mut new, &mut base, &mut earlier]
            .into_iter()
            .for_each(|runs| drop_copies(runs, &mut seen));
        #[cfg(feature = "analysis")]
        base.splice(..0, self.read_histories(histories, &new, gate)?);
        if base.first().map(|first| first.path) != base.last().map(|last| last.path) {
            // A shell lists `night10` before `night2`.
            load::sort_by_time(&mut base, |loaded| [loaded.run.began(), loaded.recorded_at()]);
        }
        let old = Vec::from_iter(
            base.drain(..last_suites(&base, gate.base_runs.unwrap_or(usize::MAX), &self.catalog)),
        );

        self.used.left_out.extend(ids(&old).chain(ids(&earlier)));
        if !earlier.is_empty() && gate.new_run.is_none() {
            let runs = describe(&Vec::from_iter(ids(&earlier)), "earlier run");
            self.notes.push(format!("The new side leaves out {runs}; --new-runs takes more, and one --run-id joins a retry to its run."));
        }
        self.notes.extend(doubt_of_parts(&new, &self.catalog));
        if has_base && base.is_empty() {
            self.notes.push(
                "The base has no other run than the new one, so that is compared with itself."
                    .to_owned(),
            );
            base.extend(new.iter().map(Loaded::copy));
        }
        let filled = HashSet::from_iter(
            base.iter().filter(|loaded| !loaded.tests.is_empty()).filter_map(Loaded::file_name),
        );
        let blank =
            new.iter().filter(|loaded| loaded.run.file.as_ref().is_some_and(|file| file.is_blank));
        self.blank_files = blank
            .filter_map(Loaded::file_name)
            .filter(|name| filled.contains(name))
            .map(str::to_owned)
            .collect();
        Ok([base, new])
    }

    pub(super) fn with<D>(mut self, [base, new]: [Vec<Loaded<D>>; 2]) -> Self {
        (self.used.base, self.used.new) = (ids(&base).collect(), ids(&new).collect());
        if self.used.rounds.is_some() {
            (self.base.is_paired, self.new.is_paired) = (true, true);
            self.used.base.dedup();
            self.used.new.dedup();
        } else {
            self.used.suites = [&base, &new].map(|runs| suite_starts(runs, &self.catalog).len());
        }
        let attempt =
            |Kept { test: (attempt, _), shared_gpu, .. }| Attempt { shared_gpu, ..attempt };
        for (side, runs) in [(&mut self.base, base), (&mut self.new, new)] {
            for Loaded { run, tests, .. } in runs {
                side.add(run, tests.into_iter().map(attempt), &self.catalog);
            }
            side.sort(&self.catalog);
        }
        self
    }
}

fn ids<D>(runs: &[Loaded<D>]) -> impl Iterator<Item = String> {
    runs.iter().map(|loaded| loaded.id().to_owned())
}

impl<D> Loaded<D> {
    fn file_name(&self) -> Option<&str> {
        self.run.file.as_ref().map(|_| self.run.run_id.as_str())
    }

    pub(super) fn copy(&self) -> Self {
        let kept = |kept: &Kept<(Attempt, _)>| Kept {
            test: (kept.test.0.clone(), None),
            recorded_at: 0,
            shared_gpu: kept.shared_gpu,
        };
        Self {
            run: self.run.clone(),
            tests: self.tests.iter().map(kept).collect(),
            label: String::new(),
            ..*self
        }
    }
}
