//! All changes of a history, and what is worth saying of it as a whole.

use std::collections::BTreeMap;
use std::ops::Range;

use foldhash::HashMap;
use indexmap::IndexSet;
use serde::Serialize;

use super::branch_runs::History;
use super::change::Change;
use super::health::Health;
use super::judged::Judged;
use crate::dataset::TestSeries;
use crate::judge::gate::Gate;
use crate::judge::note::{Names, Note};
use crate::judge::policy::Certainty;
use crate::judge::remark::{Remark, date};
use crate::judge::stats::changes::{FEWEST_VALUES, centre};
use crate::model::Better;
use crate::support::{Coded, CodedNote, Progress, parallel, spread, texts_and_codes, with_rank};

/// How many tests one thread takes at a time.
const BLOCK: usize = 32;

/// All that a history shows.
#[derive(Debug, Clone, Default, Serialize)]
#[non_exhaustive]
pub struct Findings {
    /// The confirmed changes. Open regressions come first, and of those the worst.
    pub changes: Vec<Change>,
    /// Regressions that are too recent to confirm.
    pub suspects: Vec<Change>,
    /// What was assumed, and the tests that are flaky, noisy, failing or no longer run.
    pub notes: Vec<String>,
    /// The same with their codes.
    pub coded_notes: Vec<CodedNote>,
    /// Those of them with which no gate passes, such as a damaged file or a value out of bounds.
    pub obstacles: Vec<CodedNote>,
    /// The notes with only the first few names of each list.
    #[serde(skip)]
    pub(crate) short_notes: Vec<String>,
    /// How many series had a value to judge. With none, the lack of changes means nothing.
    #[serde(skip)]
    pub judged: usize,
    /// Whether any series had enough values to confirm a change.
    #[serde(skip)]
    pub(crate) has_long_series: bool,
    /// Whether a series' latest run has tests that nothing tells apart. No gate passes then.
    #[serde(skip)]
    pub(crate) mixes_tests: bool,
}

/// A list of names in the notes.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum List {
    MixedTests,
    Failing,
    Stopped,
    Unmeasured,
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

/// What some tests showed.
#[derive(Default)]
struct Found {
    changes: Vec<Change>,
    suspects: Vec<Change>,
    listed: Vec<(List, String)>,
    /// Each series that was judged, with the runs in which it could have shown a change.
    spans: Vec<(usize, Range<u32>)>,
    has_long_series: bool,
}

impl History {
    /// Finds every change of at least the gate's limit.
    pub fn changes(&self, gate: &Gate) -> Findings {
        self.changes_with(gate, &Progress::default())
    }

    pub(crate) fn changes_with(&self, gate: &Gate, progress: &Progress) -> Findings {
        let tests: Vec<TestSeries> = self.dataset.tests().collect();
        let shows_setup = self.extent().setups > 1;
        let size = |tests: &[TestSeries]| {
            let series = tests.iter().flat_map(|test| &self.dataset.series[test.clone()]);
            series.map(|series| 8 * self.dataset.rows(series).len() as u64).sum()
        };
        progress.expect(size(&tests));
        let blocks = parallel::map(tests.chunks(BLOCK), |tests| {
            let mut found = Found::default();
            tests
                .iter()
                .for_each(|test| self.add_test(test.clone(), gate, shows_setup, &mut found));
            progress.advance(size(tests));
            found
        });

        let mut findings = Findings::default();
        let mut lists = BTreeMap::<List, IndexSet<String>>::new();
        let mut spans = Vec::new();
        for found in blocks {
            findings.changes.extend(found.changes);
            findings.suspects.extend(found.suspects);
            findings.has_long_series |= found.has_long_series;
            spans.extend(found.spans);
            for (list, name) in found.listed {
                lists.entry(list).or_default().insert(name);
            }
        }
        if shows_setup {
            self.compare_setups(&mut findings, &spans);
        }
        for changes in [&mut findings.changes, &mut findings.suspects] {
            changes.sort_by(|left, right| {
                let kinds = (left.direction, left.status).cmp(&(right.direction, right.status));
                kinds.then(right.size().total_cmp(&left.size()))
            });
        }

        let unused = gate.unused(|matches| {
            let mut latest =
                self.dataset.series.iter().filter_map(|series| self.rows(series).last());
            latest.any(|row| {
                let subject = self.dataset.subject(row);
                subject.metric().is_some_and(|metric| matches(subject.name, metric))
            })
        });
        let obstacles = self.obstacles(gate);
        let unreadable = self.notes.iter().filter(|note| matches!(note, Note::Unreadable { .. }));
        findings.obstacles = unreadable.chain(&obstacles).map(Coded::coded).collect();
        let notes = |most: usize| {
            let mut notes = self.notes.clone();
            notes.extend(obstacles.iter().cloned());
            notes.extend(
                lists
                    .iter()
                    .map(|(list, names)| list.note(Names::new(&Vec::from_iter(names), most))),
            );
            notes.extend(unused.iter().cloned());
            if spans.is_empty() {
                notes.push(Note::NothingToJudge);
            }
            notes
        };
        (findings.notes, findings.coded_notes) = texts_and_codes(&notes(usize::MAX));
        findings.short_notes = notes(5).iter().map(ToString::to_string).collect();
        findings.judged = spans.len();
        findings.mixes_tests = lists.contains_key(&List::MixedTests);
        findings
    }

