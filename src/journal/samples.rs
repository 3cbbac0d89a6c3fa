//! The journal's `samples` lines: rows of values, without their keys.

use std::fmt;
use std::io::Write;
use std::ops::Range;
use std::sync::Arc;

use serde::de::{DeserializeSeed, Error as _, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

use super::{Column, Finish, JournalFile, Position, Reader, TestEntry, cause_of};
use crate::formats::rabbit::{SampleScope, Samples};
use crate::model::{GpuSample, Timestamp, Value, VisitSample};
use crate::support::{IoContext, Result, Span};

/// Lets a reader pass over these lines without parsing them.
const LINE_START: &[u8] = b"{\"samples\":";
const ROWS_KEY: &[u8] = b",\"rows\":";

/// Samples that belong to the same tests.
pub(crate) struct SampleBatch<'a> {
    pub(crate) tests: &'a [u64],
    /// Those of the tests whose views leave these samples out.
    pub(crate) thinned: &'a [u64],
    pub(crate) samples: &'a [GpuSample],
}

impl SampleBatch<'_> {
    #[cfg(feature = "read")]
    pub(crate) fn line(&self) -> Vec<u8> {
        let mut line = Vec::with_capacity(64 + 128 * self.samples.len());
        self.write_line(&mut line);
        line
    }

    /// Replaces what `line` holds. It allocates nothing for the sampler's readings, if there is room.
    pub(crate) fn write_line(&self, line: &mut Vec<u8>) {
        line.clear();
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
            sample.each_value(
                #[inline(always)]
                |value| {
                    let is_null = value.is_null();
                    write_value(value, line);
                    if !is_null {
                        end = line.len();
                    }
                    line.push(b',');
                },
            );
            // Nulls at the end of a row are left out.
            line.truncate(end);
            line.push(b']');
        }
        line.extend_from_slice(b"]}}\n");
    }
}

/// Nearly all readings are plain numbers, which this writes where their type is still known.
#[inline(always)]
fn write_value(value: Value, line: &mut Vec<u8>) {
    let _ = match value {
        Value::Null => serde_json::to_writer(line, &()),
        Value::Int(int) if let Ok(small) = i64::try_from(int) => {
            serde_json::to_writer(line, &small)
        }
        Value::Float(float) if float.is_finite() => serde_json::to_writer(line, &float),
        Value::Timestamp(time) => {
            line.push(b'"');
            time.write_iso(b'T', line);
            line.push(b'"');
            return;
        }
        other => return drop(serde_json::to_writer(line, &other)),
    };
    value.discard_plain();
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

/// A `samples` line that has not been decoded.
#[derive(Clone, Copy)]
pub(crate) struct SamplesLine<'a>(&'a [u8]);

impl<'a> SamplesLine<'a> {
    pub(super) fn of(text: &'a [u8]) -> Option<Self> {
        text.starts_with(LINE_START).then_some(Self(text))
    }

    /// Whether it ends as we write it, and has none of the zeros that a power cut leaves.
    pub(super) fn looks_whole(self) -> bool {
        self.0.ends_with(b"]]}}") && memchr::memchr(0, self.0).is_none()
    }

    /// Returns the line's samples, or the reason why it cannot be read.
    pub(crate) fn decode_all(self, journal: &JournalFile) -> Result<Vec<GpuSample>, String> {
        self.decode(journal, |_| true)
    }

    /// Returns no samples unless `wanted` accepts the tests that they belong to.
    fn decode(
        self,
        journal: &JournalFile,
        wanted: impl Fn(&Owners) -> bool,
    ) -> Result<Vec<GpuSample>, String> {
        let samples = |(owners, rows): (Owners, &[u8])| {
            if !wanted(&owners) {
                return Ok(Vec::new());
            }
            let mut json = serde_json::Deserializer::from_slice(rows);
            let samples = json.deserialize_seq(Rows(&journal.columns))?;
            json.end().map(|()| samples)
        };
        let quick = self.split_as_written().and_then(|parts| samples(parts).ok());
        quick.map_or_else(|| self.split().and_then(samples), Ok).map_err(|error| cause_of(&error))
    }

    /// Finds the rows without parsing them, if they come last.
    fn split_as_written(self) -> Option<(Owners, &'a [u8])> {
        let content = self.0.strip_prefix(LINE_START)?.strip_suffix(b"}}")?;
        let (head, rows) = content.split_at(memchr::memmem::find(content, ROWS_KEY)?);
        Some((serde_json::from_slice(&[head, b"}"].concat()).ok()?, &rows[ROWS_KEY.len()..]))
    }

