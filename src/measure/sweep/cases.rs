//! Runs and records the tests of a sweep, one after the other.

use super::best::{self, Bound};
use super::given;
use crate::measure::Warning;
use crate::measure::command::{
    Job, JobResult, Placeholders, ServerSlot, Signals, TimingPipe, command_line,
};
use crate::measure::harvest::Harvest;
use crate::measure::suite::Suite;
use crate::model::load::LOAD_PARAMETERS;
use crate::model::{Derived, Incomplete, Outcome, PerfResult};
use crate::post::Request;
use crate::sensors::gpu::GpuSampler;
use crate::session::{Session, Test};
use crate::support::Result;

/// One test of a sweep, or the only one.
pub(crate) struct Case {
    pub(crate) description: PerfResult,
    pub(crate) job: Job,
    pub(crate) values: Placeholders,
    /// The name of the test that its server's start is.
    pub(crate) server_name: String,
}

pub(crate) enum Event<'a> {
    Warning(Warning),
    Recorded(&'a PerfResult),
}

/// What became of one case.
pub(crate) struct Ending {
    /// What a shell would report.
    pub(crate) exit_code: u8,
    /// After an error, no further case runs.
    pub(crate) recorded: Result<PerfResult>,
    /// The results that the command itself gave.
    pub(crate) given: Vec<PerfResult>,
    /// After the last case, the best throughput of each workload.
    pub(crate) best: Vec<PerfResult>,
    /// Whether a signal came, after which no further case runs either.
    pub(crate) is_interrupted: bool,
}

impl Ending {
    /// The results that the command gave, or else its own.
    pub(crate) fn tests(&self) -> &[PerfResult] {
        match &self.recorded {
            Ok(own) if self.given.is_empty() => std::slice::from_ref(own),
            _ => &self.given,
        }
    }
}

/// What holds for every case.
pub(crate) struct Sweep<'a> {
    pub(crate) derived: Vec<Derived>,
    /// Where the commands leave their results, if they have `{results}`.
    pub(crate) suite: Option<&'a Suite>,
    pub(crate) bounds: &'a [Bound],
    pub(crate) post: &'a [Request],
    pub(crate) report: &'a dyn Fn(Event),
}

