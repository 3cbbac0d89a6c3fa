//! The tests and series that the notes of a history name.

use std::collections::BTreeMap;

use indexmap::IndexSet;

use super::judged::Judged;
use crate::judge::note::{Names, Note};
use crate::judge::policy::Certainty;
use crate::judge::stats::changes::centre;
use crate::model::Better;
use crate::support::{percent, spread};

/// A list of names in the notes.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum List {
    MixedTests,
    Failing,
    Stopped,
    Unmeasured,
    EarlyStep,
    Flaky,
    Noisy,
    Quarantined,
    Short,
    OtherUnit,
    OtherVersion,
    NoDirection,
    AssumedLower,
    AssumedHigher,
}

impl List {
    fn note(self, names: Names) -> Note {
        match self {
            Self::MixedTests => Note::MixedTests { series: names },
            Self::Failing => Note::Failing { tests: names },
            Self::Stopped => Note::Stopped { tests: names },
            Self::Unmeasured => Note::Unmeasured { series: names },
            Self::EarlyStep => Note::EarlyStep { series: names },
            Self::Flaky => Note::Flaky { tests: names },
            Self::Noisy => Note::Noisy { series: names },
            Self::Quarantined => Note::Quarantined { tests: names },
            Self::Short => Note::Short { series: names },
            Self::OtherUnit => Note::OtherUnit { series: names },
            Self::OtherVersion => Note::OtherVersion { series: names },
            Self::NoDirection => Note::NoDirection { metrics: names },
            Self::AssumedLower => Note::AssumedLower { metrics: names },
            Self::AssumedHigher => Note::AssumedHigher { metrics: names },
        }
    }
}

#[derive(Default)]
pub(super) struct Lists(BTreeMap<List, IndexSet<String>>);

impl Lists {
    pub(super) fn add(&mut self, entries: Vec<(List, String)>) {
        for (list, name) in entries {
            self.0.entry(list).or_default().insert(name);
        }
    }

    pub(super) fn has(&self, list: List) -> bool {
        self.0.contains_key(&list)
    }

    /// Each names so many at most.
    pub(super) fn notes(&self, most: usize) -> impl Iterator<Item = Note> {
        self.0.iter().map(move |(list, names)| list.note(Names::new(&Vec::from_iter(names), most)))
    }
}

pub(super) fn list_peculiarities(judged: &Judged, test: &str, listed: &mut Vec<(List, String)>) {
    let Judged { trend, detection, policy, .. } = judged;
    let metric = &trend.measure.name;
    let name = || format!("{test} {metric}");
    let is_tiny = || {
        let level = centre(&trend.values[detection.level.clone()]);
        trend.measure.resolution.is_some_and(|least| detection.noise * level.abs() < least.0)
    };
    if !judged.is_long() {
        listed.push((List::Short, name()));
    } else if detection.noise >= policy.limit.max(0.01) && !is_tiny() {
        listed.push((List::Noisy, format!("{} ({})", name(), spread(detection.noise))));
    }
    if let Some(size) = judged.unconfirmed_early_step() {
        listed.push((List::EarlyStep, format!("{} ({})", name(), percent(size))));
    }
    if trend.has_other_unit {
        listed.push((List::OtherUnit, name()));
    }
    if trend.has_other_version {
        listed.push((List::OtherVersion, name()));
    }
    if trend.mixes_tests_from(trend.values.len() - 1) && !trend.measure.is_default_tail {
        listed.push((List::MixedTests, name()));
    }
    let list = match (policy.certainty, policy.better) {
        (Certainty::Stated, _) => return,
        (Certainty::Suggested, Better::Lower) => List::AssumedLower,
        (Certainty::Suggested, Better::Higher) => List::AssumedHigher,
        (Certainty::Unknown | Certainty::Contradicted, _) => List::NoDirection,
    };
    listed.push((list, trend.measure.name_for_people(trend.subject().name).to_owned()));
}
