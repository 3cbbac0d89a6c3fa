//! How large and how clear one metric's change is.

use super::side::{Series, conversion};
use super::{Evidence, Gate, Row, Rule, Verdict};
use crate::analysis::stats::inference::{Difference, drop_outliers, q_values};
use crate::model::{Better, Metric};
use crate::support::{counted, mean_and_deviation, quantile};

/// With so few degrees of freedom no p-value survives the correction, so a change of this many limits need not.
const FEWEST_DEGREES: f64 = 4.0;
const GROSS: f64 = 5.0;
/// A small change is inconclusive if its interval reaches this many limits.
const DOUBT: f64 = 2.0;

/// A row whose verdict may wait for the false-discovery rate.
pub(super) struct Pending {
    pub(super) row: Row,
    limit: f64,
    is_large: bool,
    test: Option<Difference>,
}

impl Gate {
    /// Gives their verdicts to the rows that a statistical test decides.
    pub(super) fn decide(&self, mut pending: Vec<Pending>) -> Vec<Row> {
        let mut tested =
            Vec::from_iter(pending.iter_mut().filter_map(|pending| Some((pending.test?, pending))));
        let worse = |row: &Row| if row.better == Better::Lower { 1.0 } else { -1.0 };
        let p_values = [1.0, -1.0].map(|way| {
            Vec::from_iter(
                tested.iter().map(|(test, pending)| test.p_value(way * worse(&pending.row))),
            )
        });
        let (q_values, count) =
            ([&p_values[0], &p_values[1]].map(|p_values| q_values(p_values)), tested.len());
        for (index, (test, Pending { row, limit, is_large, .. })) in tested.iter_mut().enumerate() {
            (row.p_value, row.q_value) = (Some(p_values[0][index]), Some(q_values[0][index]));
            let way = usize::from(row.verdict == Verdict::Improved);
            let is_gross = test.freedom <= FEWEST_DEGREES
                && row.worsening().abs() >= GROSS * *limit
                && p_values[way][index] <= self.false_discovery_rate;
            let reach =
                row.interval.map_or(0.0, |(low, high)| (worse(row) * low).max(worse(row) * high));
            let is_settled = if *is_large {
                q_values[way][index] <= self.false_discovery_rate || is_gross
            } else {
                reach < DOUBT * *limit || reach == 0.0 || row.evidence == Some(Evidence::Samples)
            };
            if !is_settled && *is_large && way == 1 && reach < *limit {
                row.verdict = Verdict::Unchanged;
                row.notes.insert(0, "perhaps better, but not clearly".to_owned());
            } else if !is_settled {
                row.verdict = Verdict::Inconclusive;
                row.notes.insert(
                    0,
                    what_would_settle(row, *test, *limit, self.false_discovery_rate / count as f64),
                );
            }
        }
        pending.into_iter().map(|pending| pending.row).collect()
    }
}

impl Pending {
    pub(super) fn new(row: Row, limit: f64) -> Self {
        Self { row, limit, is_large: false, test: None }
    }