impl Sweep<'_> {
    /// Returns an ending for each case that ran.
    pub(crate) fn run(
        &self,
        cases: Vec<Case>,
        session: Session,
        signals: &mut Signals,
    ) -> Result<Vec<Ending>> {
        self.warn(session.take_warnings().into_iter().map(Warning::Forwarded));
        let count = cases.len();
        let mut servers = ServerSlot::new(session.memory_probe());
        let mut open = Some(session);
        let mut endings = Vec::new();
        for (index, mut case) in cases.into_iter().enumerate() {
            if servers.provide(&mut case.job, signals)?
                && let Some(session) = &open
            {
                self.record_start(&case, session)?;
            }
            self.warn(servers.take_warnings());
            let ending = self.run_case(case, &mut open, &endings, index + 1 == count, signals)?;
            if let Ok(result) = &ending.recorded {
                (self.report)(Event::Recorded(result));
            }
            let must_end = ending.is_interrupted || ending.recorded.is_err();
            endings.push(ending);
            if must_end {
                break;
            }
        }
        servers.stop();
        self.warn(servers.take_warnings());
        Ok(endings)
    }

    /// A server that did not start has no test of its own, since each case fails with the reason.
    fn record_start(&self, case: &Case, session: &Session) -> Result<()> {
        let Some(time) = case.job.server.as_ref().and_then(|it| it.startup_time()) else {
            return Ok(());
        };
        let mut result = PerfResult::new(&case.server_name);
        result.command_str = case.job.server_plan.as_ref().map(|it| command_line(&it.command.argv));
        result.metrics.push(time);
        result.conclude(Outcome::Passed, None);
        for recorded in session.record_all([result].into_iter())? {
            (self.report)(Event::Recorded(&recorded));
        }
        Ok(())
    }

    /// The best throughputs, from the `latest` case's results and those of the `earlier` ones.
    fn best(
        &self,
        earlier: &[Ending],
        latest: &[PerfResult],
        values: &Placeholders,
    ) -> Vec<PerfResult> {
        if self.bounds.is_empty() {
            return Vec::new();
        }
        let all: Vec<PerfResult> =
            earlier.iter().flat_map(Ending::tests).chain(latest).cloned().collect();
        let mut axes = values.0.iter().map(|(name, _)| name.as_str());
        let names_load = axes.clone().any(|name| LOAD_PARAMETERS.contains(&name));
        let varies = |name: &&str| {
            all.iter().any(|result| result.parameters.get(*name) != all[0].parameters.get(*name))
        };
        best::within(self.bounds, &all, axes.rfind(varies).filter(|_| !names_load))
    }

    /// Measures a case for a test that another process records, as the pytest fixture's `run` is.
    /// Returns its result and the command's exit code.
    pub(crate) fn run_unrecorded(
        &self,
        mut case: Case,
        mut timing: TimingPipe,
        signals: &mut Signals,
    ) -> Result<(PerfResult, u8)> {
        let memory = case.job.server_plan.as_ref().and_then(|_| GpuSampler::default_memory_probe());
        let mut servers = ServerSlot::new(memory.unwrap_or_default());
        servers.provide(&mut case.job, signals)?;
        let mut ended = case.job.run_observed(None, signals, || timing.begin(), |_, _| ())?;
        drop(timing);
        ended.flush_output(signals);
        case.job.clean_up(&mut ended, signals);
        case.job.server = None;
        servers.stop();
        self.warn(servers.take_warnings());
        self.warn(ended.warnings);
        let PerfResult { perf_case_name, command_str, .. } = case.description;
        let mut result = PerfResult { perf_case_name, command_str, ..ended.figures };
        result.conclude(ended.outcome, Some(ended.reason).filter(|reason| !reason.is_empty()));
        result.derive(&self.derived);
        self.warn(result.omissions.iter().cloned().map(Warning::Forwarded));
        Ok((result, ended.exit_code))
    }

    /// After the last case, or an interrupt, the session is closed, so that a slow reader of the
    /// output does not hold it open.
    fn run_case(
        &self,
        Case { description, job, values, .. }: Case,
        open: &mut Option<Session>,
        earlier: &[Ending],
        is_last: bool,
        signals: &mut Signals,
    ) -> Result<Ending> {
        let session = open.take().expect("no case runs once the session is closed");
        let mut test = session.start(description)?;
        let (mut harvest, mut ended) = Harvest::of(&job, self.suite, &mut test, signals)?;
        test.stop_measuring();
        session.add_software(std::mem::take(&mut harvest.software));
        let mut given = harvest.results();
        given::adopt(&mut given, test.result(), &values, &self.derived);
        let given = if given.is_empty() { given } else { session.record_all(given.into_iter())? };
        // What follows may be interrupted, which changes `ended` but not how the command ended.
        let outcome = ended.outcome;
        let reason = ended.reason.clone();
        let mut exit_code = ended.exit_code;

        let rank = test.result().rank;
        if rank == Some(0) && (job.repeat > 1 || !job.min_time.is_zero()) {
            ended.warnings.push(Warning::RepeatUnderLauncher);
        }
        let has_run = !matches!(outcome, Outcome::Interrupted | Outcome::NotStarted);
        if has_run && rank.unwrap_or(0) == 0 {
            self.post_process(&values, &mut test, signals, &mut ended);
        }
        if outcome == Outcome::Passed && self.suite.is_none() {
            test.derive(&self.derived);
        }
        let mut recorded = test.finish_as(outcome, reason);
        job.clean_up(&mut ended, signals);
        if !is_last {
            ended.flush_output(signals);
        }

        let is_interrupted = ended.outcome == Outcome::Interrupted;
        if is_interrupted && !is_last {
            exit_code = ended.exit_code;
            session.mark_incomplete(Incomplete::Interrupted);
        }
        let mut best = Vec::new();
        if is_last
            && !is_interrupted
            && let Ok(own) = &recorded
        {
            let latest = if given.is_empty() { std::slice::from_ref(own) } else { &given };
            best = self.best(earlier, latest, &values);
        }
        if !best.is_empty() {
            best = session.record_all(best.into_iter())?;
        }
        let mut of_session = session.take_warnings();
        if is_last || is_interrupted {
            recorded = session.close().map(|last| of_session.extend(last)).and(recorded);
        } else {
            *open = Some(session);
        }
        ended.flush_output(signals);
        self.warn(ended.warnings);
        self.warn(of_session.into_iter().map(Warning::Forwarded));
        Ok(Ending { exit_code, recorded, given, best, is_interrupted })
    }

    /// The result is recorded even if this fails or is interrupted.
    fn post_process(
        &self,
        values: &Placeholders,
        test: &mut Test,
        signals: &mut Signals,
        ended: &mut JobResult,
    ) {
        for request in self.post {
            let input = values.path(&request.input);
            let mut request = request.clone();
            request.input = input.clone();
            match signals.run_interruptibly(request.job(test)) {
                Some(Ok(processed)) => {
                    processed.attach(test);
                    ended.warnings.extend(processed.warnings.into_iter().map(Warning::Forwarded));
                }
                Some(Err(error)) => {
                    let cause = error.to_string();
                    ended.warnings.push(Warning::PostProcessorFailed { input, cause });
                }
                None => {
                    ended.warnings.push(Warning::PostProcessorInterrupted { input });
                    return ended.interrupt(libc::SIGINT);
                }
            }
        }
    }

    fn warn(&self, warnings: impl IntoIterator<Item = Warning>) {
        for warning in warnings {
            (self.report)(Event::Warning(warning));
        }
    }
}
