//! What is worth saying of a comparison as a whole.

use std::collections::BTreeMap;

use indexmap::IndexSet;

use super::catalog::Name;
use super::judge::{Judged, Judgement};
use super::{Evidence, Rule, Verdict, circumstances};
use crate::support::{counted, some_of};

/// What a row may have to say, and the whole comparison then says once.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Remark {
    #[cfg(feature = "analysis")]
    OfBranch,
    Throttled,
    SharedGpu,
    Busy,
    BusyInPairs,
    ClocksDiffer,
    Lenient,
    BadThreshold,
    NewLevel,
    Repeated,
    Contradicted,
    AssumedLower,
    AssumedHigher,
    NoDirection,
    OlderName,
}

/// For each remark, the names of the tests or metrics that it is about.
pub(super) type Remarks = BTreeMap<Remark, IndexSet<Name, foldhash::fast::RandomState>>;

impl Remark {
    pub(super) fn is_about_metrics(self) -> bool {
        self >= Self::Contradicted
    }

    fn sentence(self, count: usize, names: &str) -> String {
        let tests = counted(count as u64, "test");
        let advice = "state it when you record, or as `better` in --config";
        match self {
            #[cfg(feature = "analysis")]
            Self::OfBranch => format!(
                "The history itself has regressed or fails in {tests} ({names}), which does not count against the new side; `perfscribe history changes` tells more."
            ),
            Self::Throttled => format!("A GPU was throttled in {tests} with a value."),
            Self::SharedGpu => format!("A GPU was shared in {tests}."),
            Self::BusyInPairs => format!(
                "The machine was busy in {tests}. Pairs allow for that, but take more rounds."
            ),
            Self::Busy => format!(
                "The machine was busy in {tests}, which may be the cause of a change; `perfscribe doctor` says how to quiet it."
            ),
            Self::ClocksDiffer => format!("The sides' clocks differ in {tests}."),
            Self::Lenient => format!(
                "The base's thresholds let a change of 50% or more pass in {tests} ({names}); tighten them."
            ),
            Self::BadThreshold => format!(
                "A threshold of the base is not a number in {tests} ({names}), so the limit decides."
            ),
            Self::NewLevel => {
                format!("The base changed its level in {tests}, and is taken from there on.")
            }
            Self::Repeated => format!(
                "One run has {tests} more than once ({names}), and their median counts; if they are different tests, name them apart."
            ),
            Self::Contradicted => format!(
                "Warning: the sign of the baseline's threshold contradicts the direction of {names}, so a change either way is a regression. A positive threshold means that lower is better."
            ),
            Self::AssumedLower => format!("Lower is assumed to be better for {names}; {advice}."),
            Self::AssumedHigher => format!("Higher is assumed to be better for {names}; {advice}."),
            Self::NoDirection => format!(
                "No direction is known for {names}, so a change is inconclusive; set `better` in --config."
            ),
            Self::OlderName => format!(
                "The sides have {names} under an older and a newer name, which are compared as one."
            ),
        }
    }
}

impl Judgement<'_> {
    /// `removed` is how many rows `--only` and `--ignore` removed, and how many the rules did.
    pub(super) fn overall_notes(&self, remarks: &Remarks, removed: [u64; 2]) -> Vec<String> {
        let Self { gate, sides, .. } = self;
        let count = |noun, is_counted: &dyn Fn(&Judged) -> bool| {
            let count = self.verdicts.iter().filter(|row| is_counted(row)).count();
            (count > 0).then(|| counted(count as u64, noun))
        };
        let has_own_limits = gate.given_limit().is_some()
            || gate.rules.iter().any(|rule| rule.limit.or(rule.absolute).is_some());
        let thin = count("metric", &|row| {
            matches!(row.evidence, Some(Evidence::Samples | Evidence::Size))
        });
        let overruled =
            count("metric", &|row| has_own_limits && row.evidence == Some(Evidence::Thresholds));
        let failed = count("test", &|row| row.verdict == Verdict::New && row.key.is_none());
        let [by_flags, by_rules] = removed.map(|count| (count > 0).then(|| counted(count, "row")));
        let other_gpus = some_of(&Vec::from_iter(&self.pairs.other_machines), 4);
        let counts = [
            thin.map(|metrics| format!("The evidence is thin for {metrics}: one run a side cannot show the noise from run to run. Give --base several runs, or measure the two in pairs with `perfscribe ab`.")),
            overruled.map(|metrics| format!("The base's thresholds, and not the limits given, judge {metrics}.")),
            failed.map(|tests| format!("{tests} that the base lacks did not pass.")),
            by_flags.map(|rows| format!("--only and --ignore removed {rows}.")),
            by_rules.map(|rows| format!("The rules of the config removed {rows}.")),
            (!other_gpus.is_empty()).then(|| format!("The baseline's rows for {other_gpus} are not compared, since the new side has no such GPU.")),
        ];
        let mut notes = circumstances::of_sides(sides);
        notes.extend(counts.into_iter().flatten().chain(sides.notes.clone()));
        for (remark, names) in remarks {
            let some =
                some_of(&Vec::from_iter(names.iter().map(|name| sides.catalog.text(*name))), 3);
            notes.push(remark.sentence(names.len(), &some));
        }
        for rule in gate.rules.iter().filter(|rule| !self.uses(rule)) {
            let pattern = rule.name.as_deref().or(rule.test.as_deref()).unwrap_or("*");
            notes.push(format!("The rule for {pattern:?} matches no metric."));
        }
        let is_unused = |pattern: &&String| {
            !self.uses(&Rule { name: Some((*pattern).clone()), ..Rule::default() })
        };
        let unused = gate.only.iter().chain(&gate.ignore).filter(is_unused);
        notes.extend(unused.map(|pattern| format!("The pattern {pattern:?} matches no metric.")));
        notes
    }

    fn uses(&self, rule: &Rule) -> bool {
        let mut pairs = (0..self.pairs.tests.len()).map(|index| self.pair(index));
        let text = |key: &Name| self.sides.catalog.text(*key);
        pairs
            .any(|pair| pair.all_keys().iter().any(|key| rule.matches(pair.test.name(), text(key))))
    }
}
