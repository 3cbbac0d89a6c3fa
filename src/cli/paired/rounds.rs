//! Runs and records the rounds, and judges them after each.

use std::hash::{BuildHasher, RandomState};
use std::time::Instant;

use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::progress::Progress;
use super::suite::{Expected, Suite};
use super::{Contender, FEWEST_ROUNDS, Pairing, Stop};
use crate::cli::process::{Invocation, Job, JobResult, Placeholders, Signals, command_line};
use crate::cli::{assignments, console};
use crate::judge::compare::{Gate, Rounds, Row};
use crate::model::{Derived, Outcome, PerfResult, Side, Value};
use crate::session::{Session, Test};
use crate::support::Result;

const SIDES: [Side; 2] = [Side::Base, Side::New];

pub(crate) struct Measured {
    pub(crate) rounds: Rounds,
    /// After the last round, the worst first.
    pub(crate) rows: Vec<Row>,
    pub(crate) run_id: String,
    pub(crate) is_journal_only: bool,
}

/// A paired run under way.
struct Match<'a> {
    options: &'a Pairing,
    contenders: [Contender<'a>; 2],
    gate: &'a Gate,
    derived: Vec<Derived>,
    expected: Expected,
    session: &'a Session,
    description: PerfResult,
    signals: &'a mut Signals,
    progress: Progress,
}

impl Pairing {
    /// Records one paired run, until `is_settled` accepts the rows or the rounds or the budget are used up.
    pub(crate) fn measure(
        &self,
        contenders: [Contender; 2],
        gate: &Gate,
        signals: &mut Signals,
        is_settled: impl Fn(&[Row]) -> bool,
    ) -> Result<Measured, Stop> {
        let [base, new] = contenders.map(Contender::name);
        let name = if base == new { new } else { format!("{base} vs {new}") };
        let mut description = PerfResult::new(self.running.name.clone().unwrap_or(name));
        // No other command may join it, be that a retry or the next step of a bisection.
        let prefix = self.files.settings().run_id.unwrap_or("ab".to_owned());
        let id = format!("{prefix}-{:08x}", RandomState::new().hash_one(()) as u32);
        let mut builder =
            self.sampling.session(&self.files)?.run_id(id).set("ab_config", gate.to_config());
        // The session describes the new side, and not the user's checkout.
        let Invocation { argv, place } = contenders[1].invocation();
        builder = builder.workload(|workload| {
            workload.command = argv;
            workload.directory = place.directory;
        });
        if let Some(worktree) = contenders[1].worktree {
            builder = builder.set("trt_change_id", worktree.commit.id.as_str());
            builder = builder.set("trt_branch", Value::Null).set("commit_timestamp", Value::Null);
        }
        let session = assignments::apply(&self.running.set, builder, &mut description)?.open()?;
        let progress =
            Progress::new(self.quiet, self.running.steps().next().is_some(), self.max_rounds);
        let mut running = Match {
            options: self,
            contenders,
            gate,
            derived: [self.extraction.derived(true)?, gate.derived.clone()].concat(),
            expected: Expected::default(),
            session: &session,
            description,
            signals,
            progress,
        };
        let measured = running.run(is_settled);
        running.clean_up();
        drop(running);
        let closed = session.close().map(warn_once);
        measured.and_then(|measured| Ok(closed.map(|()| measured)?))
    }
}

/// Every round, and every step of a bisection, would repeat the same warnings.
fn warn_once(warnings: Vec<String>) {
    static GIVEN: std::sync::Mutex<Vec<String>> = std::sync::Mutex::new(Vec::new());
    let mut given = crate::support::lock(&GIVEN);
    for warning in warnings {
        if !given.contains(&warning) {
            console::warn([warning.clone()]);
            given.push(warning);
        }
    }
}

