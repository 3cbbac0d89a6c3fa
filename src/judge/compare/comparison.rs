//! Every verdict of a comparison, as the library returns them.

use serde::Serialize;

use super::row::{Row, Verdict};
use super::runs_used::RunsUsed;
use super::tally::{FailsOn, Tally};
use crate::support::CodedNote;

/// Every verdict.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Comparison {
    /// The worst first.
    pub rows: Vec<Row>,
    /// What holds for all of them, such as that the sides differ in their driver.
    pub notes: Vec<String>,
    /// The same with their codes.
    pub coded_notes: Vec<CodedNote>,
    /// The runs that each side used.
    pub runs: RunsUsed,
    #[serde(skip)]
    pub(crate) tally: Tally,
    /// Damage in the files that was worked around.
    #[serde(skip)]
    pub warnings: Vec<String>,
}

impl Comparison {
    /// Whether `perfscribe compare` would exit with 0.
    pub fn passes(&self) -> bool {
        self.tally.passes(FailsOn::default())
    }

    /// Such as "Does not pass: 1 regression (43 tests: 1 regression, 42 unchanged)".
    pub fn conclusion(&self) -> String {
        self.tally.conclusion(FailsOn::default())
    }

    /// How many rows have this verdict.
    pub fn count(&self, verdict: Verdict) -> usize {
        self.rows.iter().filter(|row| row.verdict == verdict).count()
    }
}
