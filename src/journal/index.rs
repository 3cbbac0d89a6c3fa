//! Follows a journal's events, to tell where its entries are and which tests never ended.

use std::collections::BTreeMap;
use std::fs::File;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use indexmap::IndexMap;

use super::{
    Content, Event, Finish, Header, JournalFile, Line, Liveness, Overwrite, Position, Reader,
    SampleLines, SampleSource, SessionEntry, Start, find_position, is_locked, journal_path,
    read_event, unzipped,
};
use crate::formats::rabbit::{Layout, TestView};
use crate::model::{PerfResult, Record};
use crate::support::{Error, IoContext, Result, Span, counted, if_present, open_regular};

/// A session or a result: what the RABBIT files show.
pub(crate) enum Entry {
    Session(Box<SessionEntry>),
    Test(TestEntry),
}

impl Entry {
    pub(crate) fn into_test(self) -> Option<TestEntry> {
        if let Self::Test(test) = self { Some(test) } else { None }
    }
}

pub(crate) struct TestEntry {
    pub(crate) finish: Box<Finish>,
    pub(crate) samples: SampleSource,
}

impl TestEntry {
    pub(crate) fn with_view<T>(&self, layout: &Layout, show: impl FnOnce(&TestView) -> T) -> T {
        let Finish { result, raw_result, gpus, .. } = &*self.finish;
        show(&TestView { layout, result, raw_result, gpus, samples: self })
    }
}

/// Where an [`Entry`] lies in its journal.
#[derive(Debug, Default)]
pub(crate) struct EntryPlace {
    pub(crate) at: i64,
    bytes: Range<u64>,
    /// The offset of the line as its writer counted it; see [`Position::written`].
    pub(crate) written: u64,
    /// `None` for a session.
    pub(crate) test: Option<u64>,
    /// When a live test's measurement began.
    pub(crate) started_at: Option<i64>,
    pub(crate) extra_columns: Box<[String]>,
    pub(crate) samples: Option<SampleLines>,
}

impl EntryPlace {
    /// Opens the journal and reads the entry again.
    pub(crate) fn reload(&self, journal: &JournalFile) -> Result<Entry> {
        self.load(journal, &*journal.open()?)
    }

    /// Reads the entry again from `file`, which is `journal` opened.
    pub(crate) fn load(&self, journal: &JournalFile, file: &File) -> Result<Entry> {
        let text = Span::new(file, self.bytes.clone()).into_bytes();
        match read_event(&text.cannot("read", &journal.path)?, journal) {
            Ok(Content::Event(Event::Session(session))) => Ok(Entry::Session(session)),
            Ok(Content::Event(Event::Finish(finish))) if finish.at == self.at => {
                Ok(Entry::Test(TestEntry { finish, samples: self.samples.clone().into() }))
            }
            _ => Err(Error::unusable(&journal.path, "it changed while it was read; try again")),
        }
    }
}

pub(crate) struct OpenTest {
    pub(crate) start: Box<Start>,
    /// Where its first `start` line begins.
    begins: Position,
    pub(crate) samples_from: Position,
    pub(crate) after: Vec<u64>,
}

pub(crate) struct JournalIndex {
    pub(crate) name: String,
    pub(crate) file: Arc<JournalFile>,
    pub(crate) header: Header,
    pub(crate) liveness: Liveness,
    /// Whether it is known to be its writer's own file, and so has every line that was written.
    pub(crate) is_original: bool,
    /// Whether its last line has only a beginning.
    pub(crate) is_torn: bool,
    /// Whether it has a session that perfscribe opened, and that has not ended.
    pub(crate) is_unclosed: bool,
    /// Only [`indexed`](Self::indexed) fills it.
    pub(crate) entries: Vec<EntryPlace>,
    pub(crate) published: usize,
    pub(crate) open: BTreeMap<u64, OpenTest>,
    pub(crate) overwrites: Vec<Overwrite>,
    pub(crate) last_sign_of_life: i64,
    /// The end of the last whole line.
    pub(crate) end: Position,
    /// Maps each unknown event to the number of its first line and its count of lines.
    unknown_events: IndexMap<String, (u64, u64)>,
}

