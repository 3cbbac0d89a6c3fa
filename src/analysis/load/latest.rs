//! Which results are the latest.

use std::collections::HashSet;

use crate::run_dir::{RecordedTest, Run};

/// Two harnesses may each report on one test, as pytest-benchmark and JUnit do.
fn identity(test: &RecordedTest) -> (&str, Option<u32>, Option<&str>, Option<&str>) {
    let result = &test.result;
    (
        &result.perf_case_name,
        result.rank,
        result.device_subtype.as_deref(),
        result.framework.as_deref(),
    )
}

/// Divides rows that were appended night after night, from the end, wherever a test comes again.
pub(crate) fn into_runs(mut run: Run) -> Vec<Run> {
    if !run.is_rows {
        return vec![run];
    }
    let (mut results, mut starts, mut seen) =
        (std::mem::take(&mut run.results), Vec::new(), HashSet::new());
    for (index, test) in results.iter().enumerate().rev() {
        if !seen.insert(identity(test)) {
            starts.push(index + 1);
            seen = [identity(test)].into();
        }
    }
    let runs = Vec::from_iter(
        starts
            .into_iter()
            .chain([0])
            .map(|start| Run { results: results.split_off(start), ..run.clone() }),
    );
    runs.into_iter().rev().collect()
}

/// Where the latest run begins, with those just before it that ran other tests, as a series of commands does.
pub(crate) fn latest(runs: &[Run]) -> usize {
    let mut seen = HashSet::new();
    if runs.last().is_some_and(|last| last.results.is_empty()) {
        // Older results must not pass for those of a run that has none.
        runs.len() - 1
    } else if runs.len() > 1 {
        runs.iter()
            .rposition(|run| {
                HashSet::<_>::from_iter(run.results.iter().map(identity))
                    .into_iter()
                    .any(|test| !seen.insert(test))
            })
            .map_or(0, |at| at + 1)
    } else {
        0
    }
}
