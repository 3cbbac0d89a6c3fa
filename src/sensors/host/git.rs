//! The commit that the working directory has checked out, and whether files differ from it.

use std::io::Read;
use std::process::{Child, ChildStdout, Command, Stdio};

use rustix::event::{PollFd, PollFlags, Timespec, poll};

use crate::model::Timestamp;

/// A repository on a network share that is down must not hold up the run.
const TIMEOUT: Timespec = Timespec { tv_sec: 2, tv_nsec: 0 };
/// Nor must a huge one, all of whose files git would look at.
const STATUS_TIMEOUT: Timespec = Timespec { tv_sec: 0, tv_nsec: 500_000_000 };

pub(super) struct Commit {
    pub(super) id: String,
    pub(super) time: Option<Timestamp>,
    pub(super) branch: Option<String>,
}

/// A git process that runs while the caller does something else. Dropping it ends the process.
pub(super) struct Query(Child);

fn start(arguments: &[&str]) -> Option<Query> {
    let mut git = Command::new("git");
    git.args(["--no-optional-locks", "-c", "log.showSignature=false", "-c", "core.fsmonitor="]);
    git.args(arguments).stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null());
    git.spawn().ok().map(Query)
}

pub(super) fn ask_for_commit() -> Option<Query> {
    let refs = ["--decorate=short", "--decorate-refs=HEAD", "--decorate-refs=refs/heads"];
    start(&[&["log", "-1", "--format=%H%n%cI%n%D"], &refs[..]].concat())
}

pub(super) fn ask_for_changes() -> Option<Query> {
    start(&["status", "--porcelain", "--untracked-files=no", "--ignore-submodules=dirty"])
}

impl Query {
    /// Waits until git closes the pipe, or for one of `events`.
    fn output(&mut self, events: PollFlags, timeout: &Timespec) -> Option<ChildStdout> {
        let output = self.0.stdout.take()?;
        let mut wanted = [PollFd::new(&output, events)];
        let ready = rustix::io::retry_on_intr(|| poll(&mut wanted, Some(timeout)));
        (ready == Ok(1)).then_some(output)
    }

    pub(super) fn commit(mut self) -> Option<Commit> {
        let text = std::io::read_to_string(self.output(PollFlags::empty(), &TIMEOUT)?);
        let (_, text) = (self.0.wait(), text.ok()?);
        let mut lines = text.lines();
        let (id, time) = (lines.next()?.to_owned(), lines.next()?.parse().ok());
        let branch = lines.next()?.split(", ").find_map(|name| name.strip_prefix("HEAD -> "));
        Some(Commit { id, time, branch: branch.map(str::to_owned) })
    }

    pub(super) fn has_changes(mut self) -> Option<bool> {
        // One byte tells. With its pipe closed, git ends even if it had more to say.
        let has_changes = self.output(PollFlags::IN, &STATUS_TIMEOUT)?.read(&mut [0]).ok()? > 0;
        let has_succeeded = self.0.wait().is_ok_and(|status| status.success());
        (has_changes || has_succeeded).then_some(has_changes)
    }
}

impl Drop for Query {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.try_wait();
    }
}
