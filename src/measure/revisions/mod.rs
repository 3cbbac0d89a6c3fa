//! The commits of the repository around the working directory, each in a worktree of its own.

mod git;
mod worktree;

pub(crate) use self::git::{Commit, Repository};
pub(super) use self::worktree::Worktree;
