//! The batches of runs that state none.
//!
//! Going forward in time, a batch ends where the commit changes or a test comes again. At a known
//! commit, a repeat of half of its tests or fewer is a retry. Then neighbours that share no test
//! are joined, as are the runs of two machines that each took the commit of their own hour. Runs
//! that fit both of two batches belong to the earlier, unless a long pause lies before them.

use foldhash::HashMap;

use crate::dataset::{Context, Dataset};

/// A shorter pause may be a build or a slow test within a batch.
const LONG_PAUSE: i64 = 10 * 60 * 1_000_000;

/// A run, with where its tests ran before.
#[derive(Clone, Default)]
struct Turns {
    /// How many series it has a row in.
    count: u64,
    /// Earlier runs, each with the number of series for which it was the one before.
    repeats: Vec<(u32, u64)>,
}

impl Turns {
    fn repeat(&mut self, earlier: u32, series: u64) {
        match self.repeats.iter_mut().find(|(run, _)| *run == earlier) {
            Some((_, count)) => *count += series,
            None => self.repeats.push((earlier, series)),
        }
    }
}

/// Some runs of a dataset, by their numbers, oldest first.
pub(crate) type Batch = Vec<u32>;

/// The first context of each run.
pub(crate) fn run_contexts(dataset: &Dataset) -> Vec<&Context> {
    let runs = dataset.contexts.chunk_by(|left, right| left.run_key() == right.run_key());
    runs.map(|contexts| &contexts[0]).collect()
}

/// A run's group, and its position in that.
type Position = (u32, u32);

fn positions(groups: &[Vec<u32>], run_count: usize) -> Vec<Option<Position>> {
    let mut positions = vec![None; run_count];
    for (group, runs) in (0..).zip(groups) {
        for (index, run) in (0..).zip(runs) {
            positions[*run as usize] = Some((group, index));
        }
    }
    positions
}

/// Divides each group of runs into batches, in the order in which their last runs began.
///
/// `replacing` has pairs of a run and an earlier one whose place it takes although no row shows
/// that, as when it has no result at all.
pub(crate) fn batches(
    dataset: &Dataset,
    groups: &[Vec<u32>],
    replacing: &[(u32, u32)],
) -> Vec<Vec<Batch>> {
    let contexts = run_contexts(dataset);
    let mut groups = groups.to_vec();
    groups.iter_mut().for_each(|runs| runs.sort_by_key(|run| contexts[*run as usize].time));
    let positions = positions(&groups, contexts.len());
    let needs_turns = |runs: &Vec<u32>| {
        runs.len() > 1 && runs.iter().any(|run| contexts[*run as usize].batch.is_none())
    };
    let mut turns = vec![Turns::default(); contexts.len()];
    if groups.iter().any(needs_turns) {
        each_series_in_group(dataset, &positions, |runs| {
            runs.iter().for_each(|(_, run)| turns[*run as usize].count += 1);
            for [(_, earlier), (_, run)] in runs.array_windows() {
                turns[*run as usize].repeat(*earlier, 1);
            }
        });
    }
    for (run, earlier) in replacing {
        turns[*run as usize].repeat(*earlier, u32::MAX.into());
    }
    let divider = Divider { contexts, turns, positions };
    groups.iter().map(|runs| divider.divide(runs)).collect()
}

/// For each group, the runs of its latest batches, less those whose tests all ran `count` times after them.
pub(crate) fn latest_runs(dataset: &Dataset, groups: &[Vec<Batch>], count: usize) -> Vec<Vec<u32>> {
    let latest = |batches: &Vec<Batch>| batches[batches.len().saturating_sub(count)..].concat();
    let mut groups: Vec<Vec<u32>> = groups.iter().map(latest).collect();
    if groups.iter().any(|runs| runs.len() > count) {
        let mut is_needed = vec![None; dataset.run_count()];
        each_series_in_group(dataset, &positions(&groups, dataset.run_count()), |runs| {
            for (age, (_, run)) in runs.iter().rev().enumerate() {
                *is_needed[*run as usize].get_or_insert(false) |= age < count;
            }
        });
        groups
            .iter_mut()
            .for_each(|runs| runs.retain(|run| is_needed[*run as usize] != Some(false)));
    }
    groups
}

/// Visits the runs that each series has in each group, in their order there. A test's failure or
/// skip is a turn of each of its metrics.
fn each_series_in_group(
    dataset: &Dataset,
    positions: &[Option<Position>],
    mut visit: impl FnMut(&[(Position, u32)]),
) {
    let mut runs = Vec::new();
    for test in dataset.tests().map(|test| &dataset.series[test]) {
        let without_values =
            test.first().filter(|series| series.key.metric.is_none() && test.len() > 1);
        for series in &test[usize::from(without_values.is_some())..] {
            runs.clear();
            for row in std::iter::once(series)
                .chain(without_values)
                .flat_map(|series| dataset.rows(series))
            {
                let run = dataset.run(row);
                runs.extend(positions[run as usize].map(|position| (position, run)));
            }
            runs.sort_unstable();
            runs.dedup();
            runs.chunk_by(|((left, _), _), ((right, _), _)| left == right).for_each(&mut visit);
        }
    }
}

