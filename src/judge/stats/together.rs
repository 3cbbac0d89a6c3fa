//! Lets the steps of different series confirm each other, and joins those that one range of commits explains.
//!
//! Steps are taken in the order in which they were confirmed. So later runs add to a group, and do
//! not make it anew.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;

/// A step of this size, as a logarithm, needs only three runs on two machines or more. One run on
/// each of two is enough where such spikes are rare.
const LARGE: f64 = 0.2;
/// A step of fewer limits than these is near what a machine drifts by.
pub(crate) const SMALL: f64 = 1.6;
/// The runs that a step below [`LARGE`] needs on all its machines together.
const RUNS_ON_MACHINES: usize = 4;
/// The runs that a step needs which the other machines did not take.
const RUNS_ON_ONE_MACHINE: usize = 8;
/// After so many runs, a step counts that began where another test's is confirmed.
const RUNS_TO_FOLLOW: usize = 6;
const RUNS_TO_FOLLOW_IF_SMALL: usize = 10;
/// One cause may hit two machines differently, but not by more than this factor.
pub(crate) const MOST_UNLIKE: f64 = 3.0;
/// So many tests that step at one run confirm each other after so many runs.
const TESTS_AND_RUNS: [(usize, usize); 2] = [(4, 4), (3, 5)];

/// Some of the gaps between the commits that were measured, by their numbers.
pub(crate) type Gaps = RangeInclusive<u32>;

/// What this module needs to know of a change or a suspect. Times are those of runs.
#[derive(Debug, Clone)]
pub(crate) struct Step {
    pub(crate) test: u32,
    /// Equal for the tests that differ only in their parameters.
    pub(crate) function: u32,
    pub(crate) metric: u32,
    pub(crate) machine: u32,
    /// Equal for the steps that are first seen at one commit in one batch.
    pub(crate) run: u32,
    pub(crate) is_worse: bool,
    pub(crate) is_drift: bool,
    /// Whether it lies between two runs of one commit.
    pub(crate) is_within_commit: bool,
    /// Equal for the steps at which the same software changed.
    pub(crate) software: Option<u64>,
    /// The logarithm of the ratio of its levels, without a sign.
    pub(crate) magnitude: f64,
    /// The same of its clear runs, with a sign.
    pub(crate) size: f64,
    /// Whether it is below [`SMALL`].
    pub(crate) is_small: bool,
    /// Where it most likely lies, and where it may lie given the noise.
    pub(crate) gaps: Gaps,
    pub(crate) possible_gaps: Gaps,
    /// When each of its first runs took place, as far as each by itself is clearly at the new level.
    pub(crate) clear_runs: Vec<i64>,
    /// When it had lasted [its runs to follow](Self::runs_to_follow), however clear each was.
    pub(crate) has_lasted: Option<i64>,
    /// When the same series on another machine had run on and stayed, if it has moved on none.
    pub(crate) alone_since: Option<i64>,
    /// When its own series confirmed it, until [`confirm`] has looked at the others.
    pub(crate) confirmed: Option<i64>,
}

pub(crate) fn intersection(left: &Gaps, right: &Gaps) -> Option<Gaps> {
    let common = *left.start().max(right.start())..=*left.end().min(right.end());
    (!common.is_empty()).then_some(common)
}

/// The indices of the steps with clear runs, by some key.
fn grouped<K: Ord>(steps: &[Step], key: impl Fn(&Step) -> K) -> impl Iterator<Item = Vec<usize>> {
    let mut groups = BTreeMap::<K, Vec<usize>>::new();
    for (index, step) in steps.iter().enumerate().filter(|(_, step)| !step.clear_runs.is_empty()) {
        groups.entry(key(step)).or_default().push(index);
    }
    groups.into_values().filter(|group| group.len() > 1)
}

/// How many runs a step needs to confirm itself, at least.
///
/// The more series there are, the longer one of them stays a little off by chance.
pub(crate) fn runs_by_itself(is_small: bool, is_alone: bool, series_count: usize) -> usize {
    let among_many = if is_small { (1.2 * (series_count as f64).log2()) as usize } else { 0 };
    among_many.max(if is_alone { RUNS_ON_ONE_MACHINE } else { 0 })
}

