//! How large and how clear one metric's change is.

use super::by_pairs::PairedTest;
use super::catalog::Definition;
use super::notes::Remark;
use super::series::{Series, finite};
use super::{Evidence, Gate, Row, Rule, Used, Verdict};
use crate::analysis::stats::inference::{Difference, drop_outliers};
use crate::analysis::stats::level::current_level;
use crate::model::Better;
use crate::support::{Result, counted, mean_and_deviation, quantile};

/// Values of one name in one run that differ by this factor may be of different tests.
const WIDEST_REPEATS: f64 = 2.0;
/// With so few degrees of freedom no p-value survives the correction, so a change of this many limits need not.
const FEWEST_DEGREES: f64 = 4.0;
const GROSS: f64 = 5.0;
/// A small change is inconclusive if its interval reaches this many limits.
const DOUBT: f64 = 2.0;

/// A row whose verdict may wait for the false-discovery rate.
pub(super) struct Pending {
    pub(super) row: Row,
    pub(super) remarks: Vec<Remark>,
    pub(super) limit: f64,
    pub(super) absolute_limit: f64,
    pub(super) is_large: bool,
    pub(super) test: Option<Test>,
}

pub(super) enum Test {
    /// Of two groups of runs or samples.
    Groups(Difference),
    Pairs(Box<PairedTest>),
}

impl Test {
    fn p_value(&self, sign: f64) -> f64 {
        match self {
            Self::Groups(test) => test.p_value(sign),
            Self::Pairs(test) => test.p_value(sign),
        }
    }
}

/// What is known of a row before the false-discovery rate is.
pub(super) struct Outlook {
    /// Unless its change turns out to be significant.
    pub(super) verdict: Verdict,
    pub(super) evidence: Option<Evidence>,
    pub(super) worsening: f64,
    pub(super) test: Option<Tested>,
}

pub(super) struct Tested {
    /// For a change to the worse, and for one to the better.
    pub(super) p_values: [f64; 2],
    pub(super) is_better: bool,
    pub(super) if_significant: Verdict,
}

impl Pending {
    pub(super) fn new(row: Row) -> Self {
        Self {
            row,
            remarks: Vec::new(),
            limit: 0.0,
            absolute_limit: 0.0,
            is_large: false,
            test: None,
        }
    }

    /// Finds the change, and the verdict that it gets if it is clear.
    pub(super) fn measure(
        &mut self,
        old: &Series,
        now: &Series,
        rule: &Rule,
        gate: &Gate,
    ) -> Result<()> {
        let row = &mut self.row;
        row.verdict = Verdict::Inconclusive;
        let Some(factor) = old.metric().factor_to(now.metric()) else {
            let unit = old.metric().unit.as_deref().unwrap_or_default();
            // A row has one unit, which is not that of the base's value.
            let base = row.base.take().map_or(String::new(), |base| format!("{base} "));
            row.notes.push(format!("the base is {base}in {unit}; record both in one unit"));
            return Ok(());
        };
        let (mut before, mut after) = (finite(&old.values, factor), finite(&now.values, 1.0));
        // A round without a number costs only its pair.
        let is_gap = |value: &&f64| value.is_nan() && !now.rounds.is_empty() && !after.is_empty();
        if before.is_empty()
            || after.len() + now.values.iter().filter(is_gap).count() < now.values.len()
        {
            let is_same =
                row.base.zip(row.new).is_some_and(|(base, new)| base.total_cmp(&new).is_eq());
            let worst = if row.better == Better::Lower { f64::INFINITY } else { f64::NEG_INFINITY };
            row.verdict = match is_same {
                true => Verdict::Unchanged,
                false if !before.is_empty() && now.values.contains(&worst) => Verdict::Regressed,
                false => Verdict::Inconclusive,
            };
            row.notes.push("a value is not finite; mend the measurement".to_owned());
            return Ok(());
        }
        let measured_nothing = now.metric().units_per_second().is_some()
            && before.iter().all(|time| *time > 0.0)
            && after.iter().any(|time| *time <= 0.0);
        let stored = old.definition();
        let has_thresholds =
            stored.metric.threshold.is_some() || stored.metric.absolute_threshold.is_some();
        let may_decide = stored.is_baseline || gate.thresholds;
        self.keep(|used| used.all_base = before.clone());
        if !now.rounds.is_empty() {
            self.set_limits([(now.definition(), 1.0), (stored, factor)], rule, gate);
            self.by_pairs(old, now, factor);
        } else if may_decide && has_thresholds && !stored.has_bad_threshold {
            self.keep(|used| used.runs = [before[before.len() - 1..].into(), after.clone()]);
            self.by_thresholds(
                &stored.metric,
                factor,
                [before[before.len() - 1], quantile(&mut after, 0.5)],
            );
        } else {
            self.remarks
                .extend((may_decide && stored.has_bad_threshold).then_some(Remark::BadThreshold));
            self.set_limits([(now.definition(), 1.0), (stored, factor)], rule, gate);
            self.keep_current_level(&mut before);
            let mut samples = <[Vec<f64>; 2]>::default();
            if before.len() + after.len() == 2 {
                samples = [old.samples(factor)?, now.samples(1.0)?];
            }
            let runs = [before, after];
            self.keep(|used| (used.runs, used.samples) = (runs.clone(), samples.clone()));
            self.by_statistics(runs, samples);
        }
        if measured_nothing && self.row.verdict == Verdict::Improved {
            self.leave_open("a time of 0 or less is no improvement; check the measurement");
        }
        if let Some(spread) =
            [old, now].into_iter().filter_map(|series| series.repeat_spread).reduce(f64::max)
        {
            self.remarks.push(Remark::Repeated);
            if spread >= WIDEST_REPEATS && self.row.verdict != Verdict::Regressed {
                self.leave_open("one run has it several times, with very different values");
            }
        }
        Ok(())
    }

