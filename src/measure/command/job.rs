//! A command with its warm-ups and repeats, as one test.

use std::fs::File;
use std::io;
use std::os::unix::process::ExitStatusExt;
use std::process::Stdio;
use std::rc::Rc;
use std::sync::Arc;
use std::time::{Duration, Instant};

use rustix::fs::{SeekFrom, seek};

use super::capture::{Capture, TRAILING_OUTPUT};
use super::child::{Child, Limit};
use super::extract::Extractor;
use super::invocation::Invocation;
use super::job_result::JobResult;
use super::measurements::{Measurements, Threshold};
use super::named_log::NamedLog;
use super::orphan_guard::OrphanGuard;
use super::placeholders::Placeholders;
use super::server::{Server, ServerPlan};
use super::signals::Signals;
use crate::measure::Warning;
use crate::model::{Outcome, PerfResult};
use crate::run_dir::LogWriter;
use crate::session::Test;
use crate::support::{Error, Result};

/// What becomes of the command's output.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Output {
    SavedAndShown,
    Saved,
    Discarded,
}

/// Where output is shown. They are files, so that a step can inherit one and a slow reader can be
/// waited for. Output that has none is dropped.
#[derive(Clone, Default)]
pub(crate) struct Writers {
    pub(crate) output: Option<Arc<File>>,
    /// Also gets all that the preparation and the cleanup print.
    pub(crate) errors: Option<Arc<File>>,
}

#[derive(Clone)]
pub(crate) struct Job {
    pub(crate) command: Invocation,
    /// Runs before each run, unmeasured.
    pub(crate) prepare: Option<Invocation>,
    /// Runs after the last run, unmeasured.
    pub(crate) cleanup: Option<Invocation>,
    pub(crate) server_plan: Option<ServerPlan>,
    /// The server of that plan, once a `ServerSlot` has provided it.
    pub(crate) server: Option<Rc<Server>>,
    pub(crate) warmup: u32,
    pub(crate) repeat: u32,
    /// Repeats go on until their times add up to this.
    pub(crate) min_time: Duration,
    pub(crate) limit: Limit,
    pub(crate) extractor: Extractor,
    pub(crate) thresholds: Vec<Threshold>,
    pub(crate) stats: Option<Box<[crate::model::Stat]>>,
    pub(crate) logs: Vec<NamedLog>,
    pub(crate) output: Output,
    pub(crate) writers: Writers,
    /// Whether the command's own times and memory are metrics. Those of a whole suite mean little.
    pub(crate) measures_resources: bool,
}

impl Job {
    /// This job for a command, with the placeholders filled in. The steps and the logs move to
    /// where that command runs.
    pub(crate) fn with(&self, command: &Invocation, values: &Placeholders) -> Result<Self> {
        let fill = |step: &Invocation| {
            values.invocation(&Invocation { argv: step.argv.clone(), place: command.place.clone() })
        };
        let mut job = self.clone();
        job.command = values.invocation(command)?;
        job.prepare = self.prepare.as_ref().map(fill).transpose()?;
        job.cleanup = self.cleanup.as_ref().map(fill).transpose()?;
        let plan = self.server_plan.as_ref();
        job.server_plan = plan.map(|plan| plan.with(&command.place, values)).transpose()?;
        let directory = command.place.directory.clone().unwrap_or_default();
        for log in &mut job.logs {
            log.path = directory.join(values.path(&log.path));
        }
        Ok(job)
    }

    /// Runs until the first failure, and leaves `test`, if any, for the caller to finish.
    pub(crate) fn run(&self, test: Option<&mut Test>, signals: &mut Signals) -> Result<JobResult> {
        self.run_observed(test, signals, || (), |_, _| ())
    }

