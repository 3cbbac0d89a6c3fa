//! A row for each metric of one pair of tests.

use super::catalog::Name;
use super::direction::direction;
use super::evidence::Pending;
use super::notes::Remark;
use super::pairing::Pairs;
use super::series::{Series, Test, metric_keys};
use super::sides::Sides;
use super::{Evidence, Gate, Row, Verdict, circumstances};
use crate::model::{Better, Conditions, Statistic};
use crate::support::{Result, quantile};

/// The older and the newer name of one metric in TensorRT-LLM's baselines.
const RENAMED: [&str; 2] = ["token_throughput", "total_output_throughput"];
/// The metric of the row that a failed test gets if it has no other.
const STATE: &str = "state";

pub(super) struct Pair<'a> {
    gate: &'a Gate,
    sides: &'a Sides,
    pairs: &'a Pairs,
    base: Option<Test<'a>>,
    new: Option<Test<'a>>,
    /// The new test, or else the base's.
    pub(super) test: Test<'a>,
    ambiguity: Option<&'a String>,
    failure: Option<&'a Conditions>,
    disturbances: Vec<(Remark, String)>,
    /// The base's key and the new one, if the sides have a metric under its two names.
    renamed: Option<[Name; 2]>,
}

impl<'a> Pair<'a> {
    pub(super) fn new(gate: &'a Gate, sides: &'a Sides, pairs: &'a Pairs, index: usize) -> Self {
        let [base, new] = &pairs.tests[index];
        let both = [sides.base_test(base), sides.new_test(new)];
        let [base, new] = both.map(|test| (!test.attempts.is_empty()).then_some(test));
        let (test, failure) = (
            new.unwrap_or(both[0]),
            new.map_or_else(|| sides.new.failure_around(both[0]), Test::failure),
        );
        let disturbances = circumstances::of_test(base, new);
        let (ambiguity, renamed) = (pairs.ambiguous.get(&index), renamed(both, sides));
        Self { gate, sides, pairs, base, new, test, ambiguity, failure, disturbances, renamed }
    }

    /// The metrics of either side, ignored ones too.
    pub(super) fn all_keys(&self) -> Vec<Name> {
        let mut keys = metric_keys(self.base.into_iter().chain(self.new));
        keys.retain(|key| self.renamed.is_none_or(|[of_base, _]| *key != of_base));
        keys
    }

    /// The metrics that get a row, where `None` is the state of a failed test without any; and how
    /// many rows `--only` and `--ignore` removed, and how many the rules did.
    pub(super) fn keys(&self) -> (Vec<Option<Name>>, [u64; 2]) {
        let (all, text) = (self.all_keys(), |key: Name| self.sides.catalog.text(key));
        #[cfg(feature = "analysis")]
        if self.sides.is_quarantined(self.test.name()) {
            return (Vec::new(), [0, 0]);
        }
        let rule = |metric| self.gate.rule(self.test.name(), metric).ignore;
        let (mut keys, mut removed) = (Vec::new(), [0, 0]);
        for key in all.iter().copied() {
            match rule(text(key)) {
                None if self.gate.is_redundant(text(key), all.iter().map(|key| text(*key))) => {}
                _ if !self.gate.selects(text(key)) => removed[0] += 1,
                Some(true) => removed[1] += 1,
                _ => keys.push(Some(key)),
            }
        }
        if keys.is_empty() && self.failure.is_some() && rule(STATE) != Some(true) {
            keys.push(None);
        }
        (keys, removed)
    }

    /// `keeps_values` also keeps what the verdict used, for a picture.
    pub(super) fn row(&self, key: Option<Name>, keeps_values: bool) -> Result<Pending> {
        let mut pending = Pending::new(self.blank_row());
        let renamed = self.renamed.filter(|[_, new]| Some(*new) == key);
        let keys = [renamed.map(|[of_base, _]| of_base).or(key), key];
        let series = |means| {
            [(self.base, keys[0]), (self.new, keys[1])].map(|(test, key)| test?.series(key?, means))
        };
        let mut both = series(false);
        let has =
            |statistic| both.iter().flatten().any(|series| series.statistics[statistic as usize]);
        // A median is often well below the mean of the same samples.
        let is_unlike = has(Statistic::Mean) && has(Statistic::Median);
        let has_means = both.iter().flatten().all(|series| series.has_means);
        if is_unlike && has_means {
            both = series(true);
        }
        if let Some(latest) = both.iter().flatten().last() {
            self.fill(&mut pending, latest, &both, keeps_values)?;
            match (is_unlike && pending.row.change.is_some(), has_means) {
                (true, true) => pending
                    .row
                    .notes
                    .push("means are compared, since not every run has a median".to_owned()),
                (true, false) => pending
                    .leave_open("one value is a mean and the other a median; record both alike"),
                (false, _) => {}
            }
            pending.remarks.extend(renamed.map(|_| Remark::OlderName));
            self.disturbances.iter().for_each(|(remark, note)| pending.remark(*remark, note));
        }
        self.override_verdict(&mut pending.row);
        #[cfg(feature = "analysis")]
        if let Some((base, latest)) = self.base.zip(both.iter().flatten().last()) {
            pending.allow_for_branch(self.sides, base.latest().machine.as_ref(), latest.metric());
        }
        Ok(pending)
    }

