//! A row for each metric of one pair of tests.

use super::disturbances;
use super::draft::{DraftRow, Topic};
use super::pairing::{Pairs, series_of};
use super::row::{Evidence, Row, Verdict};
use super::sides::{SideOfTest, Sides};
use crate::dataset::{self, DetailKind, Ending, Measure, Trend};
use crate::judge::gate::Gate;
use crate::judge::history::{Change, Health, Judged, STATE};
use crate::judge::policy::{Certainty, Exclusion, Policy};
use crate::judge::remark::Remark;
use crate::judge::stats::changes::FEWEST_VALUES;
use crate::model::{Better, Side, Statistic};
use crate::support::{Result, quantile, texts_and_codes};

/// How many rows `--only` and `--ignore` removed, and how many the rules did.
#[derive(Clone, Copy, Default)]
pub(super) struct Removed {
    pub(super) by_patterns: u64,
    pub(super) by_rules: u64,
}

/// All that the rows of a comparison are made from.
pub(super) struct Matched<'a> {
    pub(super) gate: &'a Gate,
    pub(super) sides: &'a Sides,
    pub(super) pairs: Pairs,
    may_be_disturbed: bool,
}

impl<'a> Matched<'a> {
    pub(super) fn new(gate: &'a Gate, sides: &'a Sides) -> Result<Self> {
        Ok(Self {
            gate,
            sides,
            pairs: Pairs::of(sides, gate)?,
            may_be_disturbed: disturbances::may_have_any(sides),
        })
    }

    pub(super) fn pair(&self, index: usize) -> Pair<'_> {
        let (sides, [base, new]) = (self.sides, &self.pairs.tests[index]);
        let (base, new) =
            (sides.test(series_of(base), Side::Base), sides.test(series_of(new), Side::New));
        Pair {
            matched: self,
            base,
            new,
            test: new.or(base).expect("a pair has a test"),
            remark: self.pairs.remarks.get(&index),
            failure: new.map_or_else(|| self.pairs.failures.get(&index), SideOfTest::failure),
            disturbances: match new {
                Some(new) if self.may_be_disturbed => disturbances::of_test(sides, base, new),
                _ => Vec::new(),
            },
        }
    }
}

pub(super) struct Pair<'a> {
    pub(super) matched: &'a Matched<'a>,
    pub(super) base: Option<SideOfTest<'a>>,
    pub(super) new: Option<SideOfTest<'a>>,
    /// The new test, or else the base's.
    pub(super) test: SideOfTest<'a>,
    /// Why it has only one test.
    pub(super) remark: Option<&'a Remark>,
    failure: Option<&'a Ending>,
    disturbances: Vec<(Topic, Remark)>,
}

impl<'a> Pair<'a> {
    /// The metrics of either side by their keys, ignored ones too.
    pub(super) fn all_metrics(&self) -> Vec<(u32, &'a Measure)> {
        let subjects = &self.matched.sides.dataset().subjects;
        let both = self.new.into_iter().chain(self.base).flat_map(SideOfTest::metrics);
        let mut metrics: Vec<_> = both
            .filter_map(|(key, rows)| Some((key, subjects.measure(rows.last()?.subject)?)))
            .collect();
        metrics.sort_by_key(|(key, _)| *key);
        metrics.dedup_by_key(|(key, _)| *key);
        metrics
    }

    pub(super) fn has_on_both_sides(&self, key: Option<u32>) -> bool {
        [self.base, self.new]
            .iter()
            .all(|test| test.zip(key).is_some_and(|(test, key)| test.metric(key).is_some()))
    }

    /// The metrics that get a row, where `None` is the state of a failed test without any.
    pub(super) fn keys(&self, removed: &mut Removed) -> Vec<Option<u32>> {
        let (gate, name) = (self.matched.gate, self.test.subject().name);
        if self.matched.sides.base.is_quarantined(name) {
            return Vec::new();
        }
        let all = self.all_metrics();
        let mut keys = Vec::new();
        for (key, measure) in &all {
            match gate.exclusion(
                name,
                measure,
                all.iter().map(|(_, measure)| measure.name.as_str()),
            ) {
                None if self.is_lone_tail(*key, measure) => {}
                None => keys.push(Some(*key)),
                Some(Exclusion::Pattern) => removed.by_patterns += 1,
                Some(Exclusion::Rule) => removed.by_rules += 1,
                Some(Exclusion::Redundant) => {}
            }
        }
        if keys.is_empty() && self.failure.is_some() && gate.rule(name, STATE).ignore != Some(true)
        {
            keys.push(None);
        }
        keys
    }