    /// The limits that were given come first, then the user's own thresholds, the new side's first.
    fn set_limits(&mut self, metrics: [(&Definition, f64); 2], rule: &Rule, gate: &Gate) {
        let given = rule.limit.or(gate.given_limit());
        let own = || metrics.iter().filter(|(stored, _)| !stored.is_baseline && given.is_none());
        let relative = own().find_map(|(stored, _)| stored.metric.own_threshold());
        let absolute = own()
            .find_map(|(stored, factor)| Some(stored.metric.own_absolute_threshold()? * factor));
        self.limit = given.or(relative).unwrap_or(gate.limit);
        self.absolute_limit = rule.absolute.or(absolute).or(metrics[0].0.resolution).unwrap_or(0.0);
    }

    /// Drops the base's runs before its last lasting change, and its outliers.
    fn keep_current_level(&mut self, values: &mut Vec<f64>) {
        let (all, start) = (values.len(), current_level(values, self.limit / 2.0));
        if start > 0 {
            values.drain(..start);
            self.row.runs.0 = all - start;
            self.remark(
                Remark::NewLevel,
                &format!(
                    "the base changed its level; its last {} of {all} runs count",
                    all - start
                ),
            );
        }
        let dropped = drop_outliers(values) as u64;
        self.row.notes.extend(
            (dropped > 0)
                .then(|| format!("{} of the base left out", counted(dropped, "outlying run"))),
        );
    }

    /// Sets the values, and the verdict that a change gets if it is clear.
    pub(super) fn conclude(&mut self, base: f64, new: f64, has_changed: bool) {
        let (row, change) =
            (&mut self.row, if new == base { 0.0 } else { (new - base) / base.abs() });
        (row.base, row.new, row.change) =
            (Some(base), Some(new), Some(change).filter(|change| change.is_finite()));
        row.verdict = match (new > base) == (row.better == Better::Lower) {
            _ if !has_changed => Verdict::Unchanged,
            true => Verdict::Regressed,
            false => Verdict::Improved,
        };
    }

    /// Notes what the verdict uses, if the row keeps that.
    pub(super) fn keep(&mut self, note: impl FnOnce(&mut Used)) {
        self.row.used.as_deref_mut().map(note);
    }

    pub(super) fn remark(&mut self, remark: Remark, note: &str) {
        self.remarks.push(remark);
        self.row.notes.push(note.to_owned());
    }

    pub(super) fn has_changed(&self) -> bool {
        matches!(self.row.verdict, Verdict::Regressed | Verdict::Improved)
    }

    /// Makes the row inconclusive, whatever the statistics say.
    pub(super) fn leave_open(&mut self, why: &str) {
        (self.row.verdict, self.test) = (Verdict::Inconclusive, None);
        self.row.notes.insert(0, why.to_owned());
    }

