//! For one series: whether it is judged, by what limit, and which way is good.

use super::bounds::Bounds;
use super::gate::{Gate, Rule};
use super::note::Note;
use crate::dataset::{Measure, Threshold};
use crate::model::Better;
use crate::support::is_match;

#[derive(Debug, Clone, Copy)]
pub(crate) struct Policy {
    /// The least change that counts, as a share of the old level.
    pub(crate) limit: f64,
    /// The least change that counts, in the unit of the latest values.
    pub(crate) absolute_limit: f64,
    pub(crate) better: Better,
    pub(crate) certainty: Certainty,
    pub(crate) bounds: Bounds,
    /// Whether a rule says that it has no noise.
    pub(crate) is_declared_exact: bool,
    /// Whether it counts as exact if it shows no noise. A time may only have a coarse clock.
    pub(crate) may_be_exact: bool,
}

/// How the direction is known.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Certainty {
    /// Somebody stated it, or it is a time.
    Stated,
    /// Its name or unit leaves no doubt.
    Suggested,
    /// Nothing says, so a change either way fails.
    Unknown,
    /// A baseline's sign says the opposite, so a change either way fails.
    Contradicted,
}

/// Why a series is not judged.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Exclusion {
    /// By `--only` or `--ignore`.
    Pattern,
    Rule,
    /// It only repeats another metric of its test, or is a part of one.
    Redundant,
}

impl Gate {
    /// `siblings` are the names of all of the test's metrics.
    pub(crate) fn exclusion<'a>(
        &self,
        test: &str,
        measure: &Measure,
        siblings: impl Iterator<Item = &'a str>,
    ) -> Option<Exclusion> {
        let rule = self.rule_for(test, measure);
        let is_ignored = rule.ignore;
        if rule.whole_of(measure).is_some()
            || (is_ignored.is_none() && self.is_redundant(&measure.name, siblings))
        {
            Some(Exclusion::Redundant)
        } else if !self.selects(&measure.name) || self.ignores_tail(measure) {
            Some(Exclusion::Pattern)
        } else if is_ignored == Some(true) {
            Some(Exclusion::Rule)
        } else {
            None
        }
    }

    /// `measures` are those of the series' values, the latest first. `shown` has the unit of the limit.
    pub(crate) fn policy<'a>(
        &self,
        test: &str,
        shown: &Measure,
        measures: impl Iterator<Item = &'a Measure> + Clone,
    ) -> Policy {
        let rule = self.rule_for(test, shown);
        let bounds = Bounds::new(&rule, measures.clone().next().unwrap_or(shown), shown);
        // A limit that was given overrules the metric's own. That counts until two runs have lacked it.
        let given = rule.limit.or(self.given_limit());
        let mut recent = measures.clone().take(if given.is_none() { 2 } else { 0 });
        let relative = recent.clone().find_map(|measure| measure.threshold?.of_user());
        let absolute = recent.find_map(|measure| {
            Some(measure.absolute_threshold?.of_user()? * measure.factor_to(shown)?)
        });
        let (better, certainty) = direction(test, shown, measures, &rule);
        Policy {
            limit: given.or(relative).unwrap_or(self.limit),
            absolute_limit: rule
                .absolute
                .or(absolute)
                .or(shown.resolution.map(|least| least.0))
                .unwrap_or(0.0),
            better,
            certainty,
            bounds,
            is_declared_exact: rule.exact == Some(true),
            may_be_exact: rule.exact.is_none()
                && shown.resolution.is_none()
                && !shown.may_be_time(test),
        }
    }

    /// A note for each rule and pattern that matches nothing. `any_series` says whether a test for
    /// a test's name and a metric's holds for any series.
    pub(crate) fn unused(
        &self,
        any_series: impl Fn(&dyn Fn(&str, &str) -> bool) -> bool,
    ) -> Vec<Note> {
        let mut notes = Vec::new();
        for rule in
            self.rules.iter().filter(|rule| !any_series(&|test, metric| rule.matches(test, metric)))
        {
            let pattern = rule.name.as_deref().or(rule.test.as_deref()).unwrap_or("*");
            notes.push(Note::UnusedRule { pattern: pattern.to_owned() });
        }
        for pattern in self.only.iter().chain(&self.ignore) {
            if !any_series(&|_, metric| is_match(pattern, metric)) {
                notes.push(Note::UnusedPattern { pattern: pattern.clone() });
            }
        }
        notes
    }
}

impl Policy {
    /// Whether a move from one value to another counts as one to the worse.
    pub(crate) fn is_worse(&self, from: f64, to: f64) -> bool {
        self.is_in_doubt() || (to > from) == (self.better == Better::Lower)
    }

