//! Reads a journal as a stream of lines.

use std::io::{self, BufRead};
use std::path::Path;

use indexmap::IndexMap;
use serde_json::value::RawValue;

use super::{Event, Header, JournalFile, SamplesLine, VERSION, released};
use crate::support::{IoContext, Result, Span, is_over_limit, read_line, without_bom};

/// A place between two lines.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Position {
    /// How many lines come before it.
    pub(crate) lines: u64,
    /// How many bytes come before it in the file as it is now.
    pub(crate) offset: u64,
    /// How many bytes its writer had written, which is how journals refer to places. It differs
    /// from `offset` once git or an editor has added carriage returns, blank lines or a BOM.
    pub(crate) written: u64,
}

pub(crate) struct Reader<R> {
    source: R,
    bytes: Vec<u8>,
    position: Position,
    /// A line was too long, so where the next begins is not known.
    is_stopped: bool,
}

/// A line that is not blank, and has not been parsed.
pub(crate) struct Line<'a> {
    pub(super) text: &'a [u8],
    has_line_end: bool,
    /// Why it is the last to be read, if it is too long.
    excess: Option<String>,
    pub(crate) start: Position,
    pub(crate) end: Position,
}

pub(crate) enum Content<'a> {
    Event(Event),
    Samples(SamplesLine<'a>),
    /// The name of an event that this release does not know.
    Unknown(String),
    /// Why the line cannot be read.
    Damaged(String),
    /// Why nothing is read from this line on.
    Excess(String),
    /// A last line that was never acknowledged, or is being written.
    Unfinished,
}

impl<R: BufRead> Reader<R> {
    /// For a source that begins at `position` of a journal.
    pub(crate) fn new(source: R, position: Position) -> Self {
        Self { source, bytes: Vec::new(), position, is_stopped: false }
    }

    pub(crate) fn next(&mut self) -> io::Result<Option<Line<'_>>> {
        loop {
            let start = self.position;
            let read =
                if self.is_stopped { Ok(0) } else { read_line(&mut self.source, &mut self.bytes) };
            let length = match read {
                Ok(0) => return Ok(None),
                Err(error) if is_over_limit(&error) => {
                    self.is_stopped = true;
                    let (end, excess) =
                        (Position { lines: start.lines + 1, ..start }, Some(error.to_string()));
                    return Ok(Some(Line { text: b"", has_line_end: true, excess, start, end }));
                }
                read => read?,
            };
            self.position.lines += 1;
            self.position.offset += length as u64;
            if !without_bom(&self.bytes).trim_ascii().is_empty() {
                let (text, has_line_end) =
                    (without_bom(&self.bytes).trim_ascii(), self.bytes.ends_with(b"\n"));
                self.position.written += text.len() as u64 + 1;
                return Ok(Some(Line {
                    text,
                    has_line_end,
                    excess: None,
                    start,
                    end: self.position,
                }));
            }
        }
    }
}

/// The first place in a journal at which its writer had written this much, or else its end.
pub(crate) fn find_position(journal: &JournalFile, written: u64) -> Result<Position> {
    let (path, file) = (&journal.path, journal.open()?);
    let mut reader = Reader::new(Span::whole(&file).buffered(), Position::default());
    while reader.position.written < written && reader.next().cannot("read", path)?.is_some() {}
    Ok(reader.position)
}

/// A journal's length as its writer counted it.
pub(crate) fn written_length(path: &Path) -> Result<u64> {
    Ok(find_position(&JournalFile::new(path, &[]), u64::MAX)?.written)
}

impl<'a> Line<'a> {
    /// The line's number, counted from 1.
    pub(crate) fn number(&self) -> u64 {
        self.end.lines
    }

    /// Parses the line as a header. Returns `None` if its writer never finished the line.
    pub(crate) fn header(&self) -> Result<Option<Header>, String> {
        let member = |text, key| {
            serde_json::from_slice::<IndexMap<String, &RawValue>>(text).ok()?.get(key).copied()
        };
        let version =
            member(self.text, "journal").and_then(|it| member(it.get().as_bytes(), "version"));
        match (version.and_then(|it| it.get().parse::<u64>().ok()), parse_event(self.text)) {
            _ if !self.has_line_end => Ok(None),
            (Some(version), _) if version > VERSION.into() => Err(format!(
                "journal version {version} is newer than this perfscribe; upgrade perfscribe"
            )),
            (_, Ok(Content::Event(Event::Journal(header)))) => Ok(Some(header)),
            _ => Err("line 1 is not a journal's header; move the file out of journal/".to_owned()),
        }
    }

    /// Samples are decoded only where they look damaged, since they are most of a journal.
    pub(crate) fn parse(&self, file: &JournalFile) -> Content<'a> {
        if let Some(excess) = &self.excess {
            return Content::Excess(excess.clone());
        }
        let content = match SamplesLine::of(self.text) {
            Some(samples) if samples.looks_whole() => Ok(Content::Samples(samples)),
            Some(samples) => samples.decode_all(file).map(|_| Content::Samples(samples)),
            None => read_event(self.text, file),
        };
        content.unwrap_or_else(|cause| {
            if self.has_line_end { Content::Damaged(cause) } else { Content::Unfinished }
        })
    }
}

/// Parses a line of this journal, whichever release wrote it.
pub(super) fn read_event(text: &[u8], file: &JournalFile) -> Result<Content<'static>, String> {
    let mut content = parse_event(text)?;
    if let Content::Event(event) = &mut content {
        released::upgrade(event, file.marks_presets);
    }
    Ok(content)
}

fn parse_event(text: &[u8]) -> Result<Content<'static>, String> {
    // One check of the whole line is quicker than one of each string.
    let parsed = match str::from_utf8(text) {
        Ok(text) => serde_json::from_str(text),
        Err(error) => return Err(format!("invalid UTF-8 at column {}", error.valid_up_to() + 1)),
    };
    let error = match parsed {
        Ok(event) => return Ok(Content::Event(event)),
        Err(error) => cause_of(&error),
    };
    // A later release may write other events, or other keys beside an event.
    let Ok(keys) = serde_json::from_slice::<IndexMap<String, &RawValue>>(text) else {
        return Err(error);
    };
    match (keys.iter().find(|(key, _)| Event::NAMES.contains(&key.as_str())), keys.first()) {
        (Some((key, content)), _) if keys.len() > 1 => parse_event(&super::line(key, content)),
        (None, Some((key, _))) => Ok(Content::Unknown(key.clone())),
        _ => Err(error),
    }
}

/// serde_json's position is within the one line that it was given.
pub(super) fn cause_of(error: &serde_json::Error) -> String {
    error.to_string().replace(" at line 1 column ", " at column ")
}
