//! The repository around the working directory, through the `git` command.

use std::ffi::OsStr;
use std::fmt;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde::Serialize;

use super::paths::resolved;
use crate::sensors::host::GIT_VARIABLES;
use crate::support::{Error, IoContext, Result};

#[derive(Clone, PartialEq, Serialize)]
pub(crate) struct Commit {
    #[serde(rename = "commit")]
    pub(crate) id: String,
    pub(crate) subject: String,
}

impl Commit {
    /// Takes a line of `git log --format="%H %s"`.
    pub(super) fn of_line(line: &str) -> Option<Self> {
        let (id, subject) = line.split_once(' ')?;
        Some(Self { id: id.to_owned(), subject: subject.to_owned() })
    }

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
    /// The top of the checkout, which a bare repository lacks.
    pub(super) top: Option<PathBuf>,
}

/// Hooks are off, since they may change the user's checkout.
fn git_command() -> Command {
    let mut command = Command::new("git");
    command.args(["-c", "core.hooksPath=/dev/null", "-c", "log.showSignature=false"]);
    // In a group of its own, Ctrl-C cannot leave a worktree half made or half removed.
    command.env_remove("GIT_INDEX_FILE").stdin(Stdio::null()).process_group(0);
    command
}

fn output_of(mut command: Command, arguments: &[&dyn AsRef<OsStr>]) -> Result<Vec<u8>> {
    let output = command.args(arguments).output().cannot("run", Path::new("git"))?;
    if output.status.success() {
        return Ok(output.stdout);
    }
    let mut words = arguments.iter().map(|word| word.as_ref().to_string_lossy());
    let name = words.find(|word| !word.starts_with('-')).unwrap_or_default();
    let complaint = String::from_utf8_lossy(&output.stderr);
    let cause = complaint.lines().last().unwrap_or("it gave no cause");
    Err(Error::Usage(format!("git {name} failed: {cause}")))
}

/// Returns what git printed.
pub(super) fn git_output(arguments: &[&dyn AsRef<OsStr>]) -> Result<Vec<u8>> {
    output_of(git_command(), arguments)
}

/// Returns what git printed, as text without the last line's end.
pub(super) fn git(arguments: &[&dyn AsRef<OsStr>]) -> Result<String> {
    Ok(String::from_utf8_lossy(&git_output(arguments)?).trim_end_matches('\n').to_owned())
}

/// Runs git in a worktree, whatever this process's variables point to.
pub(super) fn git_in(worktree: &Path, arguments: &[&dyn AsRef<OsStr>]) -> Result<()> {
    let mut command = git_command();
    command.current_dir(worktree);
    for name in GIT_VARIABLES {
        command.env_remove(name);
    }
    output_of(command, arguments).map(drop)
}

impl Repository {
    pub(crate) fn here() -> Result<Self> {
        let prefix = git(&[&"rev-parse", &"--show-prefix"]);
        let explain = |error| {
            Error::Usage(format!(
                "revisions need a git checkout around the working directory ({error})"
            ))
        };
        let top = git_output(&[&"rev-parse", &"--show-toplevel"]).ok();
        let top = top.map(|line| resolved(OsStr::from_bytes(line.trim_ascii_end()).as_ref()));
        Ok(Self { prefix: prefix.map_err(explain)?.into(), top })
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

    pub(crate) fn have_the_same_files(&self, one: &Commit, other: &Commit) -> Result<bool> {
        let tree = |commit: &Commit| git(&[&"rev-parse", &format!("{}^{{tree}}", commit.id)]);
        Ok(tree(one)? == tree(other)?)
    }

    /// Whether the checkout's tracked files, with their changes, are those of a commit.
    pub(crate) fn checkout_equals(&self, commit: &Commit) -> Result<bool> {
        let differing = git(&[
            &"--no-optional-locks",
            &"diff",
            &"--name-only",
            &"--ignore-submodules=untracked",
            &"--no-relative",
            &commit.id,
            &"--",
        ])?;
        Ok(differing.is_empty())
    }

    pub(crate) fn is_ancestor(&self, older: &Commit, newer: &Commit) -> bool {
        git(&[&"merge-base", &"--is-ancestor", &older.id, &newer.id]).is_ok()
    }

    /// The ids of the commits that may be the first bad one, those that would halve the rest first.
    /// With `paths`, only those that touch one of them.
    pub(crate) fn suspects(
        &self,
        bad: &Commit,
        good: &[Commit],
        paths: &[PathBuf],
    ) -> Result<Vec<String>> {
        let mut arguments: Vec<&dyn AsRef<OsStr>> =
            vec![&"rev-list", &"--bisect-all", &bad.id, &"--not"];
        arguments.extend(good.iter().map(|commit| &commit.id as &dyn AsRef<OsStr>));
        arguments.push(&"--");
        arguments.extend(paths.iter().map(|path| path as &dyn AsRef<OsStr>));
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
        Ok(listed
            .lines()
            .filter_map(Commit::of_line)
            .filter(|commit| ids.contains(&commit.id))
            .collect())
    }
}
