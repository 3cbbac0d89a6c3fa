//! The commit that the working directory has checked out.

use std::io::Read;
use std::process::{Child, Command, Stdio};

use rustix::event::{PollFd, PollFlags, Timespec, poll};

use crate::model::Timestamp;

/// A repository on a network share that is down must not hold up the run.
const TIMEOUT: Timespec = Timespec { tv_sec: 2, tv_nsec: 0 };

pub(super) struct Commit {
    pub(super) id: String,
    pub(super) time: Option<Timestamp>,
    pub(super) branch: Option<String>,
}

/// A git process that runs while the caller does something else.
pub(super) struct Query(Child);

pub(super) fn start() -> Option<Query> {
    Command::new("git")
        .args(["-c", "log.showSignature=false", "log", "-1", "--decorate=short"])
        .args(["--decorate-refs=HEAD", "--decorate-refs=refs/heads", "--format=%H%n%cI%n%D"])
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .ok()
        .map(Query)
}

impl Query {
    pub(super) fn finish(mut self) -> Option<Commit> {
        let mut output = self.0.stdout.take()?;
        // With no event asked for, this waits for git to close the pipe.
        let mut closed = [PollFd::new(&output, PollFlags::empty())];
        let ready = rustix::io::retry_on_intr(|| poll(&mut closed, Some(&TIMEOUT)));
        if ready != Ok(1) {
            let _ = self.0.kill();
            let _ = self.0.try_wait();
            return None;
        }
        let mut text = String::new();
        let read = output.read_to_string(&mut text);
        let _ = self.0.wait();
        let mut lines = read.ok().map(|_| text.lines())?;
        let (id, time) = (lines.next()?.to_owned(), lines.next()?.parse().ok());
        let branch = lines.next()?.split(", ").find_map(|name| name.strip_prefix("HEAD -> "));
        Some(Commit { id, time, branch: branch.map(str::to_owned) })
    }
}
