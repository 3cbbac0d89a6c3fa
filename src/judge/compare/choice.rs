//! Reads the paths of a comparison, and chooses the runs of each side. docs/reference/runs.md states the rules.

use std::path::PathBuf;

use foldhash::{HashMap, HashSet};
use indexmap::IndexSet;

use super::rounds;
use super::runs_used::RunsUsed;
use super::sides::Sides;
use crate::dataset::decisions::Decisions;
use crate::dataset::{Context, Dataset, Labels, Purpose, Table};
use crate::ingest::infer::batches::{self, Batch};
use crate::ingest::infer::{Inference, times};
use crate::ingest::{Keep, Reading, SampleLists, Source, SourceKind, Tables, add_run, given_paths};
use crate::judge::gate::Gate;
use crate::judge::history::History;
use crate::judge::history::scope::{self, Scope};
use crate::judge::note::Note;
use crate::judge::remark::date;
use crate::model::{Deferred, Run, Side};
use crate::support::{DAY, Error, Progress, Result, counted, short_commit};

impl Sides {
    pub(crate) fn load(base: &[PathBuf], new: &[PathBuf], gate: &Gate) -> Result<Self> {
        Self::read(base, new, gate, Keep::Samples).map(|(sides, _)| sides)
    }

    /// Also returns the whole tests that the rows' details refer to.
    pub(super) fn read(
        base: &[PathBuf],
        new: &[PathBuf],
        gate: &Gate,
        keep: Keep,
    ) -> Result<(Self, Vec<Deferred>)> {
        let progress = Progress::default();
        let labels = Labels { shard: gate.shard.clone(), ..Labels::NONE };
        let reading = Reading {
            keep,
            labels: &labels,
            has_several_new_runs: gate.new_runs.is_some(),
            ..Reading::of_rows(&gate.derived, &progress)
        };
        let read = Tables::read(&given_paths(base, new), &reading)?.without_losses()?;
        let Tables { tables, sources, inferences, omissions, mut warnings, samples, tests, .. } =
            read;
        let decisions = Decisions::of(base, &mut warnings)?;
        let mut table = Table::joined(tables);
        let mut notes: Vec<Note> =
            omissions.into_iter().map(|cause| Note::NotDerived { cause }).collect();
        notes.extend(inferences.into_iter().map(Note::from));
        notes.extend(scope::name_series(&mut table, &decisions, |context| {
            sources[context.unstored.source as usize].is_base
        }));

        let dataset = by_time(table);
        let mut sides = match rounds::wanted_source(&dataset, &sources, gate) {
            Some(source) => rounds::of_source(dataset, &sources, source, gate)?,
            None => {
                Chooser { dataset, sources: &sources, gate }.choose(decisions, !base.is_empty())?
            }
        };
        sides.notes.splice(..0, notes);
        Ok((Self { sources, samples, warnings, ..sides }, tests))
    }

    /// Takes the runs as they are given.
    pub(super) fn of_runs(base: &[Run], new: &[Run], gate: &Gate) -> Result<Self> {
        let (mut table, mut samples) = (Table::default(), SampleLists::default());
        let deriver = crate::ingest::Deriver::new(&gate.derived);
        for (time, run) in (0..).zip(base.iter().chain(new)) {
            let mut run = std::borrow::Cow::Borrowed(run);
            if !gate.derived.is_empty() {
                run.to_mut().results.iter_mut().for_each(|test| deriver.add_to(&mut test.result));
            }
            add_run(&mut table, &mut samples, &run, time)?;
        }
        let is_base = |context: &Context| context.time < base.len() as i64;
        let mut notes: Vec<Note> =
            deriver.notes().into_iter().map(|cause| Note::NotDerived { cause }).collect();
        notes.extend(scope::name_series(&mut table, &Decisions::default(), is_base));
        let dataset = by_time(table);
        let count = dataset.contexts.partition_point(is_base);
        let new_batches = dataset.runs[count..].to_vec();
        let scope = Scope { order: (0..count as u32).collect(), branch: None, notes };
        let ids = |runs: &[Run]| runs.iter().map(|run| run.run_id.clone()).collect();
        let used = RunsUsed { base: ids(base), new: ids(new), ..RunsUsed::default() };
        Ok(Self {
            samples,
            used,
            ..Self::new(History::new(dataset, scope, Decisions::default()), new_batches)
        })
    }
}

