//! All changes of a history, and what is worth saying of it as a whole.

use std::collections::BTreeMap;
use std::ops::Range;

use foldhash::HashMap;
use indexmap::IndexSet;

use super::health::Health;
use super::judge::Judged;
use super::series::History;
use super::{Change, Findings};
use crate::analysis::gate::Gate;
use crate::analysis::stats::changes::FEWEST_VALUES;
use crate::formats::table::Context;
use crate::model::{Better, Timestamp};
use crate::support::{Progress, is_match, parallel, some_of, spread, with_rank};

/// How many tests one thread takes at a time.
const BLOCK: usize = 32;
/// Values of one name in one run that differ by this factor may be of different tests.
const WIDEST_REPEATS: f64 = 2.0;

/// A list of names in the notes.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum List {
    Failing,
    Stopped,
    Unmeasured,
    Flaky,
    Noisy,
    Quarantined,
    Short,
    OtherUnit,
    Repeated,
    AssumedLower,
    AssumedHigher,
}

impl List {
    fn sentence(self, names: &str) -> String {
        match self {
            Self::Failing => format!("Failing now: {names}."),
            Self::Stopped => format!("Stopped running: {names}."),
            Self::Unmeasured => format!("No longer measured, although the test passes: {names}."),
            Self::Flaky => format!("Flaky, since they fail now and then: {names}."),
            Self::Noisy => {
                format!("Noisy, so that a change of the limit takes many runs to show: {names}.")
            }
            Self::Quarantined => format!("Quarantined, and not judged: {names}."),
            Self::Short => format!(
                "With fewer than {FEWEST_VALUES} values, too few to confirm a change: {names}."
            ),
            Self::OtherUnit => {
                format!("Older values in a unit of another kind are left out: {names}.")
            }
            Self::Repeated => format!(
                "One run has very different values under one name, and their median counts; name them apart: {names}."
            ),
            Self::AssumedLower => format!(
                "Lower is assumed to be better for {names}; state it when you record, or as `better` in --config."
            ),
            Self::AssumedHigher => format!(
                "Higher is assumed to be better for {names}; state it when you record, or as `better` in --config."
            ),
        }
    }
}

/// What a block of tests showed.
#[derive(Default)]
struct Part {
    changes: Vec<Change>,
    suspects: Vec<Change>,
    listed: Vec<(List, String)>,
    /// Each series that was judged, with the runs in which it could have shown a change.
    spans: Vec<(usize, Range<u32>)>,
}

impl History {
    /// Finds every change of at least the gate's limit.
    pub fn changes(&self, gate: &Gate) -> Findings {
        self.changes_with(gate, &Progress::default())
    }

    pub(crate) fn changes_with(&self, gate: &Gate, progress: &Progress) -> Findings {
        let (tests, has_several_machines) =
            (self.tests(), self.series.iter().any(|series| series.machine > 0));
        let size = |tests: &[Range<usize>]| {
            tests
                .iter()
                .flat_map(|test| &self.series[test.clone()])
                .map(|series| 8 * series.rows.len() as u64)
                .sum()
        };
        progress.expect(size(&tests));
        let parts = parallel::map(tests.chunks(BLOCK), |tests| {
            let mut part = Part::default();
            tests.iter().for_each(|test| {
                self.add_test(test.clone(), gate, has_several_machines, &mut part)
            });
            progress.advance(size(tests));
            part
        });
        let (mut findings, mut lists) =
            (Findings::default(), BTreeMap::<List, IndexSet<String>>::new());
        let mut spans = Vec::new();
        for part in parts {
            findings.changes.extend(part.changes);
            findings.suspects.extend(part.suspects);
            part.listed
                .into_iter()
                .for_each(|(list, name)| _ = lists.entry(list).or_default().insert(name));
            spans.extend(part.spans);
        }
        self.compare_machines(&mut findings, &spans);
        for changes in [&mut findings.changes, &mut findings.suspects] {
            changes.sort_by(|left, right| {
                (left.direction, left.status)
                    .cmp(&(right.direction, right.status))
                    .then(right.size().total_cmp(&left.size()))
            });
        }
        let notes = |most: usize| {
            let lists = lists
                .iter()
                .map(|(list, names)| list.sentence(&some_of(&Vec::from_iter(names), most)));
            let nothing = spans.is_empty().then(|| "No series has a value to judge.".to_owned());
            self.notes.iter().cloned().chain(lists).chain(nothing).collect()
        };
        Findings {
            notes: notes(usize::MAX),
            short_notes: notes(5),
            judged: spans.len(),
            ..findings
        }
    }

    pub(super) fn is_quarantined(&self, name: &str) -> bool {
        self.decisions.quarantined.iter().any(|quarantine| is_match(&quarantine.test, name))
    }

