//! What the user says of runs, in the place of what they say themselves.

use super::context::Context;

/// What to store with added runs, in the place of what they say themselves.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Labels {
    /// The name of the machine.
    pub machine: Option<String>,
    /// The branch, which a detached checkout does not tell.
    pub branch: Option<String>,
    /// The commit, which most other harnesses do not record.
    pub commit: Option<String>,
    /// The setup that is kept apart from others on the same machine, such as a compiler.
    pub environment: Option<String>,
    /// The night or the pipeline that the runs belong to.
    pub batch: Option<String>,
    /// The job of that batch.
    pub shard: Option<String>,
}

impl Labels {
    pub(crate) const NONE: Self = Self {
        machine: None,
        branch: None,
        commit: None,
        environment: None,
        batch: None,
        shard: None,
    };

    /// Those that a context has.
    pub(crate) fn of(context: &Context) -> Self {
        Self {
            machine: context.machine.clone(),
            branch: context.branch.clone(),
            commit: context.commit.clone(),
            environment: context.environment.clone(),
            batch: context.batch.clone(),
            shard: context.shard.clone(),
        }
    }

    /// Those that it has, and for the rest the other's.
    pub(crate) fn or(self, other: Self) -> Self {
        Self {
            machine: self.machine.or(other.machine),
            branch: self.branch.or(other.branch),
            commit: self.commit.or(other.commit),
            environment: self.environment.or(other.environment),
            batch: self.batch.or(other.batch),
            shard: self.shard.or(other.shard),
        }
    }

    pub(crate) fn apply_to(&self, context: &mut Context) {
        let commits = self.commit.as_ref().zip(context.commit.as_ref());
        if commits.is_some_and(|(given, own)| !is_same_commit(given, own)) {
            // They were those of the other commit.
            context.commit_depth = None;
            context.commit_time = None;
        }
        for (own, given) in [
            (&mut context.machine, &self.machine),
            (&mut context.branch, &self.branch),
            (&mut context.commit, &self.commit),
            (&mut context.environment, &self.environment),
            (&mut context.batch, &self.batch),
            (&mut context.shard, &self.shard),
        ] {
            if given.is_some() {
                own.clone_from(given);
            }
        }
    }
}

/// One of the two ids may be shortened.
pub(super) fn is_same_commit(left: &str, right: &str) -> bool {
    left.starts_with(right) || right.starts_with(left)
}
