//! Reads a YAML file one entry at a time, and an entry's samples one at a time.

use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;

use xxhash_rust::xxh3::xxh3_64;

use super::cells::{CellParser, Site};
use super::locale::NumberLocale;
use super::yaml_events::{Event, Events, Stop};
use super::yaml_values::value;
use super::{Column, EXPECTED_FILE, Header, Role, Row, Sink, Table};
use crate::formats::rabbit::cell_text;
use crate::formats::text_input::TextFile;
use crate::model::Value;
use crate::support::{Findings, IoContext, Quoted, Result};

const MOST_FIELDS: usize = 1 << 16;

pub(super) fn looks_like_yaml(head: &[u8]) -> bool {
    let mut lines = head.split(|byte| matches!(byte, b'\r' | b'\n')).map(<[u8]>::trim_ascii);
    let first = lines.find(|line| !matches!(*line, [] | [b'#' | b'%' | b'`', ..] | b"---"));
    first.is_some_and(|line| {
        matches!(line, [b'{' | b'[', ..] | [b'?' | b'-', b' ', ..] | [.., b':'])
            || line.windows(2).any(|pair| pair == b": ")
    })
}

/// The keys and values of a mapping, or of an entry's sections together.
#[derive(Default)]
struct Mapping {
    names: Vec<String>,
    values: Vec<Value>,
    lines: Vec<u64>,
}

impl Mapping {
    /// Reserves room for as many fields as the previous mapping of its kind had.
    fn like(previous: Option<&CachedHeader>) -> Self {
        let count = previous.map_or(0, |seen| seen.names.len());
        let (names, values) = (Vec::with_capacity(count), Vec::with_capacity(count));
        Self { names, values, lines: Vec::with_capacity(count) }
    }

    fn push(&mut self, name: String, value: Value, line: u64) -> Result<(), Stop> {
        if self.names.len() == MOST_FIELDS {
            let expected = format!("at most {MOST_FIELDS} keys in a record");
            return Err(Stop::Limit { line, found: "more keys", expected });
        }
        self.names.push(name);
        self.values.push(value);
        self.lines.push(line);
        Ok(())
    }
}

/// The header of the previous mapping of a kind, which the next one most likely shares.
struct CachedHeader {
    names: Vec<String>,
    header: Arc<Header>,
}

struct Reader<'a> {
    events: Events<'a>,
    sink: &'a mut dyn Sink,
    findings: &'a mut Findings,
    hint: Option<Table>,
    table: Option<Table>,
    last_sample: Option<CachedHeader>,
    last_record: Option<CachedHeader>,
    keys: HashSet<u64>,
    /// The top-level pairs that are not entries, such as a session's fields.
    top: Mapping,
    /// The line of the entry that is being read.
    open_entry: Option<u64>,
}

pub(super) fn read(
    file: &TextFile,
    hint: Option<Table>,
    sink: &mut dyn Sink,
    findings: &mut Findings,
) -> Result<Option<Table>> {
    let mut reader = Reader {
        events: Events::new(|| Box::new(file.reader())),
        sink,
        findings,
        hint,
        table: None,
        last_sample: None,
        last_record: None,
        keys: HashSet::new(),
        top: Mapping::default(),
        open_entry: None,
    };
    let stop = loop {
        if let Err(stop) = reader.document() {
            break stop;
        }
    };
    reader.finish(stop, &file.path)
}