    /// Finds the change, and the verdict that it gets if it is clear.
    pub(super) fn measure(&mut self, old: &Series, now: &Series, rule: &Rule, is_rows: bool) {
        let row = &mut self.row;
        row.verdict = Verdict::Inconclusive;
        let Some(factor) = conversion(&old.metric, &now.metric) else {
            return row.notes.push(format!(
                "the base is in {}; record both in one unit",
                old.metric.unit.as_deref().unwrap_or_default()
            ));
        };
        let finite = |values: &[f64], factor: f64| {
            Vec::from_iter(
                values.iter().map(|value| value * factor).filter(|value| value.is_finite()),
            )
        };
        let (mut before, after) = (finite(&old.values, factor), finite(&now.values, 1.0));
        if before.is_empty() || after.len() < now.values.len() {
            let is_same =
                row.base.zip(row.new).is_some_and(|(base, new)| base.total_cmp(&new).is_eq());
            row.verdict = if is_same { Verdict::Unchanged } else { Verdict::Inconclusive };
            return row.notes.push("a value is not finite; mend the measurement".to_owned());
        }
        row.base_samples = finite(&old.samples(), factor);
        if old.has_thresholds {
            let values = [before[before.len() - 1], quantile(&mut after.clone(), 0.5)];
            return by_thresholds(
                row,
                &old.metric,
                factor,
                values,
                is_rows && rule.better.is_none(),
            );
        }
        let dropped = drop_outliers(&mut before);
        row.notes.extend(
            (dropped > 0).then(|| {
                format!("{} of the base left out", counted(dropped as u64, "outlying run"))
            }),
        );
        let has_runs = before.len() + after.len() > 2;
        let samples =
            if has_runs { Default::default() } else { [row.base_samples.clone(), now.samples()] };
        // Noise in times is relative, so ratios are tested wherever they exist.
        let is_log = [&before, &after, &samples[0], &samples[1]]
            .into_iter()
            .flatten()
            .all(|value| *value > 0.0);
        let size_of_base =
            Some(mean_and_deviation(&before).0.abs()).filter(|size| *size > 0.0).unwrap_or(1.0);
        let scaled = |values: &Vec<f64>| {
            Vec::from_iter(
                values.iter().map(|value| if is_log { value.ln() } else { value / size_of_base }),
            )
        };
        let [base, new] =
            [&before, &after].map(|values| match mean_and_deviation(&scaled(values)).0 {
                _ if values.iter().all(|value| *value == values[0]) => values[0],
                mean => {
                    if is_log {
                        mean.exp()
                    } else {
                        mean * size_of_base
                    }
                }
            });
        (self.test, row.evidence) = match &samples {
            _ if has_runs => {
                (Some(Difference::pooled(&scaled(&before), &scaled(&after))), Some(Evidence::Runs))
            }
            [first, second] if first.len().min(second.len()) >= 3 => (
                Some(Difference::trimmed(&scaled(first), &scaled(second))),
                Some(Evidence::Samples),
            ),
            _ => (None, Some(Evidence::Size)),
        };
        set_change(row, base, new);
        row.interval = self.test.zip(row.change).map(|(test, change)| {
            let end = |margin: f64| {
                if is_log { (1.0 + change) * margin.exp() - 1.0 } else { change + margin }
            };
            let margin = test.margin();
            (end(-margin), end(margin))
        });
        // The slack keeps a change of exactly the limit from falling short by rounding.
        let size = (new - base).abs();
        self.is_large = size > 0.0
            && size * (1.0 + 1e-12) >= (self.limit * base.abs()).max(rule.absolute.unwrap_or(0.0));
        self.limit = self.limit.max(rule.absolute.unwrap_or(0.0) / base.abs());
        row.verdict = verdict(self.is_large, (new > base) == (row.better == Better::Lower));
    }
}

fn set_change(row: &mut Row, base: f64, new: f64) {
    let change = if new == base { 0.0 } else { (new - base) / base.abs() };
    (row.base, row.new, row.change) =
        (Some(base), Some(new), Some(change).filter(|change| change.is_finite()));
}

fn verdict(has_changed: bool, is_worse: bool) -> Verdict {
    match (has_changed, is_worse) {
        (false, _) => Verdict::Unchanged,
        (true, true) => Verdict::Regressed,
        (true, false) => Verdict::Improved,
    }
}

/// TensorRT-LLM's rule: the tolerances add up, and the relative one scales with the new value.
fn by_thresholds(
    row: &mut Row,
    baseline: &Metric,
    factor: f64,
    [base, new]: [f64; 2],
    goes_by_sign: bool,
) {
    let absolute =
        baseline.absolute_threshold.map_or(0.0, |threshold| threshold.as_f64().abs() * factor);
    let has_changed =
        (base - new).abs() > absolute + baseline.threshold.unwrap_or(0.0).abs() * new.abs();
    if goes_by_sign && baseline.threshold.is_some() {
        row.better = if baseline.signed_threshold() > 0.0 { Better::Lower } else { Better::Higher };
    }
    let counts = baseline.identity() != "build_time";
    row.notes.extend((has_changed && !counts).then(|| "BUILD_TIME never counts".to_owned()));
    (row.verdict, row.evidence) = (
        verdict(has_changed && counts, (new > base) == (row.better == Better::Lower)),
        Some(Evidence::Thresholds),
    );
    set_change(row, base, new);
}

/// `level` is the p-value that one change among all must reach.
fn what_would_settle(row: &Row, test: Difference, limit: f64, level: f64) -> String {
    if row.evidence == Some(Evidence::Samples) {
        return "its samples scatter too widely; more samples, or several runs a side, would settle it".to_owned();
    }
    let (base_runs, new_runs) = (row.runs.0 as f64, row.runs.1 as f64);
    let size = row.change.map_or(0.0, f64::abs).max(limit);
    let noise = test.standard_error / (1.0 / base_runs + 1.0 / new_runs).sqrt();
    let suffices = |runs: &f64| {
        Difference {
            estimate: size,
            standard_error: noise * (2.0 / runs).sqrt(),
            freedom: 2.0 * runs - 2.0,
        }
        .p_value(1.0)
            <= level
    };
    let runs = [3.0, 4.0, 5.0, 7.0, 10.0, 15.0, 20.0, 30.0, 50.0, 100.0]
        .into_iter()
        .filter(|runs| *runs > base_runs.min(new_runs))
        .find(suffices);
    let remedy = runs.map_or("a quieter machine or a wider limit".to_owned(), |runs| {
        format!("about {runs} runs a side")
    });
    format!("its runs differ by {:.1}%; {remedy} would settle it", 100.0 * noise)
}
