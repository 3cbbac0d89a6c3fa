//! Runs and records the rounds, and judges them after each.

use std::hash::{BuildHasher, RandomState};
use std::time::Instant;

use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::contender::{Contender, name_of_pair};
use super::event::Event;
use super::own_code::check_own_code;
use super::pairing::Pairing;
use super::stop::{Failure, Stop};
use super::suite::Expected;
use crate::judge::compare::{FEWEST_ROUNDS, Gate, Rounds, Row};
use crate::judge::explain::Explanation;
use crate::judge::note::Note;
use crate::measure::command::{
    Invocation, Job, JobResult, Placeholders, ServerSlot, Signals, command_line,
};
use crate::measure::harvest::Harvest;
use crate::measure::suite::Suite;
use crate::measure::{Warning, assignments};
use crate::model::{Derived, Outcome, PerfResult, Side, Value};
use crate::session::{Session, SessionBuilder};
use crate::support::Result;

const SIDES: [Side; 2] = [Side::Base, Side::New];

pub(crate) struct Measured {
    pub(crate) rounds: Rounds,
    /// After the last round, the worst first.
    pub(crate) rows: Vec<Row>,
    pub(crate) notes: Vec<Note>,
    pub(crate) run_id: String,
    pub(crate) is_journal_only: bool,
    pub(crate) explanation: Option<Explanation>,
}

/// A paired run under way.
struct PairedRun<'a> {
    options: &'a Pairing<'a>,
    contenders: [Contender<'a>; 2],
    gate: &'a Gate,
    derived: Vec<Derived>,
    expected: Expected,
    /// Whether there is no other side, so that one test's failure need not stop the others.
    is_alone: bool,
    session: &'a Session,
    servers: ServerSlot,
    description: PerfResult,
    signals: &'a mut Signals,
}

impl Pairing<'_> {
    /// Records one paired run, until `is_settled` accepts the rows or the rounds or the budget are used up.
    pub(crate) fn measure(
        &self,
        contenders: [Contender; 2],
        gate: &Gate,
        signals: &mut Signals,
        is_settled: impl Fn(&[Row]) -> bool,
    ) -> Result<Measured, Stop> {
        self.check_sides(contenders)?;
        let (session, description) =
            self.open_session(contenders[1], name_of_pair(contenders), gate)?;
        let mut run = PairedRun {
            options: self,
            contenders,
            gate,
            derived: [&self.derived[..], &gate.derived].concat(),
            expected: Expected::default(),
            is_alone: false,
            session: &session,
            servers: ServerSlot::new(session.memory_probe()),
            description,
            signals,
        };
        let measured = run.run_rounds(is_settled);
        (self.report)(Event::RoundsEnded);
        run.stop_server();
        self.clean_up(contenders, run.signals);
        let closed = session.close().map(|warnings| self.forward(warnings));
        let measured = measured?;
        closed?;
        Ok(measured)
    }

    /// It is an error if a side would not run the code of its own worktree.
    pub(crate) fn check_sides(&self, contenders: [Contender; 2]) -> Result<()> {
        for (side, other) in [(contenders[0], contenders[1]), (contenders[1], contenders[0])] {
            let Some(other) = other.worktree else { continue };
            for warning in check_own_code(side, other)? {
                self.warn(warning);
            }
        }
        Ok(())
    }

    /// Also returns what each execution's own result begins as.
    pub(crate) fn open_session(
        &self,
        new: Contender,
        default_name: String,
        gate: &Gate,
    ) -> Result<(Session, PerfResult)> {
        let mut description = PerfResult::new(self.name.clone().unwrap_or(default_name));
        // No other command may join it, be that a retry or the next step of a bisection.
        let id = format!("{}-{:08x}", self.run_id_prefix, random_number() as u32);
        let builder = self.session_at(new).run_id(id).set("ab_config", gate.to_config());
        let session = assignments::apply(self.assignments, builder, &mut description)?.open()?;
        Ok((session, description))
    }

    /// Runs and records one execution that is paired with no other.
    pub(crate) fn run_alone(
        &self,
        contender: Contender,
        round: u32,
        session: &Session,
        description: &PerfResult,
        gate: &Gate,
        signals: &mut Signals,
    ) -> Result<Vec<PerfResult>, Stop> {
        let mut run = PairedRun {
            options: self,
            contenders: [contender; 2],
            gate,
            derived: [&self.derived[..], &gate.derived].concat(),
            expected: Expected::default(),
            is_alone: true,
            session,
            servers: ServerSlot::new(session.memory_probe()),
            description: description.clone(),
            signals,
        };
        let results = run.run_side(round, Side::New);
        run.stop_server();
        results
    }

    pub(crate) fn seed_or_random(&self) -> u64 {
        self.seed.unwrap_or_else(random_number)
    }

    /// The session describes the new side, and not the user's checkout.
    pub(crate) fn session_at(&self, new: Contender) -> SessionBuilder {
        let Invocation { argv, place } = new.invocation();
        let builder = self.session.clone().workload(|workload| {
            workload.command = argv;
            workload.directory = place.directory;
        });
        let Some(worktree) = new.worktree else { return builder };
        builder
            .set("trt_change_id", worktree.commit.id.as_str())
            .set("trt_branch", Value::Null)
            .set("commit_timestamp", Value::Null)
    }

    /// Runs the cleanup once in each directory.
    pub(super) fn clean_up(&self, contenders: [Contender; 2], signals: &mut Signals) {
        let has_worktrees = contenders.iter().any(|contender| contender.worktree.is_some());
        for contender in if has_worktrees { &contenders[..] } else { &contenders[..1] } {
            self.clean_up_one(*contender, signals);
        }
    }

    pub(crate) fn clean_up_one(&self, contender: Contender, signals: &mut Signals) {
        let Ok(job) = self.job.with(&contender.invocation(), &Placeholders::default()) else {
            return;
        };
        let mut ended = JobResult::passed();
        job.clean_up(&mut ended, signals);
        for warning in ended.warnings {
            self.warn(warning);
        }
    }

    pub(crate) fn forward(&self, warnings: Vec<String>) {
        for warning in warnings {
            self.warn(Warning::Forwarded(warning));
        }
    }
}

