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

mod baseline;
mod by_pairs;
mod by_runs;
mod by_tails;
mod by_thresholds;
mod choice;
mod comparison;
mod disturbances;
mod draft;
mod judgement;
mod metric;
mod obstacles;
mod overall;
mod paired_test;
mod pairing;
mod parts;
mod renamed;
mod rounds;
mod row;
mod rows;
mod runs_used;
mod setups;
mod sides;
mod tally;
#[cfg(feature = "analysis")]
mod whole;

use std::path::PathBuf;

pub use self::comparison::Comparison;
pub(crate) use self::judgement::Judgement;
pub(crate) use self::paired_test::FEWEST_ROUNDS;
pub(crate) use self::rounds::Rounds;
pub(crate) use self::row::Used;
pub use self::row::{Evidence, Row, Verdict};
pub use self::runs_used::RunsUsed;
pub(crate) use self::sides::Sides;
pub(crate) use self::tally::FailsOn;
pub use super::gate::{Gate, Rule};
use crate::model::Run;
pub use crate::support::CodedNote;
use crate::support::Result;

impl Gate {
    /// Takes whatever [`load`](crate::load()) does: all runs of `base`, and the latest of each of `new`.
    ///
    /// To judge a run of `perfscribe ab` again, give its directory as both.
    /// With no `base`, only bounds are checked. Otherwise it is an error if the two have no test in common.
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
