//! Makes one view match the journals, and keeps what other programs wrote in it.

use std::fs::File;
use std::io::{self, Write};
use std::path::PathBuf;

use super::damage::Inspection;
use super::diff::{Multiset, Ranges, Records, unmatched};
use super::names::{Names, NamesInMemory};
use super::plan::Plan;
use super::views::{append_point, open_view};
use crate::formats::rabbit::{AppendPoint, Format, Layout, Output, Refusal, write_yaml_key};
use crate::support::{BUFFER_BYTES, Error, IoContext, Result, Span, files};

#[derive(Debug, Default)]
pub(super) struct Changes {
    pub(super) added: u64,
    pub(super) has_foreign: bool,
    pub(super) removed_bytes: u64,
    pub(super) backup: Option<PathBuf>,
    pub(super) refusal: Refusal,
}

pub(super) struct Reconciler<'a> {
    pub(super) plan: &'a Plan<'a>,
    /// The records that the view should hold. In YAML, each is under its name without a number.
    pub(super) expected: File,
    /// Where an append began that never ended.
    pub(super) began: Option<u64>,
    pub(super) names: &'a mut NamesInMemory,
    pub(super) changes: Changes,
}

impl Reconciler<'_> {
    /// `retracted` holds the recovered records that a real result has overridden.
    pub(super) fn run(mut self, retracted: Multiset) -> Result<Changes> {
        let (path, format) = (&self.plan.path, self.plan.view.format());
        let file = open_view(path)?;
        self.clear_corrupt_start(&file)?;
        let point = self.append_point(&file)?;
        let compared = file.metadata().cannot("read", path)?.len();
        let [unexpected, missing] =
            unmatched([&file, &self.expected], format).cannot("read", path)?;

        let names = self.plan.header.columns.iter().map(String::as_str);
        let fit = point.header.as_ref().map(|header| header.map_columns(names, false));
        let length = file.metadata().cannot("read", path)?.len();
        let inspection = Inspection {
            format,
            actual: &file,
            length,
            began: self.began,
            unexpected: &unexpected,
            expected: &self.expected,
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

        if let Some(fresh) = self.rewrite_point(&point, &missing)? {
            let everything = 0..u64::MAX;
            files::replace_locked(path, |new| self.append(new, &fresh, &[everything]))?;
            self.keep_latecomers(&file, if damage.cuts.is_empty() { compared } else { length })?;
            self.changes.added = self.count(&missing).cannot("read", path)?;
            return Ok(self.changes);
        }
        let ends_unexpectedly = unexpected.last().is_some_and(|last| last.end == length);
        let file = self.cut(file, length, &damage.cuts)?;
        if format == Format::Yaml {
            self.note_keys(&file).cannot("read", path)?;
        }
        let point = self.append_point(&file)?;
        // Our last record may lack only its line end. A foreign one is left as it is.
        let has_ours = self.expected.metadata().cannot("read", path)?.len() > 0;
        let ends_with_ours =
            (has_ours && !ends_unexpectedly) || (!damage.cuts.is_empty() && !point.vacant);
        let has_appended = self.append(&file, &point, &damage.absent)?;
        if !has_appended && ends_with_ours && !self.changes.refusal.any() {
            (&file).write_all(&point.preamble).cannot("write", path)?;
        }
        Ok(self.changes)
    }

    fn append_point(&self, file: &File) -> Result<AppendPoint> {
        let Plan { view, path, header, guard, .. } = self.plan;
        let point = append_point(*view, file, path, header, *guard)?;
        let known = view.columns(Layout::standard());
        let is_known = |name: &String| header.columns.contains(name) || known.contains(&&**name);
        let found = point.header.as_ref().map_or(&[][..], |header| &header.columns);
        if !found.is_empty() && !found.iter().any(is_known) {
            return Err(Error::unusable(
                path,
                "its first line is not a header of RABBIT's columns",
            ));
        }
        Ok(point)
    }

    /// Empties a file that was cut within its first line, or that begins with a power cut's zeros.
    fn clear_corrupt_start(&mut self, file: &File) -> Result<()> {
        let path = &self.plan.path;
        let head = |file| Span::new(file, 0..BUFFER_BYTES as u64).into_bytes().cannot("read", path);
        let (found, meant) = (head(file)?, head(&self.expected)?);
        if found.first() == Some(&0) {
            // A file past the limits is refused, and not copied.
            let mut records = Records::new(file, self.plan.view.format()).cannot("read", path)?;
            records.next().cannot("read", path)?;
            self.back_up()?;
        } else if found.is_empty() || found.contains(&b'\n') || !meant.starts_with(&found) {
            return Ok(());
        }
        self.changes.removed_bytes += file.metadata().cannot("read", path)?.len();
        file.set_len(0).cannot("write", path)
    }

    /// A file with only our records is written anew when it needs more columns, or when
    /// appending would put its records out of order.
    fn rewrite_point(&self, point: &AppendPoint, missing: &Ranges) -> Result<Option<AppendPoint>> {
        let is_all_ours = !self.changes.has_foreign && !point.vacant;
        let Some(first_missing) = missing.first().filter(|_| is_all_ours) else { return Ok(None) };
        let length = self.expected.metadata().cannot("read", &self.plan.path)?.len();
        let in_order = first_missing.end >= length;
        let Some(mut header) = point.header.clone() else {
            return Ok((!in_order).then(AppendPoint::default));
        };
        let mut lacking = self.plan.header.columns.clone();
        lacking.retain(|name| !header.columns.contains(name));
        let can_add = lacking.iter().all(|name| self.plan.extra_columns.contains(name.as_str()));
        if !can_add || (in_order && lacking.is_empty()) {
            return Ok(None);
        }
        header.columns.extend(lacking);
        Ok(Some(AppendPoint::new_csv(header, self.plan.guard)))
    }

    fn back_up(&mut self) -> Result<()> {
        let path = &self.plan.path;
        let numbered = (2..).map(|number| path.with_added_extension(format!("bak{number}")));
        let mut names = [path.with_added_extension("bak")].into_iter().chain(numbered);
        let backup = names.find(|backup| !backup.exists()).unwrap_or_default();
        files::replace_synced(&backup, |mut copy| {
            io::copy(&mut File::open(path)?, &mut copy).map(drop)
        })?;
        self.changes.backup = Some(backup);
        Ok(())
    }

    fn cut(&self, file: File, length: u64, cuts: &Ranges) -> Result<File> {
        let path = &self.plan.path;
        match cuts {
            [] => Ok(file),
            [last] if last.end == length && file.metadata().is_ok_and(|it| it.len() == length) => {
                file.set_len(last.start).map(|()| file).cannot("write", path)
            }
            _ => {
                let starts = [0].into_iter().chain(cuts.iter().map(|cut| cut.end));
                let ends = cuts.iter().map(|cut| cut.start).chain([length]);
                let mut kept = starts.zip(ends).map(|(start, end)| Span::new(&file, start..end));
                files::replace_synced(path, |mut new| {
                    kept.try_for_each(|mut span| io::copy(&mut span, &mut new).map(drop))
                })?;
                self.keep_latecomers(&file, length)?;
                open_view(path)
            }
        }
    }

    /// Other programs take no lock, and may have appended to the `old` file while it was being replaced.
    fn keep_latecomers(&self, old: &File, from: u64) -> Result<()> {
        let path = &self.plan.path;
        let rows = Span::new(old, from..u64::MAX).into_bytes().cannot("read", path)?;
        (&open_view(path)?).write_all(&rows).cannot("write", path)
    }

    fn note_keys(&mut self, file: &File) -> io::Result<()> {
        let mut records = Records::new(file, Format::Yaml)?;
        while let Some(record) = records.next()? {
            record.key.inspect(|key| self.names.note(self.plan.view, key));
        }
        Ok(())
    }

    fn count(&self, ranges: &Ranges) -> io::Result<u64> {
        let mut records = Records::new(&self.expected, self.plan.view.format())?;
        let mut count = 0;
        while records.next_in(ranges)?.is_some() {
            count += 1;
        }
        Ok(count)
    }

    /// Appends the expected records in `ranges`, and says whether there were any that fitted.
    fn append(&mut self, mut file: &File, point: &AppendPoint, ranges: &Ranges) -> Result<bool> {
        let (path, source) = (&self.plan.path, &self.expected);
        let names = self.plan.header.columns.iter().map(String::as_str);
        // The expected cells are already guarded against spreadsheet formulas.
        let fit = point.header.as_ref().map(|header| header.map_columns(names, false));
        let mut out = Output::new(&mut file, path, point.preamble.clone());
        let mut records = Records::new(source, self.plan.view.format()).cannot("read", path)?;
        while let Some(record) = records.next_in(ranges).cannot("read", path)? {
            self.changes.added += 1;
            if let Some(fit) = &fit {
                fit.add(&records.cells(), &mut out, &mut self.changes.refusal)?;
            } else {
                let key =
                    self.names.claim(self.plan.view, record.key.as_deref().unwrap_or_default())?;
                write_yaml_key(&key, 0, out.bytes());
                out.copy_from(&mut Span::new(source, record.body..record.range.end))?;
            }
        }
        self.changes.added -= self.changes.refusal.rows;
        out.flush()?;
        Ok(out.is_used())
    }
}
