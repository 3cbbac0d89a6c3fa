//! What is worth saying of a comparison as a whole.

use foldhash::HashSet;

use super::circumstances::{self, Disturbance};
use super::judge::{Judged, Judgement};
use super::{Evidence, Gate, Rule, Verdict};
use crate::support::counted;

impl Judgement<'_> {
    pub(super) fn overall_notes(&self) -> Vec<String> {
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
        let unused = gate.rules.iter().filter(|rule| !self.uses(rule)).map(|rule| {
            format!(
                "The rule for {:?} matches no metric.",
                rule.name.as_deref().or(rule.test.as_deref()).unwrap_or("*")
            )
        });
        circumstances::of_sides(sides)
            .into_iter()
            .chain(counts.into_iter().flatten())
            .chain(self.disturbances())
            .chain(unused)
            .collect()
    }

    /// How many tests each kind of disturbance has reached.
    fn disturbances(&self) -> impl Iterator<Item = String> {
        let (mut has_rows, mut tests) =
            (vec![false; self.pairs.tests.len()], <[HashSet<&str>; 3]>::default());
        self.verdicts.iter().for_each(|row| has_rows[row.pair as usize] |= row.key.is_some());
        for pair in
            (0..has_rows.len()).filter(|index| has_rows[*index]).map(|index| self.pair(index))
        {
            pair.disturbances
                .iter()
                .for_each(|(kind, _)| _ = tests[*kind as usize].insert(pair.test.name()));
        }
        let counts = Disturbance::SENTENCES.into_iter().zip(tests.map(|tests| tests.len() as u64));
        counts
            .filter(|(_, count)| *count > 0)
            .map(|(sentence, count)| format!("{sentence} in {}.", counted(count, "test")))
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