    fn add_test(&self, test: TestSeries, gate: &Gate, shows_setup: bool, found: &mut Found) {
        let all = &self.dataset.series[test.clone()];
        let last = self.last_row(all);
        let subject = self.dataset.subject(last);
        let mut name = with_rank(subject.name, subject.rank);
        if shows_setup {
            name += &format!(" on {}", self.dataset.context(last).setup());
        }
        if self.is_quarantined(subject.name) {
            return found.listed.push((List::Quarantined, name));
        }
        let (health, _) = self.health(all);
        found.listed.extend(match health {
            Health::Sound => None,
            Health::Flaky => Some((List::Flaky, name.clone())),
            Health::Failing(1) => Some((List::Failing, name.clone())),
            Health::Failing(runs) => Some((List::Failing, format!("{name} ({runs} runs)"))),
            Health::Stopped(context) => {
                let last_day = date(self.dataset.contexts[context as usize].time);
                Some((List::Stopped, format!("{name} (last on {last_day})")))
            }
        });

        let has_stopped = matches!(health, Health::Stopped(_));
        let last_pass = self.last_pass(all);
        for judged in test.filter_map(|number| self.judge(number, all, gate)) {
            let trend = &judged.trend;
            for mut change in judged.changes() {
                if has_stopped && change.is_open_regression() {
                    change.note(&Remark::TestStopped);
                }
                found.changes.push(change);
            }
            let last_with_room = trend.values.len().saturating_sub(FEWEST_VALUES / 2);
            found
                .spans
                .push((judged.series, trend.run(FEWEST_VALUES / 2)..trend.run(last_with_room) + 1));
            found.has_long_series |= trend.values.len() >= FEWEST_VALUES;
            if !has_stopped {
                if self.is_unmeasured(trend, last_pass) {
                    found.listed.push((List::Unmeasured, format!("{name} {}", trend.measure.name)));
                }
                found.suspects.extend(judged.suspect());
                list_peculiarities(&judged, &name, &mut found.listed);
            }
        }
    }

    /// Says where a test moved on some of its setups alone.
    fn compare_setups(&self, findings: &mut Findings, spans: &[(usize, Range<u32>)]) {
        let all = &self.dataset.series;
        let key = |series: usize| (all[series].key.test, all[series].key.metric);
        let mut siblings = HashMap::<_, Vec<&(usize, Range<u32>)>>::default();
        spans.iter().for_each(|span| siblings.entry(key(span.0)).or_default().push(span));
        let mut moves = HashMap::<usize, Vec<_>>::default();
        for change in findings.changes.iter().chain(&findings.suspects) {
            moves.entry(change.series).or_default().push(change.around.clone());
        }
        let setup = |series: usize| self.dataset.context(&self.rows(&all[series])[0]).setup();
        for change in &mut findings.changes {
            let (first, last) = (*change.around.start(), *change.around.end());
            let has_moved = |series: &usize| {
                let mut own = moves.get(series).into_iter().flatten();
                own.any(|around| *around.start() <= last && first <= *around.end())
            };
            let was_watching = |(series, span): &&&(usize, Range<u32>)| {
                *series == change.series || span.contains(&first.midpoint(last))
            };
            let watching = siblings[&key(change.series)].iter().filter(was_watching);
            let (moved, others): (Vec<usize>, Vec<usize>) =
                watching.map(|(series, _)| *series).partition(has_moved);
            if !others.is_empty() {
                let [moved, others] =
                    [moved, others].map(|series| series.into_iter().map(setup).collect());
                change.note(&Remark::OnlySomeMoved { moved, others });
            }
        }
    }
}

fn list_peculiarities(judged: &Judged, test: &str, listed: &mut Vec<(List, String)>) {
    let Judged { trend, detection, policy, .. } = judged;
    let metric = &trend.measure.name;
    let name = || format!("{test} {metric}");
    let is_tiny = || {
        let level = centre(&trend.values[detection.level.clone()]);
        trend.measure.resolution.is_some_and(|least| detection.noise * level.abs() < least.0)
    };
    if trend.values.len() < FEWEST_VALUES {
        listed.push((List::Short, name()));
    } else if detection.noise >= policy.limit.max(0.01) && !is_tiny() {
        listed.push((List::Noisy, format!("{} ({})", name(), spread(detection.noise))));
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
