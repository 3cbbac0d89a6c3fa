//! Did it get slower? Verdicts on each test and metric.
//!
//! ```
//! use perfscribe::compare::{Gate, Verdict};
//!
//! let results = ["tests/fixtures/journal-v1/perf_script_test_results.csv".into()];
//! let comparison = Gate::default().compare(&results, &results)?;
//! assert_eq!(comparison.count(Verdict::Regressed), 0);
//! assert!(comparison.passes(), "{}", comparison.conclusion());
//! # Ok::<(), perfscribe::Error>(())
//! ```

#[cfg(feature = "analysis")]
mod against_history;
mod baseline;
mod by_pairs;
mod catalog;
mod circumstances;
mod direction;
mod evidence;
#[cfg(feature = "analysis")]
mod joined_rounds;
mod judge;
mod naming;
mod notes;
mod pairing;
mod places;
mod rounds;
mod rows;
mod sample_lists;
mod selection;
mod series;
mod sides;
#[cfg(feature = "analysis")]
mod table;
mod tally;
mod thresholds;

use std::path::PathBuf;

use serde::Serialize;

pub use selection::RunsUsed;
pub(crate) use tally::{Policy, Tally};

pub(crate) use self::sides::Sides;
#[cfg(feature = "cli")]
pub(crate) use self::{judge::Judgement, rounds::Rounds};
pub use crate::analysis::gate::{Gate, Rule};
use crate::model::{Better, Run};
use crate::support::Result;

/// What became of one metric, the worst first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Verdict {
    /// It is clearly worse by at least its limit, or its test fails now.
    Regressed,
    /// The evidence allows a regression, but does not show one.
    Inconclusive,
    /// Only the base has it.
    Missing,
    /// It is clearly better by at least its limit.
    Improved,
    /// Only the new side has it.
    New,
    /// It is within its limit.
    Unchanged,
}

impl Verdict {
    pub(crate) const ALL: [Self; 6] = [
        Self::Regressed,
        Self::Inconclusive,
        Self::Missing,
        Self::Improved,
        Self::New,
        Self::Unchanged,
    ];

    /// Its name in lower case.
    pub fn as_str(self) -> &'static str {
        ["regressed", "inconclusive", "missing", "improved", "new", "unchanged"][self as usize]
    }
}

/// What a verdict rests on.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Evidence {
    /// The baseline's own thresholds, by TensorRT-LLM's formula.
    Thresholds,
    /// The spread from run to run.
    Runs,
    /// The samples of one run a side, which is thin.
    Samples,
    /// The size of the change alone, which is thin.
    Size,
    /// The test was valid, and is not now.
    Failure,
    /// The rounds of a paired run.
    Pairs,
}

/// One metric of one test.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Row {
    /// The test's own name.
    pub name: String,
    /// Its rank in a parallel job.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rank: Option<u32>,
    /// The GPU model, such as `H100_PCIe`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub machine: Option<String>,
    /// The metric's name.
    pub metric: String,
    /// The verdict.
    pub verdict: Verdict,
    /// What it rests on.
    pub evidence: Option<Evidence>,
    /// The unit of `base` and `new`.
    pub unit: Option<String>,
    /// Which way is good.
    #[serde(serialize_with = "word")]
    pub better: Better,
    /// The base's value, or the centre of its runs.
    pub base: Option<f64>,
    /// The same of the new side.
    pub new: Option<f64>,
    /// The change as a share of the base: 0.1 is 10% more.
    pub change: Option<f64>,
    /// Its 95% interval.
    pub interval: Option<(f64, f64)>,
    /// The one-sided p-value for a change to the worse.
    pub p_value: Option<f64>,
    /// That as a false-discovery rate over all rows.
    pub q_value: Option<f64>,
    /// How many runs of the base, and of the new side, count for it.
    pub runs: (usize, usize),
    /// For an inconclusive row of a paired run, about how many more rounds would settle it, up to 1,000.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub more_rounds: Option<u64>,
    /// Why, what would settle it, and what may have disturbed it.
    pub notes: Vec<String>,
    /// Whether tables must name its GPU, since other rows are about another.
    #[serde(skip)]
    #[cfg_attr(not(feature = "analysis"), expect(dead_code, reason = "only tables read it"))]
    shows_machine: bool,
    /// What the base calls the test, its device subtype, and the metric in lower case.
    #[serde(skip)]
    in_base: Option<(String, Option<String>, String)>,
    /// What its verdict rests on, if a picture is to be drawn.
    #[serde(skip)]
    pub(crate) used: Option<Box<Used>>,
}

