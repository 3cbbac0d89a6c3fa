//! YAML as a stream of events, with aliases expanded within a budget.
//!
//! serde_yaml holds a whole document, refuses repeated keys and tells no lines.

use std::borrow::Cow;
use std::cell::Cell;
use std::collections::HashMap;
use std::io::{self, BufReader, Read};
use std::rc::Rc;

use granit_parser::{BufferedInput, Event as Parsed, Options, Parser, ScalarStyle};

use super::yaml_lines::{PlainLines, Step};
use super::yaml_surrogates;
use crate::formats::csv_reader::LONGEST_RECORD;
use crate::formats::rabbit::turtle::read_line;
use crate::support::BUFFER_BYTES;

/// Aliases may add this many values to a file, and [`GROWTH`] more for each that it spells out.
const ALIAS_ALLOWANCE: u64 = 250_000;
const GROWTH: u64 = 20;
/// So many bytes of text count as one more value.
const BYTES_PER_VALUE: usize = 64;

#[derive(Debug, Clone, PartialEq)]
pub(super) enum Event {
    /// Unless it is `plain`, it is text whatever it looks like.
    Scalar {
        text: String,
        plain: bool,
    },
    List {
        is_duration: bool,
    },
    Map,
    End,
}

/// Why nothing more can be read.
pub(super) enum Stop {
    Finished,
    Syntax { line: u64, cause: String },
    Limit { line: u64, found: &'static str, expected: String },
    Failed(crate::support::Error),
}

/// What reading the text came across, which the parser has no way to pass on.
#[derive(Default)]
pub(super) struct Remarks {
    pub(super) failure: Cell<Option<io::Error>>,
    pub(super) not_utf8: Cell<Option<u64>>,
    /// The line of a `{}` or a code fence, which was read as blank.
    pub(super) placeholder: Cell<Option<u64>>,
    pub(super) fence: Cell<Option<u64>>,
    pub(super) lacks_line_end: Cell<bool>,
    pub(super) is_exhausted: Cell<bool>,
    pub(super) lines: Cell<u64>,
    since_event: Cell<usize>,
    hides_surrogates: Cell<bool>,
}

struct Letters<'a> {
    source: BufReader<Box<dyn Read + 'a>>,
    bytes: Vec<u8>,
    line: String,
    at: usize,
    remarks: Rc<Remarks>,
}

impl Letters<'_> {
    fn next_line(&mut self) -> Option<()> {
        let remarks = &*self.remarks;
        let room = (LONGEST_RECORD + 1).saturating_sub(remarks.since_event.get());
        let read = read_line(&mut (&mut self.source).take(room as u64), room, &mut self.bytes);
        let read = read.map_err(|error| remarks.failure.set(Some(error))).ok().flatten();
        let (count, has_end) = read.unwrap_or_default();
        remarks.since_event.update(|before| before + count as usize);
        if count == 0 || remarks.since_event.get() > LONGEST_RECORD {
            remarks.is_exhausted.set(true);
            return None;
        }
        remarks.lines.update(|lines| lines + 1);
        remarks.lacks_line_end.set(!has_end);
        let note = |first: &Cell<Option<u64>>| first.set(first.get().or(Some(remarks.lines.get())));
        let text = String::from_utf8_lossy(&self.bytes);
        if matches!(text, Cow::Owned(_)) {
            note(&remarks.not_utf8);
        }
        let hidden = yaml_surrogates::hide(&text).inspect(|_| remarks.hides_surrogates.set(true));
        self.line.clear();
        match self.bytes.trim_ascii_end() {
            b"{}" | b"[]" => note(&remarks.placeholder),
            [b'`', b'`', b'`', ..] => note(&remarks.fence),
            _ => self.line.push_str(hidden.as_deref().unwrap_or(&text)),
        }
        self.line.extend((has_end || self.line.is_empty()).then_some('\n'));
        self.at = 0;
        Some(())
    }
}

impl Iterator for Letters<'_> {
    type Item = char;

    #[inline]
    fn next(&mut self) -> Option<char> {
        if self.at == self.line.len() {
            self.next_line()?;
        }
        let letter = self.line[self.at..].chars().next()?;
        self.at += letter.len_utf8();
        // The parser takes NUL for the end of the file, and would drop the rest in silence.
        Some(if letter == '\0' { '\u{1}' } else { letter })
    }
}

/// The events of an anchored value, so far.
struct Recording {
    anchor: usize,
    depth: usize,
    events: Vec<Event>,
}