    /// Also calls `announce` just before the first run that is measured, and `after_run` after
    /// each run, with whether it was measured.
    pub(crate) fn run_observed(
        &self,
        mut test: Option<&mut Test>,
        signals: &mut Signals,
        mut announce: impl FnMut(),
        mut after_run: impl FnMut(bool, &mut JobResult),
    ) -> Result<JobResult> {
        let mut result = JobResult::passed();
        let mut measured = Measurements::new(
            &self.extractor,
            &self.thresholds,
            self.stats.clone(),
            self.measures_resources,
        );
        let guard = OrphanGuard::start();
        let input_start = seek(io::stdin(), SeekFrom::Current(0));
        let (warmup, runs) =
            (u64::from(self.warmup), u64::from(self.warmup) + u64::from(self.repeat));
        let mut return_code = None;
        for run in 0.. {
            if run >= runs && measured.total_time() >= self.min_time {
                break;
            }
            result.flush_output(signals);
            if let Some(start) = input_start.ok().filter(|_| run > 0) {
                let _ = seek(io::stdin(), SeekFrom::Start(start));
            }
            if result.outcome != Outcome::Passed || self.has_lost_server(&mut result) {
                break;
            }
            if let Some(failed) = self.prepare(signals) {
                result.end(failed.outcome, failed.exit_code.into(), failed.reason);
            } else {
                let is_first = run == warmup && (warmup > 0 || self.prepare.is_some());
                if let Some(test) = test.as_deref_mut().filter(|_| is_first) {
                    test.restart()?;
                }
                if run == warmup {
                    announce();
                }
                let measured = (run >= warmup).then_some(&mut measured);
                return_code =
                    self.run_once(test.as_deref_mut(), signals, &guard, measured, &mut result);
                if self.has_lost_server(&mut result) {
                    break;
                }
                after_run(run >= warmup, &mut result);
            }
            if result.outcome != Outcome::Passed && runs.max(run + 1) > 1 {
                result.reason += &match run.checked_sub(warmup) {
                    None => format!(" in warm-up {} of {warmup}", run + 1),
                    Some(index) if run >= runs => format!(" in run {}", index + 1),
                    Some(index) => format!(" in run {} of {}", index + 1, self.repeat),
                };
            }
        }
        measured.disturbances(warmup > 0).into_iter().for_each(|warning| result.warn(warning));
        let (metrics, perf_time) = (measured.metrics(), measured.milliseconds());
        let rank = test.as_ref().and_then(|test| test.result().rank);
        if let Some(test) = test {
            test.put_metrics(&metrics);
            test.set("perf_time", test.result().perf_time.or(perf_time))?
                .set("return_code", return_code)?;
        }
        let return_code = return_code.map(i64::from);
        result.figures = PerfResult { metrics, perf_time, return_code, ..result.figures };
        if let Some(reason) =
            measured.invalid_reason(rank).filter(|_| result.outcome == Outcome::Passed)
        {
            result.end(Outcome::Invalid, 0, reason);
        }
        Ok(result)
    }

    /// If so, that becomes the result's reason.
    fn has_lost_server(&self, result: &mut JobResult) -> bool {
        self.server.as_ref().is_some_and(|server| server.has_failed(result))
    }

    /// Runs the preparation, and returns how it ended unless it passed.
    pub(crate) fn prepare(&self, signals: &mut Signals) -> Option<JobResult> {
        self.run_step("--prepare", self.prepare.as_ref(), signals)
    }

    /// Runs the cleanup, whatever became of the job. Call it once the test's measurement has ended.
    pub(crate) fn clean_up(&self, result: &mut JobResult, signals: &mut Signals) {
        match self.run_step("--cleanup", self.cleanup.as_ref(), signals) {
            Some(ended) if ended.outcome == Outcome::Interrupted => {
                result.end(ended.outcome, ended.exit_code.into(), ended.reason);
            }
            Some(ended) => result.warn(Warning::CleanupFailed { reason: ended.reason }),
            None => {}
        }
    }