pub(super) fn by_time(table: Table) -> Dataset {
    let mut order: Vec<u32> = (0..table.contexts.len() as u32).collect();
    order.sort_by_key(|index| {
        let context = &table.contexts[*index as usize];
        // A table may have only dates, and then the run 9 comes before the run 10.
        let of_file = context.run_id.contains('.').then_some(context.unstored.source);
        (context.time, of_file, context.run_id.len(), context.run_key())
    });
    Dataset::new(table, Purpose::Comparison, &order)
}

/// Holds all runs in the order of time. They go by their numbers in that order.
struct Chooser<'a> {
    dataset: Dataset,
    sources: &'a [Source],
    gate: &'a Gate,
}

impl Chooser<'_> {
    fn source(&self, context: &Context) -> &Source {
        &self.sources[context.unstored.source as usize]
    }

    fn id<'c>(&'c self, context: &'c Context) -> &'c str {
        self.source(context).shown_id().unwrap_or(&context.run_id)
    }

    fn choose(mut self, decisions: Decisions, has_base: bool) -> Result<Sides> {
        let runs = batches::run_contexts(&self.dataset);
        let paired: HashSet<u32> = runs
            .iter()
            .filter(|run| run.unstored.round.is_some())
            .map(|run| run.unstored.source)
            .collect();
        let (left_out, others): (Vec<u32>, Vec<u32>) = (0..runs.len() as u32)
            .partition(|run| paired.contains(&runs[*run as usize].unstored.source));
        let ids = |numbers: &[u32]| -> Vec<String> {
            numbers.iter().map(|run| self.id(runs[*run as usize]).to_owned()).collect()
        };
        let mut used = RunsUsed { left_out: ids(&left_out), ..RunsUsed::default() };
        used.left_out.dedup();
        let mut notes = Vec::new();
        if !left_out.is_empty() {
            notes.push(Note::PairedRunsLeftOut { runs: used.left_out.clone() });
        }

        let new = self.new_runs(&runs, &others, &mut notes)?;
        let mut scope = self.base_scope(&runs, &others, &new, &decisions)?;
        let in_base: IndexSet<u32> =
            scope.order.iter().map(|context| self.dataset.runs[*context as usize]).collect();
        let unused =
            others.iter().copied().filter(|run| !new.contains_key(run) && !in_base.contains(run));
        let (of_base, earlier): (Vec<u32>, Vec<u32>) =
            unused.partition(|run| self.source(runs[*run as usize]).is_base);
        if !earlier.is_empty() && self.gate.new_run.is_none() {
            notes.push(Note::EarlierRunsLeftOut { runs: ids(&earlier) });
        }
        let mut new_runs: Vec<u32> = new.keys().copied().collect();
        new_runs.sort_unstable();
        used.new = ids(&new_runs);
        used.base = ids(&Vec::from_iter(in_base));
        used.left_out.extend(ids(&of_base).into_iter().chain(ids(&earlier)));
        let is_own_base = has_base && used.base.is_empty();
        if is_own_base {
            notes.push(Note::ComparedWithItself);
            used.base.clone_from(&used.new);
        }

        let mut order = scope.order.clone();
        let mut new_batches = Vec::new();
        for (context, run) in (0..).zip(&self.dataset.runs) {
            if let Some(batch) = new.get(run) {
                order.push(context);
                new_batches.push(*batch);
            }
        }
        scope.notes.append(&mut notes);
        self.dataset.arrange(&order);
        let dataset = std::mem::take(&mut self.dataset);
        let sides = Sides::new(History::new(dataset, scope, decisions), new_batches);
        used.base_commits = describe_commits(&sides.base);
        Ok(Sides { blank_files: self.blank_files(&sides), used, is_own_base, ..sides })
    }

    /// The runs of the new side, each with a number for its batch.
    fn new_runs(
        &self,
        runs: &[&Context],
        candidates: &[u32],
        notes: &mut Vec<Note>,
    ) -> Result<HashMap<u32, u32>> {
        let source = |run: &u32| self.source(runs[*run as usize]);
        let on_new_path = candidates.iter().copied().filter(|run| source(run).is_new);
        if let Some(id) = &self.gate.new_run {
            let is_named = |run: &u32| {
                let context = runs[*run as usize];
                [&*context.run_id, &source(run).run.run_id, self.id(context)].contains(&id.as_str())
            };
            let named: HashMap<u32, u32> =
                on_new_path.filter(is_named).map(|run| (run, 0)).collect();
            if named.is_empty() {
                let message =
                    format!("the new side has no run {id:?}; `perfscribe show` lists its runs");
                return Err(Error::refusal("unknown_run", message));
            }
            return Ok(named);
        }

        let mut paths = indexmap::IndexMap::<usize, Vec<u32>>::new();
        on_new_path.for_each(|run| paths.entry(source(&run).given).or_default().push(run));
        let paths: Vec<Vec<u32>> = paths.into_values().collect();
        let replacing: Vec<(u32, u32)> =
            paths.iter().flat_map(|path| self.replacing(runs, path)).collect();
        let batches = batches::batches(&self.dataset, &paths, &replacing);
        let latest = batches::latest_runs(&self.dataset, &batches, self.gate.new_runs.unwrap_or(1));
        if self.gate.new_runs.is_none() {
            for own in &batches {
                self.check_order(runs, own)?;
                notes.extend(own.last().and_then(|batch| note_on_batch(runs, batch)));
            }
        }
        let chosen: HashSet<u32> = latest.into_iter().flatten().collect();
        let numbered = (0..)
            .zip(batches.iter().flatten())
            .flat_map(|(number, batch)| batch.iter().map(move |run| (*run, number)));
        Ok(numbered.filter(|(run, _)| chosen.contains(run)).collect())
    }

    /// Older results must not pass for those of a run that has none. Gives such runs of one path,
    /// each with the run that it comes in the place of.
    fn replacing(&self, runs: &[&Context], path: &[u32]) -> Vec<(u32, u32)> {
        let source = |run: u32| self.source(runs[run as usize]);
        let mut pairs = Vec::new();
        let mut last_of_label = HashMap::default();
        for run in path.iter().copied().filter(|run| source(*run).kind == SourceKind::File) {
            let earlier = last_of_label.insert(&source(run).label, run);
            pairs.extend(
                earlier
                    .filter(|earlier| source(run).is_empty || source(*earlier).is_empty)
                    .map(|earlier| (run, earlier)),
            );
        }
        if let [.., earlier, last] = path
            && source(*last).is_empty
            && source(*last).kind != SourceKind::File
        {
            pairs.push((*last, *earlier));
        }
        pairs
    }

    /// Refuses to take some files for the latest of a path if nothing says that they are.
    fn check_order(&self, runs: &[&Context], batches: &[Batch]) -> Result<()> {
        let [.., earlier, latest] = batches else { return Ok(()) };
        let [earlier, latest] =
            [earlier[earlier.len() - 1], latest[0]].map(|run| runs[run as usize]);
        if times::is_order_known(self.source(earlier), self.source(latest)) {
            return Ok(());
        }
        let (earlier, latest) = (self.id(earlier), self.id(latest));
        let message = format!(
            "nothing says whether {earlier} or {latest} is the later run; name the new file itself"
        );
        Err(Error::refusal("order_of_files_unknown", message))
    }

    fn base_scope(
        &self,
        runs: &[&Context],
        candidates: &[u32],
        new: &HashMap<u32, u32>,
        decisions: &Decisions,
    ) -> Result<Scope> {
        // A history may have the new run already.
        let of_new: HashSet<_> =
            new.keys().map(|run| (&runs[*run as usize].run_id, runs[*run as usize].time)).collect();
        let new_has_table =
            new.keys().any(|run| self.source(runs[*run as usize]).kind == SourceKind::Table);
        let is_base = |run: &u32| {
            let context = runs[*run as usize];
            let source = self.source(context);
            let may_be_copy = new_has_table || source.kind == SourceKind::Table;
            source.is_base
                && !new.contains_key(run)
                && !(may_be_copy && of_new.contains(&(&context.run_id, context.time)))
        };
        let base: HashSet<u32> = candidates.iter().copied().filter(is_base).collect();
        let run_of = |context: &u32| self.dataset.runs[*context as usize];
        let contexts: Vec<&Context> = self.dataset.contexts.iter().collect();
        let candidates =
            (0..contexts.len() as u32).filter(|context| base.contains(&run_of(context))).collect();
        let mut scope =
            Scope::choose(&contexts, candidates, self.gate.branch.as_deref(), decisions)?;
        if let Some(count) = self.gate.base_runs {
            let runs: IndexSet<u32> = scope.order.iter().map(run_of).collect();
            let batches = batches::batches(&self.dataset, &[runs.into_iter().collect()], &[]);
            let latest: HashSet<u32> = batches::latest_runs(&self.dataset, &batches, count)
                .into_iter()
                .flatten()
                .collect();
            scope.order.retain(|context| latest.contains(&run_of(context)));
        }
        Ok(scope)
    }

    fn blank_files(&self, sides: &Sides) -> Vec<String> {
        let files = |side| {
            sides
                .contexts(side)
                .iter()
                .map(|context| self.source(context))
                .filter(|source| source.kind == SourceKind::File)
        };
        let filled: HashSet<&String> = files(Side::Base)
            .filter(|source| !source.is_empty)
            .map(|source| &source.label)
            .collect();
        let blank = files(Side::New)
            .filter(|source| source.place.is_blank && filled.contains(&source.label));
        blank.map(|source| source.run.run_id.clone()).collect()
    }
}

