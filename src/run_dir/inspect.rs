//! What the journals say, for checking it and the views against it. Changes nothing.

use std::io::{BufRead, BufReader};

use super::event::Event;
use super::liveness::Liveness;
use super::plan::{each_test, shown_in};
use super::recover::recovery_name;
use super::repair::Repair;
use super::scan::{Entry, Outline, Purpose, parse_header};
use super::{RunDirectory, samples};
use crate::formats::rabbit::{Layout, TestView, View};
use crate::formats::text_input::SavedFile;
use crate::model::{GpuSample, PerfResult, SessionProperties};
use crate::support::{BUFFER_BYTES, Error, IoContext, Result};

/// A directory's journals, as they were at one moment.
pub(crate) struct Journals {
    dir: RunDirectory,
    outlines: Vec<Outline>,
}

impl Journals {
    /// Passes over those that cannot be read; loading and validating both name them.
    pub(crate) fn of(dir: &RunDirectory) -> Result<Self> {
        Ok(Self {
            dir: dir.clone(),
            outlines: Outline::read_all(dir, None, Purpose::Views, &mut Vec::new())?,
        })
    }

    pub(crate) fn files(dir: &RunDirectory) -> Result<Vec<std::path::PathBuf>> {
        Ok(dir.journal_names()?.iter().map(|name| dir.journal(name)).collect())
    }

    /// Counts what live writers have journaled, and may publish at any moment, as published.
    pub(crate) fn with_unpublished(mut self) -> Self {
        self.outlines.iter_mut().for_each(|outline| outline.published = outline.entries.len());
        self
    }

    /// Visits the tests that a view should hold.
    pub(crate) fn each_in(
        &self,
        view: View,
        mut visit: impl FnMut(&TestView) -> Result<()>,
    ) -> Result<()> {
        let (mut due, _) = Repair::new(&self.dir, None).sort_entries(&self.outlines);
        due.retain(|(_, place)| place.test.is_some());
        due.sort_by_key(|(_, place)| place.at);
        each_test(&shown_in(view, &due, &self.outlines), |(outline, _), test| {
            let layout = outline.header.layout();
            if view.shows(&test.finish.result, layout) {
                test.with_view(layout, &mut visit)
            } else {
                Ok(())
            }
        })
    }

    /// Visits every session, oldest first within a journal.
    pub(crate) fn each_session(
        &self,
        mut visit: impl FnMut(&Layout, &SessionProperties),
    ) -> Result<()> {
        for outline in &self.outlines {
            for place in outline.entries.iter().filter(|place| place.test.is_none()) {
                if let Entry::Session(session) = outline.load(&outline.open_file()?, place)? {
                    visit(outline.header.layout(), &session.properties);
                }
            }
        }
        Ok(())
    }

    /// The tests that dead writers left open, and that no repair has concluded.
    pub(crate) fn abandoned(&self) -> impl Iterator<Item = &str> {
        let is_recovered = |dead: &Outline| {
            self.outlines
                .binary_search_by(|other| other.name.cmp(&recovery_name(&dead.name)))
                .is_ok()
        };
        let dead = self
            .outlines
            .iter()
            .filter(move |outline| outline.liveness == Liveness::Dead && !is_recovered(outline));
        dead.flat_map(|outline| outline.open.values())
            .map(|open| open.start.result.perf_case_name.as_str())
    }
}

pub(crate) enum JournalLine {
    Session(Box<SessionProperties>),
    Result(Box<PerfResult>),
    Samples(Vec<GpuSample>),
    /// Why the line cannot be read.
    Damaged(String),
    /// A last line that was never acknowledged.
    Unfinished,
}

/// Visits the lines of one journal that hold data or are at fault, each with its number.
pub(crate) fn read_journal(
    file: &SavedFile,
    mut visit: impl FnMut(u64, JournalLine),
) -> Result<()> {
    let mut reader = BufReader::with_capacity(BUFFER_BYTES, file.reader());
    let mut line = Vec::new();
    for number in 1.. {
        line.clear();
        if reader.read_until(b'\n', &mut line).cannot("read", &file.path)? == 0 {
            break;
        }
        let parsed = match number {
            _ if line.trim_ascii().is_empty() => continue,
            1 => match parse_header(&line, &file.path) {
                Err(Error::Unusable { reason, .. }) => Err(reason),
                _ => continue,
            },
            _ if line.starts_with(samples::LINE_START) => {
                samples::parse_line(&line).map(JournalLine::Samples)
            }
            _ => match serde_json::from_slice(&line) {
                Ok(Event::Session(session)) => Ok(JournalLine::Session(session.properties.into())),
                Ok(Event::Finish(finish)) => Ok(JournalLine::Result(finish.result.into())),
                Ok(_) => continue,
                Err(error) => Err(error.to_string()),
            },
        };
        let fault = |cause| {
            if line.ends_with(b"\n") {
                JournalLine::Damaged(cause)
            } else {
                JournalLine::Unfinished
            }
        };
        visit(number, parsed.unwrap_or_else(fault));
        if number == 1 {
            break;
        }
    }
    Ok(())
}
