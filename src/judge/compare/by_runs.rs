//! The verdict on a metric by the base's current level and its spread from run to run.

use std::borrow::Cow;

use super::draft::{DraftRow, Test, Topic};
use super::row::{Evidence, Verdict};
use crate::judge::history::Judged;
use crate::judge::level::{Level, without_outliers};
use crate::judge::remark::Remark;
use crate::judge::stats::changes::centre;
use crate::judge::stats::inference::{Difference, Scale};
use crate::support::mean_and_deviation;

/// A value that the base has reached so often of late is one of its modes.
const USUAL_VISITS: usize = 3;
/// Two runs of the same code lie within so many deviations of each other.
const AGREEMENT: f64 = 4.0;
/// A young level was picked out because its few runs agree, so they understate its error.
const DOUBT_OF_YOUNG_LEVEL: f64 = 1.25;

impl DraftRow<'_> {
    /// `factor` turns the base's values into the new side's unit. `samples` gives those of each side's
    /// latest run.
    pub(super) fn by_runs<E>(
        &mut self,
        base: &Judged,
        factor: f64,
        new: Vec<f64>,
        samples: impl FnOnce() -> Result<[Vec<f64>; 2], E>,
    ) -> Result<(), E> {
        let level = base.current_level();
        let mut all = Cow::from(&base.trend.values);
        if factor != 1.0 {
            all = all.iter().map(|value| value * factor).collect();
        }
        if base.detection.is_exact
            && (self.policy.is_declared_exact || new.iter().all(|value| *value == new[0]))
        {
            self.by_exact_values(all[all.len() - 1], new, level.values.len());
            return Ok(());
        }
        let counted = without_outliers(&all[level.values.clone()]);
        self.runs.0 = level.values.len();
        if level.has_moved {
            self.remark(
                Topic::NewLevel,
                Remark::NewLevel { used: level.values.len(), all: all.len() },
            );
        }
        if counted.len() < level.values.len() {
            self.remarks
                .push(Remark::OutliersLeftOut { count: level.values.len() - counted.len() });
        }
        let earlier = without_outliers(&all[level.earlier.clone()]);
        let samples = if counted.len() + new.len() == 2 && earlier.len() < 2 {
            samples()?
        } else {
            Default::default()
        };
        let runs = [counted, new];
        self.keep(|used| (used.runs, used.samples) = (runs.clone(), samples.clone()));
        self.by_statistics(&runs, &earlier, &samples);
        self.allow_for_latest_runs(base, &level, &all);
        Ok(())
    }

    /// Holds the new value against that of the latest commit, which the base has had for so many runs.
    fn by_exact_values(&mut self, base: f64, new: Vec<f64>, runs: usize) {
        let (value, tolerance) = (centre(&new), self.policy.tolerance(base));
        self.keep(|used| (used.runs, used.tolerance) = ([vec![base; runs], new], tolerance));
        self.runs.0 = runs;
        self.evidence = Some(Evidence::Exact);
        self.conclude(
            base,
            value,
            value != base && (value - base).abs() * (1.0 + 1e-12) >= tolerance,
        );
    }

    /// `earlier` has the values of an earlier level, which show only the noise.
    fn by_statistics(
        &mut self,
        [base, new]: &[Vec<f64>; 2],
        earlier: &[f64],
        samples: &[Vec<f64>; 2],
    ) {
        let scale = Scale::of([base, new, earlier, &samples[0], &samples[1]]);
        let typical = |values: &[f64]| {
            let is_constant = values.iter().all(|value| *value == values[0]);
            if is_constant {
                values[0]
            } else {
                scale.undo(mean_and_deviation(&scale.apply(values)).0)
            }
        };
        let test = if base.len() + new.len() > 2 || earlier.len() > 1 {
            self.evidence = Some(Evidence::Runs);
            let mut test = Difference::with_noise_of(
                &scale.apply(base),
                &scale.apply(new),
                &scale.apply(earlier),
            );
            if !earlier.is_empty() {
                test.standard_error *= DOUBT_OF_YOUNG_LEVEL;
            }
            Some(test)
        } else if samples.iter().all(|samples| samples.len() >= 3) {
            self.evidence = Some(Evidence::Samples);
            Some(Difference::trimmed(&scale.apply(&samples[0]), &scale.apply(&samples[1])))
        } else {
            self.evidence = Some(Evidence::Size);
            None
        };
        let (base, new) = (typical(base), typical(new));
        let tolerance = self.policy.tolerance(base);
        self.keep(|used| used.tolerance = tolerance);
        // The slack keeps a change of exactly the limit from falling short by rounding.
        let size = (new - base).abs() * (1.0 + 1e-12);
        self.conclude(base, new, size > 0.0 && size >= tolerance);
        self.test = test.map(Test::Groups);
        self.interval = test.zip(self.change).map(|(test, change)| {
            let margin = test.margin();
            (scale.widen(change, -margin), scale.widen(change, margin))
        });
    }

    /// Where the base's latest runs may be a new level, or a mode, no verdict may rest on the other.
    fn allow_for_latest_runs(&mut self, base: &Judged, level: &Level, values: &[f64]) {
        let Some(new) = self.new else { return };
        if let Some(latest) = &level.possible {
            let possible = centre(&values[latest.clone()]);
            let is_worse = self.worse() * (new - possible) >= self.policy.tolerance(possible);
            let reach =
                (self.policy.limit / 2.0).max(AGREEMENT * base.detection.noise) * possible.abs();
            // One odd night excuses only a run that agrees with it, and none if the machine was busy then.
            let agrees =
                (new - possible).abs() <= reach && !base.trend.context(latest.start).is_busy;
            let is_in_doubt = match (self.verdict, latest.len()) {
                (Verdict::Regressed, 1) => agrees,
                (Verdict::Regressed, _) => !is_worse,
                (_, 1) => is_worse,
                _ => false,
            };
            if is_in_doubt {
                let unit =
                    self.measure.and_then(|measure| measure.unit.clone()).unwrap_or_default();
                self.doubt =
                    Some(Remark::BaseMayHaveMoved { runs: latest.len(), level: possible, unit });
                self.keep(|used| used.latest_level = Some(possible));
                return;
            }
        }
        let is_near = |value: &f64| (new - value).abs() <= self.policy.limit / 2.0 * value.abs();
        let stretches =
            values[level.values.clone()].chunk_by(|left, right| is_near(left) == is_near(right));
        if self.verdict == Verdict::Regressed
            && stretches.filter(|stretch| is_near(&stretch[0])).count() >= USUAL_VISITS
        {
            self.doubt = Some(Remark::UsualMode);
        }
    }
}
