//! `perfscribe export --to csv|parquet`: one row for each observation.

use std::io::IsTerminal;
use std::path::{Path, PathBuf};

use crate::cli::post::with_progress;
use crate::cli::{UNUSABLE, console};
use crate::dataset::Table;
use crate::dataset::files::{csv_out, parquet_out};
use crate::ingest::{Reading, Tables};
use crate::support::{Error, IoContext, Result, publish};

pub(super) fn run(sources: &[PathBuf], is_parquet: bool, output: Option<&Path>) -> Result<u8> {
    if is_parquet && output.is_none() && std::io::stdout().is_terminal() {
        return Err(Error::usage("Parquet is not text; name a file with -o"));
    }
    let mut read = with_progress(|progress| Tables::of(sources, &Reading::of_rows(&[], progress)))?
        .with_rows(sources)?;
    console::warn(read.take_all_warnings());
    let Tables { tables, errors, .. } = read;
    let (mut table, path) = (Table::joined(tables), output.unwrap_or(Path::new("/dev/stdout")));
    table.sort_by_time();
    let written = publish(path, |file| {
        if is_parquet {
            parquet_out::write(&table, None, file)
        } else {
            csv_out::write(&table, file)
        }
        .cannot("write", path)
    });
    match written {
        Err(Error::Io { source, .. }) if source.kind() == std::io::ErrorKind::BrokenPipe => {}
        other => other?,
    }
    output.into_iter().for_each(console::wrote);
    errors.iter().for_each(|error| console::error(error));
    Ok(if errors.is_empty() { 0 } else { UNUSABLE })
}
