//! All that a history shows: the changes of its series, joined into findings.

use std::collections::BTreeMap;

use serde::Serialize;

use super::branch_runs::History;
use super::candidates::{Candidate, Setting};
use super::change::Change;
use super::finding::Finding;
use super::health::Health;
use super::judged::Judged;
use super::listed::{List, Lists, list_peculiarities};
use super::occasions::Occasions;
use crate::dataset::TestSeries;
use crate::judge::gate::Gate;
use crate::judge::note::Note;
use crate::judge::remark::date;
use crate::judge::stats::spikes::Spikes;
use crate::judge::stats::together::{self, Step};
use crate::support::{Coded, CodedNote, Progress, parallel, texts_and_codes, with_rank};

/// How many tests one thread takes at a time.
const BLOCK: usize = 32;
/// With fewer series than this, nothing can be said of a machine as a whole.
const FEWEST_OF_A_MACHINE: usize = 5;

/// All that a history shows.
#[derive(Debug, Clone, Default, Serialize)]
#[non_exhaustive]
pub struct Findings {
    /// The changes, joined by their cause. Open regressions come first, and of those the most pressing.
    pub findings: Vec<Finding>,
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
    /// The suspects, joined as findings are. Their indices are into `suspects`.
    #[serde(skip)]
    pub(crate) suspected: Vec<Finding>,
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

/// What some tests showed.
#[derive(Default)]
struct Found {
    candidates: Vec<Candidate>,
    listed: Vec<(List, String)>,
    judged: usize,
    /// By the number of a machine, how many of its series still run.
    running: BTreeMap<u32, usize>,
    spikes: Spikes,
    has_long_series: bool,
}

impl History {
    /// Finds every change of at least the gate's limit.
    pub fn changes(&self, gate: &Gate) -> Findings {
        self.changes_with(gate, &Progress::default())
    }

