//! The commits of the repository around the working directory, each in a worktree of its own.

mod changes;
mod git;
mod paths;
mod worktree;

pub(super) use self::changes::Changes;
pub(crate) use self::git::{Commit, Repository};
pub(super) use self::paths::resolved;
pub(super) use self::worktree::Worktree;
