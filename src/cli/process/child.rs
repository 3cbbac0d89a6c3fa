//! One run of a command, in a process group of its own.

use std::ffi::OsString;
use std::io::{self, PipeWriter};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitStatus};
use std::thread;
use std::time::{Duration, Instant};

use libc::{SIGCHLD, SIGCONT, SIGINT, SIGKILL, SIGSTOP, SIGTERM, SIGTSTP, SIGTTIN, SIGTTOU, c_int};
use rustix::process::{
    Pid, Signal, WaitOptions, getpid, set_child_subreaper, set_parent_process_death_signal,
    test_kill_process_group, waitpgid,
};

use super::signals::{ENDING, Signals};
use super::terminal::Loan;

/// A process that is stuck in a driver survives even SIGKILL.
const PATIENCE_AFTER_KILL: Duration = Duration::from_secs(5);

#[derive(Debug, Clone, Copy)]
pub(super) struct Limit {
    pub(super) timeout: Option<Duration>,
    /// The time from SIGTERM to SIGKILL.
    pub(super) grace: Duration,
}

/// How a run ended, and what it used.
#[derive(Debug, Default)]
pub(super) struct Exit {
    /// `None` if it outlived SIGKILL.
    pub(super) status: Option<ExitStatus>,
    pub(super) timed_out: bool,
    pub(super) interrupted_by: Option<c_int>,
    /// It was stopped for a while, as by Ctrl-Z, so its times are too long.
    pub(super) suspended: bool,
    pub(super) wall: Duration,
    pub(super) cpu: Option<Duration>,
    pub(super) peak_kibibytes: Option<i64>,
}

pub(super) struct Child {
    group: Pid,
    began: Instant,
    loan: Option<Loan>,
    exit: Exit,
}

impl Child {
    pub(super) fn spawn(
        argv: &[OsString],
        stdout: PipeWriter,
        stderr: PipeWriter,
    ) -> io::Result<Self> {
        let (program, arguments) = argv.split_first().ok_or(io::ErrorKind::NotFound)?;
        let mut command = Command::new(program);
        command.args(arguments).stdout(stdout).stderr(stderr).process_group(0);
        // SAFETY: one system call, which is safe after a fork.
        unsafe { command.pre_exec(|| Ok(set_parent_process_death_signal(Some(Signal::TERM))?)) };
        let began = Instant::now();
        let group = Pid::from_child(&command.spawn()?);
        Ok(Self { group, began, loan: None, exit: Exit::default() })
    }

    pub(super) fn group(&self) -> Pid {
        self.group
    }

    /// Waits for the end, passing signals on. `chore` runs about once a second.
    pub(super) fn wait(
        mut self,
        signals: &mut Signals,
        limit: Limit,
        mut chore: impl FnMut(),
    ) -> Exit {
        let deadline = limit.timeout.and_then(|timeout| self.began.checked_add(timeout));
        if !self.wait_until(signals, deadline, &mut chore) {
            self.exit.timed_out = true;
            self.end_group(signals, limit.grace);
        }
        if self.loan.is_some()
            && self.exit.status.and_then(|status| status.signal()) == Some(SIGINT)
        {
            // With the terminal, the child got Ctrl-C in our place.
            self.exit.interrupted_by = Some(SIGINT);
        }
        self.exit
    }

    fn end_group(&mut self, signals: &mut Signals, grace: Duration) {
        // Orphans come to us to be reaped: a container's first process may leave them as zombies.
        let _ = set_child_subreaper(Some(getpid()));
        self.send(SIGTERM);
        self.send(SIGCONT);
        let asked = Instant::now();
        let ended = self.wait_until(signals, asked.checked_add(grace), &mut || {});
        while ended && asked.elapsed() < grace && test_kill_process_group(self.group).is_ok() {
            if !matches!(waitpgid(self.group, WaitOptions::NOHANG), Ok(Some(_))) {
                thread::sleep(Duration::from_millis(5));
            }
        }
        self.send(SIGKILL);
        if !ended {
            self.wait_until(signals, Some(Instant::now() + PATIENCE_AFTER_KILL), &mut || {});
        }
    }

    /// Whether the child has ended.
    fn wait_until(
        &mut self,
        signals: &mut Signals,
        deadline: Option<Instant>,
        chore: &mut dyn FnMut(),
    ) -> bool {
        loop {
            if self.reap() {
                return true;
            } else if deadline.is_some_and(|deadline| Instant::now() >= deadline) {
                return false;
            }
            let next_chore = Instant::now() + Duration::from_secs(1);
            let caught = signals
                .wait(Some(deadline.map_or(next_chore, |deadline| deadline.min(next_chore))));
            if caught.is_empty() {
                chore();
            }
            caught.into_iter().for_each(|signal| self.pass_on(signal));
        }
    }

    fn pass_on(&mut self, signal: c_int) {
        match signal {
            SIGCHLD => {}
            SIGTSTP => self.suspend(),
            _ if ENDING.contains(&signal) => {
                self.exit.interrupted_by = Some(signal);
                self.send(signal);
                self.send(SIGCONT);
            }
            _ => self.send(signal),
        }
    }

    fn reap(&mut self) -> bool {
        let mut status = 0;
        // SAFETY: both pointers are to plain values that the call fills in.
        let (found, usage) = unsafe {
            let mut usage: libc::rusage = std::mem::zeroed();
            let flags = libc::WNOHANG | libc::WUNTRACED;
            (libc::wait4(self.group.as_raw_pid(), &mut status, flags, &mut usage), usage)
        };
        self.exit.wall = self.began.elapsed();
        let status = ExitStatus::from_raw(status);
        match status.stopped_signal() {
            _ if found <= 0 => {}
            None => {
                let time = |time: libc::timeval| {
                    Duration::new(time.tv_sec as u64, time.tv_usec as u32 * 1000)
                };
                self.exit.status = Some(status);
                self.exit.cpu = Some(time(usage.ru_utime) + time(usage.ru_stime));
                self.exit.peak_kibibytes = Some(usage.ru_maxrss);
                return true;
            }
            Some(SIGTTIN | SIGTTOU) => self.lend_terminal(),
            Some(SIGTSTP) if self.loan.is_some() => self.suspend(),
            Some(_) => self.exit.suspended = true,
        }
        false
    }

    fn lend_terminal(&mut self) {
        self.loan = None;
        self.loan = Loan::to(self.group);
        if self.loan.is_some() { self.send(SIGCONT) } else { self.suspend() }
    }

    /// Stops with the child, so that the shell's job control works, and goes on with it.
    fn suspend(&mut self) {
        (self.loan, self.exit.suspended) = (None, true);
        self.send(SIGTSTP);
        let _ = signal_hook::low_level::raise(SIGSTOP);
        self.send(SIGCONT);
    }

    fn send(&self, signal: c_int) {
        // SAFETY: no memory is involved.
        unsafe { libc::killpg(self.group.as_raw_pid(), signal) };
    }
}
