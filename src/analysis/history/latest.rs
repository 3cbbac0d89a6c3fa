//! Which runs are the latest. A night may be several: one for each machine or shard, and a retry of a few tests.

use std::collections::BTreeSet;

use super::series::{History, Series};

/// A run that began this long before the last is an earlier night's, in microseconds.
const ONE_NIGHT: i64 = 20 * 3_600_000_000;

impl History {
    /// For each run, whether it is of the last night, and began after all whose series have mostly run again.
    pub(super) fn latest_runs(&self) -> Vec<bool> {
        let times = || self.contexts.iter().map(|context| context.time);
        let last = times().max().unwrap_or(0);
        let recent = BTreeSet::from_iter(
            times().zip(&self.runs).filter(|(time, _)| last - time < ONE_NIGHT),
        );
        // The last run has the age 0, and one of an earlier night has none.
        let mut ages = vec![None; self.runs.last().map_or(0, |last| *last as usize + 1)];
        for (age, (_, run)) in recent.iter().rev().enumerate() {
            ages[**run as usize] = Some(age);
        }
        let ages_of = |series: &Series| {
            let runs = series.rows.iter().map(|row| self.runs[row.context as usize]);
            Vec::from_iter(runs.filter_map(|run| ages[run as usize]))
        };
        let (mut rows, mut repeated) = (vec![0_usize; recent.len()], vec![0; recent.len()]);
        for all in self.tests().into_iter().map(|test| &self.series[test]) {
            let turns =
                Vec::from_iter(all.iter().map(|series| (series.metric.is_some(), ages_of(series))));
            // A failure is a turn of all the test's series, and any value is a turn after a failure.
            let [last_turn, last_failure] = [true, false].map(|with_values| {
                let counted = turns.iter().filter(|(has_values, _)| with_values || !has_values);
                counted.flat_map(|(_, ages)| ages).min()
            });
            for (has_values, own) in &turns {
                let youngest =
                    own.iter().chain(if *has_values { last_failure } else { last_turn }).min();
                for age in own {
                    rows[*age] += 1;
                    repeated[*age] += usize::from(Some(age) != youngest);
                }
            }
        }
        let count = rows.iter().zip(repeated).take_while(|(all, again)| 2 * again <= **all).count();
        ages.iter().map(|age| age.is_some_and(|age| age < count)).collect()
    }
}
