//! Which results are the latest.

use std::collections::HashSet;

use crate::store::{RecordedTest, Run};

fn identity(test: &RecordedTest) -> (String, Option<u32>, Option<String>) {
    (test.result.perf_case_name.clone(), test.result.rank, test.result.device_subtype.clone())
}

/// Divides rows that were appended night after night, so that no run has a test twice.
///
/// The last run has each test's last row.
pub(crate) fn into_runs(mut run: Run) -> Vec<Run> {
    if !run.is_rows {
        return vec![run];
    }
    let (results, mut runs, mut seen) =
        (std::mem::take(&mut run.results), Vec::new(), std::collections::HashMap::new());
    for test in results.into_iter().rev() {
        let age: usize = *seen.entry(identity(&test)).and_modify(|age| *age += 1).or_default();
        if age == runs.len() {
            runs.push(run.clone());
        }
        runs[age].results.push(test);
    }
    runs.iter_mut().for_each(|run| run.results.reverse());
    runs.into_iter().rev().collect()
}

/// Where the latest run begins, with those just before it that ran other tests, as a series of commands does.
pub(crate) fn latest(runs: &[Run]) -> usize {
    let mut seen = HashSet::new();
    let repeats = |run: &Run| {
        HashSet::<_>::from_iter(run.results.iter().map(identity))
            .into_iter()
            .any(|test| !seen.insert(test))
    };
    if runs.len() > 1 { runs.iter().rposition(repeats).map_or(0, |at| at + 1) } else { 0 }
}
