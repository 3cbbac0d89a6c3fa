//! Puts new values into a baseline's CSV file, and leaves every other byte as it is.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use super::comparison::Comparison;
use super::row::{self, Evidence, Verdict};
use crate::dataset::labelled;
use crate::formats::csv_reader::CsvReader;
use crate::formats::rabbit::read::{Header, Row, Sink, Table};
use crate::formats::rabbit::{cell_text, read, test_of_row};
use crate::formats::text_input::{TextFile, number_readings};
use crate::model::Value;
use crate::support::{Error, Findings, IoContext, Result, publish_bytes};

/// A test's name in the base, its rank, its device subtype, and a metric in lower case.
type Key = (String, u32, Option<String>, String);

/// Finds the line and the column of each value to replace.
struct Finder {
    values: HashMap<Key, f64>,
    /// If a row is repeated, only the last one is edited, since that is the one that is compared.
    edits: HashMap<Key, (u64, usize, f64)>,
}

impl Sink for Finder {
    fn header(&mut self, _: &Arc<Header>, _: u64, _: &mut Findings) {}

    fn row(&mut self, row: &Row, _: &mut Findings) -> Result<()> {
        let text = |name| row.cells[row.header.position(name)?].as_str();
        let name = text("perf_case_name").or(text("turtle_case_name")).unwrap_or_default();
        let (test, metric, rank) = test_of_row(name, text("metric_type").unwrap_or_default());
        let metric = text("metric_type").or(metric).unwrap_or("perf_metric").to_lowercase();
        let mut key = (test, rank.unwrap_or(0), text("device_subtype").map(str::to_owned), metric);
        if !self.values.contains_key(&key) {
            key.0 = labelled(&key.0, text("network_name").unwrap_or_default());
        }
        if let Some((value, column)) = self.values.get(&key).zip(row.header.position("perf_metric"))
        {
            self.edits.insert(key, (row.line, column, *value));
        }
        Ok(())
    }
}

/// Uses the file's decimal mark, and avoids three decimals, which could be read as thousands.
fn unambiguous(mut number: String, has_decimal_commas: bool) -> String {
    if number.split_once('.').is_some_and(|(_, decimals)| decimals.len() == 3) {
        number.push('0');
    }
    if has_decimal_commas { number.replace('.', ",") } else { number }
}

impl Comparison {
    /// Writes the new values of the regressed and improved rows into the CSV file that was the base.
    ///
    /// Returns how many rows changed.
    pub fn update_baseline(&self, path: impl AsRef<Path>) -> Result<usize> {
        let path = path.as_ref();
        let refuse =
            |reason: &str| Error::unusable(path, format!("{reason}, so it cannot be updated"));
        let changed = self.rows.iter().filter(|row| {
            matches!(row.verdict, Verdict::Regressed | Verdict::Improved)
                && row.evidence != Some(Evidence::Failure)
        });
        let entry = |row: &row::Row| {
            let (name, subtype, metric) = row.in_base.clone()?;
            Some(((name, row.rank.unwrap_or(0), subtype, metric), row.new?))
        };
        let mut finder =
            Finder { values: changed.filter_map(entry).collect(), edits: HashMap::new() };
        if !path.is_file() {
            return Err(refuse("it is not a CSV file"));
        }
        let file = TextFile::open(path)?;
        let (bytes, head) = (std::fs::read(path).cannot("read", path)?, file.head()?);
        let kind = read::read(&file, &mut finder, &mut Findings::new(path))?;
        let dialect = read::dialect(&head)
            .filter(|_| kind.is_some_and(|kind| kind.table.family() == Table::Metrics))
            .ok_or_else(|| refuse("it is not a CSV file with a row for each metric"))?;
        if !crate::support::without_bom(&bytes).starts_with(&head) {
            return Err(refuse("it is compressed or UTF-16 and not plain UTF-8"));
        }
        let ends = memchr::memchr2_iter(b'\r', b'\n', &bytes)
            .filter(|at| !bytes[*at..].starts_with(b"\r\n"));
        let starts = Vec::from_iter([0].into_iter().chain(ends.map(|at| at + 1)));
        let has_decimal_commas = bytes
            .split(|byte| [dialect.separator, b'\r', b'\n'].contains(byte))
            .filter(|cell| cell.contains(&b','))
            .any(|cell| matches!(number_readings(&String::from_utf8_lossy(cell)), [None, Some(_)]));
        let (mut updated, mut copied) = (Vec::new(), 0);
        let mut edits = Vec::from_iter(finder.edits.values());
        edits.sort_by_key(|(line, ..)| *line);
        for (line, column, value) in edits {
            let start = starts[*line as usize - 1];
            let old = CsvReader::new(&bytes[start..], dialect)
                .cell_range(*column)
                .cannot("read", path)?;
            let mut text = cell_text(&Value::Float(*value));
            if dialect.separator != b',' {
                text = unambiguous(text, has_decimal_commas);
            }
            updated.extend([&bytes[copied..start + old.start], text.as_bytes()].concat());
            copied = start + old.end;
        }
        if !finder.edits.is_empty() {
            publish_bytes(path, &[&updated, &bytes[copied..]].concat())?;
        }
        Ok(finder.edits.len())
    }
}