impl JournalIndex {
    /// Reads the header alone. `None` if the journal is gone, or has no whole line.
    pub(crate) fn open(folder: &Path, name: &str) -> Result<Option<Self>> {
        let path = journal_path(folder, name);
        let Some(file) = if_present(open_regular(&path)).cannot("read", &path)? else {
            return Ok(None);
        };
        let text = std::io::BufReader::new(unzipped(&path, file).cannot("read", &path)?);
        let mut reader = Reader::new(text, Position::default());
        let Some(line) = reader.next().cannot("read", &path)? else { return Ok(None) };
        let header = line.header().map_err(|reason| Error::unusable(&path, reason))?;
        Ok(header.map(|header| Self {
            name: name.to_owned(),
            file: JournalFile::with_header(&path, &header).into(),
            last_sign_of_life: header.at,
            header,
            liveness: Liveness::Alive,
            is_original: false,
            is_torn: false,
            is_unclosed: false,
            entries: Vec::new(),
            published: 0,
            open: BTreeMap::new(),
            overwrites: Vec::new(),
            end: line.end,
            unknown_events: IndexMap::new(),
        }))
    }

    /// Reads the rest, and notes the place of each entry. `original` is as for [`scan`](Self::scan).
    pub(crate) fn indexed(mut self, original: Option<&Self>) -> Result<Self> {
        let mut entries = Vec::new();
        self.scan(original, false, |place, _| {
            entries.push(place);
            Ok(())
        })?;
        Ok(Self { entries, ..self })
    }

    /// Reads the lines after the header, and passes each entry to `visit`.
    ///
    /// If this journal recovers another, `original` is that one, which has the samples.
    pub(crate) fn scan(
        &mut self,
        original: Option<&Self>,
        checks_samples: bool,
        mut visit: impl FnMut(EntryPlace, Entry) -> Result<()>,
    ) -> Result<()> {
        let (journal, file) = (Arc::clone(&self.file), self.file.open()?);
        let is_locked = is_locked(&file);
        self.is_original = is_locked
            || (self.header.file.is_some()
                && self.header.file == super::liveness::identity_of(&file));
        let rest = Span::new(&file, self.end.offset..u64::MAX);
        let mut reader = Reader::new(rest.buffered(), self.end);
        let mut last_finish = self.end;
        while let Some(line) = reader.next().cannot("read", &journal.path)? {
            match line.parse(&journal) {
                Content::Event(event) => {
                    let found = self.follow(event, &line, &mut last_finish, original)?;
                    found.map_or(Ok(()), |(place, entry)| visit(place, entry))?;
                }
                Content::Samples(samples) => {
                    if checks_samples && let Err(cause) = samples.decode_all(&journal) {
                        journal.drop_line(line.number(), cause);
                    }
                }
                Content::Unknown(name) => {
                    self.unknown_events.entry(name).or_insert((line.number(), 0)).1 += 1
                }
                Content::Damaged(cause) => journal.drop_line(line.number(), cause),
                Content::Excess(cause) => journal.stop_at(line.number(), &cause),
                Content::Unfinished => {
                    self.is_torn = true;
                    break;
                }
            }
            self.end = line.end;
        }
        self.liveness = Liveness::of(is_locked, &self.header, self.last_sign_of_life);
        Ok(())
    }

