//! How a job ended.

use std::ffi::OsString;
use std::io::{self, ErrorKind};
use std::os::unix::process::ExitStatusExt;
use std::time::{Duration, Instant};

use super::capture::Capture;
use super::child::Exit;
use super::signals;
use super::signals::{ENDING, Signals};
use super::words::command_line;
use crate::measure::Warning;
use crate::model::{Outcome, PerfResult};

/// After a timeout or an interrupt, we wait this long for our output to be read.
const FLUSH_TIMEOUT: Duration = Duration::from_secs(5);

pub(crate) struct JobResult {
    pub(crate) outcome: Outcome,
    pub(crate) reason: String,
    /// What a shell would report.
    pub(crate) exit_code: u8,
    /// The metrics, `perf_time` and `return_code`.
    pub(crate) figures: PerfResult,
    pub(crate) warnings: Vec<Warning>,
    /// The standard output of the latest run, if that may hold a tool's results.
    pub(crate) printed: Vec<u8>,
    pub(super) captures: Vec<Capture>,
}

impl JobResult {
    pub(crate) fn passed() -> Self {
        let (reason, exit_code, figures, warnings, printed, captures) = Default::default();
        Self { outcome: Outcome::Passed, reason, exit_code, figures, warnings, printed, captures }
    }

    pub(super) fn end(&mut self, outcome: Outcome, exit_code: i32, reason: String) {
        (self.outcome, self.exit_code, self.reason) = (outcome, exit_code as u8, reason);
    }

    pub(crate) fn warn(&mut self, warning: Warning) {
        if !self.warnings.contains(&warning) {
            self.warnings.push(warning);
        }
    }

    /// Waits for a slow reader to take the rest of the output, and notices a request to end.
    pub(crate) fn flush_output(&mut self, signals: &mut Signals) {
        let cut_short = matches!(self.outcome, Outcome::TimedOut | Outcome::Interrupted);
        let (began, captures) = (Instant::now(), std::mem::take(&mut self.captures));
        loop {
            let is_flushed = captures.iter().all(Capture::is_passed_on);
            let pause = Duration::from_millis(if is_flushed { 0 } else { 10 });
            let caught = signals.wait(Some(Instant::now() + pause));
            if let Some(signal) = caught.into_iter().find(|signal| ENDING.contains(signal)) {
                return self.interrupt(signal);
            } else if is_flushed {
                return;
            } else if cut_short && began.elapsed() > FLUSH_TIMEOUT {
                return self.warn(Warning::OutputNotRead);
            }
        }
    }

    pub(crate) fn interrupt(&mut self, signal: i32) {
        let reason = format!("interrupted by {}", signals::name(signal));
        self.end(Outcome::Interrupted, 128 + signal, reason);
    }

    pub(super) fn set_from_start(&mut self, error: &io::Error, argv: &[OsString]) {
        let program = command_line(&argv[..1]);
        let has = |word: &OsString, marks: &[char]| word.to_string_lossy().contains(marks);
        let is_script = has(&argv[0], &[' ', '=', ';', '&'])
            || argv.iter().any(|word| has(word, &['|', '<', '>']));
        let (code, cause) = match error.kind() {
            ErrorKind::NotFound if is_script => {
                (127, "not found; if it is a line for a shell, give --shell".to_owned())
            }
            ErrorKind::NotFound => (127, "not found; check its spelling and PATH".to_owned()),
            _ => (126, error.to_string()),
        };
        self.end(Outcome::NotStarted, code, format!("cannot run {program}: {cause}"));
    }

    pub(super) fn set_from_exit(&mut self, exit: &Exit, timeout: Option<Duration>) {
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
