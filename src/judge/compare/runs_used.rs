//! Which runs a comparison used.

use serde::Serialize;

use crate::judge::note::describe_runs;
use crate::support::counted;

/// The ids of the runs that a comparison used and left out, oldest first.
#[derive(Debug, Clone, Default, Serialize)]
#[non_exhaustive]
pub struct RunsUsed {
    /// The base's.
    pub base: Vec<String>,
    /// The new side's.
    pub new: Vec<String>,
    /// Those in the given paths that are on neither side.
    pub left_out: Vec<String>,
    /// If both sides are of one paired run, how many of its rounds count.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rounds: Option<usize>,
    /// Such as "22 commits of main, 3 March to 24 March", if the base has several commits.
    #[serde(skip)]
    pub(super) base_commits: Option<String>,
}

impl RunsUsed {
    /// Such as "Base: 3 runs (a, b, c). New: 2 runs (d, e)."
    pub(crate) fn sentence(&self) -> String {
        if let Some(rounds) = self.rounds {
            return format!("Paired run {}: {}.", self.new[0], counted(rounds as u64, "round"));
        }
        let [base, new] = self.of_sides();
        format!("Base: {}. New: {new}.", self.base_commits.clone().unwrap_or(base))
    }

    /// Such as "2 runs (a, b)", of the base and of the new side.
    pub(crate) fn of_sides(&self) -> [String; 2] {
        let describe = |ids: &Vec<String>| {
            if ids.is_empty() { "none".to_owned() } else { describe_runs(ids, "run") }
        };
        [&self.base, &self.new].map(describe)
    }
}
