//! The runs of one branch, in the order of their commits.

use std::collections::BTreeSet;
use std::path::PathBuf;

use super::acceptances::AcceptanceIndex;
use super::scope::{self, Scope};
use crate::dataset::decisions::Decisions;
use crate::dataset::{Context, Dataset, Purpose, Row, Series, Table};
use crate::ingest::infer::batches;
use crate::ingest::{Reading, Tables};
use crate::judge::note::{Names, Note};
use crate::model::Derived;
use crate::support::{Progress, Result, is_match};

/// The values of many runs of one branch.
#[derive(Debug, Default)]
pub struct History {
    /// As the base of a comparison, it has the new side's contexts after its own.
    pub(crate) dataset: Dataset,
    /// How many contexts are its own.
    pub(in crate::judge) context_count: u32,
    /// For each run, the number of its batch in the order of the commits.
    pub(super) batches: Vec<u32>,
    pub(super) batch_count: u32,
    /// For each context, the last batch in which its machine and environment ran.
    pub(super) last_batches_of_setups: Vec<u32>,
    /// The batch whose last run began last, which alone makes a change new.
    pub(super) latest_batch: u32,
    /// When the first of its runs began, and when the last.
    pub(super) latest_batch_began: i64,
    pub(super) latest_time: i64,
    /// When each batch began, in the order of time.
    batch_times: Vec<i64>,
    pub(in crate::judge) decisions: Decisions,
    pub(super) acceptances: AcceptanceIndex,
    pub(crate) branch: Option<String>,
    pub(crate) notes: Vec<Note>,
    /// Damage that was worked around.
    pub warnings: Vec<String>,
}

/// How much a history holds.
pub(crate) struct Extent {
    pub(crate) runs: u64,
    pub(crate) series: usize,
    /// How many machines, where each environment counts as one.
    pub(crate) setups: usize,
    /// The time of the latest run.
    pub(crate) latest: i64,
}

impl History {
    /// Takes histories, tables, and whatever [`load`](crate::load()) does.
    ///
    /// Without a `branch` it takes `main`, `master`, `trunk` or `develop`, or else the one with most runs.
    pub fn load(paths: &[PathBuf], branch: Option<&str>) -> Result<Self> {
        Self::load_with(paths, branch, &[], &Progress::default())
    }

    pub(crate) fn load_with(
        paths: &[PathBuf],
        branch: Option<&str>,
        derived: &[Derived],
        progress: &Progress,
    ) -> Result<Self> {
        let read = Tables::of(paths, &Reading::of_rows(derived, progress))?.without_errors()?;
        Self::of_tables(read, paths, branch, &|_| true)
    }

    /// Takes what was read of `paths`, whatever its errors.
    pub(crate) fn of_tables(
        read: Tables,
        paths: &[PathBuf],
        branch: Option<&str>,
        is_wanted: &dyn Fn(&Context) -> bool,
    ) -> Result<Self> {
        let Tables { tables, inferences, mut omissions, mut warnings, losses, .. } = read;
        warnings.append(&mut omissions);
        let decisions = Decisions::of(paths, &mut warnings)?;
        let mut table = Table::joined(tables);
        let mut notes: Vec<Note> = inferences.into_iter().map(Note::from).collect();
        if !losses.is_empty() {
            notes.push(Note::Unreadable { problems: Names::new(&losses, 3) });
        }
        notes.extend(scope::name_series(&mut table, &decisions, |_| true));

        let contexts: Vec<&Context> = table.contexts.iter().collect();
        let mut scope =
            Scope::choose(&contexts, (0..contexts.len() as u32).collect(), branch, &decisions)?;
        scope.order.retain(|index| is_wanted(contexts[*index as usize]));
        scope.notes.append(&mut notes);
        let dataset = Dataset::new(table, Purpose::History, &scope.order);
        Ok(Self { warnings, ..Self::new(dataset, scope, decisions) })
    }