/// Confirms steps sooner that other machines or other tests took too.
///
/// Spikes of more than `safe_size` hardly ever hit two machines at once.
pub(crate) fn confirm(steps: &mut [Step], safe_size: f64) {
    let mut sooner = Vec::new();
    for group in grouped(steps, |step| (step.test, step.metric, step.size > 0.0)) {
        for index in &group {
            let others = group.iter().map(|other| &steps[*other]);
            sooner.extend(
                confirmed_by_machines(&steps[*index], others, safe_size).map(|time| (*index, time)),
            );
        }
    }
    for group in grouped(steps, Step::start) {
        for (tests, runs) in TESTS_AND_RUNS {
            // Whatever hits many tests on one machine and spares its peers is that machine's.
            let has_lasted = |step: &Step| {
                step.clear_runs.get(runs - 1).is_some_and(|time| !step.is_alone_at(*time))
            };
            let lasting = || group.iter().filter(|index| has_lasted(&steps[**index]));
            let witnesses = lasting().map(|index| &steps[*index]).filter(|step| !step.is_small);
            if witnesses.map(|step| step.test).collect::<BTreeSet<_>>().len() >= tests {
                sooner.extend(lasting().map(|index| (*index, steps[*index].clear_runs[runs - 1])));
            }
        }
    }
    for (index, time) in sooner {
        steps[index].confirm_by(time);
    }

    let mut first_confirmed = BTreeMap::new();
    for step in steps.iter().filter(|step| !step.is_drift) {
        if let Some(time) = step.confirmed {
            let first = first_confirmed.entry(step.start()).or_insert(time);
            *first = time.min(*first);
        }
    }
    for step in steps {
        if let Some((first, own)) = first_confirmed.get(&step.start()).zip(step.has_lasted)
            && !step.is_alone_at(own)
        {
            step.confirm_by(own.max(*first));
        }
    }
}

impl Step {
    /// What other machines show later takes no confirmation back.
    pub(crate) fn is_alone_at(&self, time: i64) -> bool {
        self.alone_since.is_some_and(|since| since <= time)
    }

    pub(crate) fn runs_to_follow(&self) -> usize {
        if self.is_small { RUNS_TO_FOLLOW_IF_SMALL } else { RUNS_TO_FOLLOW }
    }

    /// Equal for the steps that begin together on one machine.
    fn start(&self) -> (u32, u32, bool) {
        (self.run, self.machine, self.is_worse)
    }

    fn confirm_by(&mut self, time: i64) {
        self.confirmed = Some(self.confirmed.map_or(time, |own| own.min(time)));
    }
}

/// When a step and the same on other machines had enough runs together.
fn confirmed_by_machines<'a>(
    step: &Step,
    all: impl Iterator<Item = &'a Step>,
    safe_size: f64,
) -> Option<i64> {
    let is_alike = |other: &&Step| {
        let ratio = other.size / step.size;
        other.machine != step.machine
            && (1.0 / MOST_UNLIKE..=MOST_UNLIKE).contains(&ratio)
            && intersection(&other.gaps, &step.gaps).is_some()
    };
    // If nothing has changed, what hits several machines is rather a bad night that they share.
    if step.is_within_commit && step.software.is_none() {
        return None;
    }
    let others: Vec<&Step> = all.filter(is_alike).collect();
    let is_large = |other: &&&Step| step.size.abs().min(other.size.abs()) >= LARGE;
    let enough = |witnesses: &[&Step], needed: usize| {
        let mut times = step.clear_runs.clone();
        times.extend(witnesses.iter().flat_map(|other| &other.clear_runs));
        times.sort_unstable();
        let first_elsewhere = witnesses.iter().map(|other| other.clear_runs[0]).min()?;
        Some(first_elsewhere.max(*times.get(needed - 1)?).max(step.clear_runs[0]))
    };
    let large: Vec<&Step> = others.iter().filter(is_large).copied().collect();
    let in_pairs = others.iter().filter_map(|other| {
        let is_safe = step.size.abs().min(other.size.abs()) >= LARGE.max(safe_size);
        enough(&[other], if is_safe { 2 } else { RUNS_ON_MACHINES })
    });
    in_pairs.chain(enough(&large, 3)).min()
}

/// Steps that one range of commits explains.
#[derive(Debug, Clone)]
pub(crate) struct Group {
    /// Their indices. The first was confirmed first.
    pub(crate) steps: Vec<usize>,
    /// The narrowest range.
    pub(crate) gaps: Gaps,
    /// The range that the noise leaves open.
    pub(crate) possible_gaps: Gaps,
    functions: BTreeSet<u32>,
    /// That of its largest step.
    magnitude: f64,
}

