//! Keeps the samples from RABBIT files in a temporary file, in the journal's format.

use std::env::temp_dir;
use std::fs::File;
use std::io::{self, Write};
use std::ops::Range;
use std::sync::Arc;

use crate::formats::rabbit::{SampleScope, Samples};
use crate::journal::{JournalFile, SampleBatch, SampleLines};
use crate::model::{GpuSample, Storage};
use crate::support::{IoContext, Result};

const SAMPLES_PER_LINE: usize = 512;

#[derive(Default)]
pub(crate) struct SampleSpool {
    file: Option<Arc<File>>,
    length: u64,
    /// The bytes within which each list lies.
    ranges: Vec<Range<u64>>,
    held: Vec<GpuSample>,
    held_for: Vec<u64>,
}

/// One list of a spool.
#[derive(Debug, Clone)]
pub(crate) struct Spooled {
    lines: Option<SampleLines>,
    list: u64,
}

/// The large parts of a test that no journal holds.
#[derive(Debug)]
pub(super) struct Held {
    pub(super) raw_result: String,
    pub(super) samples: Vec<Spooled>,
}

impl SampleSpool {
    pub(crate) fn new_list(&mut self) -> u64 {
        self.ranges.push(0..0);
        self.ranges.len() as u64 - 1
    }

    pub(crate) fn add(&mut self, lists: &[u64], sample: GpuSample) -> Result<()> {
        if self.held_for != lists || self.held.len() == SAMPLES_PER_LINE {
            self.flush()?;
            self.held_for = lists.to_vec();
        }
        self.held.push(sample);
        Ok(())
    }

    /// The list, with what has been added to it so far.
    pub(crate) fn list(&mut self, list: u64) -> Result<Spooled> {
        self.flush()?;
        let lines = self.file.clone().map(|file| SampleLines {
            journal: JournalFile::own(temp_dir().into(), file).into(),
            bytes: self.ranges[list as usize].clone(),
            lines_before: 0,
        });
        Ok(Spooled { lines, list })
    }

    fn flush(&mut self) -> Result<()> {
        if self.held.is_empty() {
            return Ok(());
        }
        let file = match &self.file {
            Some(file) => file,
            None => self.file.insert(describe(tempfile::tempfile())?.into()),
        };
        let line = SampleBatch { tests: &self.held_for, thinned: &[], samples: &self.held }.line();
        describe((&**file).write_all(&line))?;
        let end = self.length + line.len() as u64;
        for list in &self.held_for {
            let range = &mut self.ranges[*list as usize];
            *range = if range.is_empty() { self.length } else { range.start }..end;
        }
        self.length = end;
        self.held.clear();
        Ok(())
    }
}

fn describe<T>(attempt: io::Result<T>) -> Result<T> {
    attempt.cannot("keep samples in", &temp_dir())
}

impl Samples for Spooled {
    fn each(&self, _: SampleScope, visit: &mut dyn FnMut(&GpuSample) -> Result<()>) -> Result<()> {
        self.lines.iter().try_for_each(|lines| lines.each_of(self.list, visit))
    }
}

impl Storage for Held {
    fn each_sample(&self, visit: &mut dyn FnMut(&GpuSample) -> Result<()>) -> Result<Vec<String>> {
        self.samples.iter().try_for_each(|list| list.each(SampleScope::All, visit))?;
        Ok(Vec::new())
    }

    fn raw_result(&self) -> Result<String> {
        Ok(self.raw_result.clone())
    }
}
