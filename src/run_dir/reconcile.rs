//! Brings one view into line with what it should hold, keeping what others wrote in it.

use std::fs::File;
use std::io::{self, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};

use indexmap::IndexSet;

use super::damage::{Damage, Inspection};
use super::diff::{Records, Tally, unmatched};
use super::names::{Names, NamesInMemory};
use super::views::{append_point, open_view};
use crate::formats::rabbit::{
    AppendPoint, CsvHeader, Format, Layout, Output, Refusal, View, write_yaml_key,
};
use crate::support::{BUFFER_BYTES, Error, IoContext, Result, Span, files};

/// What the journals say that a view should hold.
pub(super) struct Expected<'a> {
    /// The records, in YAML each under its bare name.
    pub(super) file: File,
    pub(super) header: CsvHeader,
    /// The columns that come from results' `extra` maps, and may be added to a file of ours.
    pub(super) extra_columns: &'a IndexSet<&'a str>,
    pub(super) guard: bool,
    pub(super) retracted: Tally,
}

#[derive(Debug, Default)]
pub(super) struct Changes {
    pub(super) added: u64,
    pub(super) has_foreign: bool,
    pub(super) removed_bytes: u64,
    pub(super) backup: Option<PathBuf>,
    pub(super) refusal: Refusal,
}

pub(super) struct Reconciler<'a> {
    pub(super) view: View,
    pub(super) path: &'a Path,
    pub(super) expected: Expected<'a>,
    pub(super) names: &'a mut NamesInMemory,
    pub(super) changes: Changes,
}

