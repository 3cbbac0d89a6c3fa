//! What the files that pytest and its plugins write have in common.

use std::collections::HashSet;

use indexmap::IndexSet;

use crate::model::PerfResult;
use crate::support::some_of;

/// A node id without the `@group` that xdist's `--dist loadgroup` appends to it.
pub(super) fn without_group(id: &str) -> &str {
    // A path and a parameter may hold `@` too.
    let start = id.rfind(']').or(id.rfind("::")).unwrap_or(0);
    id[start..].find('@').filter(|at| start + at > 0).map_or(id, |at| &id[..start + at])
}

/// Keeps the last result of each test. pytest repeats a node id to rerun a test that failed.
pub(super) fn last_attempts(
    results: impl Iterator<Item = PerfResult>,
    warnings: &mut Vec<String>,
) -> Vec<PerfResult> {
    let (mut results, mut seen, mut rerun) = (Vec::from_iter(results), HashSet::new(), Vec::new());
    results.reverse();
    results.retain(|PerfResult { perf_case_name: name, .. }| {
        let is_last = name.is_empty() || seen.insert(name.clone());
        rerun.extend((!is_last).then(|| name.clone()));
        is_last
    });
    results.reverse();
    warnings.extend(rerun_warning(rerun.into_iter().rev()));
    results
}

pub(super) fn rerun_warning(names: impl IntoIterator<Item = String>) -> Option<String> {
    let names = Vec::from_iter(IndexSet::<_>::from_iter(names));
    (!names.is_empty()).then(|| {
        format!("only the last attempt counts of a test that was rerun ({})", some_of(&names, 3))
    })
}
