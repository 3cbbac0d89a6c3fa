//! The commit that a checkout is at, its place on its branch, and whether files differ from it.

use std::io::Read;
use std::path::Path;
use std::process::{Child, ChildStdout, Command, Stdio};

use rustix::event::{PollFd, PollFlags, Timespec, poll};

use crate::model::Timestamp;

/// A repository on a network share that is down must not hold up the run.
const TIMEOUT: Timespec = Timespec { tv_sec: 2, tv_nsec: 0 };
/// Nor must a huge one, all of whose files git would look at.
const STATUS_TIMEOUT: Timespec = Timespec { tv_sec: 0, tv_nsec: 500_000_000 };

/// Git sets these for hooks and aliases, and they would lead it from a worktree to the user's checkout.
pub(crate) const GIT_VARIABLES: [&str; 5] =
    ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_PREFIX"];

pub(super) struct Commit {
    pub(super) id: String,
    pub(super) time: Option<Timestamp>,
    pub(super) branch: Option<String>,
    pub(super) depth: Option<u32>,
    pub(super) is_dirty: Option<bool>,
}

/// The git processes that describe a checkout. They run while the caller does something else.
pub(crate) struct Questions {
    commit: Option<Query>,
    changes: Option<Query>,
    depth: Option<Query>,
    is_shallow: Option<Query>,
}

impl Questions {
    /// Asks about a worktree, or else about the working directory.
    pub(super) fn ask(worktree: Option<&Path>) -> Self {
        let start = |line: &str| Query::start(line, worktree);
        Self {
            changes: start("status --porcelain --untracked-files=no --ignore-submodules=dirty"),
            depth: start("rev-list --count --first-parent HEAD --"),
            commit: start(
                "log -1 --format=%H%n%cI%n%D --decorate=short --decorate-refs=HEAD --decorate-refs=refs/heads",
            ),
            is_shallow: start("rev-parse --is-shallow-repository"),
        }
    }

    /// `None` outside a checkout, and before its first commit.
    pub(super) fn answers(self) -> Option<Commit> {
        let text = self.commit?.text()?;
        let mut lines = text.lines();
        let id = lines.next()?.to_owned();
        let time = lines.next()?.parse().ok();
        let branch = lines.next()?.split(", ").find_map(|name| name.strip_prefix("HEAD -> "));
        // A shallow clone would count only the commits that it has.
        let is_whole = self.is_shallow.and_then(Query::text).is_some_and(|it| it.trim() == "false");
        let depth = self.depth.filter(|_| is_whole).and_then(Query::text);
        Some(Commit {
            id,
            time,
            branch: branch.map(str::to_owned),
            depth: depth.and_then(|count| count.trim().parse().ok()),
            is_dirty: self.changes.and_then(Query::has_changes),
        })
    }
}

/// One git process. Dropping it ends the process.
struct Query(Child);

impl Query {
    /// `line` holds the arguments, with spaces between them.
    fn start(line: &str, worktree: Option<&Path>) -> Option<Self> {
        let mut git = Command::new("git");
        if let Some(worktree) = worktree {
            git.arg("-C").arg(worktree);
            for name in GIT_VARIABLES {
                git.env_remove(name);
            }
        }
        git.args(["--no-optional-locks", "-c", "log.showSignature=false", "-c", "core.fsmonitor="]);
        git.args(line.split(' ')).stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null());
        git.spawn().ok().map(Self)
    }

    /// Waits until git closes the pipe, or for one of `events`.
    fn output(&mut self, events: PollFlags, timeout: &Timespec) -> Option<ChildStdout> {
        let output = self.0.stdout.take()?;
        let mut wanted = [PollFd::new(&output, events)];
        let ready = rustix::io::retry_on_intr(|| poll(&mut wanted, Some(timeout)));
        (ready == Ok(1)).then_some(output)
    }

    fn text(mut self) -> Option<String> {
        let text = std::io::read_to_string(self.output(PollFlags::empty(), &TIMEOUT)?);
        let _ = self.0.wait();
        text.ok()
    }

    fn has_changes(mut self) -> Option<bool> {
        // One byte tells. With its pipe closed, git ends even if it had more to say.
        let has_changes = self.output(PollFlags::IN, &STATUS_TIMEOUT)?.read(&mut [0]).ok()? > 0;
        let has_succeeded = self.0.wait().is_ok_and(|status| status.success());
        (has_changes || has_succeeded).then_some(has_changes)
    }
}

impl Drop for Query {
    fn drop(&mut self) {
        /// A killed process ends at once, unless it is stuck in a file system.
        const TIME_TO_END: Timespec = Timespec { tv_sec: 0, tv_nsec: 50_000_000 };
        let _ = self.0.kill();
        // Otherwise it would stay as a child of the measured process.
        if self.output(PollFlags::empty(), &TIME_TO_END).is_some() {
            let _ = self.0.wait();
        }
        let _ = self.0.try_wait();
    }
}
