//! What is worth saying of a comparison as a whole.

use super::circumstances::{self, Disturbance};
use super::judge::{Judged, Judgement};
use super::{Evidence, Gate, Rule, Verdict};
use crate::support::counted;

impl Judgement<'_> {
    /// `disturbed` is how many tests each kind of [`Disturbance`] has reached.
    pub(super) fn overall_notes(&self, disturbed: [usize; 3]) -> Vec<String> {
        let Self { gate, sides, .. } = self;
        let count = |noun, is_counted: &dyn Fn(&Judged) -> bool| {
            let count = self.verdicts.iter().filter(|row| is_counted(row)).count();
            (count > 0).then(|| counted(count as u64, noun))
        };
        let has_own_limits = gate.limit != Gate::default().limit
            || gate.rules.iter().any(|rule| rule.limit.or(rule.absolute).is_some());
        let thin = count("metric", &|row| {
            matches!(row.evidence, Some(Evidence::Samples | Evidence::Size))
        });
        let overruled =
            count("metric", &|row| has_own_limits && row.evidence == Some(Evidence::Thresholds));
        let missing = count("metric", &|row| sides.left_out > 0 && row.verdict == Verdict::Missing);
        let failed = count("test", &|row| row.verdict == Verdict::New && row.key.is_none());
        let earlier = counted(sides.left_out as u64, "earlier run");
        let counts = [
            sides.is_self.then(|| "The base has no other run than the new one, so that is compared with itself.".to_owned()),
            thin.map(|metrics| format!("The evidence is thin for {metrics}: one run a side cannot show the noise from run to run. Give --base several runs.")),
            overruled.map(|metrics| format!("The base's thresholds, and not the limits given, judge {metrics}.")),
            missing.map(|_| format!("What is missing may be in the new side's {earlier}; one --run-id joins a retry to its run.")),
            failed.map(|tests| format!("{tests} that the base lacks did not pass.")),
        ];
        let mut notes = circumstances::of_sides(sides);
        notes.extend(counts.into_iter().flatten());
        for (sentence, tests) in Disturbance::SENTENCES.into_iter().zip(disturbed) {
            notes.extend(
                (tests > 0).then(|| format!("{sentence} in {}.", counted(tests as u64, "test"))),
            );
        }
        for rule in gate.rules.iter().filter(|rule| !self.uses(rule)) {
            let pattern = rule.name.as_deref().or(rule.test.as_deref()).unwrap_or("*");
            notes.push(format!("The rule for {pattern:?} matches no metric."));
        }
        notes
    }

    fn uses(&self, rule: &Rule) -> bool {
        let mut pairs = (0..self.pairs.tests.len()).map(|index| self.pair(index));
        pairs.any(|pair| {
            pair.all_keys()
                .iter()
                .any(|key| rule.matches(pair.test.name(), self.sides.catalog.text(*key)))
        })
    }
}
