//! The two sides of a comparison: a history, and after it in the same dataset the new runs.

use foldhash::HashSet;

use super::runs_used::RunsUsed;
use crate::dataset::{Context, Dataset, Ending, Row, Series, Subject, TestSeries, Text, labelled};
use crate::ingest::{SampleLists, Source};
use crate::judge::gate::Gate;
use crate::judge::history::History;
use crate::judge::note::Note;
use crate::model::Side;

#[derive(Default)]
pub(crate) struct Sides {
    pub(super) base: History,
    /// The base had no other run than the new one, which then stands on both sides.
    pub(super) is_own_base: bool,
    /// For each of the new side's contexts, a number that those of one batch share.
    pub(super) new_batches: Vec<u32>,
    /// Empty for runs that were never in files.
    pub(super) sources: Vec<Source>,
    pub(super) samples: SampleLists,
    pub(crate) used: RunsUsed,
    /// Of a paired run: the gate that was given, completed by the run's own.
    pub(super) gate: Option<Gate>,
    /// The new side's files that are empty, although the base's of the same name have results.
    pub(super) blank_files: Vec<String>,
    /// The names that the new side has in several environments.
    pub(super) in_several_environments: HashSet<Text>,
    /// What was inferred in choosing the runs and naming the tests.
    pub(crate) notes: Vec<Note>,
    pub(crate) warnings: Vec<String>,
}

impl Sides {
    /// Takes a history whose dataset has the new side's contexts after its own.
    pub(super) fn new(mut base: History, new_batches: Vec<u32>) -> Self {
        let notes = std::mem::take(&mut base.notes);
        let mut sides = Self { base, new_batches, notes, ..Self::default() };
        let environments: HashSet<_> =
            sides.contexts(Side::New).iter().map(|context| &context.environment).collect();
        if environments.len() > 1 {
            let mut first_environments = foldhash::HashMap::default();
            let mut names = HashSet::default();
            for test in sides.dataset().tests().filter_map(|test| sides.test(test, Side::New)) {
                let (name, environment) = (
                    sides.dataset().subjects.parts(test.last.subject).name,
                    &test.context().environment,
                );
                if *first_environments.entry(name).or_insert(environment) != environment {
                    names.insert(name);
                }
            }
            sides.in_several_environments = names;
        }
        sides
    }

    pub(super) fn dataset(&self) -> &Dataset {
        &self.base.dataset
    }

    pub(super) fn is_paired(&self) -> bool {
        self.used.rounds.is_some()
    }

    pub(super) fn contexts(&self, side: Side) -> &[Context] {
        if side == Side::Base && !self.is_own_base {
            self.base.contexts()
        } else {
            &self.dataset().contexts[self.base.context_count as usize..]
        }
    }

    pub(super) fn rows(&self, series: &Series, side: Side) -> &[Row] {
        let of_base = self.base.rows(series);
        if side == Side::Base && !self.is_own_base {
            of_base
        } else {
            &self.dataset().rows(series)[of_base.len()..]
        }
    }

    /// `None` unless the test ran on that side.
    pub(super) fn test(&self, numbers: TestSeries, side: Side) -> Option<SideOfTest<'_>> {
        let dataset = self.dataset();
        let series = &dataset.series[numbers.clone()];
        let last_of =
            |series| self.rows(series, side).iter().rfind(|row| dataset.ending(row).has_run());
        let last = series.iter().filter_map(last_of).max_by_key(|row| row.context)?;
        Some(SideOfTest { sides: self, side, first_series: numbers.start, series, last })
    }

    /// A row's test as tables name it.
    pub(super) fn shown_name(&self, row: &Row) -> String {
        let dataset = self.dataset();
        let needs_label =
            self.in_several_environments.contains(&dataset.subjects.parts(row.subject).name);
        let label = dataset.context(row).environment.as_deref().filter(|_| needs_label);
        labelled(dataset.subject(row).name, label.unwrap_or_default())
    }

    /// A row's GPU or named machine. A CPU is named only beside another.
    pub(super) fn shown_machine<'a>(&self, context: &'a Context) -> Option<&'a str> {
        let new = self.contexts(Side::New);
        let is_only_cpu = context.is_named_by_cpu()
            && [new.first(), new.last()]
                .iter()
                .flatten()
                .all(|other| other.machine == context.machine);
        context.machine.as_deref().filter(|_| !is_only_cpu)
    }
}

