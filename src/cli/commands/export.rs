//! `perfscribe export`.

use std::path::{Path, PathBuf};

use tempfile::TempDir;

use super::export_to::{self, Junit, Target};
use crate::cli::console::{counted, printable, printable_path};
use crate::cli::options::format_parser;
use crate::cli::{UNUSABLE, console};
use crate::formats::rabbit::Format;
use crate::formats::rabbit::read::Table;
use crate::ingest::{Conversion, convert, convert_in_place, find};
use crate::run_dir::{RepairReport, RunDirectory};
use crate::support::{Error, IoContext, Result};

/// Repair a run directory's RABBIT files, merge directories, or convert to another format
///
/// Without -o, a directory with a journal is made whole and complete from it: tests whose recorder
/// died are recorded as failed, and rows that other programs wrote are kept. Files without a
/// journal get their other format beside them.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  perfscribe export perf-results
  perfscribe export node-1 node-2 -o merged
  perfscribe export perf_script_test_results.csv -o metrics.yaml
  perfscribe export perf-results --to junit -o junit.xml
  perfscribe export perf-history --to parquet -o values.parquet")]
pub(crate) struct Arguments {
    /// Run directories, directories of RABBIT files, or RABBIT files
    #[arg(required = true, value_name = "PATH")]
    sources: Vec<PathBuf>,
    /// The format to write
    #[arg(long, value_enum, default_value_t)]
    to: Target,
    /// Gather the results in this directory, or in this one .csv, .yml or .yaml file [default: each in place; for
    /// other tools, standard output]
    #[arg(short, long, value_name = "PATH")]
    output: Option<PathBuf>,
    /// The RABBIT formats for rows that no journal holds
    #[arg(long, value_delimiter = ',', default_value = "csv,yaml", value_parser = format_parser())]
    format: Vec<Format>,
    #[command(flatten)]
    junit: Junit,
}

/// What was done to one directory or file.
#[derive(Default)]
struct Outcome {
    changes: Vec<String>,
    warnings: Vec<String>,
    errors: Vec<String>,
    /// Part of a journal could not be read.
    has_unread: bool,
}

pub(crate) fn run(Arguments { sources, to, output, format, junit }: &Arguments) -> Result<u8> {
    if !junit.base.is_empty() && *to != Target::Junit {
        return Err(Error::usage("--base is for --to junit"));
    } else if matches!(to, Target::Csv | Target::Parquet) {
        return super::export_table::run(sources, *to == Target::Parquet, output.as_deref());
    } else if *to != Target::Rabbit {
        return export_to::run(sources, *to, output.as_deref(), junit);
    }
    let mut is_complete = true;
    let Some(target) = output else {
        for source in sources {
            let mut outcome = Outcome::default();
            match RunDirectory::open(source) {
                Ok(dir) => outcome.add_repair(dir.repair()?),
                Err(_) => outcome.add_conversion(convert_in_place(source, format)?),
            }
            is_complete &= outcome.print(source)?;
        }
        return Ok(if is_complete { 0 } else { UNUSABLE });
    };
    let extension = target.extension().and_then(|extension| extension.to_str());
    let outcome = match extension.and_then(Format::of_extension) {
        Some(format) if !target.is_dir() => into_one_file(sources, target, format)?,
        _ => {
            export_to::refuse_file_name(target)?;
            gather(sources, target, format)?
        }
    };
    Ok(if outcome.print(target)? { 0 } else { UNUSABLE })
}

fn gather(sources: &[PathBuf], target: &Path, formats: &[Format]) -> Result<Outcome> {
    // A path that is wrong must not leave half of a merge.
    sources.iter().try_for_each(|source| source.metadata().cannot("read", source).map(drop))?;
    let mut outcome = Outcome::default();
    let journaled = Vec::from_iter(sources.iter().flat_map(RunDirectory::open));
    let merged =
        (!journaled.is_empty()).then(|| RunDirectory::merge(&journaled, target)).transpose()?;
    let has_crashes = merged.as_ref().is_some_and(|report| !report.crashed_tests.is_empty());
    merged.into_iter().for_each(|report| outcome.add_repair(report));
    for source in sources {
        outcome.add_conversion(convert(source, target, formats)?);
    }
    // In a copy of a live directory, the rows that came just now may show that a test ended after all.
    if has_crashes {
        outcome.changes.extend(RunDirectory::open(target)?.repair()?.changes);
    }
    Ok(outcome)
}

/// Gathers into a temporary directory beside the target, and keeps the file that suits it best.
fn into_one_file(sources: &[PathBuf], target: &Path, format: Format) -> Result<Outcome> {
    let beside = target.parent().filter(|dir| *dir != Path::new("")).unwrap_or(Path::new("."));
    std::fs::create_dir_all(beside).cannot("create", beside)?;
    let scratch = TempDir::with_prefix_in(".perfscribe-export-", beside).cannot("write", target)?;
    let mut outcome = gather(sources, scratch.path(), &[format])?;
    let mut files = find::by_name(scratch.path())?;
    files.retain(|(_, file)| file.format == format);
    let wanted = Table::of_file_name(target).map(|named| named.table);
    let order = [wanted.unwrap_or(Table::Results), Table::Results, Table::Metrics, Table::Samples];
    let rank = |table| order.iter().position(|other| *other == table).unwrap_or(order.len());
    files.sort_by_key(|(_, file)| rank(file.table));
    let best = files.first().filter(|(_, file)| wanted.is_none_or(|table| table == file.table));
    let Some((kept, file)) = best else {
        let reason = "the sources hold no rows for such a file; nothing was written";
        return Err(Error::unusable(target, reason));
    };
    if outcome.errors.is_empty() || !target.exists() {
        std::fs::rename(kept, target).cannot("write", target)?;
        outcome.changes = vec![format!("written as {}", file.file_name())];
    } else {
        outcome.changes = vec!["left as it was".to_owned()];
    }
    let lost = |name| format!("one file cannot carry {name} as well; give -o a directory");
    outcome.warnings.extend(files[1..].iter().map(|(_, file)| lost(file.file_name())));
    Ok(outcome)
}

impl Outcome {
    fn add_repair(&mut self, report: RepairReport) {
        let crashed = |name| format!("{name}: its recorder died; recorded as failed");
        self.changes.extend(report.crashed_tests.iter().map(crashed).chain(report.changes));
        self.warnings.extend(report.warnings);
        self.errors.extend(report.refusals);
        self.has_unread |= report.has_unread;
    }

    fn add_conversion(&mut self, conversion: Conversion) {
        for (path, count) in conversion.written {
            let records = counted(count, "record");
            self.changes.push(format!("{}: {records} added", find::last_part(&path)));
        }
        self.warnings.extend(conversion.warnings);
        self.errors.extend(conversion.errors);
    }

    /// Prints what was done, and says whether every file took its rows.
    fn print(self, path: &Path) -> Result<bool> {
        console::warn(self.warnings);
        let lines =
            String::from_iter(self.changes.iter().map(|line| format!("  {}\n", printable(line))));
        let status = match (self.errors.is_empty(), lines.is_empty()) {
            (false, _) => "some RABBIT files lack results",
            _ if self.has_unread => "the RABBIT files have all that could be read of the journals",
            (true, true) => "the RABBIT files were complete already",
            (true, false) => "the RABBIT files are complete",
        };
        console::print(&format!("{}: {status}\n{lines}", printable_path(path)))?;
        self.errors.iter().for_each(|error| console::error(error));
        Ok(self.errors.is_empty())
    }
}