    /// `latest` is the new side's series, or else the base's.
    fn fill(
        &self,
        pending: &mut Pending,
        latest: &Series,
        both: &[Option<Series>; 2],
        keeps_values: bool,
    ) -> Result<()> {
        let ([old, now], row, metric) = (both, &mut pending.row, latest.metric());
        let rule = self.gate.rule(&row.name, &metric.name);
        let (better, certainty) =
            direction(old.as_ref().map(Series::definition), latest.definition(), &rule);
        (row.metric, row.unit, row.better) = (metric.name.clone(), metric.unit.clone(), better);
        row.verdict = if old.is_some() { Verdict::Missing } else { Verdict::New };
        [row.base, row.new] =
            both.each_ref().map(|series| Some(quantile(&mut series.as_ref()?.values.clone(), 0.5)));
        row.runs = both
            .each_ref()
            .map(|series| series.as_ref().map_or(0, |series| series.values.len()))
            .into();
        if let (Some(base), Some(old)) = (self.base, old) {
            row.in_base = Some((
                base.join_name().to_owned(),
                base.latest().machine.clone(),
                old.metric().identity(),
            ));
        }
        let (Some(old), Some(now), None) = (old, now, self.failure) else { return Ok(()) };
        row.used = keeps_values.then(Box::default);
        pending.measure(old, now, &rule, self.gate)?;
        pending.qualify(certainty);
        Ok(())
    }

    fn blank_row(&self) -> Row {
        Row {
            name: self.test.name().to_owned(),
            rank: self.test.latest().rank,
            machine: self.test.latest().machine.clone(),
            metric: STATE.to_owned(),
            verdict: if self.base.is_some() { Verdict::Unchanged } else { Verdict::New },
            evidence: None,
            unit: None,
            better: Better::Lower,
            base: None,
            new: None,
            change: None,
            interval: None,
            p_value: None,
            q_value: None,
            runs: (0, 0),
            more_rounds: None,
            notes: Vec::new(),
            shows_machine: self.pairs.has_several_machines,
            in_base: None,
            used: None,
        }
    }

    /// The reason for which the new side skipped the test, if it did.
    pub(super) fn skip(&self) -> Option<&'a str> {
        self.sides.new.skip_of(self.base.filter(|_| self.new.is_none())?)
    }

    /// A failure, or a base that is ambiguous, counts for more than any value.
    fn override_verdict(&self, row: &mut Row) {
        row.notes.extend(self.skip().map(str::to_owned));
        if let Some(note) = self.ambiguity {
            (row.verdict, row.notes) = (Verdict::Inconclusive, vec![note.clone()]);
        }
        if let Some(Conditions { state: Some(state), reason, .. }) = self.failure {
            let reason = reason.as_ref().map_or(String::new(), |reason| format!(": {reason}"));
            row.notes.insert(0, format!("the test is {state}{reason}"));
            if self.base.is_some_and(|base| base.conditions().any(Conditions::is_valid)) {
                (row.verdict, row.evidence) = (Verdict::Regressed, Some(Evidence::Failure));
            }
        }
    }
}

fn renamed([base, new]: [Test; 2], sides: &Sides) -> Option<[Name; 2]> {
    let [older, newer] = [sides.catalog.name(RENAMED[0])?, sides.catalog.name(RENAMED[1])?];
    let only_name = |test: Test| match [older, newer].map(|key| test.series(key, false).is_some()) {
        [true, false] => Some(older),
        [false, true] => Some(newer),
        _ => None,
    };
    Some([only_name(base)?, only_name(new)?]).filter(|[base, new]| base != new)
}