impl Reader<'_> {
    fn document(&mut self) -> Result<(), Stop> {
        match self.events.next()? {
            Event::Map => {
                while let Some((key, line)) = self.key()? {
                    self.entry(key, line)?;
                }
                self.finish_top_level()
            }
            Event::List { .. } => self.records(Role::Alone),
            scalar => value(&mut self.events, scalar).map(drop),
        }
    }

    /// Reads the next key of the open mapping, with its line.
    fn key(&mut self) -> Result<Option<(String, u64)>, Stop> {
        let key = match self.events.next()? {
            Event::End => return Ok(None),
            Event::Scalar { text, plain } => {
                if plain && text == "<<" {
                    let place = (self.events.line, "");
                    self.findings.error(place, "a merge key", "the keys written out");
                }
                if plain && matches!(&*text, "null" | "~") { String::new() } else { text }
            }
            other => cell_text(&value(&mut self.events, other)?),
        };
        Ok(Some((key, self.events.line)))
    }

    fn fields(&mut self, mapping: &mut Mapping) -> Result<(), Stop> {
        while let Some((name, line)) = self.key()? {
            let first = self.events.next()?;
            mapping.push(name, value(&mut self.events, first)?, line)?;
        }
        Ok(())
    }

    /// Reads a list of mappings.
    fn records(&mut self, role: Role) -> Result<(), Stop> {
        loop {
            let (event, line) = (self.events.next()?, self.events.line);
            match event {
                Event::End => return Ok(()),
                Event::Map => {
                    let mut mapping = Mapping::like(self.last_sample.as_ref());
                    self.fields(&mut mapping)?;
                    self.record(mapping, line, role)?;
                }
                other => self.unexpected(other, "", "a mapping for each item of the list")?,
            }
        }
    }

    fn unexpected(&mut self, first: Event, name: &str, expected: &str) -> Result<(), Stop> {
        let line = self.events.line;
        let found = value(&mut self.events, first)?;
        if !found.is_null() {
            self.findings.error((line, name), Quoted(&cell_text(&found)), expected);
        }
        Ok(())
    }

    fn entry(&mut self, key: String, line: u64) -> Result<(), Stop> {
        self.open_entry = Some(line);
        let first = self.events.next()?;
        let is_of_session = self.table.is_none()
            && self.hint.is_none_or(|hint| hint == Table::Sessions)
            && Table::Sessions.find(&key).is_some();
        if first != Event::Map || is_of_session {
            let value = value(&mut self.events, first)?;
            return self.top_level_pair(key, value, line);
        }
        let mut mapping = Mapping::like(self.last_record.as_ref());
        let (mut has_sections, mut has_result) = (false, false);
        while let Some((name, line)) = self.key()? {
            let first = self.events.next()?;
            match (name.as_str(), first) {
                ("monitor_data", Event::Map) => self.monitor_data(&mut mapping)?,
                ("test_description" | "test_result", Event::Map) => self.fields(&mut mapping)?,
                (_, first) => {
                    mapping.push(name, value(&mut self.events, first)?, line)?;
                    continue;
                }
            }
            (has_sections, has_result) = (true, has_result || name == "test_result");
        }
        if !(has_sections || (self.top.names.is_empty() && self.has_known_keys(&mapping))) {
            let pairs = mapping.names.into_iter().zip(mapping.values);
            return self.top_level_pair(key, Value::Map(pairs.collect()), line);
        }
        if (has_sections && !has_result) || self.is_cut_short(&mapping) {
            return self.incomplete(&key, line);
        }
        if let Some(next) = self.missing_last_key(&mapping) {
            let found = format!("a last entry {} that ends before {next}", Quoted(&key));
            self.findings.torn_end(line, found);
        }
        if !self.keys.insert(xxh3_64(key.as_bytes())) {
            let expected = "each key once: PyYAML keeps only the last entry";
            self.findings.warn((line, ""), format!("the key {} again", Quoted(&key)), expected);
        }
        self.open_entry = None;
        self.record(mapping, line, Role::Entry(&key))
    }

    fn has_known_keys(&self, mapping: &Mapping) -> bool {
        Table::recognise(&mapping.names, self.hint).1 > usize::from(self.hint.is_none())
    }

    /// The column that came next in the previous entry, if this entry stops before it at the file's end.
    fn next_column(&self, mapping: &Mapping) -> Option<&Column> {
        let previous = self.last_record.as_ref().filter(|_| self.events.input.borrow().at_end)?;
        let next = previous.header.columns.get(mapping.names.len());
        next.filter(|_| previous.names.starts_with(&mapping.names))
    }

    /// Whether the file ends in the middle of a line and before the entry's last key.
    fn is_cut_short(&self, mapping: &Mapping) -> bool {
        self.next_column(mapping).is_some() && self.events.input.borrow().lacks_line_end
    }

    /// The standard key that should follow, if the entry stops early in the file's last line.
    fn missing_last_key(&self, mapping: &Mapping) -> Option<&str> {
        let next = self.next_column(mapping).filter(|column| column.is_standard)?;
        (mapping.lines.last()? + 1 >= self.events.input.borrow().lines).then_some(&next.name)
    }

    fn incomplete(&mut self, key: &str, line: u64) -> Result<(), Stop> {
        self.open_entry = None;
        self.sink.abandon_entry();
        let key = Quoted(key);
        if self.events.input.borrow().at_end {
            self.findings.torn_end(line, format_args!("a last entry {key} that is cut short"));
        } else {
            let place = (line, "test_result");
            self.findings.error(place, format_args!("none in {key}"), "one in every entry");
        }
        Ok(())
    }

    fn top_level_pair(&mut self, key: String, value: Value, line: u64) -> Result<(), Stop> {
        self.open_entry = None;
        if self.table.is_some() {
            return self.incomplete(&key, line);
        }
        self.top.push(key, value, line)
    }

    fn finish_top_level(&mut self) -> Result<(), Stop> {
        let top = std::mem::take(&mut self.top);
        let (Some(line), Some(first)) = (top.lines.first().copied(), top.names.first()) else {
            return Ok(());
        };
        if self.table.is_none() && self.has_known_keys(&top) {
            return self.record(top, line, Role::Alone);
        }
        self.findings.error((line, ""), format_args!("the key {}", Quoted(first)), EXPECTED_FILE);
        Ok(())
    }

    fn monitor_data(&mut self, entry: &mut Mapping) -> Result<(), Stop> {
        while let Some((name, line)) = self.key()? {
            match (name.as_str(), self.events.next()?) {
                ("gpu", Event::List { .. }) => self.records(Role::Within(None))?,
                ("gpu", Event::Map) => self.samples_by_uuid()?,
                ("gpu", other) => self.unexpected(other, "gpu", "a list of samples")?,
                (_, first) => match value(&mut self.events, first)? {
                    Value::List(items) if items.is_empty() => {}
                    other => entry.push(format!("monitor_data.{name}"), other, line)?,
                },
            }
        }
        Ok(())
    }

    fn samples_by_uuid(&mut self) -> Result<(), Stop> {
        while let Some((uuid, _)) = self.key()? {
            let uuid = Some(uuid.as_str()).filter(|uuid| !uuid.is_empty());
            match self.events.next()? {
                Event::List { .. } => {
                    self.sink.sample_list(uuid);
                    self.records(Role::Within(uuid))?
                }
                other => self.unexpected(other, "gpu", "a list of samples under each UUID")?,
            }
        }
        Ok(())
    }

    fn record(&mut self, mut mapping: Mapping, line: u64, role: Role) -> Result<(), Stop> {
        let is_within = matches!(role, Role::Within(_));
        let last = if is_within { &mut self.last_sample } else { &mut self.last_record };
        // A sample that the file's end cuts off must not also be reported for its missing columns.
        let is_short = last.as_ref().is_some_and(|seen| seen.names.len() > mapping.names.len());
        if is_within && is_short && self.events.input.borrow().at_end {
            return Ok(());
        }
        if last.as_ref().is_none_or(|seen| seen.names != mapping.names) {
            let (table, score) = if is_within {
                (Table::Samples, 1)
            } else {
                Table::recognise(&mapping.names, self.table.or(self.hint))
            };
            if score == 0 && role == Role::Alone {
                let found = "a mapping with none of RABBIT's keys";
                self.findings.error((line, ""), found, EXPECTED_FILE);
                return Ok(());
            }
            drop_repeats(&mut mapping, self.findings);
            let header = Arc::new(Header::new(table.family(), &mapping.names));
            self.sink.header(&header, line, self.findings);
            *last = Some(CachedHeader { names: mapping.names, header });
        }
        let Some(CachedHeader { header, .. }) = last else { return Ok(()) };
        let role = if !is_within && header.table == Table::Samples { Role::Alone } else { role };
        if !is_within {
            self.table.get_or_insert(header.table);
        }
        let mut parser = CellParser::new(NumberLocale::new(b','), None);
        for (index, (value, column)) in mapping.values.iter_mut().zip(&header.columns).enumerate() {
            let mut site = Site { column, line: mapping.lines[index], findings: self.findings };
            *value = parser.convert_yaml(std::mem::take(value), &mut site);
        }
        let row = Row { header, cells: &mapping.values, line, lines: &mapping.lines, role };
        self.sink.row(&row, self.findings).map_err(Stop::Failed)
    }

    fn finish(self, stop: Stop, path: &Path) -> Result<Option<Table>> {
        let (input, findings) = (self.events.input.take(), self.findings);
        input.failure.map_or(Ok(()), Err).cannot("read", path)?;
        let lacks_line_end = input.lacks_line_end && matches!(stop, Stop::Finished);
        let is_torn = |line| input.at_end && (input.lacks_line_end || line >= input.lines);
        match stop {
            Stop::Finished => {}
            Stop::Failed(error) => return Err(error),
            Stop::Limit { line, found, expected } => {
                findings.error((line, ""), format_args!("{found}, and read no further"), &expected)
            }
            Stop::Syntax { line, cause } if is_torn(line) => {
                let line = self.open_entry.unwrap_or(line).min(input.lines);
                findings.torn_end(line, format_args!("a last entry that is cut short ({cause})"));
            }
            Stop::Syntax { line, cause } => {
                let found = format!("broken YAML ({cause}), and read no further");
                findings.error((line, ""), found, "YAML")
            }
        }
        self.sink.abandon_entry();
        input.not_utf8.inspect(|line| findings.not_utf8(*line));
        if let Some(line) = input.fence {
            findings.warn((line, ""), "a code fence", "only YAML");
        }
        if let Some(line) = input.placeholder.filter(|_| self.table.is_some()) {
            let found = "an empty mapping or list among the entries";
            findings.warn((line, ""), found, "none: PyYAML cannot load this file");
        }
        if lacks_line_end {
            let expected = "one after the last value, which may be cut short";
            findings.warn((input.lines, ""), "no line end", expected);
        }
        if let Some((line, name)) = self.events.repeated_anchor {
            let found = format!("the anchor {} again", Quoted(&name));
            findings.warn((line, ""), found, "each anchor once: PyYAML cannot load this file");
        }
        Ok(self.table.or(self.hint))
    }
}

/// Keeps the last value of a repeated key, as PyYAML does.
fn drop_repeats(mapping: &mut Mapping, findings: &mut Findings) {
    let Mapping { names, values, lines } = std::mem::take(mapping);
    let mut kept = indexmap::IndexMap::new();
    for (name, (value, line)) in names.into_iter().zip(values.into_iter().zip(lines)) {
        if kept.contains_key(&name) {
            let found = "this key again, whose last value counts";
            findings.warn((line, &name), found, "each key once");
        }
        kept.insert(name, (value, line));
    }
    (mapping.names, (mapping.values, mapping.lines)) = kept.into_iter().unzip();
}
