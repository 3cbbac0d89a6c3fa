//! Builds the commits, runs the rounds, and records one run for each commit.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Instant;

use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::measurements::Measurements;
use crate::judge::compare::Gate;
use crate::measure::command::Signals;
use crate::measure::paired::{Contender, Failure, Pairing, Stop};
use crate::measure::revisions::{Commit, Repository, Worktree};
use crate::model::{Outcome, PerfResult, Side, Value};
use crate::run_dir::RunDirectory;
use crate::support::{Error, IoContext, Result, if_present};

/// Fewer show no noise.
const FEWEST_ROUNDS: u32 = 3;

pub(crate) struct Backfill<'a> {
    pub(crate) repository: &'a Repository,
    /// The oldest first.
    pub(crate) commits: &'a [Commit],
    /// A shell command that builds each commit.
    pub(crate) build: Option<&'a OsStr>,
    pub(crate) command: &'a [OsString],
    pub(crate) gate: &'a Gate,
    pub(crate) report: &'a dyn Fn(Event),
}

pub(crate) enum Event<'a> {
    /// An earlier command with the same commits was stopped after so many measurements.
    Resumed {
        measurements: u32,
    },
    /// An earlier command with the same commits has left all its measurements in this folder.
    Reused(&'a Path),
    SteppedOver(&'a Commit, &'a Failure),
    /// The commit has passed in an earlier round, and keeps what that gave.
    FailedOnce(&'a Commit, &'a Failure),
    RoundEnded {
        round: u32,
        commits: usize,
    },
}

/// By the number of a commit, its worktree, unless it is stepped over.
type Built<'a> = Vec<Option<Worktree<'a>>>;