    pub(crate) fn changes_with(&self, gate: &Gate, progress: &Progress) -> Findings {
        let extent = self.extent();
        let setting = Setting {
            history: self,
            gate,
            occasions: Occasions::of(self),
            series_count: extent.series,
        };
        let tests = self.courses();
        let size = |tests: &[Vec<TestSeries>]| {
            let series = tests.iter().flatten().flat_map(|test| &self.dataset.series[test.clone()]);
            series.map(|series| 8 * self.dataset.rows(series).len() as u64).sum()
        };
        progress.expect(size(&tests));
        let blocks = parallel::map(tests.chunks(BLOCK), |tests| {
            let mut found = Found::default();
            tests
                .iter()
                .for_each(|setups| setting.add_test(setups, gate, extent.setups > 1, &mut found));
            progress.advance(size(tests));
            found
        });

        let mut findings = Findings::default();
        let mut lists = Lists::default();
        let mut candidates = Vec::new();
        let mut running = BTreeMap::new();
        let mut spikes = Spikes::default();
        for found in blocks {
            spikes.add(found.spikes);
            candidates.extend(found.candidates);
            lists.add(found.listed);
            findings.judged += found.judged;
            findings.has_long_series |= found.has_long_series;
            found
                .running
                .into_iter()
                .for_each(|(machine, count)| *running.entry(machine).or_default() += count);
        }
        let mut steps: Vec<Step> =
            candidates.iter().map(|candidate| candidate.step.clone()).collect();
        together::confirm(&mut steps, spikes.safe_size());
        let mut notes = self.notes.clone();
        let obstacles = self.obstacles(gate);
        let unreadable = self.notes.iter().filter(|note| matches!(note, Note::Unreadable { .. }));
        findings.obstacles = unreadable.chain(&obstacles).map(Coded::coded).collect();
        notes.extend(obstacles);
        notes.extend(slow_machines(&mut candidates, &steps, &running));
        let hides_regression = |note: &Note| matches!(note, Note::LikelyRename { rename } if rename.worsening >= gate.limit);
        let (worse_renames, other_renames): (Vec<_>, Vec<_>) =
            self.likely_renames(gate).into_iter().partition(hides_regression);
        notes.extend(worse_renames);
        setting.join(candidates, &steps, &mut findings);
        self.recall_ids(&mut findings);

        let mut last_notes = gate.unused(|matches| {
            let mut latest =
                self.dataset.series.iter().filter_map(|series| self.rows(series).last());
            latest.any(|row| {
                let subject = self.dataset.subject(row);
                subject.metric().is_some_and(|metric| matches(subject.name, metric))
            })
        });
        last_notes.extend(other_renames);
        if findings.judged == 0 {
            last_notes.push(Note::NothingToJudge);
        }
        let all_notes = |most| {
            notes
                .iter()
                .cloned()
                .chain(lists.notes(most))
                .chain(last_notes.clone())
                .collect::<Vec<_>>()
        };
        (findings.notes, findings.coded_notes) = texts_and_codes(&all_notes(usize::MAX));
        findings.short_notes = all_notes(5).iter().map(ToString::to_string).collect();
        findings.mixes_tests = lists.has(List::MixedTests);
        findings
    }
}

/// Where most of a machine's series have just become worse and its peers' have not, that is the
/// machine's. One note then takes the place of those suspects.
fn slow_machines(
    candidates: &mut [Candidate],
    steps: &[Step],
    running: &BTreeMap<u32, usize>,
) -> Vec<Note> {
    let mut suspects = BTreeMap::<_, Vec<&mut Candidate>>::new();
    for (candidate, step) in candidates.iter_mut().zip(steps) {
        if step.confirmed.is_none()
            && candidate.as_suspect.is_some()
            && candidate.peers.moved.is_empty()
        {
            suspects.entry((step.machine, step.run)).or_default().push(candidate);
        }
    }
    let mut notes = Vec::new();
    for ((machine, _), mut own) in suspects.into_iter().filter(|_| running.len() > 1) {
        let all = running.get(&machine).copied().unwrap_or(0);
        if own.len() >= FEWEST_OF_A_MACHINE && 2 * own.len() > all {
            let first = &own[0].change;
            notes.push(Note::SlowMachine {
                machine: first.setup(),
                since: first.time.unix_micros(),
                slow: own.len(),
                all,
            });
            own.iter_mut().for_each(|candidate| candidate.as_suspect = None);
        }
    }
    notes
}

impl Setting<'_> {
    /// Takes a test's series on each of its setups.
    fn add_test(&self, setups: &[TestSeries], gate: &Gate, shows_setup: bool, found: &mut Found) {
        let history = self.history;
        // Each series, and whether it has stopped.
        let mut judged: Vec<(Judged, bool)> = Vec::new();
        for test in setups {
            let all = &history.dataset.series[test.clone()];
            let last = history.last_row(all);
            let subject = history.dataset.subject(last);
            let mut name = with_rank(subject.name, subject.rank);
            if shows_setup {
                name += &format!(" on {}", history.dataset.context(last).setup());
            }
            if history.is_quarantined(subject.name) {
                found.listed.push((List::Quarantined, name));
                continue;
            }
            let health = history.lasting_health(all);
            found.listed.extend(self.list_health(health, &name));
            let mut failures = self.failures(test.clone(), gate);
            let last_pass = history.last_pass(all);
            for own in test.clone().filter_map(|number| history.judge(number, all, gate)) {
                found.judged += 1;
                found.has_long_series |= own.is_long();
                let mut has_stopped = matches!(health, Health::Stopped(_));
                if !has_stopped {
                    has_stopped = history.is_unmeasured(&own.trend, last_pass);
                    if has_stopped {
                        found
                            .listed
                            .push((List::Unmeasured, format!("{name} {}", own.trend.measure.name)));
                    }
                    list_peculiarities(&own, &name, &mut found.listed);
                    *found
                        .running
                        .entry(self.occasions.machines[last.context as usize])
                        .or_default() += 1;
                }
                if setups.len() > 1 {
                    found.spikes.count(&own.trend.values, setups.len() - 1);
                }
                failures.extend(self.infinities(&own));
                judged.push((own, has_stopped));
            }
            if matches!(health, Health::Stopped(_)) {
                failures.iter_mut().for_each(|failure| failure.change.stop());
            }
            found.candidates.append(&mut failures);
        }

        let all: Vec<&Judged> =
            judged.iter().map(|(own, _)| own).filter(|_| setups.len() > 1).collect();
        for (own, has_stopped) in &judged {
            for mut candidate in self.candidates(own, &all) {
                if *has_stopped {
                    candidate.as_suspect = None;
                    candidate.change.stop();
                }
                found.candidates.push(candidate);
            }
        }
    }

    fn list_health(&self, health: Health, name: &str) -> Option<(List, String)> {
        match health {
            Health::Sound => None,
            Health::Flaky => Some((List::Flaky, name.to_owned())),
            Health::Failing(1) => Some((List::Failing, name.to_owned())),
            Health::Failing(runs) => Some((List::Failing, format!("{name} ({runs} runs)"))),
            Health::Stopped(context) => {
                let last_day = date(self.history.dataset.contexts[context as usize].time);
                Some((List::Stopped, format!("{name} (last on {last_day})")))
            }
        }
    }
}
