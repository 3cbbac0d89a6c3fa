//! One run of a command, in a process group of its own.

use std::io;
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
use super::terminal::Foreground;

/// A process that is stuck in a driver survives even SIGKILL.
const KILL_TIMEOUT: Duration = Duration::from_secs(5);

#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Limit {
    pub(crate) timeout: Option<Duration>,
    /// The time from SIGTERM to SIGKILL.
    pub(crate) grace: Duration,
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
    foreground: Option<Foreground>,
    exit: Exit,
}

impl Child {
    pub(super) fn spawn(mut command: Command) -> io::Result<Self> {
        command.process_group(0);
        // SAFETY: one system call, which is safe after a fork.
        unsafe { command.pre_exec(|| Ok(set_parent_process_death_signal(Some(Signal::TERM))?)) };
        let began = Instant::now();
        let group = Pid::from_child(&command.spawn()?);
        Ok(Self { group, began, foreground: None, exit: Exit::default() })
    }

    pub(super) fn group(&self) -> Pid {
        self.group
    }

    /// Waits for the end, passing signals on. `on_tick` runs about once a second.
    pub(super) fn wait(
        mut self,
        signals: &mut Signals,
        limit: Limit,
        mut on_tick: impl FnMut(),
    ) -> Exit {
        let deadline = limit.timeout.and_then(|timeout| self.began.checked_add(timeout));
        if !self.wait_until(signals, deadline, &mut on_tick) {
            self.exit.timed_out = true;
            self.end_group(signals, limit.grace);
        }
        if self.foreground.is_some()
            && self.exit.status.and_then(|status| status.signal()) == Some(SIGINT)
        {
            // The child was in the foreground, so it got Ctrl-C instead of us.
            self.exit.interrupted_by = Some(SIGINT);
        }
        self.exit
    }

    fn end_group(&mut self, signals: &mut Signals, grace: Duration) {
        // We adopt and reap orphans, since a container's first process may leave them as zombies.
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
            self.wait_until(signals, Some(Instant::now() + KILL_TIMEOUT), &mut || {});
        }
    }

    /// Whether the child has ended.
    fn wait_until(
        &mut self,
        signals: &mut Signals,
        deadline: Option<Instant>,
        on_tick: &mut dyn FnMut(),
    ) -> bool {
        loop {
            if self.reap() {
                return true;
            } else if deadline.is_some_and(|deadline| Instant::now() >= deadline) {
                return false;
            }
            let next_tick = Instant::now() + Duration::from_secs(1);
            let wake = deadline.map_or(next_tick, |deadline| deadline.min(next_tick));
            let caught = signals.wait(Some(wake));
            if caught.is_empty() {
                on_tick();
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
            Some(SIGTTIN | SIGTTOU) => self.move_to_foreground(),
            Some(SIGTSTP) if self.foreground.is_some() => self.suspend(),
            Some(_) => self.exit.suspended = true,
        }
        false
    }

    fn move_to_foreground(&mut self) {
        self.foreground = None;
        self.foreground = Foreground::give_to(self.group);
        if self.foreground.is_some() { self.send(SIGCONT) } else { self.suspend() }
    }

    /// Stops both the child and this process, so that job control works, and later resumes both.
    fn suspend(&mut self) {
        (self.foreground, self.exit.suspended) = (None, true);
        self.send(SIGTSTP);
        let _ = signal_hook::low_level::raise(SIGSTOP);
        self.send(SIGCONT);
    }

    fn send(&self, signal: c_int) {
        // SAFETY: no memory is involved.
        unsafe { libc::killpg(self.group.as_raw_pid(), signal) };
    }
}
