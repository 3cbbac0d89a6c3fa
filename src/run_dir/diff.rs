//! Compares a view with what the journals say it should hold, record by record.

use std::collections::HashMap;
use std::fs::File;
use std::io;
use std::ops::Range;

use crate::formats::rabbit::{CsvRecords, Format, Record, Subject, YamlRecords};
use crate::model::Value;
use crate::support::Span;

/// Byte ranges of a file, in order.
pub(super) type Ranges = [Range<u64>];

/// The records of a file in either format.
pub(super) struct Records<'a> {
    reader: Reader<'a>,
}

enum Reader<'a> {
    Csv(Box<CsvRecords<Span<'a>>>),
    Yaml(Box<YamlRecords<Span<'a>>>),
}

impl<'a> Records<'a> {
    pub(super) fn new(file: &'a File, format: Format) -> io::Result<Self> {
        let length = file.metadata()?.len();
        let source = Span::new(file, 0..length);
        let reader = match format {
            Format::Csv => Reader::Csv(CsvRecords::new(source)?.into()),
            Format::Yaml => Reader::Yaml(YamlRecords::new(source)?.into()),
        };
        Ok(Self { reader })
    }

    pub(super) fn next(&mut self) -> io::Result<Option<Record>> {
        let mut record = match &mut self.reader {
            Reader::Csv(rows) => rows.next_record()?,
            Reader::Yaml(entries) => return entries.next_record(),
        };
        if let Some(row) = &mut record {
            // A row that lost only empty cells or a closing quote must not pass for whole.
            row.identity ^= u64::from(row.malformed || row.junk);
        }
        Ok(record)
    }

    /// The next record that lies in one of the `ranges`.
    pub(super) fn next_in(&mut self, ranges: &Ranges) -> io::Result<Option<Record>> {
        let Some(last) = ranges.last() else { return Ok(None) };
        while let Some(record) = self.next()?.filter(|record| record.range.start < last.end) {
            let range = &ranges[ranges.partition_point(|range| range.end <= record.range.start)];
            if range.contains(&record.range.start) {
                return Ok(Some(record));
            }
        }
        Ok(None)
    }

    /// What the record read last is about.
    pub(super) fn subject(&self) -> Subject {
        match &self.reader {
            Reader::Csv(rows) => rows.subject(),
            Reader::Yaml(entries) => entries.subject,
        }
    }

    /// The cells of the CSV row read last.
    pub(super) fn cells(&self) -> Vec<Value> {
        match &self.reader {
            Reader::Csv(rows) => rows.cells(),
            Reader::Yaml(_) => Vec::new(),
        }
    }
}

/// Counts how often each hash occurs.
#[derive(Default)]
pub(crate) struct Multiset(HashMap<u64, u64>);

impl Multiset {
    pub(crate) fn add(&mut self, hash: u64) {
        *self.0.entry(hash).or_default() += 1;
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Removes one occurrence of the hash, and returns whether there was one.
    pub(crate) fn take(&mut self, hash: u64) -> bool {
        match self.0.get_mut(&hash) {
            None => return false,
            Some(1) => drop(self.0.remove(&hash)),
            Some(count) => *count -= 1,
        }
        true
    }
}

pub(super) fn push_range(ranges: &mut Vec<Range<u64>>, range: Range<u64>) {
    match ranges.last_mut() {
        Some(last) if last.end == range.start => last.end = range.end,
        _ => ranges.push(range),
    }
}

/// Returns, for each of two files, the byte ranges of the records that the other file lacks.
///
/// The files are read side by side and only unpaired records are remembered, so memory follows
/// how far the files differ, not how long they are.
pub(super) fn unmatched(files: [&File; 2], format: Format) -> io::Result<[Vec<Range<u64>>; 2]> {
    let mut readers = [Records::new(files[0], format)?, Records::new(files[1], format)?];
    let mut surplus = [Multiset::default(), Multiset::default()];
    let mut tails = [Vec::new(), Vec::new()];
    let mut pairs = 0_u64;
    loop {
        let records = [readers[0].next()?, readers[1].next()?];
        let side = usize::from(records[0].is_none());
        match records {
            [None, None] => break,
            [Some(left), Some(right)] if left.identity == right.identity => pairs += 1,
            [Some(left), Some(right)] => {
                pairs += 1;
                for (side, record) in [left, right].iter().enumerate() {
                    if !surplus[1 - side].take(record.identity) {
                        surplus[side].add(record.identity);
                    }
                }
            }
            [Some(record), None] | [None, Some(record)] => {
                if !surplus[1 - side].take(record.identity) {
                    push_range(&mut tails[side], record.range);
                }
            }
        }
    }

    let mut ranges = [Vec::new(), Vec::new()];
    for (side, (mut surplus, tail)) in surplus.into_iter().zip(tails).enumerate() {
        let mut reader = Records::new(files[side], format)?;
        for _ in 0..pairs {
            if surplus.is_empty() {
                break;
            }
            if let Some(record) = reader.next()?.filter(|record| surplus.take(record.identity)) {
                push_range(&mut ranges[side], record.range);
            }
        }
        tail.into_iter().for_each(|range| push_range(&mut ranges[side], range));
    }
    Ok(ranges)
}
