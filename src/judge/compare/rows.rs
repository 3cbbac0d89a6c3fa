//! A row for each metric of one pair of tests.

use super::disturbances;
use super::draft::{DraftRow, Topic};
use super::pairing::{Pairs, series_of};
use super::row::{Evidence, Row, Verdict};
use super::sides::{SideOfTest, Sides};
use crate::dataset::{Ending, Measure};
use crate::judge::gate::Gate;
use crate::judge::history::{Health, STATE};
use crate::judge::policy::Exclusion;
use crate::judge::remark::Remark;
use crate::model::Side;
use crate::support::{Result, texts_and_codes};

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
    pub(super) failure: Option<&'a Ending>,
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
