//! Appends entries to views that are known to be intact. This is the normal path for a result.

use std::collections::BTreeMap;
use std::fs::{self, File, Metadata};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use super::ledger::Lengths;
use super::names::Names;
use super::{RunDirectory, session_views};
use crate::formats::rabbit::{
    AppendPoint, CsvHeader, Format, Layout, Output, Refusal, View, session_file,
};
use crate::journal::{Entry, TestEntry};
use crate::support::{Error, IoContext, Result, files, lock, parallel};

/// Only results that were measured elsewhere come so many at once, so no measurement is disturbed.
const FEWEST_TESTS_FOR_THREADS: usize = 512;

/// Why each view that was left out could not take its rows.
pub(super) type Refusals = BTreeMap<View, String>;

pub(super) fn describe_refusal(path: &Path, cause: &str) -> String {
    let dir = path.parent().unwrap_or(path).display();
    let advice = format!("after moving the file aside, `perfscribe export {dir}` writes it anew");
    format!("{}: {cause}. The journal has every result; {advice}", path.display())
}

/// Opens a view, which must be a regular file if it exists.
pub(super) fn open_view(path: &Path) -> Result<File> {
    if fs::metadata(path).is_ok_and(|found| !found.is_file()) {
        return Err(Error::unusable(path, "it is not a regular file"));
    }
    files::open_for_append(path)
}

/// Prepares a view for appending. A CSV view that has no header yet gets `fresh`.
pub(super) fn append_point(
    view: View,
    file: &File,
    path: &Path,
    fresh: &CsvHeader,
    guard: bool,
) -> Result<AppendPoint> {
    let point = match view.format() {
        Format::Csv => AppendPoint::csv(file, path, fresh, guard)?,
        Format::Yaml => AppendPoint::yaml_mapping(file, path)?,
    };
    // Truncating an empty file would make ext4 flush it on closing.
    if point.vacant && file.metadata().cannot("read", path)?.len() > 0 {
        file.set_len(0).cannot("write", path)?;
    }
    Ok(point)
}

/// A view that stays open between appends, for as long as nobody else changes it.
struct OpenView {
    file: File,
    inode: u64,
    length: u64,
    point: AppendPoint,
}

pub(super) struct Views {
    dir: RunDirectory,
    paths: [PathBuf; View::ALL.len()],
    open: [Option<OpenView>; View::ALL.len()],
    /// The lengths as [`measure`](Self::measure) and the appends since have left them.
    pub(super) lengths: Lengths,
}

impl Views {
    pub(super) fn new(dir: &RunDirectory) -> Self {
        let paths = View::ALL.map(|view| dir.view(view));
        Self { dir: dir.clone(), paths, open: Default::default(), lengths: Lengths::default() }
    }

    /// Reads the files' lengths, and closes any that has changed since this writer's last append.
    pub(super) fn measure(&mut self) -> Lengths {
        for (index, path) in self.paths.iter().enumerate() {
            let found = fs::metadata(path).ok();
            self.lengths[index] = found.as_ref().map_or(0, Metadata::len);
            let now = found.map(|found| (found.ino(), found.len()));
            self.open[index].take_if(|open| now != Some((open.inode, open.length)));
        }
        self.lengths
    }

    /// Truncates the views to these lengths. The caller must hold the lock, and must itself have
    /// appended every byte beyond them.
    pub(super) fn roll_back(&mut self, lengths: Lengths) {
        for (open, length) in self.open.iter_mut().zip(lengths) {
            if let Some(OpenView { file, .. }) = open.take()
                && file.metadata().is_ok_and(|now| now.len() > length)
            {
                let _ = file.set_len(length);
            }
        }
    }

    pub(super) fn append(
        &mut self,
        entries: &[Entry],
        layout: &Layout,
        names: &mut dyn Names,
        refusals: &mut Refusals,
    ) -> Result<()> {
        let (mut all_tests, mut latest_session) = (Vec::new(), None);
        for entry in entries {
            match entry {
                Entry::Test(test) => all_tests.push(test),
                Entry::Session(session) => latest_session = Some(&session.properties),
            }
        }
        let names = Mutex::new(names);
        let jobs = View::ALL.into_iter().zip(&self.paths).zip(&mut self.open);
        let append = |((view, path), open): ((View, &PathBuf), &mut Option<OpenView>)| {
            let mut tests = all_tests.clone();
            tests.retain(|test| view.shows(&test.finish.result, layout));
            if tests.is_empty() {
                return Ok(Refusal::default());
            }
            let open = match open {
                Some(open) => open,
                closed => closed.insert(OpenView::new(view, path, &tests, layout)?),
            };
            open.append(view, path, &tests, layout, &mut |name| lock(&names).claim(view, name))
        };
        let outcomes = match all_tests.len() {
            ..FEWEST_TESTS_FOR_THREADS => Vec::from_iter(jobs.map(append)),
            _ => parallel::map(jobs, append),
        };
        for (view, outcome) in View::ALL.into_iter().zip(outcomes) {
            if let Some(open) = &self.open[view as usize] {
                self.lengths[view as usize] = open.length;
            }
            let cause = match outcome {
                Ok(refusal) if refusal.any() => refusal.cause(),
                Ok(_) => continue,
                Err(Error::Unusable { reason, .. }) => reason,
                Err(error) => return Err(error),
            };
            refusals.insert(view, describe_refusal(&self.paths[view as usize], &cause));
        }
        let Some(session) = latest_session else { return Ok(()) };
        layout.formats.iter().try_for_each(|format| {
            if session_views::foreign_file(&self.dir, layout, *format).is_some() {
                return Ok(());
            }
            let (name, bytes) = session_file(layout, *format, std::slice::from_ref(session));
            session_views::write(&self.dir.path().join(name), &bytes)
        })
    }
}

impl OpenView {
    fn new(view: View, path: &Path, tests: &[&TestEntry], layout: &Layout) -> Result<Self> {
        let file = open_view(path)?;
        let fresh = view.header(layout, tests.iter().map(|test| &test.finish.result));
        let point = append_point(view, &file, path, &fresh, layout.guard_formulas)?;
        let found = file.metadata().cannot("read", path)?;
        Ok(Self { file, inode: found.ino(), length: found.len(), point })
    }

    fn append(
        &mut self,
        view: View,
        path: &Path,
        tests: &[&TestEntry],
        layout: &Layout,
        claim: &mut dyn FnMut(&str) -> Result<String>,
    ) -> Result<Refusal> {
        let mut refusal = Refusal::default();
        let mut file = &self.file;
        let mut out = Output::new(&mut file, path, self.point.preamble.clone());
        if self.point.vacant {
            // A new file gets its header even if it gets no rows.
            out.bytes();
        }
        for test in tests {
            test.with_view(layout, |test| match &self.point.header {
                Some(header) => test.write_csv(view, header, &mut out, &mut refusal),
                None => test.write_yaml(view, claim, &mut out),
            })?;
        }
        out.flush()?;
        if out.is_used() {
            self.length += out.written();
            (self.point.vacant, self.point.preamble) = (false, Vec::new());
        }
        Ok(refusal)
    }
}
