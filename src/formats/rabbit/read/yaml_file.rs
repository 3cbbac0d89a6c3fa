//! Reads a YAML file one entry at a time, and an entry's samples one at a time.

use std::collections::HashSet;
use std::rc::Rc;
use std::sync::Arc;

use xxhash_rust::xxh3::xxh3_64;

use super::cells::Cells;
use super::habits::Habits;
use super::yaml_events::{Event, Events, Stop};
use super::yaml_values::value;
use super::{EXPECTED_FILE, Header, Role, Row, Sink, Table};
use crate::formats::rabbit::cell_text;
use crate::formats::text_input::SavedFile;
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
    /// With room for as many fields as the last of its kind had.
    fn like(last: Option<&Seen>) -> Self {
        let count = last.map_or(0, |seen| seen.names.len());
        Self {
            names: Vec::with_capacity(count),
            values: Vec::with_capacity(count),
            lines: Vec::with_capacity(count),
        }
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

/// The names that the last mapping of a kind had, which the next most likely has too.
struct Seen {
    names: Vec<String>,
    header: Arc<Header>,
}

struct Reader<'a> {
    events: Events<'a>,
    sink: &'a mut dyn Sink,
    findings: &'a mut Findings,
    hint: Option<Table>,
    table: Option<Table>,
    last_sample: Option<Seen>,
    last_record: Option<Seen>,
    keys: HashSet<u64>,
    /// What stands at the top without being an entry: a session's fields.
    top: Mapping,
    /// The line and key of the entry that is being read.
    open_entry: Option<(u64, String)>,
}

pub(super) fn read(
    file: &SavedFile,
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
    reader.events.remarks.failure.take().map_or(Ok(()), Err).cannot("read", &file.path)?;
    reader.conclude(stop)
}