/// The values behind a verdict, in its row's unit.
#[derive(Debug, Clone, Default)]
pub(crate) struct Used {
    /// The value of each run of the base, oldest first.
    pub(crate) all_base: Vec<f64>,
    /// Those of them that count, and the new side's. Of a paired run, they are the pairs.
    pub(crate) runs: [Vec<f64>; 2],
    /// Where one run a side is all there is, their samples.
    pub(crate) samples: [Vec<f64>; 2],
    /// How far from the base a value must lie to count as changed.
    pub(crate) tolerance: f64,
    /// The level that the history may have moved to, if the verdict rests on that.
    #[cfg(feature = "analysis")]
    pub(crate) latest_level: Option<f64>,
}

fn word<S: serde::Serializer>(better: &Better, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(better.as_str())
}

/// Every verdict.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Comparison {
    /// The worst first.
    pub rows: Vec<Row>,
    /// What holds for all of them, such as that the sides differ in their driver.
    pub notes: Vec<String>,
    /// The runs that each side used.
    pub runs: RunsUsed,
    #[serde(skip)]
    pub(crate) tally: Tally,
    /// Damage in the files that was worked around.
    #[serde(skip)]
    pub warnings: Vec<String>,
}

impl Gate {
    /// Takes whatever [`load`](crate::load()) does: all runs of `base`, and the latest of each of `new`.
    ///
    /// To judge a run of `perfscribe ab` again, give its directory as both.
    /// It is an error if the two have no test in common.
    pub fn compare(&self, base: &[PathBuf], new: &[PathBuf]) -> Result<Comparison> {
        self.judge(&Sides::load(base, new, self)?)?.comparison(usize::MAX, false)
    }

    /// Judges results that you hold. Every run counts, and the base's are given oldest first.
    ///
    /// ```
    /// use perfscribe::compare::{Gate, Verdict};
    /// use perfscribe::{Metric, PerfResult, Run};
    ///
    /// let run = |milliseconds: f64| {
    ///     let mut result = PerfResult::new("sort");
    ///     result.metrics.push(Metric::new("latency", milliseconds).unit("ms"));
    ///     Run::from_iter([result])
    /// };
    /// let comparison = Gate::default().compare_runs(&[10.0, 10.1, 9.9].map(run), &[run(12.0)])?;
    /// assert_eq!(comparison.rows[0].verdict, Verdict::Regressed);
    /// # Ok::<(), perfscribe::Error>(())
    /// ```
    pub fn compare_runs(&self, base: &[Run], new: &[Run]) -> Result<Comparison> {
        self.judge(&Sides::of_runs(base, new, self)?)?.comparison(usize::MAX, false)
    }
}

impl Comparison {
    /// Whether `perfscribe compare` would exit with 0.
    pub fn passes(&self) -> bool {
        self.tally.passes(Policy::default())
    }

    /// Such as "Does not pass: 1 regression (43 tests: 1 regression, 42 unchanged)".
    pub fn conclusion(&self) -> String {
        self.tally.conclusion(Policy::default())
    }

    /// How many rows have this verdict.
    pub fn count(&self, verdict: Verdict) -> usize {
        self.rows.iter().filter(|row| row.verdict == verdict).count()
    }
}

impl Row {
    /// The change to the worse, by which rows of one verdict are sorted.
    fn worsening(&self) -> f64 {
        self.change.map_or(f64::INFINITY, |change| {
            if self.better == Better::Lower { change } else { -change }
        })
    }
}
