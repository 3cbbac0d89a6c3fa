//! Made-up series as tables, which are quicker to write than run directories.

use std::path::{Path, PathBuf};

use crate::judge::compare::Gate;
use crate::judge::history::{Findings, History};
use crate::model::Timestamp;
use crate::support::DAY;

const HEADER: &str = "run_id,time,commit,machine,name,metric,unit,better,value\n";

/// One test's latency on one machine, in the night in which the commit of that number ran.
pub(super) fn row(night: usize, machine: &str, test: &str, value: f64) -> String {
    let time = Timestamp::from_unix_micros((20_000 + night as i64) * DAY);
    format!("{machine}-{night},{time},c{night},{machine},{test},latency,ms,lower,{value}\n")
}

/// The rows of one test from the night `first` on.
pub(super) fn series(first: usize, values: &[f64]) -> String {
    (first..).zip(values).map(|(night, value)| row(night, "H100", "test", *value)).collect()
}

/// Takes stretches of a level and a number of runs, and a factor for each run.
pub(super) fn levels(stretches: &[(f64, usize)], noise: &[f64]) -> Vec<f64> {
    let flat = stretches.iter().flat_map(|(level, runs)| vec![*level; *runs]);
    flat.zip(noise.iter().cycle()).map(|(level, factor)| level * factor).collect()
}

pub(super) fn write(folder: &Path, name: &str, rows: &str) -> Vec<PathBuf> {
    let path = folder.join(name).with_extension("csv");
    std::fs::write(&path, format!("{HEADER}{rows}")).unwrap();
    vec![path]
}

pub(super) fn findings(paths: &[PathBuf]) -> Findings {
    History::load(paths, None).unwrap().changes(&Gate::default())
}
