//! A server that runs beside the measured commands, in a process group of its own.

use std::cell::OnceCell;
use std::ffi::OsString;
use std::fs::File;
use std::io;
use std::path::PathBuf;
use std::process::Stdio;
use std::thread;
use std::time::{Duration, Instant};

use rustix::process::{
    Pid, Signal, WaitId, WaitIdOptions, WaitOptions, getpid, kill_process_group,
    set_child_subreaper, waitid, waitpgid,
};

use super::capture::{Capture, TRAILING_OUTPUT};
use super::child::{Child, Exit, Limit};
use super::group_usage::GroupUsage;
use super::invocation::{Invocation, Place};
use super::job_result::JobResult;
use super::orphan_guard::OrphanGuard;
use super::placeholders::Placeholders;
use super::ports;
use super::signals::{self, ENDING, Signals};
use crate::measure::Warning;
use crate::model::{Better, Metric, Outcome, Timestamp};
use crate::run_dir::LogOpener;
use crate::sensors::gpu::MemoryProbe;
use crate::support::{Error, Result, tail};

/// How long `--ready` may take to show that another server answers already.
const FIRST_LOOK: Duration = Duration::from_millis(500);
/// The pause between two looks is this share of the time so far, which bounds the start-up time's error.
const PAUSE_SHARE: u32 = 50;
const SHORTEST_PAUSE: Duration = Duration::from_millis(5);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);
/// A client may notice the server's end a moment before its parent can.
const TIME_TO_DIE: Duration = Duration::from_millis(200);
/// The memory that the driver may keep for itself, in MiB.
const MEMORY_SLACK: u64 = 128;
/// What a shell exits with.
const NOT_FOUND: i32 = 127;
/// In a reason, what comes before the last lines that the server printed.
pub(crate) const SERVER_LOG_HEADING: &str = "\nThe end of its log:\n";
const LOG_END_BYTES: u64 = 2000;
const LOG_END_LINES: usize = 15;

#[derive(Clone)]
pub(crate) struct ServerPlan {
    pub(crate) command: Invocation,
    pub(crate) ready: Invocation,
    pub(crate) ready_timeout: Duration,
    /// The time from SIGTERM to SIGKILL, and then the time for its GPU memory to become free.
    pub(crate) stop_timeout: Duration,
    pub(crate) run_directory: PathBuf,
}

impl ServerPlan {
    /// This plan with its placeholders filled in, for a server that runs at `place`.
    pub(crate) fn with(&self, place: &Place, values: &Placeholders) -> Result<Self> {
        let place = Place { lacks_input: true, ..place.clone() };
        let fill = |step: &Invocation| {
            values.invocation(&Invocation { argv: step.argv.clone(), place: place.clone() })
        };
        Ok(Self { command: fill(&self.command)?, ready: fill(&self.ready)?, ..self.clone() })
    }

    /// Runs `--ready` once. It is cut short if the server dies meanwhile.
    fn look(
        &self,
        server: Option<&Server>,
        time: Duration,
        signals: &mut Signals,
    ) -> io::Result<Exit> {
        let child = self.ready.spawn(Stdio::null(), Stdio::null())?;
        let group = child.group();
        let limit = Limit { timeout: Some(time), grace: Duration::ZERO };
        Ok(child.wait(signals, limit, || server.iter().for_each(|it| it.end_client_if_dead(group))))
    }
}

/// Dropping it stops it, but only [`stop`](Self::stop) gives the warnings.
pub(crate) struct Server {
    plan: ServerPlan,
    /// `None` if it was never started, or has been stopped.
    process: Option<Process>,
    log: LogOpener,
    log_path: PathBuf,
    memory: MemoryProbe,
    memory_before: Option<u64>,
    startup_time: Option<Duration>,
    /// Why no command can use it, once that is so.
    failure: OnceCell<(Outcome, i32, String)>,
    warnings: Vec<Warning>,
}

struct Process {
    group: Pid,
    output: Capture,
    guard: OrphanGuard,
}

