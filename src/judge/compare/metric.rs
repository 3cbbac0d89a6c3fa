//! Compares the two sides' values of one metric, by whichever kind of evidence they have.

use super::draft::{DraftRow, Topic};
use super::row::Verdict;
use super::rows::{Matched, Pair};
use crate::dataset::{self, DetailKind, Trend};
use crate::judge::history::{Change, Judged};
use crate::judge::policy::{Certainty, Policy};
use crate::judge::remark::Remark;
use crate::judge::stats::changes::FEWEST_VALUES;
use crate::model::{Better, Statistic};
use crate::support::{Result, quantile};

impl<'a> Pair<'a> {
    pub(super) fn judge_metric(
        &self,
        draft: &mut DraftRow<'a>,
        key: u32,
        keeps_values: bool,
    ) -> Result<()> {
        let dataset = self.matched.sides.dataset();
        let [base_series, new_series] = [self.base, self.new].map(|test| test?.metric(key));
        let both = [base_series, new_series].map(|series| series.map(|(_, rows)| rows));
        // A median is often well below the mean of the same samples.
        let has = |statistic| {
            let mut latest = both
                .iter()
                .flatten()
                .filter_map(|rows| dataset.subjects.measure(rows.last()?.subject));
            latest.any(|measure| measure.statistic == Some(statistic))
        };
        let is_unlike = has(Statistic::Mean) && has(Statistic::Median);
        let has_mean = |rows: &&[dataset::Row]| {
            Trend::of_means(dataset, rows).is_none_or(|trend| trend.not_finite.is_empty())
        };
        let uses_means = is_unlike && both.iter().flatten().all(has_mean);
        let trend_of = if uses_means { Trend::of_means } else { Trend::new };
        let base = both[0].and_then(|rows| trend_of(dataset, rows));
        let new = both[1].and_then(|rows| trend_of(dataset, rows));

        let Some(shown) = new.as_ref().or(base.as_ref()) else { return Ok(()) };
        let measures = [&new, &base].into_iter().flatten().flat_map(Trend::measures);
        draft.policy = self.matched.gate.policy(self.test.subject().name, shown.measure, measures);
        (draft.measure, draft.base_measure) =
            (Some(shown.measure), base.as_ref().map(|trend| trend.measure));
        draft.verdict = if base.is_some() { Verdict::Missing } else { Verdict::New };
        [draft.base, draft.new] = [&base, &new].map(|trend| trend.as_ref().map(typical));
        draft.runs = [&base, &new]
            .map(|trend| {
                trend.as_ref().map_or(0, |trend| trend.values.len() + trend.not_finite.len())
            })
            .into();
        let (Some(base), Some(new), Some((series, _)), None) =
            (base, new, base_series, self.failure)
        else {
            return Ok(());
        };

        draft.used = keeps_values.then(Box::default);
        if base.measure.name != new.measure.name
            && base.measure.name.to_lowercase() != new.measure.name.to_lowercase()
        {
            draft.topics.push(Topic::OlderName);
        }
        let suggested = draft.policy.better;
        self.compare(draft, series, base, &new)?;
        if is_unlike && draft.change.is_some() {
            if uses_means {
                draft.remarks.push(Remark::MeansCompared);
            } else {
                draft.leave_open(Remark::MeanAgainstMedian);
            }
        }
        say_how_direction_is_known(draft, suggested);
        Ok(())
    }

    /// Finds the change, and the verdict that it gets if it is clear. `series` is the index of the base's.
    fn compare(
        &self,
        draft: &mut DraftRow<'a>,
        series: usize,
        base: Trend<'a>,
        new: &Trend,
    ) -> Result<()> {
        let Matched { gate, sides, .. } = self.matched;
        let stored = base.measure;
        draft.verdict = Verdict::Inconclusive;
        if stored
            .version
            .as_ref()
            .zip(new.measure.version.as_ref())
            .is_some_and(|(base, new)| base != new)
        {
            (draft.verdict, draft.base) = (Verdict::New, None);
            draft.remarks.push(Remark::OtherVersion);
            return Ok(());
        }
        let Some(factor) = stored.factor_to(new.measure) else {
            // A row has one unit, which is not that of the base's value.
            let (value, unit) =
                (draft.base.take().unwrap_or(f64::NAN), stored.unit.clone().unwrap_or_default());
            draft.remarks.push(Remark::OtherUnit { value, unit });
            return Ok(());
        };
        // A round without a number costs only its pair.
        let is_gap = |value: &f64| value.is_nan() && sides.is_paired() && !new.values.is_empty();
        if base.values.is_empty() || !new.not_finite.iter().all(is_gap) {
            judge_values_that_are_not_finite(draft, &base, new);
            return Ok(());
        }

        let last = base.values.len() - 1;
        let was_positive_time = new.measure.is_time() && base.values.iter().all(|time| *time > 0.0);
        let has_repeats =
            !new.repeats.is_empty() || base.repeats.last().is_some_and(|(index, _)| *index == last);
        // The tails of repeats differ widely, and their own metric shows whether they are one test.
        let mixes_tests = (new.mixes_tests_from(0) || base.mixes_tests_from(last))
            && !new.measure.is_default_tail;
        draft.keep(|used| used.all_base = base.values.iter().map(|value| value * factor).collect());
        let may_decide =
            (stored.is_baseline() || gate.thresholds) && stored.thresholds().next().is_some();
        let has_bad_threshold =
            may_decide && stored.thresholds().any(|threshold| threshold.size.0.is_nan());
        if sides.is_paired() {
            let rule = gate.rule(self.test.subject().name, &new.measure.name);
            draft.by_pairs(&base, new, factor, rule.absolute.is_some());
        } else if may_decide && !has_bad_threshold {
            let latest = base.values[last] * factor;
            draft.keep(|used| used.runs = [vec![latest], new.values.clone()]);
            draft.by_thresholds(stored, factor, latest, typical(new));
        } else {
            if has_bad_threshold {
                draft.topics.push(Topic::BadThreshold);
            }
            let policy =
                Policy { absolute_limit: draft.policy.absolute_limit / factor, ..draft.policy };
            let judged = sides.base.judge_trend(series, base, policy);
            let samples = || {
                Ok::<_, crate::support::Error>([
                    self.samples(&judged.trend, factor)?,
                    self.samples(new, 1.0)?,
                ])
            };
            if new.measure.of_samples.is_some() || new.measure.is_default_tail {
                // The samples' centre says nothing of their tail.
                let none = || Ok::<_, crate::support::Error>(Default::default());
                draft.by_runs(&judged, factor, new.values.clone(), none)?;
                draft.by_tails(new.measure, &samples()?);
            } else {
                draft.by_runs(&judged, factor, new.values.clone(), samples)?;
            }
            self.note_problems_of_base(draft, &judged);
        }

        if draft.verdict == Verdict::Improved
            && was_positive_time
            && new.values.iter().any(|time| *time <= 0.0)
        {
            draft.leave_open(Remark::TimeOfZero);
        }
        if mixes_tests && !sides.is_own_base {
            draft.topics.push(Topic::NotToldApart);
            if draft.verdict != Verdict::Regressed {
                draft.leave_open(Remark::MixedTests);
            }
        }
        if has_repeats {
            draft.topics.push(Topic::Repeated);
        }
        Ok(())
    }

