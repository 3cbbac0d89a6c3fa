//! Did it get slower? Verdicts on each test and metric.
//!
//! ```
//! use perfscribe::compare::{Gate, Verdict};
//!
//! let results = ["tests/fixtures/journal-v1/perf_script_test_results.csv".into()];
//! let comparison = Gate::default().compare(&results, &results)?;
//! assert_eq!(comparison.count(Verdict::Regressed), 0);
//! # Ok::<(), perfscribe::Error>(())
//! ```

mod baseline;
mod catalog;
mod circumstances;
mod evidence;
mod gate;
mod judge;
mod notes;
mod pairing;
mod rows;
mod sample_lists;
mod series;
mod sides;

use std::path::PathBuf;

use serde::Serialize;

pub use gate::{Gate, Rule};

pub(crate) use self::gate::parse_share;
#[cfg(feature = "cli")]
pub(crate) use self::judge::{Judged, Judgement};
pub(crate) use self::sides::Sides;
use crate::model::{Better, Run};
use crate::support::{Result, counted, quantity, with_rank};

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
    /// How many runs of the base, and of the new side, have it.
    pub runs: (usize, usize),
    /// Why, what would settle it, and what may have disturbed it.
    pub notes: Vec<String>,
    /// What the base calls the test, and its device subtype.
    #[serde(skip)]
    base_test: Option<(String, Option<String>)>,
    /// The samples of the base's latest run.
    #[serde(skip)]
    pub(crate) base_samples: Vec<f64>,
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
    /// Damage in the files that was worked around.
    #[serde(skip)]
    pub warnings: Vec<String>,
}

impl Gate {
    /// Takes whatever [`load`](crate::load()) does: all runs of `base`, and the latest of each of `new`.
    ///
    /// It is an error if the two have no test in common.
    pub fn compare(&self, base: &[PathBuf], new: &[PathBuf]) -> Result<Comparison> {
        self.judge(&Sides::load(base, new, None)?)?.comparison(usize::MAX, false)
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
        self.judge(&Sides::of_runs(base, new)?)?.comparison(usize::MAX, false)
    }
}

impl Comparison {
    /// How many rows have this verdict.
    pub fn count(&self, verdict: Verdict) -> usize {
        self.rows.iter().filter(|row| row.verdict == verdict).count()
    }
}

/// How many rows have each verdict. It displays as "2 regressed, 40 unchanged".
pub(crate) struct Tally([usize; Verdict::ALL.len()]);

impl FromIterator<Verdict> for Tally {
    fn from_iter<I: IntoIterator<Item = Verdict>>(verdicts: I) -> Self {
        let mut tally = Self(Default::default());
        verdicts.into_iter().for_each(|verdict| tally.0[verdict as usize] += 1);
        tally
    }
}

impl Tally {
    pub(crate) fn count(&self, verdict: Verdict) -> usize {
        self.0[verdict as usize]
    }

    pub(crate) fn headline(&self) -> String {
        match (self.count(Verdict::Regressed), self.count(Verdict::Inconclusive)) {
            (0, 0) => "No regression".to_owned(),
            (0, _) => "No clear regression".to_owned(),
            (count, _) => counted(count as u64, "regression"),
        }
    }
}

impl std::fmt::Display for Tally {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        let counts = self.0.iter().zip(Verdict::ALL).filter(|(count, _)| **count > 0);
        formatter.pad(
            &Vec::from_iter(counts.map(|(count, verdict)| format!("{count} {}", verdict.as_str())))
                .join(", "),
        )
    }
}

impl Comparison {
    pub(crate) fn tally(&self) -> Tally {
        self.rows.iter().map(|row| row.verdict).collect()
    }
}

impl Row {
    pub(crate) const TITLES: [&str; 8] =
        ["verdict", "test", "metric", "base", "new", "change", "95% interval", "notes"];

    /// The change to the worse, by which rows of one verdict are sorted.
    fn worsening(&self) -> f64 {
        self.change.map_or(f64::INFINITY, |change| {
            if self.better == Better::Lower { change } else { -change }
        })
    }

    /// As tables show it, under [`TITLES`](Self::TITLES).
    pub(crate) fn cells(&self) -> [String; 8] {
        let percent = |share: f64| {
            if share.abs() < 1e4 {
                format!("{:+.1}%", 100.0 * share + 0.0)
            } else {
                format!("{:+.1e}%", 100.0 * share)
            }
        };
        let [base, new] = [self.base, self.new].map(|value| {
            value.map(|value| quantity(value, self.unit.as_deref().unwrap_or_default()))
        });
        let interval =
            self.interval.map(|(low, high)| format!("{} to {}", percent(low), percent(high)));
        let name = with_rank(&self.name, self.rank);
        let [base, new, change, interval] =
            [base, new, self.change.map(percent), interval].map(Option::unwrap_or_default);
        [
            self.verdict.as_str().to_owned(),
            name,
            self.metric.clone(),
            base,
            new,
            change,
            interval,
            self.notes.join("; "),
        ]
    }
}
