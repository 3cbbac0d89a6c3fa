//! The commits of the repository around the working directory, each in a worktree of its own.

mod cargo;
mod changes;
mod git;
mod paths;
mod ranges;
mod worktree;

pub(super) use self::changes::Changes;
pub(crate) use self::git::{Commit, Repository};
pub(super) use self::paths::resolved;
pub(crate) use self::ranges::Range;
pub(super) use self::worktree::Worktree;
