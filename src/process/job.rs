//! A command with its warm-ups and repeats, as one test.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, ErrorKind};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::process::ExitStatusExt;
use std::time::{Duration, Instant};

use super::capture::Capture;
use super::child::{Child, Exit, Limit};
use super::signals::{self, ENDING, Signals};
use super::tally::Tally;
use super::{Extractor, NamedLog};
use crate::error::Result;
use crate::model::Outcome;
use crate::reporter::Test;
use crate::store::LogWriter;

/// How long output may trail the command's end, from processes that it left behind.
const TRAILING_OUTPUT: Duration = Duration::from_millis(250);

pub(crate) struct Job {
    pub(crate) argv: Vec<OsString>,
    pub(crate) warmup: u32,
    pub(crate) repeat: u32,
    pub(crate) timeout: Option<Duration>,
    pub(crate) kill_after: Duration,
    pub(crate) extractor: Extractor,
    pub(crate) logs: Vec<NamedLog>,
    pub(crate) echo: bool,
}

/// How a job ended.
pub(crate) struct Verdict {
    pub(crate) outcome: Outcome,
    pub(crate) reason: String,
    /// What a shell would report.
    pub(crate) exit_code: u8,
    pub(crate) warnings: Vec<String>,
    captures: Vec<Capture>,
}

impl Verdict {
    fn end(&mut self, outcome: Outcome, exit_code: i32, reason: String) {
        (self.outcome, self.exit_code, self.reason) = (outcome, exit_code as u8, reason);
    }

    fn warn(&mut self, warning: String) {
        if !self.warnings.contains(&warning) {
            self.warnings.push(warning);
        }
    }

    /// Waits for a slow reader to take the rest of the output, unless the run was cut short.
    pub(crate) fn flush_output(&mut self, signals: &mut Signals) {
        let patient = !matches!(self.outcome, Outcome::TimedOut | Outcome::Interrupted);
        for capture in std::mem::take(&mut self.captures) {
            while patient
                && !capture.is_held_open()
                && !capture.wait(Instant::now() + TRAILING_OUTPUT)
            {
                if let Some(signal) = asked_to_end(signals) {
                    return self.interrupt(signal);
                }
            }
        }
    }

    fn interrupt(&mut self, signal: i32) {
        self.end(
            Outcome::Interrupted,
            128 + signal,
            format!("interrupted by {}", signals::name(signal)),
        );
    }

    fn judge(&mut self, exit: &Exit, timeout: Option<Duration>) {
        let (code, signal) =
            exit.status.map(|status| (status.code(), status.signal())).unwrap_or_default();
        let exit_code = code.or(signal.map(|signal| 128 + signal)).unwrap_or(1);
        if let Some(limit) = timeout.filter(|_| exit.timed_out) {
            self.end(Outcome::TimedOut, 124, format!("timed out after {} s", limit.as_secs_f64()));
        } else if let Some(signal) = exit.interrupted_by {
            self.interrupt(signal);
            self.exit_code = exit_code as u8;
        } else if let Some(signal) = signal {
            self.end(Outcome::Killed, exit_code, format!("killed by {}", signals::name(signal)));
        } else if exit_code != 0 {
            self.end(Outcome::Failed, exit_code, format!("exited with code {exit_code}"));
        }
    }
}

fn asked_to_end(signals: &mut Signals) -> Option<i32> {
    signals.wait(Some(Instant::now())).into_iter().find(|signal| ENDING.contains(signal))
}

