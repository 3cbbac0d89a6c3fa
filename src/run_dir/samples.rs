//! The journal's `samples` lines: rows of values, without their keys.

use std::fmt;
use std::fs::File;
use std::io::{BufRead, Write};
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use serde::de::{Error as _, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};

use super::event::Finish;
use crate::formats::rabbit::{SampleScope, Samples};
use crate::model::{GpuSample, Timestamp, Value};
use crate::support::{IoContext, Result, Span};

/// Lets a reader pass over these lines without parsing them.
pub(crate) const LINE_START: &[u8] = b"{\"samples\":";
const ROWS_KEY: &[u8] = b",\"rows\":";

/// Samples that belong to the same tests.
pub(crate) struct SampleBatch<'a> {
    pub(crate) tests: &'a [u64],
    /// Those of the tests whose views leave these samples out.
    pub(crate) thinned: &'a [u64],
    pub(crate) samples: &'a [GpuSample],
}

impl SampleBatch<'_> {
    pub(crate) fn line(&self) -> Vec<u8> {
        let mut line = Vec::with_capacity(64 + 128 * self.samples.len());
        line.extend_from_slice(LINE_START);
        let _ = write!(line, "{{\"tests\":{:?}", self.tests);
        if !self.thinned.is_empty() {
            let _ = write!(line, ",\"thinned\":{:?}", self.thinned);
        }
        line.extend_from_slice(ROWS_KEY);
        line.push(b'[');
        for (index, sample) in self.samples.iter().enumerate() {
            line.extend_from_slice(if index == 0 { b"[" } else { b",[" });
            let mut end = line.len();
            sample.each_json(|_, value| {
                let _ = serde_json::to_writer(&mut line, &value);
                if !value.is_null() {
                    end = line.len();
                }
                line.push(b',');
            });
            // Nulls at the end of a row are left out.
            line.truncate(end);
            line.push(b']');
        }
        line.extend_from_slice(b"]}}\n");
        line
    }
}

#[derive(Deserialize)]
struct Owners {
    tests: Vec<u64>,
    #[serde(default)]
    thinned: Vec<u64>,
}

impl Owners {
    fn shown_by(&self, test: &u64) -> bool {
        self.tests.contains(test) && !self.thinned.contains(test)
    }
}

/// Splits a line into its owners and its rows, which most callers then need not parse.
fn split_line(line: &[u8]) -> Option<(Owners, &[u8])> {
    let content = line.strip_prefix(LINE_START)?.trim_ascii_end().strip_suffix(b"}}")?;
    let (head, rows) = content.split_at(memchr::memmem::find(content, ROWS_KEY)?);
    Some((serde_json::from_slice(&[head, b"}"].concat()).ok()?, &rows[ROWS_KEY.len()..]))
}

/// The samples of a whole line.
pub(crate) fn parse_line(line: &[u8]) -> Result<Vec<GpuSample>, String> {
    let (_, rows) = split_line(line).ok_or("a line of samples without `tests` or `rows`")?;
    let rows: Vec<Row> = serde_json::from_slice(rows).map_err(|error| error.to_string())?;
    Ok(rows.into_iter().map(|Row(sample)| sample).collect())
}

struct Row(GpuSample);

impl<'de> Deserialize<'de> for Row {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_seq(Row(GpuSample::default()))
    }
}

impl<'de> Visitor<'de> for Row {
    type Value = Self;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a row of readings")
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut values: A) -> Result<Self, A::Error> {
        for key in GpuSample::KEYS {
            let Some(value) = values.next_element::<Value>()? else { break };
            self.0.set(key, value).map_err(A::Error::custom)?;
        }
        Ok(self)
    }
}

/// Where a test's samples are.
pub(crate) enum SampleSource {
    Memory(Vec<GpuSample>),
    Journal { file: Arc<File>, path: Arc<Path>, range: Range<u64> },
}

pub(crate) struct TestSamples<'a> {
    source: &'a SampleSource,
    test: u64,
    after: &'a [u64],
    live: bool,
}

impl<'a> TestSamples<'a> {
    pub(crate) fn of(finish: &'a Finish, source: &'a SampleSource) -> Self {
        static NONE: SampleSource = SampleSource::Memory(Vec::new());
        let source = if finish.gpus.is_empty() { &NONE } else { source };
        Self { source, test: finish.test, after: &finish.after, live: finish.live }
    }

    /// Enough for [`SampleScope::All`].
    pub(crate) fn of_number(test: u64, source: &'a SampleSource) -> Self {
        Self { source, test, after: &[], live: false }
    }
}

impl Samples for TestSamples<'_> {
    fn each(
        &self,
        scope: SampleScope,
        visit: &mut dyn FnMut(&GpuSample) -> Result<()>,
    ) -> Result<()> {
        let (file, path, range) = match self.source {
            SampleSource::Memory(samples) => return samples.iter().try_for_each(visit),
            SampleSource::Journal { file, path, range } => (file, path, range),
        };
        let Self { test, after, live, .. } = self;
        let wanted = |owners: &Owners| match scope {
            SampleScope::All => owners.tests.contains(test),
            SampleScope::Shown => owners.shown_by(test),
            SampleScope::FirstShown => {
                let earlier = |other| after.binary_search(other).is_ok() && owners.shown_by(other);
                owners.shown_by(test) && !owners.tests.iter().any(earlier)
            }
        };
        let mut reader = Span::new(file, range.clone()).buffered();
        let mut line = Vec::new();
        while reader.read_until(b'\n', &mut line).cannot("read", path)? > 0 {
            if let Some((_, rows)) = split_line(&line).filter(|(owners, _)| wanted(owners)) {
                // A damaged line costs its own samples and no more.
                for Row(mut sample) in serde_json::from_slice::<Vec<Row>>(rows).unwrap_or_default()
                {
                    if *live && scope != SampleScope::All {
                        // RABBIT has live samples in local time, without the offset.
                        sample.timestamp = sample.timestamp.map(Timestamp::without_offset);
                    }
                    visit(&sample)?;
                }
            }
            line.clear();
        }
        Ok(())
    }
}
