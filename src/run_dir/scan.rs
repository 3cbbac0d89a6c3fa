//! Reads a journal into an outline: where its entries are, and which tests never ended.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use super::event::{Event, Finish, Header, Overwrite, SessionEntry, Start};
use super::liveness::Liveness;
use super::samples::{SampleSource, TestSamples};
use super::{RunDirectory, event, liveness, samples};
use crate::formats::rabbit::{Layout, TestView};
use crate::support::{BUFFER_BYTES, Error, IoContext, Result, Span, if_present, without_bom};

/// Something that the views show.
pub(crate) enum Entry {
    Session(Box<SessionEntry>),
    Test(TestEntry),
}

pub(crate) struct TestEntry {
    pub(crate) finish: Box<Finish>,
    pub(crate) samples: SampleSource,
}

impl TestEntry {
    pub(crate) fn samples(&self) -> TestSamples<'_> {
        TestSamples::of(&self.finish, &self.samples)
    }

    pub(crate) fn with_view<T>(&self, layout: &Layout, show: impl FnOnce(&TestView) -> T) -> T {
        let Finish { result, raw_result, gpus, .. } = &*self.finish;
        show(&TestView { layout, result, raw_result, gpus, samples: &self.samples() })
    }
}

/// Where an [`Entry`] lies in its journal.
pub(crate) struct EntryPlace {
    /// The line as it was parsed, without its `raw_result`, until it is loaded for the first time.
    kept: Cell<Option<Box<Finish>>>,
    pub(crate) at: i64,
    pub(crate) line: Range<u64>,
    /// `None` for a session.
    pub(crate) test: Option<u64>,
    /// When a live test's measurement began.
    pub(crate) started_at: Option<i64>,
    pub(crate) extra_columns: Vec<String>,
    samples: Range<u64>,
}

pub(crate) struct OpenTest {
    pub(crate) start: Box<Start>,
    pub(crate) samples_from: u64,
    pub(crate) after: Vec<u64>,
}

pub(crate) struct Outline {
    pub(crate) name: String,
    pub(crate) path: Arc<Path>,
    pub(crate) header: Header,
    pub(crate) liveness: Liveness,
    pub(crate) entries: Vec<EntryPlace>,
    pub(crate) published: usize,
    pub(crate) open: BTreeMap<u64, OpenTest>,
    pub(crate) overwrites: Vec<Overwrite>,
    pub(crate) last_sign_of_life: i64,
    /// The end of the last whole line.
    pub(crate) length: u64,
    pub(crate) warning: Option<String>,
    purpose: Purpose,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Purpose {
    /// Entries are read again one at a time, which takes little memory.
    Views,
    /// All results will be held anyway, so none is parsed twice.
    Loading,
}

impl Outline {
    /// Every journal that can be read, by name. One that cannot does not hide the others.
    pub(crate) fn read_all(
        dir: &RunDirectory,
        run_id: Option<&str>,
        purpose: Purpose,
        warnings: &mut Vec<String>,
    ) -> Result<Vec<Self>> {
        let mut outlines = Vec::new();
        for name in dir.journal_names()? {
            match Self::read_if_of(run_id, purpose, dir, &name) {
                Ok(outline) => outlines.extend(outline),
                Err(error) => warnings.push(error.to_string()),
            }
        }
        warnings.extend(outlines.iter().filter_map(|outline| outline.warning.clone()));
        outlines.sort_by(|left, right| left.name.cmp(&right.name));
        Ok(outlines)
    }