    fn follow(
        &mut self,
        event: Event,
        line: &Line,
        last_finish: &mut Position,
        original: Option<&Self>,
    ) -> Result<Option<(EntryPlace, Entry)>> {
        let at = event.at();
        self.last_sign_of_life = self.last_sign_of_life.max(at);
        let (bytes, written) = (line.start.offset..line.end.offset, line.start.written);
        let mut place = EntryPlace { at, bytes, written, ..EntryPlace::default() };
        match event {
            Event::Journal(_) | Event::Heartbeat(_) => {}
            Event::Published(count) => self.published = count,
            Event::Overwrite(overwrite) => self.overwrites.push(overwrite),
            Event::Session(session) => {
                let properties = &session.properties;
                self.is_unclosed =
                    properties.host_properties.is_some() && properties.end_timestamp.is_none();
                return Ok(Some((place, Entry::Session(session))));
            }
            Event::Start(start) => {
                let begins = self.open.get(&start.test).map_or(line.start, |first| first.begins);
                let open = OpenTest { start, begins, samples_from: line.end, after: Vec::new() };
                self.open.insert(open.start.test, open);
            }
            Event::Metric(added) => self.update(added.test, |own| added.apply(own)),
            Event::Set(set) => self.update(set.test, |own| own.set_or_keep(&set.key, set.value)),
            Event::Finish(finish) => {
                // What was measured elsewhere comes with a session that need not state its end.
                self.is_unclosed &= finish.live;
                let own = self.open.remove(&finish.test);
                let open = own.as_ref().or_else(|| original?.open.get(&finish.test));
                let from = open.map_or(*last_finish, |open| open.samples_from);
                *last_finish = line.end;
                place.test = Some(finish.test);
                place.started_at = open.map(|open| open.start.at);
                place.samples = match (&finish.samples_in, original) {
                    (None, _) => Some(self.samples_between(from, line.start)),
                    (Some(range), Some(dead)) => {
                        let from = if open.is_some() { from } else { dead.position(range.start)? };
                        Some(dead.samples_between(from, dead.position(range.end)?))
                    }
                    (Some(_), None) => None,
                };
                if finish.result.belongs_in_views() {
                    let columns = self.header.layout().extra_columns(&finish.result);
                    place.extra_columns = columns.map(str::to_owned).collect();
                }
                if finish.shares_samples() {
                    self.open.values_mut().for_each(|open| open.after.push(finish.test));
                }
                let samples = place.samples.clone().into();
                return Ok(Some((place, Entry::Test(TestEntry { finish, samples }))));
            }
        }
        Ok(None)
    }

    /// Changes the result of a test, if it is open.
    fn update(&mut self, test: u64, change: impl FnOnce(&mut PerfResult)) {
        self.open.entry(test).and_modify(|open| change(&mut open.start.result));
    }

    fn position(&self, written: u64) -> Result<Position> {
        let is_past_end = written >= self.end.written;
        if is_past_end { Ok(self.end) } else { find_position(&self.file, written) }
    }

    pub(crate) fn samples_between(&self, start: Position, end: Position) -> SampleLines {
        let (journal, bytes) = (Arc::clone(&self.file), start.offset..end.offset);
        SampleLines { journal, bytes, lines_before: start.lines }
    }

    /// The journal that this one recovers, among `journals` sorted by name.
    pub(crate) fn original<'a>(&self, journals: &'a [Self]) -> Option<&'a Self> {
        let name = self.header.recovers.as_ref()?;
        journals.binary_search_by(|other| other.name.cmp(name)).ok().map(|index| &journals[index])
    }

    /// The end of the whole lines, less those of the tests that began after the last entry.
    pub(crate) fn end_of_entries(&self) -> Position {
        let is_later =
            |at: &Position| self.entries.last().is_none_or(|last| last.bytes.end <= at.offset);
        let starts = self.open.values().map(|open| open.begins).filter(is_later);
        starts.min_by_key(|at| at.offset).unwrap_or(self.end)
    }

    /// How many entries the RABBIT files should hold. A live writer will add the rest itself.
    pub(crate) fn due(&self) -> usize {
        let is_publishing = self.liveness == Liveness::Alive && !self.header.journal_only;
        if is_publishing { self.published.min(self.entries.len()) } else { self.entries.len() }
    }

    /// A warning for each kind of event that this release does not know.
    pub(crate) fn unknown_events(&self) -> impl Iterator<Item = String> {
        self.unknown_events.iter().map(|(name, (line, count))| {
            let (path, lines) = (self.file.path.display(), counted(*count, "line"));
            format!("{path}:{line}: passed over {lines} of the unknown event {name:?}, which a later perfscribe may have written")
        })
    }
}