    /// Takes the keys in any order, and passes over those of a later release.
    fn split(self) -> serde_json::Result<(Owners, &'a [u8])> {
        #[derive(Deserialize)]
        struct Keyed<T> {
            samples: T,
        }
        #[derive(Deserialize)]
        struct Content<'a> {
            #[serde(borrow)]
            rows: &'a RawValue,
        }
        let rows = serde_json::from_slice::<Keyed<Content>>(self.0)?.samples.rows.get();
        Ok((serde_json::from_slice::<Keyed<Owners>>(self.0)?.samples, rows.as_bytes()))
    }
}

struct Rows<'a>(&'a [Column]);
struct Row<'a>(&'a [Column]);

impl<'de> Visitor<'de> for Rows<'_> {
    type Value = Vec<GpuSample>;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a list of rows")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut rows: A) -> Result<Self::Value, A::Error> {
        std::iter::from_fn(|| rows.next_element_seed(Row(self.0)).transpose()).collect()
    }
}

impl<'de> DeserializeSeed<'de> for Row<'_> {
    type Value = GpuSample;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<GpuSample, D::Error> {
        deserializer.deserialize_seq(self)
    }
}

impl<'de> Visitor<'de> for Row<'_> {
    type Value = GpuSample;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a row of readings")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut values: A) -> Result<GpuSample, A::Error> {
        let mut sample = GpuSample::default();
        for (key, is_known) in self.0 {
            match values.next_element::<Value>()? {
                None => break,
                Some(Value::Null) => {}
                Some(value) if *is_known => sample.set(key, value).map_err(A::Error::custom)?,
                Some(own) => _ = sample.unknown.get_or_insert_default().insert(key.clone(), own),
            }
        }
        Ok(sample)
    }
}

/// The byte range of a journal that holds a test's samples.
#[derive(Debug, Clone)]
pub(crate) struct SampleLines {
    pub(crate) journal: Arc<JournalFile>,
    pub(crate) bytes: Range<u64>,
    pub(crate) lines_before: u64,
}

impl SampleLines {
    /// Visits every sample of one test.
    pub(crate) fn each_of(&self, test: u64, visit: VisitSample) -> Result<()> {
        self.each(|owners| owners.tests.contains(&test), |sample| visit(sample))
    }

    /// A damaged line is skipped and noted in the [`JournalFile`]. The other lines are still read.
    fn each(
        &self,
        wanted: impl Fn(&Owners) -> bool,
        mut visit: impl FnMut(&mut GpuSample) -> Result<()>,
    ) -> Result<()> {
        if self.bytes.is_empty() {
            return Ok(());
        }
        let (journal, file) = (&self.journal, self.journal.open()?);
        let start = Position { lines: self.lines_before, ..Position::default() };
        let mut reader = Reader::new(Span::new(&file, self.bytes.clone()).buffered(), start);
        while let Some(line) = reader.next().cannot("read", &journal.path)? {
            match SamplesLine::of(line.text).map(|samples| samples.decode(journal, &wanted)) {
                Some(Ok(mut samples)) => samples.iter_mut().try_for_each(&mut visit)?,
                Some(Err(cause)) => journal.drop_line(line.number(), cause),
                None => {}
            }
        }
        Ok(())
    }
}

/// Where a test's samples are.
pub(crate) enum SampleSource {
    Memory(Vec<GpuSample>),
    Journal(SampleLines),
}

impl From<Option<SampleLines>> for SampleSource {
    fn from(lines: Option<SampleLines>) -> Self {
        lines.map_or(Self::Memory(Vec::new()), Self::Journal)
    }
}

impl Samples for TestEntry {
    fn each(&self, scope: SampleScope, visit: VisitSample) -> Result<()> {
        let Finish { test, after, live, gpus, .. } = &*self.finish;
        let lines = match &self.samples {
            _ if gpus.is_empty() => return Ok(()),
            SampleSource::Memory(samples) => return samples.iter().try_for_each(visit),
            SampleSource::Journal(lines) => lines,
        };
        let wanted = |owners: &Owners| match scope {
            SampleScope::All => owners.tests.contains(test),
            SampleScope::Shown => owners.shown_by(test),
            SampleScope::FirstShown => {
                let earlier = |other| after.binary_search(other).is_ok() && owners.shown_by(other);
                owners.shown_by(test) && !owners.tests.iter().any(earlier)
            }
        };
        lines.each(wanted, |sample| {
            if *live && scope != SampleScope::All {
                // RABBIT has live samples in local time, without the offset.
                sample.timestamp = sample.timestamp.map(Timestamp::without_offset);
            }
            visit(sample)
        })
    }
}
