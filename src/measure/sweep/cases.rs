//! Runs and records the tests of a sweep, one after the other.

use crate::measure::Warning;
use crate::measure::command::{Job, JobResult, Placeholders, Signals, TimingPipe};
use crate::model::{Derived, Incomplete, Outcome, PerfResult};
use crate::post::Request;
use crate::session::{Session, Test};
use crate::support::Result;

/// One test of a sweep, or the only one.
pub(crate) struct Case {
    pub(crate) description: PerfResult,
    pub(crate) job: Job,
    pub(crate) values: Placeholders,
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
    /// Whether a signal came, after which no further case runs either.
    pub(crate) is_interrupted: bool,
}

/// What holds for every case.
pub(crate) struct Sweep<'a> {
    pub(crate) derived: Vec<Derived>,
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
        let mut open = Some(session);
        let mut endings = Vec::new();
        for (index, case) in cases.into_iter().enumerate() {
            let ending = self.run_case(case, &mut open, index + 1 == count, signals)?;
            if let Ok(result) = &ending.recorded {
                (self.report)(Event::Recorded(result));
            }
            let must_end = ending.is_interrupted || ending.recorded.is_err();
            endings.push(ending);
            if must_end {
                break;
            }
        }
        Ok(endings)
    }

    /// Measures a case for a test that another process records, as the pytest fixture's `run` is.
    /// Returns its result and the command's exit code.
    pub(crate) fn run_unrecorded(
        &self,
        case: Case,
        mut timing: TimingPipe,
        signals: &mut Signals,
    ) -> Result<(PerfResult, u8)> {
        let mut ended = case.job.run_announcing(None, signals, || timing.begin())?;
        drop(timing);
        ended.flush_output(signals);
        case.job.clean_up(&mut ended, signals);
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
        Case { description, job, values }: Case,
        open: &mut Option<Session>,
        is_last: bool,
        signals: &mut Signals,
    ) -> Result<Ending> {
        let session = open.take().expect("no case runs once the session is closed");
        let mut test = session.start(description)?;
        let mut ended = job.run(Some(&mut test), signals)?;
        test.stop_measuring();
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
        if outcome == Outcome::Passed {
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
        let mut of_session = session.take_warnings();
        if is_last || is_interrupted {
            recorded = session.close().map(|last| of_session.extend(last)).and(recorded);
        } else {
            *open = Some(session);
        }
        ended.flush_output(signals);
        self.warn(ended.warnings);
        self.warn(of_session.into_iter().map(Warning::Forwarded));
        Ok(Ending { exit_code, recorded, is_interrupted })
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