/// Says where runs that state no batch were taken for one, although they may not be.
fn note_on_batch(runs: &[&Context], batch: &Batch) -> Option<Note> {
    let [first, last] = [batch[0], batch[batch.len() - 1]].map(|run| runs[run as usize]);
    let commits: IndexSet<&String> =
        batch.iter().filter_map(|run| runs[*run as usize].commit.as_ref()).collect();
    if commits.len() > 1 {
        let commits = commits.into_iter().map(|commit| short_commit(commit, 7)).collect();
        return Some(Inference::BatchOfSeveralCommits { commits }.into());
    }
    let is_in_doubt =
        first.batch.is_none() && commits.is_empty() && last.time - first.time >= DAY / 2;
    let [first, last] = [first, last].map(|run| date(run.time).to_string());
    is_in_doubt.then(|| Inference::BatchOfSeveralDays { first, last }.into())
}

/// Such as "22 commits of main, 2026-03-03 to 2026-03-24".
fn describe_commits(base: &History) -> Option<String> {
    let contexts = base.contexts();
    let commits: HashSet<&String> =
        contexts.iter().filter_map(|context| context.commit.as_ref()).collect();
    let [first, last] = [contexts.first()?, contexts.last()?]
        .map(|context| date(context.believable_commit_time().unwrap_or(context.time)));
    let branch = base.branch.as_ref().map_or(String::new(), |branch| format!(" of {branch}"));
    let days = if first == last { format!("on {first}") } else { format!("{first} to {last}") };
    (commits.len() > 1)
        .then(|| format!("{}{branch}, {days}", counted(commits.len() as u64, "commit")))
}