pub(super) struct Events<'a> {
    /// Reads in the parser's place for as long as it can, with how many events it has given.
    plain: Option<(PlainLines<'a>, u64)>,
    parser: Parser<'static, BufferedInput<Letters<'a>>>,
    pub(super) remarks: Rc<Remarks>,
    /// The line of the last event.
    pub(super) line: u64,
    /// The first anchor whose name was in use, with its line.
    pub(super) repeated_anchor: Option<(u64, String)>,
    names: HashMap<String, usize>,
    anchored: HashMap<usize, Rc<[Event]>>,
    recordings: Vec<Recording>,
    replay: Option<(Rc<[Event]>, usize)>,
    depth: usize,
    budget: u64,
}

impl<'a> Events<'a> {
    /// Each call of `open` reads the text from its start.
    pub(super) fn new(open: impl Fn() -> Box<dyn Read + 'a>) -> Self {
        let remarks = Rc::new(Remarks::default());
        let source = BufReader::with_capacity(BUFFER_BYTES, open());
        let letters = Letters {
            source,
            bytes: Vec::new(),
            line: String::new(),
            at: 0,
            remarks: Rc::clone(&remarks),
        };
        let mut options = Options::default();
        options.emit_anchor_events = true;
        Self {
            plain: Some((PlainLines::new(open()), 0)),
            parser: Parser::new_from_iter_with_options(letters, options),
            remarks,
            line: 1,
            repeated_anchor: None,
            names: HashMap::new(),
            anchored: HashMap::new(),
            recordings: Vec::new(),
            replay: None,
            depth: 0,
            budget: ALIAS_ALLOWANCE,
        }
    }

    #[inline]
    pub(super) fn next(&mut self) -> Result<Event, Stop> {
        let Some((plain, given)) = &mut self.plain else { return self.next_parsed() };
        let step = plain.next();
        if plain.is_exhausted {
            self.remarks.is_exhausted.set(true);
            self.remarks.lines.set(plain.lines_read());
        }
        match step {
            Step::Event(event, line) => {
                *given += 1;
                if !matches!(event, Event::End) {
                    self.line = line;
                }
                Ok(event)
            }
            Step::Finished => Err(Stop::Finished),
            Step::GaveUp => {
                let given = *given;
                self.plain = None;
                (0..given).try_for_each(|_| self.next_parsed().map(drop))?;
                self.next_parsed()
            }
        }
    }

    fn next_parsed(&mut self) -> Result<Event, Stop> {
        let (event, anchor) = match self.replayed() {
            Some(event) => self.spend(&event, 1).map(|()| (event, 0))?,
            None => self.parse()?,
        };
        if anchor != 0 {
            self.recordings.push(Recording { anchor, depth: self.depth, events: Vec::new() });
        }
        match event {
            Event::List { .. } | Event::Map => self.depth += 1,
            Event::End => self.depth -= 1,
            Event::Scalar { .. } => {}
        }
        self.spend(&event, self.recordings.len() as u64)?;
        self.recordings.iter_mut().for_each(|recording| recording.events.push(event.clone()));
        if let Some(done) = self.recordings.pop_if(|recording| recording.depth == self.depth) {
            self.anchored.insert(done.anchor, done.events.into());
        }
        Ok(event)
    }

    fn replayed(&mut self) -> Option<Event> {
        let (events, at) = self.replay.as_mut()?;
        *at += 1;
        events.get(*at - 1).cloned()
    }

    fn spend(&mut self, event: &Event, copies: u64) -> Result<(), Stop> {
        let expected = || {
            format!(
                "at most {ALIAS_ALLOWANCE} values from aliases, and {GROWTH} for each that is written out"
            )
        };
        let over = || Stop::Limit {
            line: self.line,
            found: "aliases that expand further",
            expected: expected(),
        };
        self.budget = self.budget.checked_sub(weight(event) * copies).ok_or_else(over)?;
        Ok(())
    }

