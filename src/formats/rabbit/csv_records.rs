//! Splits a CSV file into its header and rows.

use std::collections::HashSet;
use std::io::{self, Read};

use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::{CsvHeader, Record, spreadsheet};
use crate::model::Value;

pub(crate) struct CsvRecords<R> {
    reader: csv::Reader<R>,
    row: csv::ByteRecord,
    columns: Vec<String>,
    /// `None` for a name that comes again, whose cell would count twice.
    column_seeds: Vec<Option<u64>>,
    /// The columns of a row's name and time.
    subject_columns: Option<[usize; 2]>,
}

impl<R: Read> CsvRecords<R> {
    pub(crate) fn new(source: R) -> io::Result<Self> {
        let mut reader =
            csv::ReaderBuilder::new().has_headers(false).flexible(true).from_reader(source);
        let mut row = csv::ByteRecord::new();
        reader.read_byte_record(&mut row)?;
        let columns: Vec<String> = row.iter().map(text_of).collect();
        let (seeds, mut seen) =
            (columns.iter().map(|name| xxh3_64(name.as_bytes())), HashSet::new());
        let column_seeds = seeds.map(|seed| seen.insert(seed).then_some(seed)).collect();
        let find = |name| columns.iter().position(|column| column == name);
        let subject_columns = [["perf_case_name", "start_timestamp"], ["gpu_id", "timestamp"]]
            .into_iter()
            .find_map(|[name, time]| Some([find(name)?, find(time)?]));
        Ok(Self { reader, row, columns, column_seeds, subject_columns })
    }

    pub(crate) fn header(&self) -> CsvHeader {
        CsvHeader::new(&self.columns)
    }

    /// The end of the record read last. A CRLF is split between two records.
    pub(crate) fn position(&self) -> u64 {
        self.reader.position().byte()
    }

    /// The cells of the row read last, exactly as the file has them.
    pub(crate) fn cells(&self) -> Vec<Value> {
        self.row.iter().map(|cell| String::from_utf8_lossy(cell).as_ref().into()).collect()
    }

    pub(crate) fn next_record(&mut self) -> io::Result<Option<Record>> {
        let start = self.position();
        if !self.reader.read_byte_record(&mut self.row)? {
            return Ok(None);
        }
        // A sum, so that neither the order of the columns nor the empty ones matter.
        let identity = (self.row.iter().zip(&self.column_seeds))
            .filter_map(|(cell, seed)| Some(cell_hash(cell, seed.filter(|_| !cell.is_empty())?)))
            .fold(0, u64::wrapping_add);
        Ok(Some(Record {
            range: start..self.position(),
            body: start,
            identity,
            subject: self.subject_columns.and_then(|[name, time]| {
                let time = self.row.get(time).filter(|time| !time.is_empty())?;
                Some(cell_hash(self.row.get(name)?, xxh3_64(time)))
            }),
            key: None,
            malformed: self.row.len() != self.columns.len(),
            junk: (self.row.len() == 1 && self.columns.len() > 1)
                || self.row.as_slice().starts_with(&[0; 8]),
        }))
    }
}

fn text_of(cell: &[u8]) -> String {
    String::from_utf8_lossy(spreadsheet::unguard(cell)).into_owned()
}

/// Equal for `250.0` and `250`, which is what a spreadsheet saves it as.
fn cell_hash(cell: &[u8], seed: u64) -> u64 {
    let cell = spreadsheet::unguard(cell);
    xxh3_64_with_seed(cell.strip_suffix(b".0").unwrap_or(cell), seed)
}
