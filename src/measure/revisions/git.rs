//! The repository around the working directory, through the `git` command.

use std::ffi::OsStr;
use std::fmt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde::Serialize;

use crate::support::{Error, IoContext, Result};

#[derive(Clone, PartialEq, Serialize)]
pub(crate) struct Commit {
    #[serde(rename = "commit")]
    pub(crate) id: String,
    pub(crate) subject: String,
}

impl Commit {
    pub(crate) fn short(&self) -> &str {
        self.id.get(..10).unwrap_or(&self.id)
    }
}

impl fmt::Display for Commit {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{} ({})", self.short(), self.subject)
    }
}

pub(crate) struct Repository {
    /// The working directory, from the top of the checkout.
    pub(crate) prefix: PathBuf,
}

/// Returns what git printed. Hooks are off, since they may change the user's checkout.
pub(super) fn git(arguments: &[&dyn AsRef<OsStr>]) -> Result<String> {
    let mut command = Command::new("git");
    command
        .args(["-c", "core.hooksPath=/dev/null", "-c", "log.showSignature=false"])
        .args(arguments);
    // In a group of its own, Ctrl-C cannot leave a worktree half made or half removed.
    command.env_remove("GIT_INDEX_FILE").stdin(Stdio::null()).process_group(0);
    let output = command.output().cannot("run", Path::new("git"))?;
    let [printed, complaint] =
        [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    match output.status.success() {
        true => Ok(printed.trim_end_matches('\n').to_owned()),
        false => Err(Error::Usage(format!(
            "git {} failed: {}",
            arguments[0].as_ref().display(),
            complaint.lines().last().unwrap_or("it gave no cause")
        ))),
    }
}

impl Repository {
    pub(crate) fn here() -> Result<Self> {
        let prefix = git(&[&"rev-parse", &"--show-prefix"]);
        let explain = |error| {
            Error::Usage(format!(
                "revisions need a git checkout around the working directory ({error})"
            ))
        };
        Ok(Self { prefix: prefix.map_err(explain)?.into() })
    }

    pub(crate) fn commit(&self, revision: &str) -> Result<Commit> {
        let id = git(&[
            &"rev-parse",
            &"--verify",
            &"--end-of-options",
            &format!("{revision}^{{commit}}"),
        ]);
        let id = id.map_err(|_| {
            Error::Usage(format!("git knows no commit {revision:?}; check its spelling, or fetch it if the clone is shallow"))
        })?;
        Ok(Commit { subject: git(&[&"log", &"-1", &"--format=%s", &id, &"--"])?, id })
    }

    pub(crate) fn has_uncommitted_changes(&self) -> bool {
        let status =
            git(&[&"--no-optional-locks", &"status", &"--porcelain", &"--untracked-files=no"]);
        status.is_ok_and(|changes| !changes.is_empty())
    }

    pub(crate) fn is_ancestor(&self, older: &Commit, newer: &Commit) -> bool {
        git(&[&"merge-base", &"--is-ancestor", &older.id, &newer.id]).is_ok()
    }

    /// The ids of the commits that may be the first bad one, those that would halve the rest first.
    pub(crate) fn suspects(&self, bad: &Commit, good: &[Commit]) -> Result<Vec<String>> {
        let mut arguments: Vec<&dyn AsRef<OsStr>> =
            vec![&"rev-list", &"--bisect-all", &bad.id, &"--not"];
        arguments.extend(good.iter().map(|commit| &commit.id as &dyn AsRef<OsStr>));
        arguments.push(&"--");
        Ok(git(&arguments)?
            .lines()
            .filter_map(|line| line.split(' ').next())
            .map(str::to_owned)
            .collect())
    }

    /// Those commits, the oldest first.
    pub(crate) fn in_order(
        &self,
        ids: &[String],
        bad: &Commit,
        good: &Commit,
    ) -> Result<Vec<Commit>> {
        let range = format!("{}..{}", good.id, bad.id);
        let listed =
            git(&[&"log", &"--topo-order", &"--reverse", &"--format=%H %s", &range, &"--"])?;
        let commit = |line: &str| {
            line.split_once(' ')
                .map(|(id, subject)| Commit { id: id.to_owned(), subject: subject.to_owned() })
        };
        Ok(listed.lines().filter_map(commit).filter(|commit| ids.contains(&commit.id)).collect())
    }
}