    /// Returns how it ended unless it passed.
    fn run_step(
        &self,
        option: &str,
        step: Option<&Invocation>,
        signals: &mut Signals,
    ) -> Option<JobResult> {
        let step = step?;
        let mut ended = JobResult::passed();
        let nowhere = || File::options().write(true).open("/dev/null").map(Arc::new);
        match self.writers.errors.clone().map_or_else(nowhere, Ok) {
            Ok(output) => ended = step.run_aside(output, self.limit, signals),
            Err(error) => ended.set_from_start(&error, &step.argv),
        }
        ended.reason = format!("{option}: {}", ended.reason);
        (ended.outcome != Outcome::Passed).then_some(ended)
    }

    /// Returns the exit code, or minus the signal. For a warm-up, `measured` is `None`.
    fn run_once(
        &self,
        mut test: Option<&mut Test>,
        signals: &mut Signals,
        guard: &OrphanGuard,
        mut measured: Option<&mut Measurements>,
        result: &mut JobResult,
    ) -> Option<i32> {
        let logs_before: Vec<_> = self.logs.iter().map(NamedLog::before).collect();
        let server_usage = || self.server.as_ref().map(|server| server.usage());
        let server_before = server_usage();
        result.printed.clear();
        let child = match self.start(test.as_deref(), result) {
            Ok(child) => child,
            Err(error) => {
                result.set_from_start(&error, &self.command.argv);
                return Some(result.exit_code.into());
            }
        };
        let group = child.group();
        guard.watch(Some(group));
        let mut exit = child.wait(signals, self.limit, || {
            self.server.iter().for_each(|server| server.end_client_if_dead(group));
            measured.iter_mut().for_each(|measured| measured.checkpoint(test.as_deref_mut()))
        });
        guard.watch(None);
        if let Some((before, after)) = server_before.zip(server_usage()) {
            exit.cpu = exit.cpu.map(|own| own + after.cpu.saturating_sub(before.cpu));
            exit.peak_kibibytes = exit.peak_kibibytes.max(after.peak_kibibytes);
        }
        result.set_from_exit(&exit, self.limit.timeout);
        if result.captures.iter().any(Capture::blocked_the_child) {
            result.warn(Warning::OutputBlocked);
        }

        let deadline = Instant::now() + TRAILING_OUTPUT;
        let log_errors: Vec<_> =
            result.captures.iter().filter_map(|capture| capture.finish(deadline)).collect();
        result.printed = result.captures.first().map(Capture::take_kept).unwrap_or_default();
        for error in log_errors {
            result.warn(Warning::LogCutShort { cause: error.to_string() });
        }
        for (log, before) in self.logs.iter().zip(logs_before) {
            if let Err(error) = log.scan(before, self.extractor.scanner()) {
                result.warn(Warning::LogNotSearched { cause: error.to_string() });
            }
        }
        let values = self.extractor.values();
        let (found, failure) = self.extractor.reset();
        if let Some(text) = failure.filter(|_| result.outcome == Outcome::Passed) {
            result.end(Outcome::Failed, 0, format!("the output says {text:?}"));
        }
        if let Some(measured) = measured {
            measured.add(&exit, &values, found);
            measured.checkpoint(test);
        }
        exit.status.and_then(|status| status.code().or(status.signal().map(|signal| -signal)))
    }

    fn start(&self, test: Option<&Test>, result: &mut JobResult) -> io::Result<Child> {
        if self.output == Output::Discarded {
            return self.command.spawn(Stdio::null(), Stdio::null());
        }
        let mut capture = |log: Option<Result<LogWriter>>, writer: &Option<Arc<File>>| {
            let warn =
                |error: Error| result.warn(Warning::OutputNotSaved { cause: error.to_string() });
            let log = log.and_then(|log| log.map_err(warn).ok());
            let is_shown = self.output == Output::SavedAndShown;
            let echo = writer.clone().filter(|_| is_shown);
            let (ours, theirs) = io::pipe()?;
            let scanner = self.extractor.scanner();
            result.captures.push(Capture::start(ours.into(), log, Some(scanner), echo)?);
            io::Result::Ok(Stdio::from(theirs))
        };
        let stdout = capture(test.map(Test::stdout), &self.writers.output)?;
        self.command.spawn(stdout, capture(test.map(Test::stderr), &self.writers.errors)?)
    }
}
