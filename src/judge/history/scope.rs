//! Which runs are a branch's history, and in what order.

use std::collections::BTreeSet;

use foldhash::{HashMap, HashSet};

use crate::dataset::decisions::{Decisions, Exclusion};
use crate::dataset::{Context, Table};
use crate::ingest::infer::branch::Branch;
use crate::ingest::infer::{commit_order, machines, namesakes};
use crate::judge::note::{Names, Note};
use crate::model::Timestamp;
use crate::support::{DAY, Result};

/// Gives every machine and test the name that its series goes by.
///
/// `of_history` is false for the runs that are only on the new side of a comparison.
pub(in crate::judge) fn name_series(
    table: &mut Table,
    decisions: &Decisions,
    of_history: impl Fn(&Context) -> bool,
) -> Vec<Note> {
    machines::name_by_cpu(table, &of_history);
    let inferences = [namesakes::by_variant(table), namesakes::by_shard(table, &of_history)];
    let mut notes: Vec<Note> = inferences.into_iter().flatten().map(Note::from).collect();
    let unknown = decisions.unknown_tests(table.subjects.iter().map(|subject| subject.name));
    if !unknown.is_empty() {
        notes.push(Note::UnknownTests { tests: Names::new(&unknown, 3) });
    }
    if !decisions.renamed.is_empty() {
        let count = table.subjects.len() as u32;
        let renamed = |number| table.subjects.renamed(number, |name| decisions.current_name(name));
        let numbers: Vec<u32> = (0..count).map(renamed).collect();
        table.edit_rows(|_, row| row.subject = numbers[row.subject as usize]);
    }
    notes
}

#[derive(Default)]
pub(in crate::judge) struct Scope {
    /// The indices of its contexts, in the order of their commits.
    pub(in crate::judge) order: Vec<u32>,
    /// `None` stands for the runs that name no branch.
    pub(in crate::judge) branch: Option<String>,
    pub(in crate::judge) notes: Vec<Note>,
}

impl Scope {
    /// Of the `candidates`, the contexts of the `wanted` branch or else of the main one.
    pub(in crate::judge) fn choose(
        contexts: &[&Context],
        candidates: Vec<u32>,
        wanted: Option<&str>,
        decisions: &Decisions,
    ) -> Result<Self> {
        let all: Vec<&Context> = candidates.iter().map(|index| contexts[*index as usize]).collect();
        let branch = Branch::choose(&all, wanted)?;
        let notes = branch.notes.iter().cloned().map(Note::from).collect();
        let mut scope = Self { order: candidates, branch: branch.name.clone(), notes };
        scope.apply_exclusions(contexts, decisions);
        scope.order.retain(|index| branch.has(contexts[*index as usize]));
        scope.leave_out_experiments(contexts);
        scope
            .notes
            .extend(commit_order::sort(contexts, &mut scope.order).into_iter().map(Note::from));

        let last = scope
            .order
            .iter()
            .map(|index| contexts[*index as usize])
            .max_by_key(|context| context.time);
        if let Some(last) = last.filter(|last| last.time > Timestamp::now().unix_micros() + DAY) {
            scope.notes.push(Note::RunFromFuture { run_id: last.run_id.clone(), time: last.time });
        }
        Ok(scope)
    }

    fn apply_exclusions(&mut self, contexts: &[&Context], decisions: &Decisions) {
        let mut by_run = HashMap::<&str, Vec<usize>>::default();
        for (index, exclusion) in decisions.excluded.iter().enumerate() {
            by_run.entry(&exclusion.run).or_default().push(index);
        }
        let mut is_used = vec![false; decisions.excluded.len()];
        self.order.retain(|index| {
            let context = contexts[*index as usize];
            let own = by_run.get(&*context.run_id).into_iter().flatten();
            let matching: Vec<_> =
                own.filter(|index| excludes(&decisions.excluded[**index], context)).collect();
            matching.iter().for_each(|index| is_used[**index] = true);
            matching.is_empty()
        });
        let runs = |wanted: bool| {
            let exclusions =
                decisions.excluded.iter().zip(&is_used).filter(|(_, is_used)| **is_used == wanted);
            let ids: Vec<&String> = exclusions.map(|(exclusion, _)| &exclusion.run).collect();
            (!ids.is_empty()).then(|| Names::new(&ids, 3))
        };
        self.notes.extend(runs(true).map(|runs| Note::Excluded { runs }));
        self.notes.extend(runs(false).map(|runs| Note::UnknownExclusions { runs }));

        let mut unknown: BTreeSet<&String> =
            decisions.accepted.iter().filter_map(|accepted| accepted.at.as_ref()).collect();
        for index in &self.order {
            unknown.remove(&contexts[*index as usize].run_id);
        }
        if !unknown.is_empty() {
            self.notes
                .push(Note::UnknownAcceptances { runs: Names::new(&Vec::from_iter(unknown), 3) });
        }
    }

    /// A dirty checkout is not its commit. Where that was measured as it is, the other run says
    /// nothing of the branch. Elsewhere it stays, since some builds always change a tracked file.
    fn leave_out_experiments(&mut self, contexts: &[&Context]) {
        let key = |context: &'_ Context| {
            (
                context.commit.clone(),
                context.machine.clone(),
                context.environment.clone(),
                context.shard.clone(),
            )
        };
        let all = self.order.iter().map(|index| contexts[*index as usize]);
        if !all.clone().any(Context::is_dirty) {
            return;
        }
        let clean: HashSet<_> =
            all.filter(|context| context.measured_commit().is_some()).map(key).collect();
        let mut left_out = indexmap::IndexSet::new();
        self.order.retain(|index| {
            let context = contexts[*index as usize];
            let is_experiment = context.is_dirty() && clean.contains(&key(context));
            if is_experiment {
                left_out.insert(&context.run_id);
            }
            !is_experiment
        });
        if !left_out.is_empty() {
            self.notes
                .push(Note::DirtyRunsLeftOut { runs: Names::new(&Vec::from_iter(left_out), 3) });
        }
    }
}

fn excludes(exclusion: &Exclusion, context: &Context) -> bool {
    let is_on_machine = exclusion.machine.is_none() || exclusion.machine == context.machine;
    is_on_machine && context.is_named(&exclusion.run, exclusion.on)
}