struct Divider<'a> {
    contexts: Vec<&'a Context>,
    turns: Vec<Turns>,
    positions: Vec<Option<Position>>,
}

impl Divider<'_> {
    fn divide(&self, runs: &[u32]) -> Vec<Batch> {
        let context = |run: &u32| self.contexts[*run as usize];
        let mut batches = Vec::new();
        let mut stated = HashMap::<_, Batch>::default();
        for stretch in runs
            .chunk_by(|left, right| context(left).batch.is_none() == context(right).batch.is_none())
        {
            if context(&stretch[0]).batch.is_none() {
                batches.extend(self.infer(stretch));
                continue;
            }
            // A job that checks out two commits has not measured them together.
            for run in stretch {
                stated.entry((&context(run).batch, &context(run).commit)).or_default().push(*run);
            }
        }
        batches.extend(stated.into_values());
        batches.sort_by_key(|batch| self.positions[batch[batch.len() - 1] as usize]);
        batches
    }

    fn infer(&self, mut runs: &[u32]) -> Vec<Batch> {
        let mut parts = Vec::new();
        while !runs.is_empty() {
            parts.extend(runs.split_off(..self.length_of_first_batch(runs)));
        }
        let mut batches: Vec<Batch> = Vec::new();
        for part in parts.into_iter().rev() {
            match batches.last_mut() {
                Some(later) if later.iter().all(|run| self.repeats_within(*run, part) == 0) => {
                    later.splice(..0, part.iter().copied());
                }
                Some(later) => {
                    let (own, moved) = part.split_at(self.last_pause(part, later));
                    later.splice(..0, moved.iter().copied());
                    batches.push(own.to_vec());
                }
                None => batches.push(part.to_vec()),
            }
        }
        batches
    }

    /// Where the `earlier` runs end, and those begin that the `later` ones lack and may have begun with.
    fn last_pause(&self, earlier: &[u32], later: &[u32]) -> usize {
        let context = |run: u32| self.contexts[run as usize];
        let commit = later.iter().find_map(|run| context(*run).measured_commit());
        let repeated =
            later.iter().flat_map(|run| &self.turns[*run as usize].repeats).map(|(run, _)| *run);
        let repeated: foldhash::HashSet<u32> = repeated.collect();
        let fits = |run: &&u32| {
            !repeated.contains(run)
                && context(**run)
                    .measured_commit()
                    .is_none_or(|own| commit.is_none_or(|commit| own == commit))
        };
        let first = earlier.len() - earlier[1..].iter().rev().take_while(fits).count();
        let pause_before = |index: &usize| {
            context(*earlier.get(*index).unwrap_or(&later[0])).time
                - context(earlier[index - 1]).time
        };
        let longest = (first..=earlier.len()).max_by_key(pause_before);
        longest.filter(|index| pause_before(index) >= LONG_PAUSE).unwrap_or(earlier.len())
    }

    /// How many of a run's series ran last in one of these successive runs.
    fn repeats_within(&self, run: u32, runs: &[u32]) -> u64 {
        let position = |run: u32| self.positions[run as usize];
        let within = position(runs[0])..=position(runs[runs.len() - 1]);
        let repeats = self.turns[run as usize].repeats.iter();
        repeats
            .filter(|(earlier, _)| within.contains(&position(*earlier)))
            .map(|(_, count)| count)
            .sum()
    }

    fn length_of_first_batch(&self, runs: &[u32]) -> usize {
        let commit_of = |run: u32| self.contexts[run as usize].measured_commit();
        let mut commit = commit_of(runs[0]);
        let mut size = self.turns[runs[0] as usize].count;
        let (mut repeated, mut first_repeat) = (0, None);
        for (index, run) in runs.iter().copied().enumerate().skip(1) {
            let own = commit_of(run);
            if own.zip(commit).is_some_and(|(own, commit)| own != commit) {
                return index;
            }
            let repeats = self.repeats_within(run, &runs[..index]);
            if repeats > 0 {
                if own.is_none() || commit.is_none() {
                    return index;
                }
                repeated += repeats;
                let first = *first_repeat.get_or_insert(index);
                if 2 * repeated > size {
                    return first;
                }
            } else if first_repeat.is_none() {
                size += self.turns[run as usize].count;
            }
            commit = commit.or(own);
        }
        runs.len()
    }
}