    /// The dataset has the scope's contexts first, in its order.
    pub(in crate::judge) fn new(dataset: Dataset, scope: Scope, decisions: Decisions) -> Self {
        let context_count = scope.order.len();
        let run_count = dataset.runs[..context_count].last().map_or(0, |last| last + 1);
        let by_time = batches::batches(&dataset, &[(0..run_count).collect()], &[]).remove(0);
        let positions = crate::dataset::ranks(by_time.iter().map(|runs| runs.iter().max()));
        let mut batches = vec![0; run_count as usize];
        for (runs, position) in by_time.iter().zip(&positions) {
            runs.iter().for_each(|run| batches[*run as usize] = *position);
        }
        let runs = batches::run_contexts(&dataset);
        let time = |run: Option<&u32>| run.map_or(0, |run| runs[*run as usize].time);
        let mut batch_times: Vec<i64> = by_time.iter().map(|batch| time(batch.first())).collect();
        let latest_batch_began = batch_times.last().copied().unwrap_or(0);
        batch_times.sort_unstable();
        let latest_time = time(by_time.last().and_then(|batch| batch.last()));
        let own = &dataset.contexts[..context_count];
        let mut last_batches = foldhash::HashMap::<_, u32>::default();
        for (context, run) in own.iter().zip(&dataset.runs) {
            let last = last_batches.entry((&context.machine, &context.environment)).or_default();
            *last = batches[*run as usize].max(*last);
        }
        let last_batches_of_setups = own
            .iter()
            .map(|context| last_batches[&(&context.machine, &context.environment)])
            .collect();
        let is_name = |name: &str| dataset.subjects.has_text(name);
        Self {
            acceptances: AcceptanceIndex::new(
                &decisions,
                &dataset.contexts[..context_count],
                &is_name,
            ),
            dataset,
            context_count: context_count as u32,
            batches,
            last_batches_of_setups,
            batch_count: positions.len() as u32,
            latest_batch: positions.last().copied().unwrap_or(0),
            latest_batch_began,
            latest_time,
            batch_times,
            decisions,
            branch: scope.branch,
            notes: scope.notes,
            warnings: Vec::new(),
        }
    }

    pub(crate) fn contexts(&self) -> &[Context] {
        &self.dataset.contexts[..self.context_count as usize]
    }

    /// A series' rows of its own runs.
    pub(in crate::judge) fn rows(&self, series: &Series) -> &[Row] {
        let rows = self.dataset.rows(series);
        &rows[..rows.partition_point(|row| row.context < self.context_count)]
    }

    /// The latest row of some series, of which one has a row.
    pub(in crate::judge) fn last_row(&self, all: &[Series]) -> &Row {
        let rows = all.iter().filter_map(|series| self.rows(series).last());
        rows.max_by_key(|row| row.context).expect("a test has a row")
    }

    pub(in crate::judge) fn is_quarantined(&self, name: &str) -> bool {
        self.decisions.quarantined.iter().any(|quarantine| is_match(&quarantine.test, name))
    }

    pub(crate) fn extent(&self) -> Extent {
        let series = &self.dataset.series;
        Extent {
            runs: self.batches.len() as u64,
            series: series.iter().filter(|series| series.key.metric.is_some()).count(),
            setups: series
                .iter()
                .map(|series| series.key.setup)
                .collect::<foldhash::HashSet<_>>()
                .len(),
            latest: self.latest_time,
        }
    }

    pub(super) fn batches_since(&self, time: i64) -> u32 {
        (self.batch_times.len() - self.batch_times.partition_point(|began| *began <= time)) as u32
    }

    /// Its machines' names.
    pub(crate) fn machines(&self) -> BTreeSet<Option<&str>> {
        self.contexts().iter().map(|context| context.machine.as_deref()).collect()
    }

    pub(crate) fn note_texts(&self) -> Vec<String> {
        self.notes.iter().map(ToString::to_string).collect()
    }
}
