//! What is worth saying of a comparison as a whole.

use std::collections::HashSet;

use super::side::{Sides, Subject};
use super::{Evidence, Gate, Row, Rule, Verdict, circumstances};
use crate::support::counted;

impl Gate {
    pub(super) fn notes(
        &self,
        sides: &Sides,
        rows: &[Row],
        subjects: [&[Subject]; 2],
    ) -> Vec<String> {
        let mut notes = circumstances::of_sides(sides);
        notes.extend(sides.is_self.then(|| {
            "The base has no other run than the new one, so that is compared with itself."
                .to_owned()
        }));
        let thin = rows
            .iter()
            .filter(|row| matches!(row.evidence, Some(Evidence::Samples | Evidence::Size)))
            .count();
        notes.extend((thin > 0).then(|| format!(
            "The evidence is thin for {}: one run a side cannot show the noise from run to run. Give --base several runs.", counted(thin as u64, "metric")
        )));
        let count = |is_counted: &dyn Fn(&Row) -> bool| {
            Some(rows.iter().filter(|row| is_counted(row)).count() as u64)
                .filter(|count| *count > 0)
        };
        let has_own_limits = self.limit != Self::default().limit
            || self.rules.iter().any(|rule| rule.limit.or(rule.absolute).is_some());
        let overruled = count(&|row| has_own_limits && row.evidence == Some(Evidence::Thresholds));
        notes.extend(overruled.map(|count| {
            format!(
                "The base's thresholds, and not the limits given, judge {}.",
                counted(count, "metric")
            )
        }));
        let missing = count(&|row| sides.left_out > 0 && row.verdict == Verdict::Missing);
        notes.extend(missing.map(|_| format!("What is missing may be in the new side's {}; one --run-id joins a retry to its run.", counted(sides.left_out as u64, "earlier run"))));
        let failed = count(&|row| row.verdict == Verdict::New && row.metric == "state");
        notes.extend(
            failed.map(|count| {
                format!("{} that the base lacks did not pass.", counted(count, "test"))
            }),
        );
        for (kind, sentence) in circumstances::KINDS {
            let tests = HashSet::<&String>::from_iter(
                rows.iter()
                    .filter(|row| row.notes.iter().any(|note| note.contains(kind)))
                    .map(|row| &row.name),
            );
            notes.extend(
                (!tests.is_empty())
                    .then(|| format!("{sentence} in {}.", counted(tests.len() as u64, "test"))),
            );
        }
        let is_used = |rule: &&Rule| {
            subjects.iter().copied().flatten().any(|subject| {
                subject
                    .metrics
                    .keys()
                    .any(|metric| rule.matches(&subject.latest().perf_case_name, metric))
            })
        };
        let unused = self
            .rules
            .iter()
            .filter(|rule| !is_used(rule))
            .map(|rule| rule.name.as_deref().or(rule.test.as_deref()).unwrap_or("*"));
        notes.extend(unused.map(|pattern| format!("The rule for {pattern:?} matches no metric.")));
        notes
    }
}
