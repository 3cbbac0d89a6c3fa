//! Finds the views that hold the journals' records byte for byte, as nearly all do.
//!
//! It reads the journals once for all views, and writes nothing.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Write};
use std::path::Path;

use super::names::{Names, NamesInMemory};
use super::plan::{Placed, Plan, load_tests};
use crate::formats::rabbit::Output;
use crate::journal::TestEntry;
use crate::support::{BUFFER_BYTES, Result};

/// Takes only the bytes that its file has next.
struct Mirror(Box<dyn BufRead>);

impl Mirror {
    /// A file that does not exist is an empty one.
    fn of(path: &Path) -> Option<Self> {
        if path.symlink_metadata().is_err() {
            return Some(Self(Box::new(io::empty())));
        }
        fs::metadata(path).ok().filter(fs::Metadata::is_file)?;
        Some(Self(Box::new(BufReader::with_capacity(BUFFER_BYTES, File::open(path).ok()?))))
    }
}

impl Write for Mirror {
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
    to_come: &'a [Placed<'a>],
    out: Output<'a>,
    names: NamesInMemory,
}

impl Candidate<'_> {
    /// Fails if the test is the view's next one, and the file has other bytes in its place.
    fn check(&mut self, (journal, place): Placed, test: &TestEntry) -> Result<()> {
        if !self.to_come.first().is_some_and(|(_, next)| std::ptr::eq(*next, place)) {
            return Ok(());
        }
        self.to_come = &self.to_come[1..];
        let claim = &mut |name: &str| self.names.claim(self.plan.view, name);
        self.plan.write(journal.header.layout(), test, claim, &mut self.out)
    }
}

/// For each view that needs no repair, its YAML keys. Any error is left for the repair to name.
pub(super) fn intact_views(plans: &[Plan], tests: &[Placed]) -> Vec<Option<NamesInMemory>> {
    let mut mirrors = Vec::from_iter(plans.iter().map(|plan| Mirror::of(&plan.path)));
    let mut candidates = Vec::from_iter(plans.iter().zip(&mut mirrors).map(|(plan, mirror)| {
        let out = plan.output(mirror.as_mut()?);
        Some(Candidate { plan, to_come: &plan.shown, out, names: NamesInMemory::default() })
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
    let at_end = |mut mirror: Mirror| mirror.0.fill_buf().is_ok_and(<[u8]>::is_empty);
    let ended = mirrors.into_iter().map(|mirror| mirror.is_some_and(at_end));
    keys.into_iter().zip(ended).map(|(keys, ended)| keys.filter(|_| ended)).collect()
}