impl Reader<'_> {
    fn document(&mut self) -> Result<(), Stop> {
        match self.events.next()? {
            Event::Map => {
                while let Some((key, line)) = self.key()? {
                    self.entry(key, line)?;
                }
                self.take_top()
            }
            Event::List { .. } => {
                self.list(|reader, mapping, line| reader.record(mapping, line, Role::Alone))
            }
            scalar => value(&mut self.events, scalar).map(drop),
        }
    }

    /// The next key of the open mapping, and its line.
    fn key(&mut self) -> Result<Option<(String, u64)>, Stop> {
        let key = match self.events.next()? {
            Event::End => return Ok(None),
            Event::Scalar { text, plain } => {
                if plain && text == "<<" {
                    self.findings.error(
                        (self.events.line, ""),
                        "a merge key",
                        "the keys written out",
                    );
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

    fn list(
        &mut self,
        mut take: impl FnMut(&mut Self, Mapping, u64) -> Result<(), Stop>,
    ) -> Result<(), Stop> {
        loop {
            let (event, line) = (self.events.next()?, self.events.line);
            match event {
                Event::End => return Ok(()),
                Event::Map => {
                    let mut mapping = Mapping::like(self.last_sample.as_ref());
                    self.fields(&mut mapping)?;
                    take(self, mapping, line)?;
                }
                other => self.misplaced(other, "", "a mapping for each item of the list")?,
            }
        }
    }

    fn misplaced(&mut self, first: Event, name: &str, expected: &str) -> Result<(), Stop> {
        let line = self.events.line;
        let found = value(&mut self.events, first)?;
        if !found.is_null() {
            self.findings.error((line, name), Quoted(&cell_text(&found)), expected);
        }
        Ok(())
    }

    fn entry(&mut self, key: String, line: u64) -> Result<(), Stop> {
        self.open_entry = Some((line, key.clone()));
        let first = self.events.next()?;
        let is_of_session = self.table.is_none()
            && self.hint.is_none_or(|hint| hint == Table::Sessions)
            && Table::Sessions.find(&key).is_some();
        if first != Event::Map || is_of_session {
            let value = value(&mut self.events, first)?;
            return self.stray(key, value, line);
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
        let is_flat_row = || {
            self.top.names.is_empty()
                && Table::recognise(&mapping.names, self.hint).1 > usize::from(self.hint.is_none())
        };
        if !has_sections && !is_flat_row() {
            let pairs = mapping.names.into_iter().zip(mapping.values);
            return self.stray(key, Value::Map(pairs.collect()), line);
        }
        if (has_sections && !has_result) || self.is_cut_short(&mapping) {
            self.incomplete(&key, line);
            return Ok(());
        }
        if let Some(next) = self.lacks_at_the_end(&mapping) {
            self.findings.torn_end(
                line,
                format_args!("a last entry {} that ends before {next}", Quoted(&key)),
            );
        }
        if !self.keys.insert(xxh3_64(key.as_bytes())) {
            self.findings.warn(
                (line, ""),
                format_args!("the key {} again", Quoted(&key)),
                "each key once: PyYAML keeps only the last entry",
            );
        }
        self.open_entry = None;
        self.record(mapping, line, Role::Entry(&key))
    }

    /// Whether the file ends in mid-line, within what the entry before it had.
    fn is_cut_short(&self, mapping: &Mapping) -> bool {
        let remarks = &self.events.remarks;
        let last = self.last_record.as_ref().map_or(&[][..], |seen| &seen.names);
        remarks.is_exhausted.get()
            && remarks.lacks_line_end.get()
            && last.len() > mapping.names.len()
            && last.starts_with(&mapping.names)
    }

    /// The first of RABBIT's keys that the entry before had, if this one stops short of it in the file's last line.
    fn lacks_at_the_end(&self, mapping: &Mapping) -> Option<String> {
        let (remarks, last) = (&self.events.remarks, self.last_record.as_ref()?);
        let next =
            last.header.columns.get(mapping.names.len()).filter(|column| column.is_standard)?;
        let is_last =
            remarks.is_exhausted.get() && mapping.lines.last()? + 1 >= remarks.lines.get();
        (is_last && last.names.starts_with(&mapping.names)).then(|| next.name.clone())
    }

    fn incomplete(&mut self, key: &str, line: u64) {
        self.open_entry = None;
        self.sink.abandon_entry();
        if self.events.remarks.is_exhausted.get() {
            self.findings
                .torn_end(line, format_args!("a last entry {} that is cut short", Quoted(key)));
        } else {
            self.findings.error(
                (line, "test_result"),
                format_args!("none in {}", Quoted(key)),
                "one in every entry",
            );
        }
    }

    fn stray(&mut self, key: String, value: Value, line: u64) -> Result<(), Stop> {
        self.open_entry = None;
        if self.table.is_some() {
            self.incomplete(&key, line);
            return Ok(());
        }
        self.top.push(key, value, line)
    }

    fn take_top(&mut self) -> Result<(), Stop> {
        let top = std::mem::take(&mut self.top);
        let (Some(line), Some(first)) = (top.lines.first().copied(), top.names.first()) else {
            return Ok(());
        };
        if self.table.is_none()
            && Table::recognise(&top.names, self.hint).1 > usize::from(self.hint.is_none())
        {
            return self.record(top, line, Role::Alone);
        }
        self.findings.error((line, ""), format_args!("the key {}", Quoted(first)), EXPECTED_FILE);
        Ok(())
    }

    fn monitor_data(&mut self, entry: &mut Mapping) -> Result<(), Stop> {
        while let Some((name, line)) = self.key()? {
            match (name.as_str(), self.events.next()?) {
                ("gpu", Event::List { .. }) => self.samples(None)?,
                ("gpu", Event::Map) => {
                    while let Some((uuid, _)) = self.key()? {
                        match self.events.next()? {
                            Event::List { .. } => {
                                let uuid = Some(uuid.as_str()).filter(|uuid| !uuid.is_empty());
                                self.sink.sample_list(uuid);
                                self.samples(uuid)?
                            }
                            other => {
                                self.misplaced(other, "gpu", "a list of samples under each UUID")?
                            }
                        }
                    }
                }
                ("gpu", other) => self.misplaced(other, "gpu", "a list of samples")?,
                (_, first) => match value(&mut self.events, first)? {
                    Value::List(items) if items.is_empty() => {}
                    other => entry.push(format!("monitor_data.{name}"), other, line)?,
                },
            }
        }
        Ok(())
    }

    fn samples(&mut self, uuid: Option<&str>) -> Result<(), Stop> {
        self.list(|reader, mapping, line| reader.record(mapping, line, Role::Within(uuid)))
    }

    fn record(&mut self, mut mapping: Mapping, line: u64, role: Role) -> Result<(), Stop> {
        let is_within = matches!(role, Role::Within(_));
        // A sample that the file's end cuts off would otherwise lack columns as well.
        if is_within
            && self.events.remarks.is_exhausted.get()
            && self.last_sample.as_ref().is_some_and(|seen| seen.names.len() > mapping.names.len())
        {
            return Ok(());
        }
        let last = if is_within { &mut self.last_sample } else { &mut self.last_record };
        if last.as_ref().is_none_or(|seen| seen.names != mapping.names) {
            let (table, score) = if is_within {
                (Table::Samples, 1)
            } else {
                Table::recognise(&mapping.names, self.table.or(self.hint))
            };
            if score == 0 && role == Role::Alone {
                self.findings.error(
                    (line, ""),
                    "a mapping with none of RABBIT's keys",
                    EXPECTED_FILE,
                );
                return Ok(());
            }
            drop_repeats(&mut mapping, self.findings);
            let header = Arc::new(Header::new(table.family(), &mapping.names));
            self.sink.header(&header, line, self.findings);
            *last = Some(Seen { names: mapping.names, header });
        }
        let Some(Seen { header, .. }) = last else { return Ok(()) };
        let role = if !is_within && header.table == Table::Samples { Role::Alone } else { role };
        if !is_within {
            self.table.get_or_insert(header.table);
        }
        let mut cells = Cells::new(Habits::new(b','), None);
        for ((value, column), line) in
            mapping.values.iter_mut().zip(&header.columns).zip(&mapping.lines)
        {
            *value = cells.fit(std::mem::take(value), column, *line, self.findings);
        }
        let row = Row { header, cells: &mapping.values, line, lines: &mapping.lines, role };
        self.sink.row(&row, self.findings).map_err(Stop::Failed)
    }

    fn conclude(mut self, stop: Stop) -> Result<Option<Table>> {
        let remarks = Rc::clone(&self.events.remarks);
        let is_whole = matches!(stop, Stop::Finished);
        match stop {
            Stop::Finished => {}
            Stop::Failed(error) => return Err(error),
            Stop::Limit { line, found, expected } => self.findings.error(
                (line, ""),
                format_args!("{found}, and read no further"),
                &expected,
            ),
            Stop::Syntax { line, cause }
                if remarks.is_exhausted.get()
                    && (remarks.lacks_line_end.get() || line >= remarks.lines.get()) =>
            {
                let line = self.open_entry.as_ref().map_or(line, |(line, _)| *line);
                self.findings.torn_end(
                    line.min(remarks.lines.get()),
                    format_args!("a last entry that is cut short ({cause})"),
                );
            }
            Stop::Syntax { line, cause } => self.findings.error(
                (line, ""),
                format_args!("broken YAML ({cause}), and read no further"),
                "YAML",
            ),
        }
        self.sink.abandon_entry();
        remarks.not_utf8.get().inspect(|line| self.findings.not_utf8(*line));
        let mut warn = |line: Option<u64>, found: &str, expected| {
            line.map(|line| self.findings.warn((line, ""), found, expected))
        };
        warn(remarks.fence.get(), "a code fence", "only YAML");
        warn(
            remarks.placeholder.get().filter(|_| self.table.is_some()),
            "an empty mapping or list among the entries",
            "none: PyYAML cannot load this file",
        );
        warn(
            Some(remarks.lines.get()).filter(|_| is_whole && remarks.lacks_line_end.get()),
            "no line end",
            "one after the last value, which may be cut short",
        );
        if let Some((line, name)) = self.events.repeated_anchor.take() {
            warn(
                Some(line),
                &format!("the anchor {} again", Quoted(&name)),
                "each anchor once: PyYAML cannot load this file",
            );
        }
        Ok(self.table.or(self.hint))
    }
}

/// Of a key that comes twice, keeps the last value, as PyYAML does.
fn drop_repeats(mapping: &mut Mapping, findings: &mut Findings) {
    let Mapping { names, values, lines } = std::mem::take(mapping);
    let mut kept = indexmap::IndexMap::new();
    for (name, (value, line)) in names.into_iter().zip(values.into_iter().zip(lines)) {
        if kept.contains_key(&name) {
            findings.warn(
                (line, &name),
                "this key again, whose last value counts",
                "each key once",
            );
        }
        kept.insert(name, (value, line));
    }
    (mapping.names, (mapping.values, mapping.lines)) = kept.into_iter().unzip();
}