/// One test on one setup, in the runs of one side.
#[derive(Clone, Copy)]
pub(super) struct SideOfTest<'a> {
    sides: &'a Sides,
    side: Side,
    /// The index of the first of `series`.
    pub(super) first_series: usize,
    pub(super) series: &'a [Series],
    /// Its latest row in which it ran.
    pub(super) last: &'a Row,
}

impl<'a> SideOfTest<'a> {
    pub(super) fn subject(self) -> Subject<'a> {
        self.sides.dataset().subject(self.last)
    }

    pub(super) fn context(self) -> &'a Context {
        self.sides.dataset().context(self.last)
    }

    pub(super) fn rank(self) -> u32 {
        self.subject().rank.unwrap_or(0)
    }

    pub(super) fn all_rows(self) -> impl DoubleEndedIterator<Item = &'a Row> + Clone {
        self.series.iter().flat_map(move |series| self.sides.rows(series, self.side))
    }

    /// At most so many rows of each of its series.
    pub(super) fn latest_rows(self, count: usize) -> impl Iterator<Item = &'a Row> {
        self.series
            .iter()
            .flat_map(move |series| self.sides.rows(series, self.side).iter().rev().take(count))
    }

    /// The key and the rows of each of its metrics that has a valid value.
    pub(super) fn metrics(self) -> impl Iterator<Item = (u32, &'a [Row])> {
        let of_series = move |series: &'a Series| {
            Some((series.key.metric?, self.sides.rows(series, self.side)))
        };
        self.series.iter().filter_map(of_series).filter(|(_, rows)| !rows.is_empty())
    }

    /// The index and the rows of one metric's series.
    pub(super) fn metric(self, key: u32) -> Option<(usize, &'a [Row])> {
        let index =
            self.series.binary_search_by_key(&Some(key), |series| series.key.metric).ok()?;
        let rows = self.sides.rows(&self.series[index], self.side);
        (!rows.is_empty()).then_some((self.first_series + index, rows))
    }

    /// Whether it holds for its kind of GPU alone.
    pub(super) fn is_baseline(self) -> bool {
        let subjects = &self.sides.dataset().subjects;
        self.metrics().any(|(_, rows)| {
            subjects
                .measure(rows[rows.len() - 1].subject)
                .is_some_and(|measure| measure.is_baseline())
        })
    }

    pub(super) fn has_passed(self) -> bool {
        self.all_rows().any(|row| self.sides.dataset().ending(row).is_valid())
    }

    /// On the new side, its latest failure that no retry in the same run or batch has made good.
    pub(super) fn failure(self) -> Option<&'a Ending> {
        let (sides, dataset) = (self.sides, self.sides.dataset());
        let batch =
            |row: &Row| sides.new_batches[(row.context - sides.base.context_count) as usize];
        let was_retried = |failed: &Row| {
            let is_retry =
                |row: &Row| dataset.run(row) > dataset.run(failed) && batch(row) == batch(failed);
            self.all_rows().any(|row| dataset.ending(row).is_valid() && is_retry(row))
        };
        let without_values = self.series.first().filter(|series| series.key.metric.is_none())?;
        let stands = |row: &&Row| {
            dataset.ending(row).has_failed()
                && !dataset.ending(row).passed_later
                && !was_retried(row)
        };
        sides.rows(without_values, self.side).iter().rfind(stands).map(|row| dataset.ending(row))
    }
}