    /// The next event of the text, and the number of its anchor or 0.
    fn parse(&mut self) -> Result<(Event, usize), Stop> {
        self.replay = None;
        loop {
            let parsed = self.parser.next();
            if self.remarks.since_event.replace(0) > LONGEST_RECORD {
                let expected = format!(
                    "at most {} MiB in one value; a quote may be unclosed",
                    LONGEST_RECORD >> 20
                );
                return Err(Stop::Limit { line: self.line, found: "a longer value", expected });
            }
            let (parsed, span) = parsed.ok_or(Stop::Finished)?.map_err(|error| {
                let (line, cause) = (error.marker().line() as u64, error.info());
                if !cause.contains("recursion limit") {
                    return Stop::Syntax { line, cause };
                }
                let expected = format!("values nested at most {} deep", crate::model::MAX_DEPTH);
                Stop::Limit { line, found: "deeper nesting", expected }
            })?;
            let (event, anchor) = match parsed {
                Parsed::Scalar { value, style, anchor_id, tag, .. } => {
                    let plain = tag.map_or(matches!(style, ScalarStyle::Plain { .. }), |tag| {
                        matches!(tag.core_suffix(), Some("int" | "float" | "bool" | "null"))
                    });
                    let text = match self.remarks.hides_surrogates.get() {
                        true => yaml_surrogates::reveal(&value),
                        false => value.into_owned(),
                    };
                    (Event::Scalar { text, plain }, anchor_id)
                }
                Parsed::SequenceStart { anchor_id, tag, .. } => {
                    let is_duration =
                        tag.is_some_and(|tag| tag.suffix().ends_with(":datetime.timedelta"));
                    (Event::List { is_duration }, anchor_id)
                }
                Parsed::MappingStart { anchor_id, .. } => (Event::Map, anchor_id),
                Parsed::SequenceEnd { .. } | Parsed::MappingEnd { .. } => {
                    return Ok((Event::End, 0));
                }
                Parsed::Anchor { anchor_id, name, .. } => {
                    if let Some(old) = self.names.insert(name.to_string(), anchor_id) {
                        self.anchored.remove(&old);
                        self.repeated_anchor
                            .get_or_insert((span.start.line() as u64, name.into_owned()));
                    }
                    continue;
                }
                Parsed::Alias { anchor_id, .. } => {
                    self.line = span.start.line() as u64;
                    let cyclic = || Stop::Syntax {
                        line: self.line,
                        cause: "an alias within its own anchor".to_owned(),
                    };
                    let events = Rc::clone(self.anchored.get(&anchor_id).ok_or_else(cyclic)?);
                    let first = events[0].clone();
                    self.replay = Some((events, 1));
                    return self.spend(&first, 1).map(|()| (first, 0));
                }
                _ => continue,
            };
            self.line = span.start.line() as u64;
            self.budget += GROWTH * weight(&event);
            return Ok((event, anchor));
        }
    }
}

fn weight(event: &Event) -> u64 {
    match event {
        Event::Scalar { text, .. } => 1 + (text.len() / BYTES_PER_VALUE) as u64,
        _ => 1,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const EVERY_FORM: &str = "a::b[c:1]:\n  cpu: []\n  gpu:\n    'G 1':\n    - id: -1\n      at: 9:00\n    - id: .nan\r\n      \
        l:\n        - 1\n        - 'it''s'\n  e: {}\n? long\n:\n  \"\\xe9\": \"\\u2588\\U0001f600\\n\\\"\\\\\"\nz: a, b\n";

    /// The events with their lines, whether the text was read to its end, and by which reader.
    fn read(text: &[u8], is_plain: bool) -> (Vec<(Event, u64)>, bool, bool) {
        let mut events = Events::new(|| Box::new(text));
        events.plain.take_if(|_| !is_plain);
        let mut all = Vec::new();
        loop {
            match events.next() {
                Ok(event) => all.push((event, events.line)),
                Err(stop) => return (all, matches!(stop, Stop::Finished), events.plain.is_some()),
            }
        }
    }

    #[test]
    fn the_two_readers_agree_on_every_cut_and_every_changed_byte() {
        let good = EVERY_FORM.as_bytes();
        assert!(matches!(read(good, true), (_, true, true)));
        for at in 0..good.len() {
            let (before, after) = good.split_at(at);
            let mut texts = vec![before.to_vec(), [before, &after[1..]].concat()];
            for byte in b" \t\n\r-:#?'\"\\&*!|>[{,.%<+x\xe9" {
                texts.extend([after, &after[1..]].map(|rest| [before, &[*byte], rest].concat()));
            }
            for text in texts {
                let ((mut quick, is_whole, _), full) = (read(&text, true), read(&text, false));
                // The full parser looks further ahead, and so may meet an error sooner.
                quick.truncate(if is_whole { usize::MAX } else { full.0.len() });
                assert_eq!((quick, is_whole), (full.0, full.1), "{}", text.escape_ascii());
            }
        }
    }
}