impl Server {
    /// Returns once it is ready, or once [`has_failed`](Self::has_failed) can say why not.
    pub(crate) fn start(
        plan: &ServerPlan,
        memory: MemoryProbe,
        signals: &mut Signals,
    ) -> Result<Self> {
        let time = Timestamp::now().naive().format("%Y%m%d-%H%M%S%.3f");
        let name = format!("{time}-{}.log", std::process::id());
        let log_path = plan.run_directory.join("servers").join(name);
        let mut server = Self {
            plan: plan.clone(),
            process: None,
            log: LogOpener::new(log_path.clone(), String::new()),
            log_path,
            memory_before: memory.used_mebibytes(),
            memory,
            startup_time: None,
            failure: OnceCell::new(),
            warnings: Vec::new(),
        };
        let log = server.log.open()?;
        let started = server.launch(log, signals);
        started.map_err(|error| {
            Error::refusal("server_not_started", format!("cannot start the server: {error}"))
        })?;
        Ok(server)
    }

    fn launch(&mut self, log: crate::run_dir::LogWriter, signals: &mut Signals) -> io::Result<()> {
        let before = self.plan.look(None, FIRST_LOOK, signals)?;
        if let Some(signal) = before.interrupted_by {
            self.interrupt(signal);
            return Ok(());
        } else if has_succeeded(&before) {
            if let Some(port) = ports::taken(&self.plan.ready.argv) {
                let reason = format!(
                    "another server answers --ready on port {port}, and would be measured; stop it, or choose another port"
                );
                self.failure.get_or_init(|| (Outcome::NotStarted, 1, reason));
                return Ok(());
            }
            self.warnings.push(Warning::ReadyBeforeServer);
        }
        // Workers that lose their parent stay below this process, and so count as the test's.
        let _ = set_child_subreaper(Some(getpid()));
        let guard = OrphanGuard::start();
        let (ours, theirs) = io::pipe()?;
        let output = Capture::start(ours.into(), Some(log), None, None)?;
        let began = Instant::now();
        let child: Child = self.plan.command.spawn(theirs.try_clone()?.into(), theirs.into())?;
        guard.watch(Some(child.group()));
        self.process = Some(Process { group: child.group(), output, guard });
        self.wait_until_ready(began, signals)
    }

    fn wait_until_ready(&mut self, began: Instant, signals: &mut Signals) -> io::Result<()> {
        while self.failure().is_none() {
            let Some(left) = self.plan.ready_timeout.checked_sub(began.elapsed()) else {
                let seconds = self.plan.ready_timeout.as_secs_f64();
                let what = format!(
                    "was not ready after {seconds} s; check --ready, or raise --ready-timeout"
                );
                self.failure.get_or_init(|| (Outcome::TimedOut, 124, self.with_log_end(&what)));
                break;
            };
            let exit = self.plan.look(Some(self), left, signals)?;
            let mut signal = exit.interrupted_by;
            if has_succeeded(&exit) && signal.is_none() {
                self.startup_time = Some(began.elapsed());
                break;
            }
            if exit.status.and_then(|status| status.code()) == Some(NOT_FOUND) {
                let reason = "the program of --ready was not found; check that line".to_owned();
                self.failure.get_or_init(|| (Outcome::NotStarted, NOT_FOUND, reason));
            }
            let pause = (began.elapsed() / PAUSE_SHARE).clamp(SHORTEST_PAUSE, LONGEST_PAUSE);
            let next_look = Instant::now() + pause;
            while signal.is_none() && Instant::now() < next_look {
                signal = signals.wait(Some(next_look)).into_iter().find(|it| ENDING.contains(it));
            }
            signal.inspect(|signal| self.interrupt(*signal));
        }
        Ok(())
    }

    fn interrupt(&self, signal: i32) {
        let reason = format!("interrupted by {} while the server started", signals::name(signal));
        self.failure.get_or_init(|| (Outcome::Interrupted, 128 + signal, reason));
    }

    /// Whether it is what this plan would start.
    pub(crate) fn follows(&self, plan: &ServerPlan) -> bool {
        let own = &self.plan.command;
        let other = &plan.command;
        own.argv == other.argv && own.place.directory == other.place.directory
    }

    /// `None` if it never became ready.
    pub(crate) fn startup_time(&self) -> Option<Metric> {
        let seconds = self.startup_time?.as_micros() as f64 / 1e6;
        Some(Metric::new("server_startup_time", seconds).unit("s").better(Better::Lower))
    }

