//! Finds the views that hold the journals' records byte for byte, as nearly all do.
//!
//! It reads the journals once for all views, and writes nothing.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Write};
use std::path::Path;

use super::names::{Names, NamesInMemory};
use super::plan::{EntryRef, Plan, load_tests};
use crate::formats::rabbit::Output;
use crate::journal::TestEntry;
use crate::support::{BUFFER_BYTES, Result};

/// A writer that fails at the first byte that differs from the file.
struct ComparingWriter(Box<dyn BufRead>);

impl ComparingWriter {
    /// A file that does not exist is treated as empty.
    fn of(path: &Path) -> Option<Self> {
        if path.symlink_metadata().is_err() {
            return Some(Self(Box::new(io::empty())));
        }
        fs::metadata(path).ok().filter(fs::Metadata::is_file)?;
        Some(Self(Box::new(BufReader::with_capacity(BUFFER_BYTES, File::open(path).ok()?))))
    }
}

impl Write for ComparingWriter {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let ahead = self.0.fill_buf()?;
        let count = ahead.len().min(bytes.len());
        let taken = if ahead[..count] == bytes[..count] { count } else { 0 };
        self.0.consume(taken);
        Ok(taken)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// A view that has not differed so far.
struct Candidate<'a> {
    plan: &'a Plan<'a>,
    remaining: &'a [EntryRef<'a>],
    out: Output<'a>,
    names: NamesInMemory,
}

impl Candidate<'_> {
    /// Fails if the test is the view's next one, and the file has other bytes in its place.
    fn check(&mut self, (journal, place): EntryRef, test: &TestEntry) -> Result<()> {
        if !self.remaining.first().is_some_and(|(_, next)| std::ptr::eq(*next, place)) {
            return Ok(());
        }
        self.remaining = &self.remaining[1..];
        let claim = &mut |name: &str| self.names.claim(self.plan.view, name);
        self.plan.write(journal.header.layout(), test, claim, &mut self.out)
    }
}

/// Returns the YAML keys of each view that needs no repair. Errors are left for repair to report.
pub(super) fn intact_views(plans: &[Plan], tests: &[EntryRef]) -> Vec<Option<NamesInMemory>> {
    let mut writers = Vec::from_iter(plans.iter().map(|plan| ComparingWriter::of(&plan.path)));
    let mut candidates = Vec::from_iter(plans.iter().zip(&mut writers).map(|(plan, writer)| {
        let out = plan.output(writer.as_mut()?);
        Some(Candidate { plan, remaining: &plan.shown, out, names: NamesInMemory::default() })
    }));
    let mut tests = load_tests(tests);
    while candidates.iter().any(Option::is_some)
        && let Some(loaded) = tests.next()
    {
        let matches = |own: &mut Candidate| {
            loaded.as_ref().is_ok_and(|(at, test)| own.check(*at, test).is_ok())
        };
        for candidate in &mut candidates {
            candidate.take_if(|own| !matches(own));
        }
    }
    let finish = |mut own: Candidate| own.out.flush().ok().map(|()| own.names);
    let keys = Vec::from_iter(candidates.into_iter().map(|candidate| finish(candidate?)));
    let at_end = |mut writer: ComparingWriter| writer.0.fill_buf().is_ok_and(<[u8]>::is_empty);
    let ended = writers.into_iter().map(|writer| writer.is_some_and(at_end));
    keys.into_iter().zip(ended).map(|(keys, ended)| keys.filter(|_| ended)).collect()
}