    fn add_test(&self, test: Range<usize>, gate: &Gate, shows_machine: bool, part: &mut Part) {
        let all = &self.series[test.clone()];
        let (subject, context) =
            (self.subject(&all[0].rows[0]), &self.contexts[all[0].rows[0].context as usize]);
        let name = || {
            with_rank(&subject.name, subject.rank)
                + &if shows_machine { format!(" on {}", context.place()) } else { String::new() }
        };
        if self.is_quarantined(&subject.name) {
            return part.listed.push((List::Quarantined, name()));
        }
        let (health, _) = self.health(all);
        part.listed.extend(match health {
            Health::Sound => None,
            Health::Flaky => Some((List::Flaky, name())),
            Health::Failing(1) => Some((List::Failing, name())),
            Health::Failing(runs) => Some((List::Failing, format!("{} ({runs} runs)", name()))),
            Health::Stopped(place) => Some((
                List::Stopped,
                format!(
                    "{} (last on {})",
                    name(),
                    Timestamp::from_unix_micros(self.contexts[place as usize].time).naive().date()
                ),
            )),
        });
        let (is_stopped, last_pass) = (matches!(health, Health::Stopped(_)), self.last_pass(all));
        for (number, judged) in
            test.filter_map(|number| Some((number, self.judge(number, all, gate)?)))
        {
            let (trend, mut changes) = (&judged.trend, judged.changes());
            for change in &mut changes {
                change.notes.extend(
                    (is_stopped && change.is_open_regression())
                        .then(|| "the test has stopped running".to_owned()),
                );
            }
            part.changes.extend(changes);
            part.spans.push((
                number,
                trend.run(FEWEST_VALUES / 2)
                    ..trend.run(trend.values.len().saturating_sub(FEWEST_VALUES / 2)) + 1,
            ));
            if !is_stopped {
                part.listed.extend(
                    trend
                        .is_unmeasured(last_pass)
                        .then(|| (List::Unmeasured, format!("{} {}", name(), trend.metric().name))),
                );
                part.suspects.extend(judged.suspect());
                part.listed.extend(remarks(&judged, &name));
            }
        }
    }

    /// Says where a test moved on some of its machines alone.
    fn compare_machines(&self, findings: &mut Findings, spans: &[(usize, Range<u32>)]) {
        let key = |series: usize| (self.series[series].test, self.series[series].metric);
        let mut siblings = HashMap::<_, Vec<&(usize, Range<u32>)>>::default();
        spans.iter().for_each(|span| siblings.entry(key(span.0)).or_default().push(span));
        let mut moves = HashMap::<usize, Vec<_>>::default();
        for change in findings.changes.iter().chain(&findings.suspects) {
            moves.entry(change.series).or_default().push(change.around.clone());
        }
        let place =
            |series: usize| self.contexts[self.series[series].rows[0].context as usize].place();
        for change in &mut findings.changes {
            let (first, last) = (*change.around.start(), *change.around.end());
            let has_moved = |series: &usize| {
                let mut own = moves.get(series).into_iter().flatten();
                own.any(|around| *around.start() <= last && first <= *around.end())
            };
            let watched = siblings[&key(change.series)].iter().filter(|(series, span)| {
                *series == change.series || span.contains(&first.midpoint(last))
            });
            let (moved, still): (Vec<_>, Vec<_>) =
                watched.map(|(series, _)| *series).partition(has_moved);
            let [moved, still] = [moved, still]
                .map(|series| some_of(&Vec::from_iter(series.into_iter().map(place)), 3));
            change.notes.extend(
                (!still.is_empty()).then(|| format!("only {moved} moved, and not {still}")),
            );
        }
    }
}

fn remarks(judged: &Judged, test: &dyn Fn() -> String) -> impl Iterator<Item = (List, String)> {
    let (trend, noise) = (&judged.trend, judged.detection.noise);
    let metric = || trend.subject.metric.clone().unwrap_or_default();
    let name = || format!("{} {}", test(), metric());
    let is_short = trend.values.len() < FEWEST_VALUES;
    let is_tiny = trend
        .subject
        .resolution
        .is_some_and(|least| noise * judged.level().abs() < f64::from_bits(least));
    let assumed =
        if judged.better == Better::Lower { List::AssumedLower } else { List::AssumedHigher };
    [
        (!is_short && !is_tiny && noise >= judged.limit.max(0.01))
            .then(|| (List::Noisy, format!("{} ({})", name(), spread(noise)))),
        is_short.then(|| (List::Short, name())),
        trend.has_other_unit.then(|| (List::OtherUnit, name())),
        (trend.repeat_spread >= WIDEST_REPEATS).then(|| (List::Repeated, name())),
        (!judged.is_direction_known).then(|| (assumed, metric())),
    ]
    .into_iter()
    .flatten()
}

impl Context {
    /// Its machine and environment, as people read them.
    pub(crate) fn place(&self) -> String {
        place(self.machine.as_deref(), self.environment.as_deref())
    }
}

impl Change {
    pub(crate) fn place(&self) -> String {
        place(self.machine.as_deref(), self.environment.as_deref())
    }
}

fn place(machine: Option<&str>, environment: Option<&str>) -> String {
    match (machine, environment) {
        (Some(machine), Some(environment)) => format!("{machine} ({environment})"),
        _ => machine.or(environment).unwrap_or("an unnamed machine").to_owned(),
    }
}
