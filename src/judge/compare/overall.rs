//! What is worth saying of a comparison as a whole.

use std::collections::BTreeMap;

use foldhash::fast::RandomState;
use indexmap::IndexSet;

use super::disturbances;
use super::draft::Topic;
use super::rows::{Matched, Removed};
use crate::judge::note::{Names, Note};

/// More differences in the software than this are a new image, and say no more.
const MOST_CAUSES: usize = 12;

/// What the rows had to say.
#[derive(Default)]
pub(super) struct Gathered<'a> {
    /// For each topic, the names of the tests or metrics that it is about.
    pub(super) topics: BTreeMap<Topic, IndexSet<&'a str, RandomState>>,
    pub(super) removed: Removed,
    /// How many rows rest on one run a side.
    pub(super) thin: usize,
    pub(super) by_thresholds: usize,
    pub(super) failed_new_tests: usize,
}

impl Topic {
    pub(super) fn is_about_metrics(self) -> bool {
        self >= Self::Contradicted
    }

    fn note(self, names: Names, is_paired: bool) -> Note {
        match self {
            Self::BaseHasProblems => Note::BaseHasProblems { tests: names },
            Self::StaleBase => Note::StaleBase { tests: names },
            Self::Throttled => Note::Throttled { tests: names },
            Self::SharedGpu => Note::SharedGpu { tests: names },
            Self::Busy if is_paired => Note::BusyInPairs { tests: names },
            Self::Busy => Note::Busy { tests: names },
            Self::ClocksDiffer => Note::ClocksDiffer { tests: names },
            Self::Lenient => Note::Lenient { tests: names },
            Self::BadThreshold => Note::BadThreshold { tests: names },
            Self::NewLevel => Note::NewLevel { tests: names },
            Self::NotToldApart => Note::MixedTests { series: names },
            Self::Repeated => Note::Repeated { tests: names },
            Self::Contradicted => Note::Contradicted { metrics: names },
            Self::AssumedLower => Note::AssumedLower { metrics: names },
            Self::AssumedHigher => Note::AssumedHigher { metrics: names },
            Self::NoDirection => Note::NoDirection { metrics: names },
            Self::OlderName => Note::OlderName { metrics: names },
        }
    }
}

impl Gathered<'_> {
    pub(super) fn notes(&self, matched: &Matched) -> Vec<Note> {
        let Matched { gate, sides, pairs, .. } = matched;
        let causes = disturbances::of_sides(sides, pairs).into_iter().take(MOST_CAUSES);
        let mut notes: Vec<Note> = causes.map(|cause| Note::Cause { cause }).collect();
        if !sides.has_base() {
            notes.push(Note::NoBase);
        }
        if self.thin > 0 {
            notes.push(Note::ThinEvidence { metrics: self.thin });
        }
        let has_own_limits = gate.given_limit().is_some()
            || gate.rules.iter().any(|rule| rule.limit.or(rule.absolute).is_some());
        if has_own_limits && self.by_thresholds > 0 {
            notes.push(Note::ThresholdsDecide { metrics: self.by_thresholds });
        }
        if self.failed_new_tests > 0 {
            notes.push(Note::NewTestsFailed { count: self.failed_new_tests });
        }
        if self.removed.by_patterns > 0 {
            notes.push(Note::RemovedByPatterns { rows: self.removed.by_patterns });
        }
        if self.removed.by_rules > 0 {
            notes.push(Note::RemovedByRules { rows: self.removed.by_rules });
        }
        notes.extend(pairs.notes.iter().chain(&sides.notes).cloned());
        let quarantined: Vec<&String> =
            sides.base.decisions.quarantined.iter().map(|quarantine| &quarantine.test).collect();
        if !quarantined.is_empty() {
            notes.push(Note::Quarantined { tests: Names::new(&quarantined, 5) });
        }
        for (topic, names) in &self.topics {
            notes.push(topic.note(Names::new(&Vec::from_iter(names), 3), sides.is_paired()));
        }
        notes.extend(gate.unused(|matches| {
            let mut all = (0..pairs.tests.len()).map(|index| matched.pair(index));
            all.any(|pair| {
                pair.all_metrics()
                    .iter()
                    .any(|(_, measure)| matches(pair.test.subject().name, &measure.name))
            })
        }));
        notes
    }
}