    /// Whether a default tail is on only one side, as when the other has fewer samples or is older.
    fn is_lone_tail(&self, key: u32, measure: &Measure) -> bool {
        measure.is_default_tail
            && self.base.is_some()
            && !self.has_on_both_sides(Some(key))
            && !self.matched.gate.rule_for(self.test.subject().name, measure).has_bounds()
    }

    /// `keeps_values` also keeps what the verdict used, for a picture.
    pub(super) fn draft(&self, key: Option<u32>, keeps_values: bool) -> Result<DraftRow<'a>> {
        let mut draft =
            DraftRow::new(if self.base.is_some() { Verdict::Unchanged } else { Verdict::New });
        if let Some(key) = key {
            self.judge_metric(&mut draft, key, keeps_values)?;
            for (topic, remark) in &self.disturbances {
                draft.topics.push(*topic);
                // Both sides of a pair bear the same load, so one note for all rows is enough.
                if !(*topic == Topic::Busy && self.matched.sides.is_paired()) {
                    draft.remarks.push(remark.clone());
                }
            }
        }
        match self.remark {
            Some(remark @ Remark::AmbiguousBase { .. }) => {
                draft.leave_open(remark.clone());
                draft.topics.push(Topic::NotToldApart);
            }
            Some(remark @ Remark::StaleBase { .. }) => {
                draft.remark(Topic::StaleBase, remark.clone())
            }
            other => draft.remarks.extend(other.cloned()),
        }
        if !self.matched.gate.ignores_bounds {
            draft.check_bounds();
        }
        if let Some(failure) = self.failure {
            self.judge_failure(&mut draft, failure);
        }
        Ok(draft)
    }

    /// A failure counts for more than any value, unless the base fails as well.
    fn judge_failure(&self, draft: &mut DraftRow, failure: &Ending) {
        draft.remarks.insert(
            0,
            Remark::TestFailed { state: failure.state.clone(), reason: failure.reason.clone() },
        );
        if !self.matched.sides.has_base() {
            (draft.verdict, draft.evidence) = (Verdict::Regressed, Some(Evidence::Failure));
        }
        let Some(base) = self.base.filter(|base| base.has_passed()) else { return };
        if matches!(self.matched.sides.base.health(base.series).0, Health::Failing(_)) {
            draft.verdict = Verdict::Unchanged;
            draft.remark(Topic::BaseHasProblems, Remark::BaseFailsToo);
        } else {
            (draft.verdict, draft.evidence) = (Verdict::Regressed, Some(Evidence::Failure));
        }
    }

    fn judge_metric(&self, draft: &mut DraftRow<'a>, key: u32, keeps_values: bool) -> Result<()> {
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

    /// The row of a draft that has been settled.
    pub(super) fn row(&self, draft: DraftRow, q_value: f64, more_rounds: Option<u64>) -> Row {
        let sides = self.matched.sides;
        let (subject, context) = (self.test.subject(), self.test.context());
        let (notes, coded_notes) = texts_and_codes(&draft.remarks);
        let in_base = self.base.zip(draft.base_measure).map(|(base, measure)| {
            let gpu = base.context().machine.clone().filter(|_| !base.context().is_named_by_cpu());
            (base.subject().join_name().to_owned(), gpu, measure.name.to_lowercase())
        });
        Row {
            name: sides.shown_name(self.test.last),
            rank: subject.rank,
            machine: sides.shown_machine(context).map(str::to_owned),
            environment: context.environment.clone(),
            metric: draft.measure.map_or(STATE, |measure| &measure.name).to_owned(),
            verdict: draft.verdict,
            evidence: draft.evidence,
            unit: draft.measure.and_then(|measure| measure.unit.clone()),
            better: draft.policy.better,
            base: draft.base,
            new: draft.new,
            max: draft.policy.bounds.max,
            min: draft.policy.bounds.min,
            change: draft.change,
            interval: draft.interval,
            p_value: draft.test.as_ref().map(|test| test.p_value(draft.worse())),
            q_value: draft.test.as_ref().map(|_| q_value),
            runs: draft.runs,
            more_rounds,
            parts: Vec::new(),
            notes,
            coded_notes,
            shows_machine: self.matched.pairs.has_several_machines,
            in_base,
            is_declared_exact: draft.policy.is_declared_exact,
            used: draft.used,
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
