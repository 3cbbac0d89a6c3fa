//! Reads a Chrome trace as a stream. One thread unpacks it while another parses.

mod event;
mod json;

use std::io::{ErrorKind, Read};
use std::path::Path;

use self::event::{Events, Fields};
use self::json::{Fault, Json};
use super::note::{Damage, Note};
use crate::model::Profile;
use crate::support::{Error, IoContext, Result, parallel};

const BLOCK_BYTES: u64 = 256 << 10;
const LONGEST_VALUE: usize = 32 << 20;

/// What the text goes on with.
#[derive(Clone, Copy, Default, PartialEq)]
enum Place {
    #[default]
    Start,
    /// A key of the document.
    Key,
    Event,
    /// The rest of an event that could not be read.
    DamagedEvent,
    End,
}

#[derive(Default)]
struct Parser {
    place: Place,
    /// The document is a list of events, which may lack its end.
    is_list: bool,
    /// What has come and is not parsed yet.
    text: Vec<u8>,
    /// The text is tried again once it is so long, so that a long value is not scanned too often.
    retry_at: usize,
    lines_before: u64,
    rank: Option<u32>,
    events: Events,
    damage: Damage,
}

pub(super) fn read(mut reader: impl Read + Send, path: &Path) -> Result<Profile> {
    let mut parser = Parser::default();
    let mut failure = None;
    let fill = |block: &mut Vec<u8>| {
        block.clear();
        if failure.is_none() {
            failure = (&mut reader).take(BLOCK_BYTES).read_to_end(block).err();
        }
        !block.is_empty()
    };
    parallel::in_order(fill, |_| (), |block| parser.add(block, path))?;
    parser.parse(path)?;
    let is_whole = match failure {
        Some(error)
            if matches!(error.kind(), ErrorKind::UnexpectedEof | ErrorKind::InvalidInput) =>
        {
            false
        }
        Some(error) => return Err(error).cannot("read", path),
        None => {
            parser.place == Place::End || (parser.is_list && parser.text.trim_ascii().is_empty())
        }
    };
    let mut timeline = parser.events.timeline;
    if !is_whole {
        timeline.tally.note(Note::CutOff);
    }
    timeline.tally.notes.extend(parser.damage.note());
    Ok(Profile { rank: parser.rank, ..timeline.finish()? })
}

impl Parser {
    fn add(&mut self, block: &[u8], path: &Path) -> Result<()> {
        self.text.extend_from_slice(block);
        if self.text.len() < self.retry_at {
            return Ok(());
        }
        self.parse(path)?;
        if self.text.len() > LONGEST_VALUE {
            let line = self.lines_before + 1;
            let reason = format!(
                "line {line}: a value takes over {} MiB, or lacks its end; export the trace again",
                LONGEST_VALUE >> 20
            );
            return Err(Error::unusable(path, reason));
        }
        self.retry_at = (2 * self.text.len()).min(LONGEST_VALUE + 1);
        Ok(())
    }

    /// Takes all that is whole from the text.
    fn parse(&mut self, path: &Path) -> Result<()> {
        let mut text = std::mem::take(&mut self.text);
        let json = Json(&text);
        let mut done = 0;
        while let Ok((first, at)) = json.next(done) {
            done = at;
            let scanned = match (self.place, first) {
                (Place::End, _) => Ok(text.len()),
                (Place::DamagedEvent, _) => self.skip_damage(json, at),
                (Place::Key | Place::Event, b',') => Ok(at + 1),
                (Place::Event, b'{') => match Fields::scan(json, at) {
                    Ok((fields, end)) => {
                        if !self.events.add(&fields)? {
                            self.add_damage(json, at);
                        }
                        Ok(end)
                    }
                    Err(fault) => Err(fault),
                },
                (Place::Key, b'"') => self.key(json, at),
                _ => self.bracket(first).map(|()| at + 1),
            };
            match scanned {
                Ok(end) => done = end,
                Err(Fault::Incomplete) => break,
                Err(Fault::Invalid) if self.place == Place::Event => {
                    self.add_damage(json, at);
                    self.place = Place::DamagedEvent;
                }
                // What stands beside the events is not needed, and PyTorch does not escape all of it.
                Err(Fault::Invalid) if self.place == Place::Key => done = at + 1,
                Err(Fault::Invalid) => {
                    return Err(Error::unusable(path, "it is no JSON object or list"));
                }
            }
        }
        self.lines_before += lines_in(&text[..done]);
        text.drain(..done);
        self.text = text;
        Ok(())
    }

    fn add_damage(&mut self, json: Json, at: usize) {
        self.damage.add(|| self.lines_before + lines_in(&json.0[..at]) + 1);
    }

    fn bracket(&mut self, byte: u8) -> Result<(), Fault> {
        self.is_list |= (self.place, byte) == (Place::Start, b'[');
        self.place = match (self.place, byte) {
            (Place::Start, b'{') => Place::Key,
            (Place::Start, b'[') => Place::Event,
            (Place::Event, b']') if !self.is_list => Place::Key,
            (Place::Event, b']') | (Place::Key, b'}') => Place::End,
            _ => return Err(Fault::Invalid),
        };
        Ok(())
    }

    fn key(&mut self, json: Json, at: usize) -> Result<usize, Fault> {
        let (key, value) = json.key(at)?;
        match (key, json.0[value]) {
            (b"traceEvents", b'[') => {
                self.place = Place::Event;
                Ok(value + 1)
            }
            (b"distributedInfo", b'{') => {
                let mut rank = &b""[..];
                let end = json.object(value, |key, at| match key {
                    b"rank" => json.keep(at, &mut rank),
                    _ => json.value(at),
                })?;
                self.rank = str::from_utf8(rank).ok().and_then(|rank| rank.parse().ok());
                Ok(end)
            }
            _ => json.value(value),
        }
    }

    /// Goes on where an object ends and a comma with another object follows, or the list ends.
    fn skip_damage(&mut self, json: Json, at: usize) -> Result<usize, Fault> {
        if json.0[at] != b'}' {
            return Ok(memchr::memchr(b'}', &json.0[at..]).map_or(json.0.len(), |brace| at + brace));
        }
        let (after, position) = json.next(at + 1)?;
        if after == b']' || (after == b',' && json.next(position + 1)?.0 == b'{') {
            self.place = Place::Event;
        }
        Ok(at + 1)
    }
}

fn lines_in(text: &[u8]) -> u64 {
    memchr::memchr_iter(b'\n', text).count() as u64
}
