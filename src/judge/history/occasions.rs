//! The axis on which the changes of different series are matched.
//!
//! An occasion is one commit in one batch. Gap `n` lies between the occasions `n - 1` and `n`.

use std::ops::RangeInclusive;

use super::branch_runs::History;
use crate::dataset::Context;
use crate::judge::stats::together::Gaps;

pub(super) struct Occasions<'a> {
    contexts: &'a [Context],
    of_contexts: Vec<u32>,
    /// For each occasion, the index of its first context.
    first_contexts: Vec<u32>,
    /// For each occasion, all occasions of its commit.
    of_same_commit: Vec<RangeInclusive<u32>>,
    /// For each context, a number that those of one machine share.
    pub(super) machines: Vec<u32>,
}

impl<'a> Occasions<'a> {
    pub(super) fn of(history: &'a History) -> Self {
        let contexts = history.contexts();
        let key = |index: usize| {
            (&contexts[index].commit, history.batches[history.dataset.runs[index] as usize])
        };
        let mut first_contexts = Vec::new();
        let mut of_contexts = Vec::with_capacity(contexts.len());
        for index in 0..contexts.len() {
            if index == 0 || key(index) != key(index - 1) {
                first_contexts.push(index as u32);
            }
            of_contexts.push(first_contexts.len() as u32 - 1);
        }
        let commit = |context: &u32| &contexts[*context as usize].commit;
        let mut of_same_commit = Vec::new();
        for own in first_contexts
            .chunk_by(|left, right| commit(left).is_some() && commit(left) == commit(right))
        {
            let first = of_same_commit.len() as u32;
            of_same_commit
                .extend(std::iter::repeat_n(first..=first + own.len() as u32 - 1, own.len()));
        }
        let mut names = indexmap::IndexSet::new();
        let machines =
            contexts.iter().map(|context| names.insert_full(&context.machine).0 as u32).collect();
        Self { contexts, of_contexts, first_contexts, of_same_commit, machines }
    }

    pub(super) fn of_context(&self, context: u32) -> u32 {
        self.of_contexts[context as usize]
    }

    /// Where a change lies that came between two contexts. Between two commits, it lies in the code.
    pub(super) fn gaps(&self, before: u32, after: u32) -> Gaps {
        let [before, after] = [before, after].map(|context| self.of_context(context));
        let [of_before, of_after] =
            [before, after].map(|occasion| &self.of_same_commit[occasion as usize]);
        if of_before == of_after {
            (before + 1).min(after)..=after
        } else {
            of_before.end() + 1..=*of_after.start()
        }
    }

    /// A context of the last occasion before some gaps, and one of the first after them.
    pub(super) fn around(&self, gaps: &Gaps) -> [&'a Context; 2] {
        let ends = [gaps.start().saturating_sub(1), *gaps.end()];
        ends.map(|occasion| &self.contexts[self.first_contexts[occasion as usize] as usize])
    }
}