impl Backfill<'_> {
    /// Returns a run directory with a run for each commit that could be measured.
    pub(crate) fn run(&self, mut pairing: Pairing, signals: &mut Signals) -> Result<PathBuf, Stop> {
        let key = self.key(&pairing);
        pairing.output = pairing.output.join(format!(".backfill-{key}"));
        pairing.session = pairing.session.journal_only(true).in_folder(&pairing.output);
        let finished = pairing.output.join("commits");
        if finished.exists() {
            (self.report)(Event::Reused(&pairing.output));
            return Ok(finished);
        }
        let mut measurements = self.measured_before(&pairing.output)?;
        let mut built = self.build_all(&pairing, signals)?;
        self.run_rounds(&pairing, &mut built, &mut measurements, signals)?;

        let unfinished = pairing.output.join("unfinished");
        if_present(fs::remove_dir_all(&unfinished)).cannot("remove", &unfinished)?;
        for (worktree, results) in built.iter().zip(measurements.into_results()) {
            if let Some(worktree) = worktree {
                self.record(&pairing, worktree, results, &unfinished, &key)?;
            }
        }
        fs::rename(&unfinished, &finished).cannot("write", &finished)?;
        Ok(finished)
    }

    /// Rounds of other commits or of another command are not mixed in, since their drift would not cancel.
    fn key(&self, pairing: &Pairing) -> String {
        let ids: Vec<&str> = self.commits.iter().map(|commit| commit.id.as_str()).collect();
        let all = format!("{ids:?} {:?} {:?} {:?}", self.build, self.command, pairing.fingerprint);
        format!("{:08x}", xxh3_64(all.as_bytes()) as u32)
    }

    fn measured_before(&self, folder: &Path) -> Result<Measurements> {
        let mut measurements = Measurements::new(self.commits.len());
        if !folder.join("journal").is_dir() {
            return Ok(measurements);
        }
        for run in RunDirectory::open(folder)?.load()?.runs {
            // An execution's own result names its commit, and comes after those of its suite.
            let mut results: Vec<PerfResult> = Vec::new();
            for result in run.results.into_iter().map(|test| test.result) {
                let id = result.parameters.get("commit").and_then(Value::to_label);
                let commit = self.commits.iter().position(|commit| Some(&commit.id) == id.as_ref());
                let has_passed = result.outcome == Some(Outcome::Passed);
                results.push(result);
                match commit {
                    Some(commit) if has_passed => {
                        measurements.add(commit, std::mem::take(&mut results))
                    }
                    Some(_) => results.clear(),
                    None => {}
                }
            }
        }
        (self.report)(Event::Resumed { measurements: measurements.counts.iter().sum() });
        Ok(measurements)
    }

    fn build_all<'a>(
        &'a self,
        pairing: &'a Pairing,
        signals: &mut Signals,
    ) -> Result<Built<'a>, Stop> {
        let mut built: Built = Vec::new();
        for commit in self.commits {
            let worktree = pairing.check_out(self.repository, commit, self.build)?;
            let earlier = built.iter().flatten().next_back();
            let outcome = pairing.build(Side::New, &worktree, self.build, earlier, signals);
            built.push(self.unless_failed(commit, outcome)?.map(|()| worktree));
        }
        let mut all = built.iter().flatten();
        if let Some((first, second)) = all.next().zip(all.next()) {
            pairing.check_sides([first, second].map(|worktree| self.contender(worktree)))?;
        }
        Ok(built)
    }

    fn unless_failed<T>(
        &self,
        commit: &Commit,
        outcome: Result<T, Stop>,
    ) -> Result<Option<T>, Stop> {
        match outcome {
            Err(Stop::Failed(failure)) => {
                (self.report)(Event::SteppedOver(commit, &failure));
                Ok(None)
            }
            outcome => outcome.map(Some),
        }
    }

    fn contender<'a>(&'a self, worktree: &'a Worktree<'a>) -> Contender<'a> {
        Contender { words: self.command, worktree: Some(worktree) }
    }

    fn run_rounds(
        &self,
        pairing: &Pairing,
        built: &mut Built,
        measurements: &mut Measurements,
        signals: &mut Signals,
    ) -> Result<(), Stop> {
        let none_left = || {
            Error::refusal("nothing_measured", "none of the commits could be built and measured")
        };
        let latest = built.iter().flatten().next_back().ok_or_else(none_left)?;
        let latest = self.contender(latest);
        // Its name is never shortened, so that later runs continue the series.
        let (session, description) = pairing.open_session(latest, latest.name(), self.gate)?;
        let seed = pairing.seed_or_random();
        let limits = pairing.rounds;
        let began = Instant::now();
        let mut own_rounds = 0;
        for round in 1..=limits.most {
            let mut order: Vec<usize> =
                (0..built.len()).filter(|commit| measurements.counts[*commit] < round).collect();
            order.sort_by_key(|commit| {
                xxh3_64_with_seed(&commit.to_le_bytes(), seed.wrapping_add(round.into()))
            });
            order.retain(|commit| built[*commit].is_some());
            for commit in order.iter().copied() {
                let Some(worktree) = &built[commit] else { continue };
                let contender = self.contender(worktree);
                let ran =
                    pairing.run_alone(contender, round, &session, &description, self.gate, signals);
                if let Err(Stop::Failed(failure)) = &ran
                    && measurements.counts[commit] > 0
                {
                    (self.report)(Event::FailedOnce(&self.commits[commit], failure));
                    measurements.counts[commit] += 1;
                    continue;
                }
                match self.unless_failed(&self.commits[commit], ran)? {
                    Some(results) => measurements.add(commit, results),
                    None => built[commit] = None,
                }
            }
            if order.is_empty() {
                continue;
            }
            own_rounds += 1;
            (self.report)(Event::RoundEnded { round, commits: built.iter().flatten().count() });
            if limits.is_spent(own_rounds, began.elapsed())
                || (round >= limits.least.max(FEWEST_ROUNDS) && measurements.are_settled(self.gate))
            {
                break;
            }
        }
        for worktree in built.iter().flatten() {
            pairing.clean_up_one(self.contender(worktree), signals);
        }
        pairing.forward(session.close()?);
        if built.iter().all(Option::is_none) { Err(none_left().into()) } else { Ok(()) }
    }

    fn record(
        &self,
        pairing: &Pairing,
        worktree: &Worktree,
        results: Vec<PerfResult>,
        folder: &Path,
        key: &str,
    ) -> Result<()> {
        let commit = &worktree.commit;
        let builder = pairing
            .session_at(self.contender(worktree))
            .in_folder(folder)
            .run_id(format!("backfill-{key}-{}", commit.short()))
            .set("commit_timestamp", self.repository.time_of(commit)?);
        let builder = crate::measure::assignments::apply(
            pairing.assignments,
            builder,
            &mut PerfResult::new("test"),
        )?;
        let session = builder.open()?;
        session.record_all(results.into_iter())?;
        session.close().map(|warnings| pairing.forward(warnings))
    }
}
