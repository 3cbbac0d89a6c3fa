//! `perfscribe export`.

use std::path::{Path, PathBuf};

use super::export_to;
use super::export_to::{Junit, Target};
use crate::analysis::load::{Conversion, convert, convert_in_place, find};
use crate::cli::console::{counted, printable};
use crate::cli::options::format_parser;
use crate::cli::{UNUSABLE, console};
use crate::formats::rabbit::Format;
use crate::formats::rabbit::read::Table;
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
  perfscribe export perf-results --to junit -o junit.xml")]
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
        return Err(Error::Usage("--base is for --to junit".to_owned()));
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
            is_complete &= outcome.tell(source)?;
        }
        return Ok(if is_complete { 0 } else { UNUSABLE });
    };
    let outcome =
        match target.extension().and_then(|extension| Format::of_extension(extension.to_str()?)) {
            Some(format) if !target.is_dir() => into_one_file(sources, target, format)?,
            _ => gather(sources, target, format)?,
        };
    Ok(if outcome.tell(target)? { 0 } else { UNUSABLE })
}

fn gather(sources: &[PathBuf], target: &Path, formats: &[Format]) -> Result<Outcome> {
    // A path that is wrong must not leave half of a merge.
    sources.iter().try_for_each(|source| source.metadata().cannot("read", source).map(drop))?;
    let mut outcome = Outcome::default();
    let journaled: Vec<RunDirectory> =
        sources.iter().filter_map(|source| RunDirectory::open(source).ok()).collect();
    if !journaled.is_empty() {
        outcome.add_repair(RunDirectory::merge(&journaled, target)?);
    }
    for source in sources {
        outcome.add_conversion(convert(source, target, formats)?);
    }
    Ok(outcome)
}

/// Gathers into a directory beside the file, and keeps the most telling of its files.
fn into_one_file(sources: &[PathBuf], target: &Path, format: Format) -> Result<Outcome> {
    let beside =
        target.parent().filter(|dir| !dir.as_os_str().is_empty()).unwrap_or(Path::new("."));
    std::fs::create_dir_all(beside).cannot("create", beside)?;
    let scratch = tempfile::Builder::new()
        .prefix(".perfscribe-export-")
        .tempdir_in(beside)
        .cannot("write", target)?;
    let mut outcome = gather(sources, scratch.path(), &[format])?;
    let mut files = find::by_name(scratch.path())?;
    files.retain(|(_, file)| file.format == format);
    let wanted = Table::of_file_name(target).map(|named| named.table);
    let order = [wanted.unwrap_or(Table::Results), Table::Results, Table::Metrics, Table::Samples];
    files.sort_by_key(|(_, file)| {
        order.iter().position(|table| *table == file.table).unwrap_or(order.len())
    });
    let Some(((kept, file), others)) =
        files.split_first().filter(|((_, file), _)| wanted.is_none_or(|table| table == file.table))
    else {
        return Err(Error::unusable(
            target,
            "the sources hold no rows for such a file; nothing was written",
        ));
    };
    if outcome.errors.is_empty() || !target.exists() {
        std::fs::rename(kept, target).cannot("write", target)?;
        outcome.changes = vec![format!("written as {}", file.file_name())];
    } else {
        outcome.changes = vec!["left as it was".to_owned()];
    }
    let lost = |(_, file): &(PathBuf, crate::formats::rabbit::read::FileKind)| {
        format!("one file cannot carry {} as well; give -o a directory", file.file_name())
    };
    outcome.warnings.extend(others.iter().map(lost));
    Ok(outcome)
}

impl Outcome {
    fn add_repair(&mut self, report: RepairReport) {
        let crashed = report
            .crashed_tests
            .iter()
            .map(|name| format!("{name}: its recorder died; recorded as failed"));
        self.changes.extend(crashed.chain(report.changes));
        self.warnings.extend(report.warnings);
        self.errors.extend(report.refusals);
        self.has_unread |= report.has_unread;
    }

    fn add_conversion(&mut self, conversion: Conversion) {
        let added = |(path, count): &(PathBuf, u64)| {
            format!("{}: {} added", find::last_part(path), counted(*count, "record"))
        };
        self.changes.extend(conversion.written.iter().map(added));
        self.warnings.extend(conversion.warnings);
        self.errors.extend(conversion.errors);
    }

    /// Prints what was done, and says whether every file took its rows.
    fn tell(self, path: &Path) -> Result<bool> {
        console::warn(self.warnings);
        let lines: String =
            self.changes.iter().map(|line| format!("  {}\n", printable(line))).collect();
        let verdict = match (self.errors.is_empty(), lines.is_empty()) {
            (false, _) => "some RABBIT files lack results",
            _ if self.has_unread => "the RABBIT files have all that could be read of the journals",
            (true, true) => "the RABBIT files were complete already",
            (true, false) => "the RABBIT files are complete",
        };
        console::print(&format!("{}: {verdict}\n{lines}", printable(&path.to_string_lossy())))?;
        self.errors.iter().for_each(|error| console::error(error));
        Ok(self.errors.is_empty())
    }
}