fn random_number() -> u64 {
    RandomState::new().hash_one(())
}

impl PairedRun<'_> {
    fn run_rounds(&mut self, is_settled: impl Fn(&[Row]) -> bool) -> Result<Measured, Stop> {
        let limits = self.options.rounds;
        let report = self.options.report;
        let seed = self.options.seed_or_random();
        let mut measured = Measured {
            rounds: Rounds::new(self.session.run_id()),
            rows: Vec::new(),
            notes: Vec::new(),
            run_id: self.session.run_id().to_owned(),
            is_journal_only: self.session.is_journal_only(),
            explanation: None,
        };
        self.options.forward(self.session.take_warnings());
        let began = Instant::now();
        for round in 1..=limits.most {
            // A fair coin for each pair is what makes the test valid, whatever the machine does.
            let first = (xxh3_64_with_seed(&round.to_le_bytes(), seed) >> 63) as usize;
            for side in [SIDES[first], SIDES[1 - first]] {
                report(Event::SideBegins { round, side });
                measured.rounds.add(self.run_side(round, side)?)?;
            }
            let is_spent = limits.is_spent(round, began.elapsed());
            // Judging takes ever longer, so it becomes rarer.
            if round.is_multiple_of(round / 100 + 1) || round == limits.most || is_spent {
                self.judge(&mut measured)?;
                let rows = &measured.rows;
                report(Event::Judged { round, rows });
                let has_enough =
                    round >= FEWEST_ROUNDS || rows.iter().all(|row| row.is_declared_exact);
                if has_enough && round >= limits.least && is_settled(rows) {
                    break;
                }
            }
            if is_spent {
                report(Event::BudgetSpent);
                break;
            }
        }
        Ok(measured)
    }

    fn judge(&self, measured: &mut Measured) -> Result<(), Stop> {
        let judgement =
            self.gate.judge(measured.rounds.sides()?).map_err(Failure::NotComparable)?;
        measured.rows = judgement.comparison(usize::MAX, false)?.rows;
        measured.notes = judgement.notes;
        Ok(())
    }

    fn job(&self, side: Side, values: &Placeholders) -> Result<Job> {
        let mut job = self.options.job.clone();
        let own_server = self.options.base_server.as_ref().filter(|_| side == Side::Base);
        if let Some((plan, command)) = job.server_plan.as_mut().zip(own_server) {
            plan.command = command.clone();
        }
        job.with(&self.contenders[side as usize].invocation(), values)
    }

    /// Whether each side has a server of its own, which then starts anew for each block.
    fn alternates_servers(&self) -> bool {
        let has_worktrees = self.contenders.iter().any(|contender| contender.worktree.is_some());
        self.options.job.server_plan.is_some()
            && (has_worktrees || self.options.base_server.is_some())
    }

    fn stop_server(&mut self) {
        self.servers.stop();
        for warning in self.servers.take_warnings() {
            self.options.warn(warning);
        }
    }

    /// Returns the results of the suite, if the command runs one, and then the command's own.
    fn run_side(&mut self, round: u32, side: Side) -> Result<Vec<PerfResult>, Stop> {
        let contender = self.contenders[side as usize];
        let suite = Suite::of(contender.words)?;
        let values = suite.as_ref().map_or_else(Placeholders::default, Suite::placeholders);
        let mut job = self.job(side, &values)?;
        job.measures_resources = suite.is_none();
        // Two blocks of one server would share its luck, and so not be independent.
        let alternates = self.alternates_servers();
        if alternates {
            self.stop_server();
        }
        self.servers.provide(&mut job, self.signals)?;
        if round > 1 && !alternates {
            job.warmup = 0;
        }
        let mut description = of_round(self.description.clone(), round, side);
        if let Some(worktree) = contender.worktree {
            description.parameters.insert("commit".to_owned(), worktree.commit.id.as_str().into());
        }
        description.command_str = Some(command_line(&contender.invocation().argv));
        let mut test = self.session.start(description)?;
        let (harvest, mut ended) = match &suite {
            Some(suite) => Harvest::of(&job, Some(suite), &mut test, self.signals)?,
            None => (Harvest::default(), job.run(Some(&mut test), self.signals)?),
        };
        let started = job.server.as_ref().filter(|_| alternates);
        if let Some(time) = started.and_then(|server| server.startup_time()) {
            test.metric(time);
        }
        ended.flush_output(self.signals);
        test.stop_measuring();

        let mut results = Vec::new();
        if ended.outcome == Outcome::Passed {
            match suite {
                Some(_) => results = self.record_suite(harvest, round, side, &mut ended)?,
                None => test.derive(&self.derived),
            }
        }
        // The command's own result comes last, and so marks the side as whole.
        let own = test.finish_as(ended.outcome, ended.reason.clone())?;
        let omissions = results.iter().chain([&own]).flat_map(|result| &result.omissions);
        for warning in ended.warnings.drain(..).chain(omissions.cloned().map(Warning::Omission)) {
            self.options.warn(warning);
        }
        self.options.forward(self.session.take_warnings());
        if ended.outcome == Outcome::Interrupted {
            return Err(Stop::interrupted(&ended));
        }
        if let Some(failure) = self.failure(round, side, &own, &results) {
            return Err(failure.into());
        }
        results.push(own);
        Ok(results)
    }

    /// If the suite's results lack a metric, its command counts as invalid.
    fn record_suite(
        &mut self,
        mut harvest: Harvest,
        round: u32,
        side: Side,
        ended: &mut JobResult,
    ) -> Result<Vec<PerfResult>> {
        if side == Side::New {
            self.session.add_software(std::mem::take(&mut harvest.software));
        }
        let mut read = harvest.results();
        read.iter_mut().for_each(|result| result.derive(&self.derived));
        let marked = read.into_iter().map(|result| of_round(result, round, side));
        let results = self.session.record_all(marked)?;
        if let Err(reason) = self.expected.check(side, &results, self.gate) {
            ended.outcome = Outcome::Invalid;
            ended.reason = reason;
        }
        Ok(results)
    }

    /// That of the command's `own` result, or else the first of its suite.
    fn failure(
        &self,
        round: u32,
        side: Side,
        own: &PerfResult,
        suite: &[PerfResult],
    ) -> Option<Failure> {
        let is_faulty = |result: &PerfResult| result.belongs_in_views() && !result.is_valid();
        let log = own.log_file.as_ref().map(|log| self.options.output.join(log));
        if is_faulty(own) {
            return Some(Failure::Round {
                side,
                round,
                test: None,
                reason: own.reason.clone(),
                log,
            });
        }
        let faulty = suite.iter().find(|result| is_faulty(result) && !self.is_alone)?;
        let state = faulty.state_word().unwrap_or("failed").to_owned();
        let test = Some((faulty.perf_case_name.clone(), state));
        Some(Failure::Round { side, round, test, reason: faulty.reason.clone(), log })
    }
}

fn of_round(result: PerfResult, round: u32, side: Side) -> PerfResult {
    PerfResult { ab_round: Some(round), ab_side: Some(side), ..result }
}
