//! Compares a bench's cases with their previous results in the same run directory.

use std::collections::HashSet;
use std::path::Path;

use crate::judge::compare::{Comparison, Gate, Row, Verdict};
use crate::judge::mirrors::without_mirrors;
use crate::model::{PerfResult, Run};
use crate::run_dir::RunDirectory;
use crate::support::{Result, counted};

/// The lines to print, of which a first run has none.
pub(super) fn compared(dir: &Path, run_id: &str, own: Vec<PerfResult>) -> Result<Vec<String>> {
    let previous = previous_results(RunDirectory::open(dir)?.load()?.runs, run_id, &own);
    if previous.is_empty() {
        return Ok(Vec::new());
    }
    let [base, new] = [previous, own].map(|results| [Run::from_iter(results)]);
    match Gate::default().compare_runs(&base, &new) {
        Ok(comparison) => Ok(lines(comparison)),
        // The cases have other metrics now, as after a change of the clock.
        Err(error) if error.code() == "nothing_in_common" => Ok(Vec::new()),
        Err(error) => Err(error),
    }
}

/// Each case's latest valid result from this host and environment. A filter may have left it out of some runs.
fn previous_results(runs: Vec<Run>, run_id: &str, own: &[PerfResult]) -> Vec<PerfResult> {
    let setup = |run: &Run| {
        run.sessions.first().map(|session| (session.hostname.clone(), session.labels().environment))
    };
    let own_setup = runs.iter().find(|run| run.run_id == run_id).and_then(setup);
    let mut wanted: HashSet<&String> = own.iter().map(|result| &result.perf_case_name).collect();
    let mut found = Vec::new();
    for run in runs.into_iter().rev() {
        if run.run_id == run_id || setup(&run) != own_setup {
            continue;
        }
        for test in run.results.into_iter().rev() {
            if test.result.is_valid() && wanted.remove(&test.result.perf_case_name) {
                found.push(test.result);
            }
        }
    }
    found
}

fn lines(comparison: Comparison) -> Vec<String> {
    let rows = without_mirrors(comparison.rows);
    let unchanged = rows.iter().filter(|row| row.verdict == Verdict::Unchanged).count();
    let has_moved = |row: &&Row| row.verdict != Verdict::Unchanged && row.change.is_some();
    let mut lines = vec!["\nAgainst the previous run:".to_owned()];
    for row in rows.iter().filter(has_moved) {
        let [verdict, name, metric, base, new, change, ..] = row.cells();
        lines
            .push(format!("  {verdict:12} {change:>8}  {base:>10} → {new:10}  {metric} of {name}"));
    }
    let has_changes = lines.len() > 1;
    lines.push(format!("  {} within 5%.", counted(unchanged as u64, "metric")));
    if has_changes {
        lines.push("  Two runs can differ by chance. `perfscribe ab` settles that.".to_owned());
    }
    lines
}
