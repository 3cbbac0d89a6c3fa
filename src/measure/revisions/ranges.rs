//! Chooses the commits that are worth measuring.

use std::ffi::OsStr;
use std::path::PathBuf;

use super::git::{Commit, Repository, git};
use crate::support::{Error, Result};

pub(crate) enum Range<'a> {
    /// So many of the latest commits of `HEAD`.
    Last(u32),
    /// `A..B`, and `A` itself, which the first of them is judged against.
    Between(&'a str),
    /// The tags that match a pattern.
    Tags(&'a str),
}

impl Repository {
    /// Along first parents, the oldest first. With `paths`, only those that touch one of them.
    pub(crate) fn commits_of(&self, range: &Range, paths: &[PathBuf]) -> Result<Vec<Commit>> {
        let commits = match range {
            Range::Last(count) => {
                self.log(&[&format!("--max-count={count}"), &self.commit("HEAD")?.id], paths)?
            }
            Range::Between(range) => {
                let Some((first, last)) = range.split_once("..") else {
                    return Err(Error::Usage(format!(
                        "write --revs as A..B, and not as {range:?}"
                    )));
                };
                let first = self.commit(first)?;
                let last = self.commit(if last.is_empty() { "HEAD" } else { last })?;
                let later = self.log(&[&format!("{}..{}", first.id, last.id)], paths)?;
                if later.is_empty() { later } else { [vec![first], later].concat() }
            }
            Range::Tags(pattern) => self.tagged(pattern, paths)?,
        };
        if commits.is_empty() {
            return Err(Error::refusal(
                "no_commits",
                "no commit is in that range; check it, and --path",
            ));
        }
        Ok(commits)
    }

    fn log(&self, range: &[&dyn AsRef<OsStr>], paths: &[PathBuf]) -> Result<Vec<Commit>> {
        let mut arguments: Vec<&dyn AsRef<OsStr>> =
            vec![&"log", &"--first-parent", &"--reverse", &"--format=%H %s"];
        arguments.extend(range);
        arguments.push(&"--");
        arguments.extend(paths.iter().map(|path| path as &dyn AsRef<OsStr>));
        Ok(git(&arguments)?.lines().filter_map(Commit::of_line).collect())
    }

    fn tagged(&self, pattern: &str, paths: &[PathBuf]) -> Result<Vec<Commit>> {
        let mut by_depth = Vec::new();
        for tag in git(&[&"tag", &"--list", &"--end-of-options", &pattern])?.lines() {
            let commit = self.commit(&format!("refs/tags/{tag}"))?;
            let depth = git(&[&"rev-list", &"--count", &"--first-parent", &commit.id, &"--"])?;
            by_depth.push((depth.parse::<u64>().unwrap_or(0), commit));
        }
        by_depth.sort_by(|left, right| (left.0, &left.1.id).cmp(&(right.0, &right.1.id)));
        let mut commits: Vec<Commit> = Vec::new();
        for (_, commit) in by_depth {
            let is_new = match commits.last() {
                Some(last) => {
                    !self.log(&[&format!("{}..{}", last.id, commit.id)], paths)?.is_empty()
                }
                None => true,
            };
            if is_new {
                commits.push(commit);
            }
        }
        Ok(commits)
    }

    /// Whether one of `paths` differs between two revisions. Without `new`, that is the checkout.
    pub(crate) fn differ_in(
        &self,
        base: &str,
        new: Option<&str>,
        paths: &[PathBuf],
    ) -> Result<bool> {
        let base = self.commit(base)?.id;
        let new = new.map(|new| self.commit(new)).transpose()?.map(|commit| commit.id);
        for path in paths {
            let changed = match &new {
                Some(new) => git(&[&"diff", &"--name-only", &base, new, &"--", path])?,
                None => {
                    git(&[&"--no-optional-locks", &"diff", &"--name-only", &base, &"--", path])?
                        + &git(&[&"ls-files", &"--others", &"--exclude-standard", &"--", path])?
                }
            };
            if !changed.is_empty() {
                return Ok(true);
            }
            // A slip of the keyboard would otherwise pass every change.
            if git(&[&"rev-list", &"--max-count=1", &base, &"--", path])?.is_empty() {
                let message = format!("--path: neither side has {}; check it", path.display());
                return Err(Error::Usage(message));
            }
        }
        Ok(false)
    }

    /// When it was committed, in ISO 8601.
    pub(crate) fn time_of(&self, commit: &Commit) -> Result<String> {
        git(&[&"log", &"-1", &"--format=%cI", &commit.id, &"--"])
    }

    /// `None` if the checkout is detached.
    pub(crate) fn branch(&self) -> Option<String> {
        git(&[&"symbolic-ref", &"--quiet", &"--short", &"HEAD"]).ok()
    }
}
