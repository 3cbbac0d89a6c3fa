//! The verdict on one metric of one test.

use serde::Serialize;

use crate::judge::explain::PartChange;
use crate::judge::jobs::Share;
use crate::model::Better;
use crate::support::{CodedNote, percent, quantity, with_rank};

/// What became of one metric, the worst first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Verdict {
    /// It is above its `max` or below its `min`.
    OutOfBounds,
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
    pub(crate) const ALL: [Self; 7] = [
        Self::OutOfBounds,
        Self::Regressed,
        Self::Inconclusive,
        Self::Missing,
        Self::Improved,
        Self::New,
        Self::Unchanged,
    ];

    /// Its name in lower case.
    pub fn as_str(self) -> &'static str {
        ["out_of_bounds", "regressed", "inconclusive", "missing", "improved", "new", "unchanged"]
            [self as usize]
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
    /// The size of the change in a metric that has no noise.
    Exact,
    /// The test was valid, and is not now.
    Failure,
    /// The rounds of a paired run.
    Pairs,
}

/// One metric of one test.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Row {
    /// The test's name. If the new side has it in several environments, that of this row follows in parentheses.
    pub name: String,
    /// Its rank in a parallel job.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rank: Option<u32>,
    /// The GPU model, such as `H100_PCIe`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub machine: Option<String>,
    /// The setup that is kept apart from others on that machine.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub environment: Option<String>,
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
    /// The greatest value that passes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max: Option<f64>,
    /// The least value that passes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub min: Option<f64>,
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
    /// For a regression, the parts that added most to it.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub parts: Vec<PartChange>,
    /// Why, what would settle it, and what may have disturbed it.
    pub notes: Vec<String>,
    /// The same with their codes.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub coded_notes: Vec<CodedNote>,
    /// Whether tables must name its GPU, since other rows are about another.
    #[serde(skip)]
    pub(super) shows_machine: bool,
    /// What the base calls the test, its device subtype, and the metric in lower case.
    #[serde(skip)]
    pub(super) in_base: Option<(String, Option<String>, String)>,
    /// Whether a rule says that its metric has no noise.
    #[serde(skip)]
    pub(crate) is_declared_exact: bool,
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
    /// The level that the base may have moved to, if the verdict rests on that.
    pub(crate) latest_level: Option<f64>,
}

fn word<S: serde::Serializer>(better: &Better, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(better.as_str())
}

impl Row {
    pub(crate) const TITLES: [&str; 8] =
        ["verdict", "test", "metric", "base", "new", "change", "95% interval", "notes"];

    /// What it adds to its job. A rank that may fail the gate is listed before a slower one.
    pub(crate) fn share(&self) -> Share<'_> {
        let urgent =
            [Verdict::OutOfBounds, Verdict::Regressed, Verdict::Inconclusive, Verdict::Missing];
        let urgency = urgent.iter().position(|it| *it == self.verdict).unwrap_or(urgent.len());
        Share { urgency, value: self.new, unit: self.unit.as_deref(), better: self.better }
    }

    /// As tables show it, under [`TITLES`](Self::TITLES).
    pub(crate) fn cells(&self) -> [String; 8] {
        let [base, new] = [self.base, self.new].map(|value| {
            value.map(|value| quantity(value, self.unit.as_deref().unwrap_or_default()))
        });
        let interval =
            self.interval.map(|(low, high)| format!("{} to {}", percent(low), percent(high)));
        let mut name = with_rank(&self.name, self.rank);
        if let Some(machine) = self.machine.as_ref().filter(|_| self.shows_machine) {
            name += &format!(" on {machine}");
        }
        let [base, new, change, interval] =
            [base, new, self.change.map(percent), interval].map(Option::unwrap_or_default);
        let parts = PartChange::line(&self.parts, 2);
        let notes: Vec<&str> = parts.iter().chain(&self.notes).map(String::as_str).collect();
        [
            self.verdict.as_str().to_owned(),
            name,
            self.metric.clone(),
            base,
            new,
            change,
            interval,
            notes.join("; "),
        ]
    }
}