impl Reconciler<'_> {
    pub(super) fn run(mut self) -> Result<Changes> {
        let (path, format) = (self.path, self.view.format());
        let file = open_view(path)?;
        self.clear_wrecked_start(&file)?;
        let point = self.append_point(&file)?;
        let [unexpected, missing] =
            unmatched([&file, &self.expected.file], format).cannot("read", path)?;

        let retracted = std::mem::take(&mut self.expected.retracted);
        let names = self.expected.header.columns.iter().map(String::as_str);
        let fit = point.header.as_ref().map(|header| header.map_columns(names, false));
        let inspection = Inspection {
            format,
            actual: &file,
            unexpected: &unexpected,
            expected: &self.expected.file,
            missing: &missing,
            fit: fit.as_ref(),
        };
        let damage = inspection.run(retracted).cannot("read", path)?;
        self.changes.has_foreign = damage.foreign > 0;
        if damage.unverified {
            self.back_up()?;
        }
        self.changes.removed_bytes +=
            damage.cuts.iter().map(|cut| cut.end - cut.start).sum::<u64>();

        if let Some(fresh) = self.rewrite_point(&point, &damage, &missing)? {
            let everything = 0..u64::MAX;
            files::replace(path, |new| self.append(new, &fresh, &[everything]))?;
            self.changes.added = self.count(&missing).cannot("read", path)?;
            return Ok(self.changes);
        }
        let length = file.metadata().cannot("read", path)?.len();
        let ends_unexpectedly = unexpected.last().is_some_and(|last| last.end == length);
        let file = self.cut(file, &damage.cuts)?;
        if format == Format::Yaml {
            self.note_keys(&file).cannot("read", path)?;
        }
        let point = self.append_point(&file)?;
        // The last record may lack only its line end. Somebody else's is left as it is.
        let has_ours = self.expected.file.metadata().cannot("read", path)?.len() > 0;
        let ends_with_ours =
            (has_ours && !ends_unexpectedly) || (!damage.cuts.is_empty() && !point.vacant);
        if !self.append(&file, &point, &damage.absent)?
            && ends_with_ours
            && !self.changes.refusal.any()
        {
            (&file).write_all(&point.preamble).cannot("write", path)?;
        }
        Ok(self.changes)
    }

    fn append_point(&self, file: &File) -> Result<AppendPoint> {
        let Expected { header, guard, .. } = &self.expected;
        let point = append_point(self.view, file, self.path, header, *guard)?;
        let known = self.view.columns(Layout::standard());
        let is_known =
            |column: &String| header.columns.contains(column) || known.contains(&column.as_str());
        match &point.header {
            Some(own) if !own.columns.is_empty() && !own.columns.iter().any(is_known) => Err(
                Error::unusable(self.path, "its first line is not a header of RABBIT's columns"),
            ),
            _ => Ok(point),
        }
    }

    /// Empties a file that was cut within its first line, or that begins with a power cut's zeros.
    fn clear_wrecked_start(&mut self, file: &File) -> Result<()> {
        let head =
            |file| Span::new(file, 0..BUFFER_BYTES as u64).into_bytes().cannot("read", self.path);
        let (found, meant) = (head(file)?, head(&self.expected.file)?);
        if found.first() == Some(&0) {
            self.back_up()?;
        } else if found.is_empty() || found.contains(&b'\n') || !meant.starts_with(&found) {
            return Ok(());
        }
        self.changes.removed_bytes += file.metadata().cannot("read", self.path)?.len();
        file.set_len(0).cannot("write", self.path)
    }

    /// A file with only our records is written anew when it needs more columns, or when
    /// appending would put its records out of order.
    fn rewrite_point(
        &self,
        point: &AppendPoint,
        damage: &Damage,
        missing: &[Range<u64>],
    ) -> Result<Option<AppendPoint>> {
        let Some(first_missing) = missing.first().filter(|_| damage.foreign == 0 && !point.vacant)
        else {
            return Ok(None);
        };
        let length = self.expected.file.metadata().cannot("read", self.path)?.len();
        let in_order = first_missing.end >= length;
        let Some(mut header) = point.header.clone() else {
            return Ok((!in_order).then(AppendPoint::default));
        };
        let wanted = self.expected.header.columns.iter();
        let lacking: Vec<String> =
            wanted.filter(|name| !header.columns.contains(name)).cloned().collect();
        let can_add =
            lacking.iter().all(|name| self.expected.extra_columns.contains(name.as_str()));
        if !can_add || (in_order && lacking.is_empty()) {
            return Ok(None);
        }
        header.columns.extend(lacking);
        Ok(Some(AppendPoint::new_csv(header, self.expected.guard)))
    }

    fn back_up(&mut self) -> Result<()> {
        let name = |number| match number {
            1 => self.path.with_added_extension("bak"),
            _ => self.path.with_added_extension(format!("bak{number}")),
        };
        let backup = (1..).map(name).find(|backup| !backup.exists()).unwrap_or_default();
        files::replace(&backup, |mut copy| {
            File::open(self.path)
                .and_then(|mut file| io::copy(&mut file, &mut copy))
                .cannot("write", &backup)
        })?;
        self.changes.backup = Some(backup);
        Ok(())
    }

    fn cut(&self, file: File, cuts: &[Range<u64>]) -> Result<File> {
        let length = file.metadata().cannot("read", self.path)?.len();
        match cuts {
            [] => {}
            [last] if last.end == length => file.set_len(last.start).cannot("write", self.path)?,
            _ => {
                let starts = [0].into_iter().chain(cuts.iter().map(|cut| cut.end));
                let ends = cuts.iter().map(|cut| cut.start).chain([length]);
                files::replace(self.path, |mut new| {
                    let keep = |(start, end)| {
                        io::copy(&mut Span::new(&file, start..end), &mut new).map(drop)
                    };
                    starts.zip(ends).try_for_each(keep).cannot("write", self.path)
                })?;
                return open_view(self.path);
            }
        }
        Ok(file)
    }

    fn note_keys(&mut self, file: &File) -> io::Result<()> {
        let mut records = Records::new(file, Format::Yaml)?;
        while let Some(record) = records.next()? {
            if let Some(key) = &record.key {
                self.names.note(self.view, key);
            }
        }
        Ok(())
    }

    fn count(&self, ranges: &[Range<u64>]) -> io::Result<u64> {
        let mut records = Records::new(&self.expected.file, self.view.format())?;
        let mut count = 0;
        while records.next_in(ranges)?.is_some() {
            count += 1;
        }
        Ok(count)
    }

    /// Appends the expected records in `ranges`, and says whether there were any that fitted.
    fn append(
        &mut self,
        mut file: &File,
        point: &AppendPoint,
        ranges: &[Range<u64>],
    ) -> Result<bool> {
        let (path, source) = (self.path, &self.expected.file);
        let names = self.expected.header.columns.iter().map(String::as_str);
        // The expected cells have their apostrophes already.
        let fit = point.header.as_ref().map(|header| header.map_columns(names, false));
        let mut out = Output::new(&mut file, path, point.preamble.clone());
        let mut records = Records::new(source, self.view.format()).cannot("read", path)?;
        while let Some(record) = records.next_in(ranges).cannot("read", path)? {
            self.changes.added += 1;
            if let Some(fit) = &fit {
                fit.add(&records.cells(), &mut out, &mut self.changes.refusal)?;
            } else {
                let key = self.names.claim(self.view, record.key.as_deref().unwrap_or_default())?;
                write_yaml_key(&key, 0, out.bytes());
                out.copy_from(&mut Span::new(source, record.body..record.range.end))?;
            }
        }
        self.changes.added -= self.changes.refusal.rows;
        out.flush()?;
        Ok(out.is_used())
    }
}