    pub(crate) fn is_in_doubt(&self) -> bool {
        matches!(self.certainty, Certainty::Unknown | Certainty::Contradicted)
    }

    /// How far a value must lie from a level to count as changed.
    pub(crate) fn tolerance(&self, level: f64) -> f64 {
        (self.limit * level.abs()).max(self.absolute_limit)
    }
}

fn direction<'a>(
    test: &str,
    shown: &Measure,
    mut measures: impl Iterator<Item = &'a Measure> + Clone,
    rule: &Rule,
) -> (Better, Certainty) {
    if let Some(better) = rule.better {
        return (better, Certainty::Stated);
    }
    let Some(latest) = measures.next() else { return (Better::Lower, Certainty::Unknown) };
    let suggested = || shown.suggested_direction(test);
    let says_lower = |measure: &Measure| {
        !measure.is_baseline()
            && measure.better.or_else(|| measure.suggested_direction(test)) == Some(Better::Lower)
    };
    let previous = measures.clone().next();
    let earlier = measures.find(|measure| measure.better.is_some());

    // A baseline's sign is positive by default, so a name that suggests a rate counts against it.
    if let Some(baseline) = earlier.filter(|measure| measure.is_baseline())
        && let Some(own) =
            latest.better.or_else(|| suggested().filter(|better| *better == Better::Higher))
        && baseline.better != Some(own)
    {
        // A spreadsheet saves -0.0 as 0, so a threshold of 0 has no sign to trust.
        let has_sign = baseline.threshold.is_some_and(|Threshold { size, .. }| size.0 != 0.0);
        return (own, if has_sign { Certainty::Contradicted } else { Certainty::Suggested });
    }
    match latest.better.or(earlier.and_then(|measure| measure.better)) {
        // Two lists of rows may both have the default sign for a rate.
        Some(Better::Lower)
            if latest.is_baseline()
                && suggested() == Some(Better::Higher)
                && !previous.is_some_and(says_lower) =>
        {
            (Better::Higher, Certainty::Contradicted)
        }
        Some(better) => (better, Certainty::Stated),
        None if shown.is_time() => (Better::Lower, Certainty::Stated),
        None => suggested()
            .map_or((Better::Lower, Certainty::Unknown), |better| (better, Certainty::Suggested)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::dataset::{Exact, SetBy};

    fn with_threshold(size: f64, set_by: SetBy) -> Measure {
        Measure {
            threshold: Some(Threshold { size: Exact(size), set_by }),
            ..Measure::new("DECODE_TIME")
        }
    }

    fn policy(gate: &Gate, test: &str, latest_first: &[Measure]) -> Policy {
        gate.policy(test, &latest_first[0], latest_first.iter())
    }

    #[test]
    fn the_limit_is_a_rules_then_the_flags_then_the_users_threshold() {
        let own = [with_threshold(0.3, SetBy::User)];
        let mut gate = Gate::default();
        assert_eq!(policy(&gate, "t", &[with_threshold(0.3, SetBy::Preset)]).limit, 0.05);
        assert_eq!(policy(&gate, "t", &own).limit, 0.3);
        gate.limit = 0.1;
        assert_eq!(policy(&gate, "t", &own).limit, 0.1);
        gate.rules.push(Rule {
            name: Some("decode_*".to_owned()),
            limit: Some(0.2),
            ..Rule::default()
        });
        assert_eq!(policy(&gate, "t", &own).limit, 0.2);
    }

    #[test]
    fn a_threshold_that_was_removed_stops_counting() {
        let (own, plain) = (with_threshold(0.3, SetBy::User), Measure::new("DECODE_TIME"));
        assert_eq!(policy(&Gate::default(), "t", &[plain.clone(), own.clone()]).limit, 0.3);
        assert_eq!(policy(&Gate::default(), "t", &[plain.clone(), plain, own]).limit, 0.05);
    }

    #[test]
    fn a_direction_is_assumed_only_where_a_name_leaves_no_doubt() {
        for (test, metric, expected) in [
            ("t", "latency", (Better::Lower, Certainty::Suggested)),
            ("suite.track_accuracy[big]", "value", (Better::Higher, Certainty::Suggested)),
            ("accuracy.track_nodes", "value", (Better::Lower, Certainty::Unknown)),
            ("t", "score", (Better::Lower, Certainty::Unknown)),
        ] {
            let found = policy(&Gate::default(), test, &[Measure::new(metric)]);
            assert_eq!((found.better, found.certainty), expected, "{test} {metric}");
        }
        let unknown = policy(&Gate::default(), "t", &[Measure::new("score")]);
        assert!(unknown.is_worse(1.0, 2.0) && unknown.is_worse(2.0, 1.0));
    }
}
