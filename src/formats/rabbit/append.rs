//! Inspects an existing file to find out how records can be added to it.

use std::fs::File;
use std::ops::Range;
use std::path::Path;

use super::yaml_records::{is_blank_or_comment, opens_entry, without_numbers};
use super::{CsvHeader, CsvRecords};
use crate::support::{BUFFER_BYTES, Error, IoContext, Result, Span, tail, without_bom};

/// One row of a CSV file, or one top-level entry of a YAML file.
#[derive(Debug, Clone)]
pub(crate) struct Record {
    pub(crate) range: Range<u64>,
    /// Where the part after a YAML key begins.
    pub(crate) body: u64,
    /// A hash of the content, whatever the column order, quoting and line ends.
    pub(crate) identity: u64,
    pub(crate) key: Option<String>,
    /// It has the wrong number of cells, or is two entries run together.
    pub(crate) malformed: bool,
    /// It is no record at all: stray text, or the zeros that a power cut leaves.
    pub(crate) junk: bool,
}

impl Record {
    /// The YAML key without the number that tells repeats apart.
    pub(crate) fn name(&self) -> Option<&str> {
        self.key.as_deref().map(without_numbers)
    }
}

/// How to add records to the end of a file.
#[derive(Debug, Clone, Default)]
pub(crate) struct AppendPoint {
    /// The file holds nothing, or only a placeholder such as `{}` that must go first.
    pub(crate) vacant: bool,
    /// What must come before the first new record.
    pub(crate) preamble: Vec<u8>,
    /// A CSV file's header.
    pub(crate) header: Option<CsvHeader>,
}

impl AppendPoint {
    pub(crate) fn new_csv(header: CsvHeader, guard: bool) -> Self {
        Self { vacant: true, preamble: header.line(guard), header: Some(header) }
    }

    /// Takes the file's own header, or `fresh` if it has none.
    pub(crate) fn csv(file: &File, path: &Path, fresh: &CsvHeader, guard: bool) -> Result<Self> {
        let head = read_head(file, path)?;
        let records = CsvRecords::new(Span::whole(file)).cannot("read", path)?;
        let mut header = records.header();
        if head.is_empty() || (header.columns.is_empty() && !fresh.columns.is_empty()) {
            return Ok(Self::new_csv(fresh.clone(), guard));
        }
        let refuse = |why| Err(Error::unusable(path, format!("{why}, so no row can be added")));
        if matches!(&header.columns[..], [only] if only.contains([';', '\t'])) {
            return refuse("its cells are not separated by commas");
        } else if records.ends_in_quotes() {
            return refuse("its header never closes a quote");
        }
        let end = records.position();
        let around =
            Span::new(file, end.saturating_sub(2)..end + 1).into_bytes().cannot("read", path)?;
        match around.as_slice() {
            [b'\r', b'\n', ..] => {}
            [_, b'\n', ..] if !header.columns.is_empty() => header.line_end = b"\n",
            [_, b'\r', _] => header.line_end = b"\r",
            _ => {}
        }
        let preamble = match (tail(file, 1).cannot("read", path)?.as_slice(), header.line_end) {
            (b"\r", b"\r\n") => b"\n",
            (b"\r" | b"\n", _) => &b""[..],
            (_, line_end) => line_end,
        };
        Ok(Self { vacant: false, preamble: preamble.to_vec(), header: Some(header) })
    }

    pub(crate) fn yaml_mapping(file: &File, path: &Path) -> Result<Self> {
        Self::yaml(file, path, "mapping", opens_entry)
    }

    pub(super) fn yaml_list(file: &File, path: &Path) -> Result<Self> {
        Self::yaml(file, path, "list", |line| line.starts_with(b"- "))
    }

    fn yaml(file: &File, path: &Path, shape: &str, opens: fn(&[u8]) -> bool) -> Result<Self> {
        let head = read_head(file, path)?;
        let mut content =
            head.split(|byte| *byte == b'\n').filter(|line| !is_blank_or_comment(line));
        let is_placeholder = |line: &[u8]| matches!(line.trim_ascii(), b"{}" | b"[]");
        let vacant = Self { vacant: true, ..Self::default() };
        match content.next() {
            None if head.is_empty() => return Ok(vacant),
            Some(first) if is_placeholder(first) && content.all(is_placeholder) => {
                return Ok(vacant);
            }
            Some(first) if !opens(first) => {
                let reason =
                    format!("it does not begin as a YAML block {shape}, so nothing can be added");
                return Err(Error::unusable(path, reason));
            }
            _ => {}
        }
        let ended = tail(file, 1).cannot("read", path)? == b"\n";
        Ok(Self { preamble: if ended { Vec::new() } else { b"\n".to_vec() }, ..Self::default() })
    }
}

fn read_head(file: &File, path: &Path) -> Result<Vec<u8>> {
    let head = Span::new(file, 0..BUFFER_BYTES as u64 / 8).into_bytes().cannot("read", path)?;
    if head.starts_with(b"\xFF\xFE") || head.starts_with(b"\xFE\xFF") {
        return Err(Error::unusable(path, "it is UTF-16, and only UTF-8 can be added to"));
    }
    Ok(without_bom(&head).to_vec())
}
