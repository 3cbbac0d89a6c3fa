//! A command with its warm-ups and repeats, as one test.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, ErrorKind};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::process::ExitStatusExt;
use std::time::{Duration, Instant};

use rustix::fs::{SeekFrom, seek};

use super::capture::Capture;
use super::child::{Child, Limit};
use super::signals::Signals;
use super::tally::{Tally, Threshold};
use super::verdict::Verdict;
use super::warden::Warden;
use super::{Extractor, NamedLog};
use crate::model::{Outcome, PerfResult};
use crate::run_dir::LogWriter;
use crate::session::Test;
use crate::support::Result;

/// How long output may trail the command's end, from processes that it left behind.
const TRAILING_OUTPUT: Duration = Duration::from_millis(250);

pub(crate) struct Job {
    pub(crate) argv: Vec<OsString>,
    pub(crate) warmup: u32,
    pub(crate) repeat: u32,
    pub(crate) timeout: Option<Duration>,
    pub(crate) kill_after: Duration,
    pub(crate) extractor: Extractor,
    pub(crate) thresholds: Vec<Threshold>,
    pub(crate) logs: Vec<NamedLog>,
    pub(crate) echo: bool,
}

impl Job {
    /// Runs until the first failure, and leaves `test`, if any, for the caller to finish.
    pub(crate) fn run(
        &self,
        mut test: Option<&mut Test>,
        signals: &mut Signals,
    ) -> Result<Verdict> {
        let mut verdict = Verdict::passed();
        let mut tally = Tally::new(&self.extractor, &self.thresholds);
        let warden = Warden::start();
        let input_start = seek(io::stdin(), SeekFrom::Current(0));
        let (warmup, runs) =
            (u64::from(self.warmup), u64::from(self.warmup) + u64::from(self.repeat));
        let mut return_code = None;
        for run in 0..runs {
            verdict.flush_output(signals);
            if let Some(start) = input_start.ok().filter(|_| run > 0) {
                let _ = seek(io::stdin(), SeekFrom::Start(start));
            }
            if verdict.outcome != Outcome::Passed {
                break;
            } else if let Some(test) = test.as_deref_mut().filter(|_| run == warmup && warmup > 0) {
                test.restart()?;
            }
            return_code = self.run_once(
                test.as_deref_mut(),
                signals,
                &warden,
                (run >= warmup).then_some(&mut tally),
                &mut verdict,
            );
            if verdict.outcome != Outcome::Passed && runs > 1 {
                verdict.reason += &match run.checked_sub(warmup) {
                    None => format!(" in warm-up {} of {warmup}", run + 1),
                    Some(measured) => format!(" in run {} of {}", measured + 1, self.repeat),
                };
            }
        }
        let (metrics, perf_time) = (tally.metrics(), tally.milliseconds());
        let rank = test.as_ref().and_then(|test| test.result().rank);
        if let Some(test) = test {
            test.put_metrics(&metrics);
            test.set("perf_time", test.result().perf_time.or(perf_time))?
                .set("return_code", return_code)?;
        }
        verdict.figures = PerfResult {
            metrics,
            perf_time,
            return_code: return_code.map(i64::from),
            ..verdict.figures
        };
        if let Some(reason) = tally.doubt(rank).filter(|_| verdict.outcome == Outcome::Passed) {
            verdict.end(Outcome::Invalid, 0, reason);
        }
        Ok(verdict)
    }

    /// Returns the exit code, or minus the signal. A warm-up has no `tally`.
    fn run_once(
        &self,
        mut test: Option<&mut Test>,
        signals: &mut Signals,
        warden: &Warden,
        mut tally: Option<&mut Tally>,
        verdict: &mut Verdict,
    ) -> Option<i32> {
        let logs_before: Vec<_> = self.logs.iter().map(NamedLog::before).collect();
        let child = match self.start(test.as_deref(), verdict) {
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
        warden.watch(Some(child.group()));
        let exit = child.wait(signals, limit, || {
            tally.iter_mut().for_each(|tally| tally.checkpoint(test.as_deref_mut()))
        });
        warden.watch(None);
        verdict.judge(&exit, self.timeout);
        if verdict.captures.iter().any(Capture::held_up_the_child) {
            verdict.warn("the command had to wait for its output to be read, which adds to its times; use --quiet".to_owned());
        }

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

    fn start(&self, test: Option<&Test>, verdict: &mut Verdict) -> io::Result<Child> {
        let mut capture = |log: Option<Result<LogWriter>>, own: BorrowedFd| {
            let warn = |error| verdict.warn(format!("{error}. The output is not saved"));
            let log = log.and_then(|log| log.map_err(warn).ok());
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
        let stdout = capture(test.map(Test::stdout), io::stdout().as_fd())?;
        Child::spawn(&self.argv, stdout, capture(test.map(Test::stderr), io::stderr().as_fd())?)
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