/// Joins the steps with these indices. Their order decides between those that were confirmed at once.
///
/// One series' steps on all machines are joined first. Otherwise the wide range of one machine could
/// go with another test's, and its peers with a third.
pub(crate) fn join(steps: &[Step], chosen: impl Iterator<Item = usize>) -> Vec<Group> {
    let mut by_series = BTreeMap::<_, Vec<Group>>::new();
    for index in chosen {
        let step = &steps[index];
        let (gaps, possible_gaps) = (step.gaps.clone(), step.possible_gaps.clone());
        let group = Group {
            steps: vec![index],
            gaps,
            possible_gaps,
            functions: [step.function].into(),
            magnitude: step.magnitude,
        };
        by_series.entry((step.test, step.metric)).or_default().push(group);
    }
    let of_series = by_series.into_values().flat_map(|groups| join_groups(steps, groups));
    join_by_software(steps, join_groups(steps, of_series.collect()))
}

/// An upgrade reaches each machine on its own day, and so at commits that have nothing in common.
fn join_by_software(steps: &[Step], parts: Vec<Group>) -> Vec<Group> {
    let mut groups: Vec<Group> = Vec::new();
    let mut by_software = BTreeMap::new();
    for mut part in parts {
        let first = &steps[part.steps[0]];
        let is_shared =
            |_: &u64| part.steps.iter().all(|index| steps[*index].software == first.software);
        let key = first.software.filter(is_shared).map(|software| (software, first.is_worse));
        match key.map(|key| *by_software.entry(key).or_insert(groups.len())) {
            Some(number) if number < groups.len() => groups[number].steps.append(&mut part.steps),
            _ => groups.push(part),
        }
    }
    groups
}

fn join_groups(steps: &[Step], mut parts: Vec<Group>) -> Vec<Group> {
    let width = |gaps: &Gaps| gaps.end() - gaps.start();
    parts.sort_by_key(|part| {
        (steps[part.steps[0]].confirmed, width(&part.possible_gaps), part.steps[0])
    });
    let mut groups: Vec<Group> = Vec::new();
    // For each kind of step, the groups by the end of the range that they began with.
    let mut by_end = BTreeMap::<_, Vec<usize>>::new();
    let mut widest = 0;
    for part in parts {
        let first = &steps[part.steps[0]];
        let kind = (first.is_worse, first.is_drift);
        let (start, end) = (*part.possible_gaps.start(), *part.possible_gaps.end());
        let near = by_end
            .range((kind, start)..=(kind, end.saturating_add(widest)))
            .flat_map(|(_, numbers)| numbers);
        let fits = near.filter_map(|number| Some((groups[*number].fit(&part)?, Reverse(*number))));
        match fits.max() {
            Some((_, Reverse(number))) => groups[number].add(part),
            None => {
                widest = widest.max(end - start);
                by_end.entry((kind, end)).or_default().push(groups.len());
                groups.push(part);
            }
        }
    }
    groups
}

impl Group {
    /// How well another fits, if it does at all. The greatest is the best.
    fn fit(&self, other: &Self) -> Option<(bool, bool, usize)> {
        let common = intersection(&self.possible_gaps, &other.possible_gaps)?;
        let is_related = !self.functions.is_disjoint(&other.functions);
        // A wide range meets many narrow ones by chance. It is not explained by a far smaller step.
        let is_explained = |wide: &Self, narrow: &Self| {
            2 * common.clone().count() >= wide.gaps.clone().count()
                || wide.magnitude <= MOST_UNLIKE * narrow.magnitude
        };
        let explain_each_other = || is_explained(self, other) && is_explained(other, self);
        if !is_related && !explain_each_other() {
            return None;
        }
        let is_likely = intersection(&self.gaps, &other.gaps).is_some();
        Some((is_likely, is_related, self.steps.len()))
    }

    fn add(&mut self, mut other: Self) {
        self.steps.append(&mut other.steps);
        self.functions.extend(other.functions);
        self.magnitude = self.magnitude.max(other.magnitude);
        if let Some(possible) = intersection(&self.possible_gaps, &other.possible_gaps) {
            self.possible_gaps = possible;
        }
        let [own, new] =
            [&self.gaps, &other.gaps].map(|gaps| intersection(gaps, &self.possible_gaps));
        let both = own.as_ref().zip(new.as_ref()).and_then(|(own, new)| intersection(own, new));
        self.gaps = both.or(own).or(new).unwrap_or(self.possible_gaps.clone());
    }
}
