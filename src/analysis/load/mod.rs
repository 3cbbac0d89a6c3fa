//! Loads run directories and RABBIT files, whoever wrote them, and converts between formats.

mod any;
mod convert;
pub(crate) mod digest;
mod gather;
mod latest;
mod samples;
pub(crate) mod sources;
mod tests_of_rows;

use std::path::{Path, PathBuf};

pub(crate) use any::{imports_below, load_any};
pub(crate) use convert::convert_in_place;
pub use convert::{Conversion, convert};
pub(crate) use latest::{into_runs, latest};

use self::gather::Gathered;
pub(crate) use self::gather::own_rows;
use crate::formats::rabbit::View;
use crate::formats::rabbit::read::{Identity, Table};
use crate::run_dir::{Contents, RunDirectory};
use crate::support::Result;

/// Loads a run directory, a directory of RABBIT files without a journal, one RABBIT file, the files
/// of the harnesses that `perfscribe import` reads, or a directory that holds several of these.
///
/// Rows that no journal holds come as one more run, which has the path's last part for its id.
/// Columns that RABBIT does not know are in each record's `extra`.
///
/// ```
/// let contents = perfscribe::load("tests/fixtures/journal-v1/perf_script_test_results.csv")?;
/// let first = &contents.runs[0].results[0].result;
/// println!("{}: {:?}", first.perf_case_name, first.metrics[0].value);
/// assert!(contents.errors.is_empty());
/// # Ok::<(), perfscribe::Error>(())
/// ```
pub fn load(path: impl AsRef<Path>) -> Result<Contents> {
    load_any(path.as_ref(), None)
}

fn load_runs(path: &Path, run_id: Option<&str>) -> Result<Contents> {
    let mut contents = match RunDirectory::open(path) {
        Ok(dir) => dir.load_runs(run_id)?,
        Err(_) => Contents::default(),
    };
    let own_id = sources::last_part(path);
    let wants_rows = run_id.is_none_or(|wanted| wanted == own_id) || !path.join("journal").is_dir();
    if wants_rows && !holds_nothing_else(path, &contents)? {
        let mut gathered = Gathered::of(path)?;
        contents.warnings.append(&mut gathered.problems.warnings);
        contents.errors.append(&mut gathered.problems.errors);
        let run = gathered.into_run(own_id)?;
        let is_empty = run.results.is_empty()
            && run.sessions.is_empty()
            && run.unassigned_gpu_usage.is_empty();
        if !is_empty && run_id.is_none_or(|wanted| wanted == run.run_id) {
            contents.runs.insert(0, run);
        }
    }
    Ok(contents)
}

/// Whether a directory's RABBIT files need not be read, which takes several times as long as its journals.
fn holds_nothing_else(path: &Path, journaled: &Contents) -> Result<bool> {
    let is_intact = RunDirectory::open(path)
        .is_ok_and(|dir| journaled.warnings.is_empty() && dir.has_only_own_rows());
    let has_session = journaled.runs.iter().any(|run| !run.sessions.is_empty());
    let is_ours = |(path, file): &(PathBuf, Identity)| {
        path.ends_with(file.file_name())
            && (file.view().is_some() || (file.table == Table::Sessions && has_session))
    };
    // Rows outlive a journal that somebody has deleted.
    let has_orphans = || {
        let results = journaled
            .runs
            .iter()
            .flat_map(|run| &run.results)
            .filter(|test| test.result.belongs_in_views())
            .count();
        let (rows, mut row) = (
            csv::Reader::from_path(path.join(View::ResultsCsv.file_name())),
            csv::ByteRecord::new(),
        );
        rows.map_or(true, |mut rows| {
            (0..=results).all(|_| rows.read_byte_record(&mut row).unwrap_or(true))
        })
    };
    Ok(is_intact && sources::by_name(path)?.iter().all(is_ours) && !has_orphans())
}
