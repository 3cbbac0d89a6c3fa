//! Splits a CSV file into its header and rows.

use std::collections::HashSet;
use std::io::{self, BufReader, Read};

use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::{CsvHeader, Record, Subject, spreadsheet};
use crate::formats::csv_reader::{CsvReader, Ending};
use crate::model::Value;

pub(crate) struct CsvRecords<R> {
    rows: CsvReader<BufReader<R>>,
    columns: Vec<String>,
    /// A repeated column has no seed, because its cell would count twice.
    column_seeds: Vec<Option<u64>>,
}

impl<R: Read> CsvRecords<R> {
    pub(crate) fn new(source: R) -> io::Result<Self> {
        let mut rows = CsvReader::of_own_file(BufReader::new(source));
        rows.next_row()?;
        let columns: Vec<String> =
            rows.cells().map(|cell| spreadsheet::read_cell(cell).into()).collect();
        let mut seen = HashSet::new();
        let seeds = columns.iter().map(|name| xxh3_64(name.as_bytes()));
        let column_seeds = seeds.map(|seed| seen.insert(seed).then_some(seed)).collect();
        Ok(Self { rows, columns, column_seeds })
    }

    pub(crate) fn header(&self) -> CsvHeader {
        CsvHeader::new(&self.columns)
    }

    /// The end of the record read last.
    pub(crate) fn position(&self) -> u64 {
        self.rows.position()
    }

    /// Whether the record read last opens a quoted cell that it never closes.
    pub(super) fn ends_in_quotes(&self) -> bool {
        self.rows.ending() == Ending::InQuotes
    }

    /// The cells of the row read last, exactly as the file has them.
    pub(crate) fn cells(&self) -> Vec<Value> {
        self.rows.cells().map(|cell| String::from_utf8_lossy(cell).as_ref().into()).collect()
    }

    /// What the row read last is about.
    pub(crate) fn subject(&self) -> Subject {
        let mut subject = Subject::default();
        let cells = self.columns.iter().zip(&self.column_seeds).zip(self.rows.cells());
        for ((column, _), cell) in cells.filter(|((_, seed), _)| seed.is_some()) {
            subject.add(column, || String::from_utf8_lossy(cell));
        }
        subject
    }

    pub(crate) fn next_record(&mut self) -> io::Result<Option<Record>> {
        let start = self.position();
        if !self.rows.next_row()? {
            return Ok(None);
        }
        let width = self.rows.cells().len();
        // The hashes are added, so that neither the order of the columns nor empty cells matter.
        let identity = (self.rows.cells().zip(&self.column_seeds))
            .filter_map(|(cell, seed)| Some(cell_hash(cell, seed.filter(|_| !cell.is_empty())?)))
            .fold(0, u64::wrapping_add);
        Ok(Some(Record {
            range: start..self.position(),
            body: start,
            identity,
            key: None,
            malformed: width != self.columns.len(),
            junk: (width == 1 && self.columns.len() > 1)
                || self.rows.text().starts_with(&[0; 8])
                || self.ends_in_quotes(),
        }))
    }
}

/// `250.0` has the hash of `250`, because a spreadsheet saves it so.
fn cell_hash(cell: &[u8], seed: u64) -> u64 {
    let cell = spreadsheet::unguard(cell);
    xxh3_64_with_seed(cell.strip_suffix(b".0").unwrap_or(cell), seed)
}