    /// The journal that this one recovers, among `outlines` sorted by name.
    pub(crate) fn original<'a>(&self, outlines: &'a [Self]) -> Option<&'a Self> {
        let name = self.header.recovers.as_ref()?;
        outlines.binary_search_by(|other| other.name.cmp(name)).ok().map(|index| &outlines[index])
    }

    /// `None` if the journal is gone, or its writer never got as far as a first line.
    pub(crate) fn read(dir: &RunDirectory, name: &str) -> Result<Option<Self>> {
        Self::read_if_of(None, Purpose::Views, dir, name)
    }

    fn read_if_of(
        run_id: Option<&str>,
        purpose: Purpose,
        dir: &RunDirectory,
        name: &str,
    ) -> Result<Option<Self>> {
        let path = dir.journal(name);
        let Some(file) = if_present(File::open(&path)).cannot("read", &path)? else {
            return Ok(None);
        };
        let is_locked = liveness::is_locked(&file);
        let mut reader = BufReader::with_capacity(BUFFER_BYTES, &file);
        let mut line = Vec::new();
        reader.read_until(b'\n', &mut line).cannot("read", &path)?;
        if !line.ends_with(b"\n") {
            return Ok(None);
        }
        let header = parse_header(&line, &path)?;
        if run_id.is_some_and(|wanted| wanted != header.run_id) {
            return Ok(None);
        }
        let mut outline = Self {
            name: name.to_owned(),
            last_sign_of_life: header.at,
            path: path.into(),
            header,
            liveness: Liveness::Alive,
            entries: Vec::new(),
            published: 0,
            open: BTreeMap::new(),
            overwrites: Vec::new(),
            length: line.len() as u64,
            warning: None,
            purpose,
        };
        outline.read_events(&mut reader)?;
        outline.liveness = match outline.header.recovers {
            Some(_) => Liveness::Dead,
            None => liveness::judge(is_locked, &outline.header, outline.last_sign_of_life),
        };
        Ok(Some(outline))
    }

    fn read_events(&mut self, reader: &mut impl BufRead) -> Result<()> {
        let mut line = Vec::new();
        let mut samples_from = self.length;
        let mut damaged = Vec::new();
        for number in 2_u64.. {
            line.clear();
            if reader.read_until(b'\n', &mut line).cannot("read", &self.path)? == 0 {
                break;
            }
            let place = self.length..self.length + line.len() as u64;
            if line.starts_with(samples::LINE_START) && line.trim_ascii_end().ends_with(b"]}}") {
                self.length = place.end;
                continue;
            }
            match serde_json::from_slice(&line) {
                Ok(event) => self.take(event, place.clone(), &mut samples_from),
                // A last line without an end was never acknowledged, or is being written.
                Err(_) if !line.ends_with(b"\n") => break,
                Err(_) if line.trim_ascii().is_empty() => {}
                Err(_) => damaged.push(number),
            }
            self.length = place.end;
        }
        self.warning = damaged.first().map(|first| {
            let (path, count) = (self.path.display(), damaged.len());
            format!("{path}:{first}: damaged line ({count} in all) passed over; the rest was read")
        });
        Ok(())
    }

    fn take(&mut self, event: Event, line: Range<u64>, samples_from: &mut u64) {
        let mut seen = |at: i64| self.last_sign_of_life = self.last_sign_of_life.max(at);
        match event {
            Event::Journal(header) => seen(header.at),
            Event::Heartbeat(at) => seen(at),
            Event::Published(count) => self.published = count,
            Event::Overwrite(overwrite) => self.overwrites.push(overwrite),
            Event::Session(session) => {
                seen(session.at);
                let (at, samples) = (session.at, 0..0);
                self.entries.push(EntryPlace {
                    at,
                    line,
                    test: None,
                    kept: Cell::default(),
                    started_at: None,
                    extra_columns: Vec::new(),
                    samples,
                });
            }
            Event::Start(start) => {
                seen(start.at);
                let test = start.test;
                self.open
                    .insert(test, OpenTest { start, samples_from: line.end, after: Vec::new() });
            }
            Event::Metric(added) => {
                if let Some(open) = self.open.get_mut(&added.test) {
                    open.start.result.put_metric(added.metric);
                }
            }
            Event::Set(set) => {
                if let Some(open) = self.open.get_mut(&set.test) {
                    let _ = open.start.result.set(&set.key, set.value);
                }
            }
            Event::Finish(finish) => {
                seen(finish.at);
                let open = self.open.remove(&finish.test);
                let from = open.as_ref().map_or(*samples_from, |open| open.samples_from);
                *samples_from = line.end;
                self.take_finish(finish, open.map(|open| open.start.at), from, line);
            }
        }
    }

    fn take_finish(
        &mut self,
        mut finish: Box<Finish>,
        started_at: Option<i64>,
        from: u64,
        line: Range<u64>,
    ) {
        let columns = self.header.layout().extra_columns(&finish.result);
        let extra_columns =
            columns.filter(|_| finish.result.belongs_in_views()).map(str::to_owned).collect();
        if finish.shares_samples() {
            self.open.values_mut().for_each(|open| open.after.push(finish.test));
        }
        let samples = finish.samples_in.clone().unwrap_or(from..line.start);
        finish.raw_result = String::new();
        self.entries.push(EntryPlace {
            at: finish.at,
            line,
            test: Some(finish.test),
            started_at,
            extra_columns,
            samples,
            kept: Cell::new(Some(finish).filter(|_| self.purpose == Purpose::Loading)),
        });
    }

    /// How many entries the views should hold. A live writer will add the rest itself.
    pub(crate) fn due(&self) -> usize {
        if self.liveness == Liveness::Alive && !self.header.journal_only {
            self.published.min(self.entries.len())
        } else {
            self.entries.len()
        }
    }

    pub(crate) fn open_file(&self) -> Result<Arc<File>> {
        File::open(&self.path).map(Arc::new).cannot("read", &self.path)
    }

    pub(crate) fn load(&self, file: &Arc<File>, place: &EntryPlace) -> Result<Entry> {
        let finish = match place.kept.take() {
            Some(finish) => finish,
            None => match serde_json::from_slice(
                &Span::new(file, place.line.clone()).into_bytes().cannot("read", &self.path)?,
            ) {
                Ok(Event::Session(session)) => return Ok(Entry::Session(session)),
                Ok(Event::Finish(finish)) => finish,
                _ => {
                    return Err(Error::unusable(
                        &self.path,
                        "it changed while it was read; try again",
                    ));
                }
            },
        };
        let range = place.samples.clone();
        let samples = match &self.header.recovers {
            None => {
                SampleSource::Journal { file: Arc::clone(file), path: self.path.clone(), range }
            }
            Some(dead) => {
                let path = self.path.with_file_name(format!("{dead}.jsonl"));
                match if_present(File::open(&path)).cannot("read", &path)? {
                    Some(file) => {
                        SampleSource::Journal { file: Arc::new(file), path: path.into(), range }
                    }
                    None => SampleSource::Memory(Vec::new()),
                }
            }
        };
        Ok(Entry::Test(TestEntry { finish, samples }))
    }
}

pub(crate) fn parse_header(line: &[u8], path: &Path) -> Result<Header> {
    let line = without_bom(line);
    let first: serde_json::Value = serde_json::from_slice(line).unwrap_or_default();
    let reason = match first["journal"]["version"].as_u64() {
        Some(version) if version > event::VERSION.into() => {
            format!("journal version {version} is newer than this perfscribe; upgrade perfscribe")
        }
        _ => match serde_json::from_slice(line) {
            Ok(Event::Journal(header)) => return Ok(header),
            _ => "line 1 is not a journal's header; move the file out of journal/".to_owned(),
        },
    };
    Err(Error::unusable(path, reason))
}