    /// The finite samples of a trend's latest run times `factor`, or its values if it has the test several times.
    fn samples(&self, trend: &Trend, factor: f64) -> Result<Vec<f64>> {
        let dataset = trend.dataset;
        let latest_run = trend.run(trend.values.len() - 1);
        let first = trend.rows.partition_point(|row| dataset.run(row) < latest_run);
        let end = trend.rows.partition_point(|row| dataset.run(row) <= latest_run);
        let rows = &trend.rows[first..end];
        let list = |detail| if let DetailKind::Samples(list) = detail { Some(list) } else { None };
        let samples = match rows {
            [only] => self.matched.sides.samples.get(dataset.details_of(only).find_map(list))?,
            _ => rows.iter().map(|row| row.value).collect(),
        };
        Ok(samples
            .iter()
            .map(|sample| sample * factor)
            .filter(|sample| sample.is_finite())
            .collect())
    }

    fn note_problems_of_base(&self, draft: &mut DraftRow, judged: &Judged) {
        if judged.trend.values.len() < FEWEST_VALUES / 2 || self.matched.sides.is_own_base {
            return;
        }
        let branch = || self.matched.sides.base.branch.clone().unwrap_or("the base".to_owned());
        let since = |change: &Change| change.since().unix_micros();
        let changes = judged.changes();
        if let Some(suspect) = judged.suspect(&changes) {
            let remark = Remark::BaseHasSuspect {
                branch: branch(),
                change: suspect.change,
                since: since(&suspect),
            };
            draft.remark(Topic::BaseHasProblems, remark);
        } else if let Some(open) = changes.into_iter().rfind(Change::is_open_regression) {
            let remark = Remark::BaseHasRegressed {
                branch: branch(),
                change: open.change,
                since: since(&open),
            };
            draft.remark(Topic::BaseHasProblems, remark);
        }
    }
}

/// The median of a trend's latest values, or else its last one that is not finite.
fn typical(trend: &Trend) -> f64 {
    let latest = &trend.values
        [trend.values.len().saturating_sub(crate::judge::stats::changes::LEVEL_RUNS)..];
    match latest {
        [] => trend.not_finite.last().copied().unwrap_or(f64::NAN),
        [only] => *only,
        several => quantile(&mut several.to_vec(), 0.5),
    }
}

fn judge_values_that_are_not_finite(draft: &mut DraftRow, base: &Trend, new: &Trend) {
    let is_same = draft.base.zip(draft.new).is_some_and(|(base, new)| base.total_cmp(&new).is_eq());
    if is_same && new.values.is_empty() {
        draft.verdict = Verdict::Unchanged;
    } else if !base.values.is_empty() && new.not_finite.contains(&(draft.worse() * f64::INFINITY)) {
        draft.verdict = Verdict::Regressed;
    }
    draft.remarks.push(Remark::NotFinite);
}

/// `own` is the direction before a change in doubt turned it.
fn say_how_direction_is_known(draft: &mut DraftRow, own: Better) {
    match (draft.policy.certainty, own) {
        (Certainty::Stated, _) => {}
        (Certainty::Suggested, Better::Lower) => draft.topics.push(Topic::AssumedLower),
        (Certainty::Suggested, Better::Higher) => draft.topics.push(Topic::AssumedHigher),
        (Certainty::Unknown, _) if draft.has_changed() => {
            draft.remark(Topic::NoDirection, Remark::DirectionUnknown)
        }
        (Certainty::Unknown, _) => draft.topics.push(Topic::NoDirection),
        (Certainty::Contradicted, own) => {
            draft.remark(Topic::Contradicted, Remark::DirectionContradicted { own })
        }
    }
}