impl Match<'_> {
    fn run(&mut self, is_settled: impl Fn(&[Row]) -> bool) -> Result<Measured, Stop> {
        let Pairing { min_rounds, max_rounds, budget, seed, .. } = *self.options;
        let seed = seed.unwrap_or_else(|| RandomState::new().hash_one(()));
        let (run_id, is_journal_only) =
            (self.session.run_id().to_owned(), self.session.is_journal_only());
        let (mut rounds, mut rows, began) = (Rounds::new(&run_id), Vec::new(), Instant::now());
        self.warn(Vec::new());
        for round in 1..=max_rounds {
            // A fair coin for each pair is what makes the test valid, whatever the machine does.
            let first = (xxh3_64_with_seed(&round.to_le_bytes(), seed) >> 63) as usize;
            for side in [SIDES[first], SIDES[1 - first]] {
                self.progress.begin(round, side);
                rounds.add(self.run_side(round, side)?)?;
            }
            let next_end = began.elapsed().mul_f64(f64::from(round + 1) / f64::from(round));
            let is_spent = budget.is_some_and(|budget| next_end > budget);
            // Judging takes ever longer, so it becomes rarer.
            if round.is_multiple_of(round / 100 + 1) || round == max_rounds || is_spent {
                let judgement = self.gate.judge(rounds.sides()?);
                let judgement =
                    judgement.map_err(|error| Stop::Failed(Side::New, error.to_string()))?;
                rows = judgement.comparison(usize::MAX, false)?.rows;
                self.progress.end(round, &rows);
                if round >= min_rounds.max(FEWEST_ROUNDS) && is_settled(&rows) {
                    break;
                }
            }
            if is_spent {
                self.progress.say("Another round would not fit into the budget");
                break;
            }
        }
        Ok(Measured { rounds, rows, run_id, is_journal_only })
    }

    fn job(&self, side: Side, values: &Placeholders) -> Result<Job> {
        let Pairing { running, extraction, .. } = self.options;
        running.job(&self.contenders[side as usize].invocation(), extraction, values)
    }

    /// Returns the results of the suite, if the command runs one, and then the command's own.
    fn run_side(&mut self, round: u32, side: Side) -> Result<Vec<PerfResult>, Stop> {
        let contender = self.contenders[side as usize];
        let mut job = self.job(side, &Placeholders::default())?;
        job.warmup *= u32::from(round == 1);
        let mark = |result| PerfResult { ab_round: Some(round), ab_side: Some(side), ..result };
        let mut description = mark(self.description.clone());
        description.parameters.extend(
            contender.worktree.map(|it| ("commit".to_owned(), it.commit.id.as_str().into())),
        );
        description.command_str = Some(command_line(&job.command.argv));
        let suite = Suite::of(contender.words)?;
        let mut test = self.session.start(description)?;
        let mut ended = match &suite {
            Some(suite) => self.run_suite(side, suite, job.warmup, &mut test)?,
            None => job.run(Some(&mut test), self.signals)?,
        };
        ended.flush_output(self.signals);
        test.stop_measuring();

        let mut results = Vec::new();
        if let Some(suite) = suite.filter(|_| ended.outcome == Outcome::Passed) {
            // The command's own result comes last, and so marks the side as whole.
            let checked = match suite.read(&mut ended.warnings) {
                Ok(mut read) => {
                    read.iter_mut().for_each(|result| result.derive(&self.derived));
                    results = self.session.record_all(read.into_iter().map(mark))?;
                    self.expected.check(side, &results, self.gate)
                }
                Err(reason) => Err(reason),
            };
            if let Err(reason) = checked {
                (ended.outcome, ended.reason) = (Outcome::Invalid, reason);
            }
        }
        if ended.outcome == Outcome::Passed && results.is_empty() {
            test.derive(&self.derived);
        }
        let own = test.finish_as(ended.outcome, ended.reason.clone())?;
        let omissions = results.iter().chain([&own]).flat_map(|result| &result.omissions);
        ended.warnings.extend(omissions.map(|omission| format!("a result has {omission}")));
        self.warn(std::mem::take(&mut ended.warnings));
        if ended.outcome == Outcome::Interrupted {
            return Err(Stop::interrupted(&ended));
        }
        let is_faulty = |result: &&PerfResult| result.belongs_in_views() && !result.is_valid();
        let faulty = [&own].into_iter().chain(&results).find(is_faulty);
        if let Some(result) = faulty {
            return Err(self.failure(result, &own));
        }
        results.push(own);
        Ok(results)
    }

    /// Each run needs a fresh path, so the warm-ups are jobs of their own.
    fn run_suite(
        &mut self,
        side: Side,
        suite: &Suite,
        warmups: u32,
        test: &mut Test,
    ) -> Result<JobResult> {
        let mut run = |suite: &Suite, test: &mut Test| {
            let job = self.job(side, &suite.placeholders())?;
            Job { warmup: 0, measures_resources: false, ..job }.run(Some(test), self.signals)
        };
        for _ in 0..warmups {
            let ended = run(&Suite::new()?, test)?;
            if ended.outcome != Outcome::Passed {
                return Ok(ended);
            }
            test.restart()?;
        }
        run(suite, test)
    }

    /// `result` is the command's `own`, or one of its suite.
    fn failure(&self, result: &PerfResult, own: &PerfResult) -> Stop {
        let (round, side) = own.ab_round.zip(own.ab_side).expect("every result here has both");
        let mut cause = format!("the {side} side failed in round {round}: ");
        if !std::ptr::eq(result, own) {
            cause += &format!(
                "{} is {}: ",
                result.perf_case_name,
                result.state_word().unwrap_or("failed")
            );
        }
        cause += result
            .reason
            .as_deref()
            .and_then(|it| it.lines().next())
            .unwrap_or("it gives no reason");
        let log = own.log_file.as_ref().map(|log| self.options.files.output.join(log));
        cause += &log.map_or("; it printed nothing that was kept".to_owned(), |log| {
            format!("; its output is in {}", log.display())
        });
        Stop::Failed(side, cause)
    }

    fn warn(&mut self, mut warnings: Vec<String>) {
        warnings.extend(self.session.take_warnings());
        if !warnings.is_empty() {
            self.progress.clear();
            warn_once(warnings);
        }
    }

    /// Runs `--cleanup` once in each directory.
    fn clean_up(&mut self) {
        self.progress.clear();
        let count = if self.contenders.iter().any(|it| it.worktree.is_some()) { 2 } else { 1 };
        for job in SIDES[..count]
            .iter()
            .filter_map(|side| self.job(*side, &Placeholders::default()).ok())
            .collect::<Vec<_>>()
        {
            let mut ended = JobResult::passed();
            job.clean_up(&mut ended, self.signals);
            warn_once(ended.warnings);
        }
    }
}