impl Job {
    /// Runs until the first failure, and leaves `test` for the caller to finish.
    pub(crate) fn run(&self, test: &mut Test, signals: &mut Signals) -> Result<Verdict> {
        let mut verdict = Verdict {
            outcome: Outcome::Passed,
            reason: String::new(),
            exit_code: 0,
            warnings: Vec::new(),
            captures: Vec::new(),
        };
        let mut tally = Tally::new(&self.extractor);
        let (warmup, runs) =
            (u64::from(self.warmup), u64::from(self.warmup) + u64::from(self.repeat));
        let mut return_code = None;
        for run in 0..runs {
            verdict.flush_output(signals);
            if let Some(signal) = asked_to_end(signals) {
                verdict.interrupt(signal);
            }
            if verdict.outcome != Outcome::Passed {
                break;
            } else if run == warmup && warmup > 0 {
                test.restart()?;
            }
            return_code =
                self.run_once(test, signals, (run >= warmup).then_some(&mut tally), &mut verdict);
            if verdict.outcome != Outcome::Passed && runs > 1 {
                verdict.reason += &match run.checked_sub(warmup) {
                    None => format!(" in warm-up {} of {warmup}", run + 1),
                    Some(measured) => format!(" in run {} of {}", measured + 1, self.repeat),
                };
            }
        }
        tally.report(test);
        if test.result().perf_time.is_none() {
            test.set("perf_time", tally.milliseconds())?;
        }
        test.set("return_code", return_code)?;
        if let Some(reason) = tally.doubt().filter(|_| verdict.outcome == Outcome::Passed) {
            verdict.end(Outcome::Invalid, 0, reason);
        }
        Ok(verdict)
    }

    /// Returns the exit code, or minus the signal. A warm-up has no `tally`.
    fn run_once(
        &self,
        test: &mut Test,
        signals: &mut Signals,
        mut tally: Option<&mut Tally>,
        verdict: &mut Verdict,
    ) -> Option<i32> {
        let logs_before: Vec<_> = self.logs.iter().map(NamedLog::before).collect();
        let child = match self.start(test, verdict) {
            Ok(child) => child,
            Err(error) => {
                let (code, cause) = match error.kind() {
                    ErrorKind::NotFound => {
                        (127, "not found; check its spelling and PATH".to_owned())
                    }
                    _ => (126, error.to_string()),
                };
                let program = command_line(&self.argv[..1]);
                verdict.end(Outcome::NotStarted, code, format!("cannot run {program}: {cause}"));
                return Some(code);
            }
        };
        let limit = Limit { timeout: self.timeout, grace: self.kill_after };
        let exit = child
            .wait(signals, limit, || tally.iter_mut().for_each(|tally| tally.checkpoint(test)));
        verdict.judge(&exit, self.timeout);

        let deadline = Instant::now() + TRAILING_OUTPUT;
        let log_errors: Vec<_> =
            verdict.captures.iter().filter_map(|capture| capture.finish(deadline)).collect();
        for error in log_errors {
            verdict.warn(format!("the log is cut short, though metrics were still read: {error}"));
        }
        for (log, before) in self.logs.iter().zip(logs_before) {
            if let Err(error) = log.scan(before, self.extractor.scanner()) {
                verdict.warn(error.to_string());
            }
        }
        let values = self.extractor.values();
        let (found, failure) = self.extractor.reset();
        if let Some(text) = failure.filter(|_| verdict.outcome == Outcome::Passed) {
            verdict.end(Outcome::Failed, 0, format!("the output says {text:?}"));
        }
        if let Some(tally) = tally {
            tally.add(&exit, &values, found);
            tally.checkpoint(test);
        }
        exit.status.and_then(|status| status.code().or(status.signal().map(|signal| -signal)))
    }

    fn start(&self, test: &Test, verdict: &mut Verdict) -> io::Result<Child> {
        let mut capture = |log: Result<LogWriter>, own: BorrowedFd| {
            let log =
                log.map_err(|error| verdict.warn(format!("{error}. The output is not saved"))).ok();
            let echo = own.try_clone_to_owned().ok().filter(|_| self.echo).map(File::from);
            let (ours, theirs) = io::pipe()?;
            verdict.captures.push(Capture::start(
                ours.into(),
                log,
                self.extractor.scanner(),
                echo,
            )?);
            io::Result::Ok(theirs)
        };
        let stdout = capture(test.stdout(), io::stdout().as_fd())?;
        Child::spawn(&self.argv, stdout, capture(test.stderr(), io::stderr().as_fd())?)
    }
}

/// The words joined by spaces, and quoted where a shell would otherwise act on them.
pub(crate) fn command_line(argv: &[OsString]) -> String {
    let is_plain = |letter: char| letter.is_alphanumeric() || "_@%+=:,./-".contains(letter);
    let quote = |word: &OsString| match word.to_string_lossy() {
        word if !word.is_empty() && word.chars().all(is_plain) => word.into_owned(),
        word => format!("'{}'", word.replace('\'', r"'\''")),
    };
    argv.iter().map(quote).collect::<Vec<_>>().join(" ")
}