    /// What a command that uses it finds in its environment.
    pub(crate) fn variables(&self) -> [(&'static str, Option<OsString>); 2] {
        let pid =
            self.process.as_ref().map(|process| process.group.as_raw_pid().to_string().into());
        let seconds = self.startup_time.map(|time| time.as_secs_f64().to_string().into());
        [("PERFSCRIBE_SERVER_PID", pid), ("PERFSCRIBE_SERVER_STARTUP_TIME", seconds)]
    }

    fn failure(&self) -> Option<&(Outcome, i32, String)> {
        if let (None, Some(process)) = (self.failure.get(), &self.process) {
            // It is not reaped yet, so that no other process can get its group's number.
            let options = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
            let status = waitid(WaitId::Pid(process.group), options).ok()??;
            let what = match status.terminating_signal() {
                Some(signal) => format!("was killed by {}", signals::name(signal)),
                None => format!("exited with code {}", status.exit_status().unwrap_or_default()),
            };
            process.output.wait_for_end(Instant::now() + TRAILING_OUTPUT);
            self.failure.get_or_init(|| (Outcome::Failed, 1, self.with_log_end(&what)));
        }
        self.failure.get()
    }

    fn with_log_end(&self, what: &str) -> String {
        let end = File::open(&self.log_path).and_then(|file| tail(&file, LOG_END_BYTES));
        let end = String::from_utf8_lossy(&end.unwrap_or_default()).into_owned();
        let lines: Vec<&str> = end.lines().collect();
        let end = lines[lines.len().saturating_sub(LOG_END_LINES)..].join("\n");
        let path = self.log_path.display();
        if end.is_empty() {
            return format!("the server {what}; the server printed nothing");
        }
        format!("the server {what}; see {path}{SERVER_LOG_HEADING}{end}")
    }

    /// Ends `result` with the reason if the server cannot be used. An interrupt stays one.
    pub(crate) fn has_failed(&self, result: &mut JobResult) -> bool {
        if result.outcome == Outcome::Failed && self.failure().is_none() {
            wait_for(TIME_TO_DIE, || self.failure().is_some());
        }
        let Some((outcome, exit_code, reason)) = self.failure() else { return false };
        if result.outcome != Outcome::Interrupted {
            result.end(*outcome, *exit_code, reason.clone());
        }
        true
    }

    /// A client may wait for ever for a server that has died.
    pub(super) fn end_client_if_dead(&self, client: Pid) {
        if self.failure().is_some() {
            let _ = kill_process_group(client, Signal::KILL);
        }
    }

    pub(super) fn usage(&self) -> GroupUsage {
        self.process.as_ref().map(|process| GroupUsage::of(process.group)).unwrap_or_default()
    }

    pub(crate) fn take_warnings(&mut self) -> Vec<Warning> {
        std::mem::take(&mut self.warnings)
    }

    /// Ends its whole group, and waits until its GPU memory is free.
    pub(crate) fn stop(&mut self) -> Vec<Warning> {
        let Some(Process { group, output, guard }) = self.process.take() else { return Vec::new() };
        let timeout = self.plan.stop_timeout;
        let has_ended = || !GroupUsage::of(group).is_alive;
        let _ = kill_process_group(group, Signal::TERM);
        let _ = kill_process_group(group, Signal::CONT);
        wait_for(timeout, has_ended);
        let _ = kill_process_group(group, Signal::KILL);
        wait_for(timeout.max(LONGEST_PAUSE), has_ended);
        guard.watch(None);
        while matches!(waitpgid(group, WaitOptions::NOHANG), Ok(Some(_))) {}

        let cut_short = output.finish(Instant::now() + TRAILING_OUTPUT).map(|it| it.to_string());
        let unwritten = self.log.end().err().map(|error| error.to_string());
        self.warnings.extend(cut_short.or(unwritten).map(|cause| Warning::LogCutShort { cause }));
        let still_used = || {
            let more = self.memory.used_mebibytes()?.checked_sub(self.memory_before?)?;
            Some(more).filter(|more| *more > MEMORY_SLACK)
        };
        wait_for(timeout, || still_used().is_none());
        let warning = still_used().map(|mebibytes| Warning::GpuMemoryStillUsed { mebibytes });
        self.warnings.extend(warning);
        self.take_warnings()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.stop();
    }
}

fn has_succeeded(exit: &Exit) -> bool {
    !exit.timed_out && exit.status.is_some_and(|status| status.success())
}

/// Signals that come meanwhile are kept for whoever waits for them next.
fn wait_for(timeout: Duration, is_done: impl Fn() -> bool) {
    let began = Instant::now();
    while !is_done() && began.elapsed() < timeout {
        thread::sleep((began.elapsed() / 4).clamp(SHORTEST_PAUSE / 5, LONGEST_PAUSE / 10));
    }
}
