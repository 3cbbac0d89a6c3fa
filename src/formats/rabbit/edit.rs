//! Appends to or replaces one file, wholly or not at all.

use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::time::SystemTime;

use super::layout::Row;
use super::view::{ClaimKey, each_sample_row, write_samples_csv};
use super::yaml::ItemWriter;
use super::{
    AppendPoint, CsvHeader, CsvRecords, Format, Layout, Output, Refusal, SampleScope, Samples,
    YamlRecords, numbered,
};
use crate::support::{Error, IoContext, Result, Span, files};

pub(super) struct Edit {
    pub(super) path: PathBuf,
    pub(super) overwrite: bool,
}

/// The keys of the YAML file that was written last, so that appending need not read it again.
#[derive(Debug, Clone, Default)]
pub(super) struct KnownKeys {
    version: Option<(u64, u64, SystemTime)>,
    taken: HashSet<String>,
    last_numbers: HashMap<String, u64>,
}

fn version_of(file: &File) -> Option<(u64, u64, SystemTime)> {
    let found = file.metadata().ok()?;
    Some((found.ino(), found.len(), found.modified().ok()?))
}

impl KnownKeys {
    fn refresh(&mut self, file: &File) -> std::io::Result<()> {
        if self.version.take().is_none_or(|known| Some(known) != version_of(file)) {
            *self = Self::default();
            let mut records = YamlRecords::new(Span::whole(file))?;
            while let Some(record) = records.next_record()? {
                self.taken.extend(record.key);
            }
        }
        Ok(())
    }

    fn claim(&mut self, name: &str) -> String {
        let number = self.last_numbers.entry(name.to_owned()).or_default();
        loop {
            *number += 1;
            if self.taken.insert(numbered(name, *number)) {
                return numbered(name, *number);
            }
        }
    }
}

impl Edit {
    pub(super) fn csv(
        &self,
        fresh: &CsvHeader,
        guard: bool,
        fill: impl FnOnce(&CsvHeader, &mut Output, &mut Refusal) -> Result<()>,
    ) -> Result<()> {
        self.apply(|file| {
            let point = AppendPoint::csv(file, &self.path, fresh, guard)?;
            if !point.vacant && !point.preamble.is_empty() {
                self.check_last_row(file)?;
            }
            self.add(file, &point, b"", |out| {
                let mut refusal = Refusal::default();
                fill(point.header.as_ref().unwrap_or(fresh), out, &mut refusal)?;
                if refusal.any() { Err(refusal.into_error(&self.path)) } else { Ok(()) }
            })
        })
    }

    pub(super) fn csv_rows<'a>(
        &self,
        fresh: &CsvHeader,
        guard: bool,
        rows: impl Iterator<Item = Row<'a>>,
    ) -> Result<()> {
        self.csv(fresh, guard, |header, out, refusal| header.add_rows(rows, guard, out, refusal))
    }

    /// Adds samples that belong to no test, as CSV rows or as the items of a YAML list.
    pub(super) fn samples(&self, layout: &Layout, format: Format, all: &dyn Samples) -> Result<()> {
        let keys = layout.gpu_monitoring.outputs();
        if format == Format::Csv {
            return self.csv(
                &CsvHeader::new(keys),
                layout.guard_formulas,
                |header, out, refusal| write_samples_csv(layout, all, header, out, refusal),
            );
        }
        let items = ItemWriter::new(keys, 0);
        self.yaml_list(|out| {
            each_sample_row(layout, all, SampleScope::All, |_, row| {
                items.write(row, out.bytes());
                out.end_record()
            })
        })
    }

    pub(super) fn yaml_mapping(
        &self,
        known: &mut KnownKeys,
        fill: impl FnOnce(ClaimKey, &mut Output) -> Result<()>,
    ) -> Result<()> {
        self.apply(|file| {
            let point = AppendPoint::yaml_mapping(file, &self.path)?;
            known.refresh(file).cannot("read", &self.path)?;
            self.add(file, &point, b"{}\n", |out| fill(&mut |name| Ok(known.claim(name)), out))?;
            known.version = version_of(file);
            Ok(())
        })
    }

    pub(super) fn yaml_list(&self, fill: impl FnOnce(&mut Output) -> Result<()>) -> Result<()> {
        self.apply(|file| self.add(file, &AppendPoint::yaml_list(file, &self.path)?, b"[]\n", fill))
    }

    /// Gives `change` the file to append to: the real one under a lock, or its empty replacement.
    fn apply(&self, change: impl FnOnce(&File) -> Result<()>) -> Result<()> {
        if self.overwrite {
            return files::replace(&self.path, change);
        }
        let file = files::open_for_append(&self.path)?;
        // Where the file system has no locks, appending without one beats losing the rows.
        let _ = file.lock();
        change(&file)
    }

    /// `empty` is what a file with no records holds, after any header.
    fn add(
        &self,
        mut file: &File,
        point: &AppendPoint,
        empty: &[u8],
        fill: impl FnOnce(&mut Output) -> Result<()>,
    ) -> Result<()> {
        if point.vacant {
            file.set_len(0).cannot("write", &self.path)?;
        }
        let length = file.metadata().cannot("read", &self.path)?.len();
        let shared = file;
        let mut out = Output::new(&mut file, &self.path, point.preamble.clone());
        let added = fill(&mut out).and_then(|()| {
            if point.vacant && !out.is_used() {
                out.bytes().extend_from_slice(empty);
            }
            out.flush()
        });
        if added.is_err() && shared.metadata().is_ok_and(|now| now.len() > length) {
            let _ = shared.set_len(length);
        }
        added
    }

    /// A row that lacks only its line end is fine. After a cut one, new rows would be misread.
    fn check_last_row(&self, file: &File) -> Result<()> {
        let mut records = CsvRecords::new(Span::whole(file)).cannot("read", &self.path)?;
        let mut is_cut = false;
        while let Some(record) = records.next_record().cannot("read", &self.path)? {
            is_cut = record.malformed || records.ends_in_quotes();
        }
        if is_cut {
            return Err(Error::unusable(&self.path, "its last row is cut short; remove that row"));
        }
        Ok(())
    }
}