    /// `runs` has each run's value, and `samples` is for sides of one run.
    fn by_statistics(&mut self, runs: [Vec<f64>; 2], samples: [Vec<f64>; 2]) {
        let row = &mut self.row;
        // Noise in times is relative, so ratios are tested wherever they exist.
        let is_log = runs.iter().chain(&samples).flatten().all(|value| *value > 0.0);
        let size_of_base =
            Some(mean_and_deviation(&runs[0]).0.abs()).filter(|size| *size > 0.0).unwrap_or(1.0);
        let scale = |value: &f64| if is_log { value.ln() } else { value / size_of_base };
        let scaled = |values: &[f64]| Vec::from_iter(values.iter().map(scale));
        let unscaled = |mean: f64| if is_log { mean.exp() } else { mean * size_of_base };
        let [base, new] =
            runs.each_ref().map(|values| match values.iter().all(|value| *value == values[0]) {
                true => values[0],
                false => unscaled(mean_and_deviation(&scaled(values)).0),
            });
        let (test, evidence) = if runs[0].len() + runs[1].len() > 2 {
            (Some(Difference::pooled(&scaled(&runs[0]), &scaled(&runs[1]))), Some(Evidence::Runs))
        } else if samples.iter().all(|samples| samples.len() >= 3) {
            (
                Some(Difference::trimmed(&scaled(&samples[0]), &scaled(&samples[1]))),
                Some(Evidence::Samples),
            )
        } else {
            (None, Some(Evidence::Size))
        };
        (self.test, row.evidence) = (test.map(Test::Groups), evidence);
        // The slack keeps a change of exactly the limit from falling short by rounding.
        let size = (new - base).abs() * (1.0 + 1e-12);
        let tolerance = (self.limit * base.abs()).max(self.absolute_limit);
        self.is_large = size > 0.0 && size >= tolerance;
        self.keep(|used| used.tolerance = tolerance);
        self.limit = self.limit.max(self.absolute_limit / base.abs());
        self.conclude(base, new, self.is_large);
        self.row.interval = test.zip(self.row.change).map(|(test, change)| {
            let end = |margin: f64| {
                if is_log { (1.0 + change) * margin.exp() - 1.0 } else { change + margin }
            };
            let margin = test.margin();
            (end(-margin), end(margin))
        });
    }

    /// The sign of a change to the worse.
    pub(super) fn worse(&self) -> f64 {
        if self.row.better == Better::Lower { 1.0 } else { -1.0 }
    }

    pub(super) fn outlook(&self, rate: f64) -> Outlook {
        let test = self.test.as_ref().map(|test| Tested {
            p_values: [self.worse(), -self.worse()].map(|sign| test.p_value(sign)),
            is_better: self.row.verdict == Verdict::Improved,
            if_significant: self.verdict(true, rate),
        });
        let (verdict, evidence) = (self.verdict(false, rate), self.row.evidence);
        Outlook { verdict, evidence, worsening: self.row.worsening(), test }
    }

    /// The verdict, given whether its change is significant at the false-discovery `rate`.
    fn verdict(&self, is_significant: bool, rate: f64) -> Verdict {
        let Self { ref row, limit, is_large, .. } = *self;
        let test = match &self.test {
            Some(Test::Groups(test)) => test,
            Some(Test::Pairs(test)) => return test.verdict(row.verdict, is_significant),
            None => return row.verdict,
        };
        let is_better = row.verdict == Verdict::Improved;
        let is_gross = || {
            test.freedom <= FEWEST_DEGREES
                && row.worsening().abs() >= GROSS * limit
                && test.p_value(if is_better { -self.worse() } else { self.worse() }) <= rate
        };
        let reach =
            row.interval.map_or(0.0, |(low, high)| (self.worse() * low).max(self.worse() * high));
        let is_narrow =
            reach < DOUBT * limit || reach == 0.0 || row.evidence == Some(Evidence::Samples);
        let is_settled = if is_large { is_significant || is_gross() } else { is_narrow };
        match is_settled {
            true => row.verdict,
            false if is_better && reach < limit => Verdict::Unchanged,
            false => Verdict::Inconclusive,
        }
    }

    /// The finished row. `tested` is how many rows a statistical test decides.
    pub(super) fn settle(
        self,
        q_value: f64,
        is_significant: bool,
        rate: f64,
        tested: usize,
    ) -> Row {
        let (verdict, worse) = (self.verdict(is_significant, rate), self.worse());
        let Self { mut row, limit, test: Some(test), .. } = self else { return self.row };
        (row.p_value, row.q_value) = (Some(test.p_value(worse)), Some(q_value));
        if verdict == Verdict::Inconclusive {
            let level = rate / tested as f64;
            match test {
                Test::Groups(test) => {
                    row.notes.insert(0, what_would_settle(&row, test, limit, level))
                }
                Test::Pairs(test) => test.advise(&mut row, level),
            }
        } else if verdict != row.verdict {
            row.notes.insert(0, "perhaps better, but not clearly".to_owned());
        }
        Row { verdict, ..row }
    }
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
        let (standard_error, freedom) = (noise * (2.0 / runs).sqrt(), 2.0 * runs - 2.0);
        Difference { estimate: size, standard_error, freedom }.p_value(1.0) <= level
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
