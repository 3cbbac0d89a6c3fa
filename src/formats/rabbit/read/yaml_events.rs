//! YAML as a stream of events, with aliases expanded within a budget.
//!
//! serde_yaml cannot do this: it holds a whole document, refuses repeated keys and gives no lines.

use std::borrow::Cow;
use std::cell::RefCell;
use std::collections::HashMap;
use std::io::{self, BufReader, Read};
use std::rc::Rc;

use granit_parser::{BufferedInput, Event as Parsed, Options, Parser, ScalarStyle};

use super::yaml_lines::{PlainLines, Step};
use super::yaml_surrogates;
use crate::formats::csv_reader::LONGEST_RECORD;
use crate::formats::rabbit::turtle::read_line;
use crate::support::BUFFER_BYTES;

/// Aliases may add this many values to a file, and [`GROWTH`] more for each that is written out.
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

/// What was seen in the text on its way to the parser, which cannot pass it on.
#[derive(Default)]
pub(super) struct InputState {
    pub(super) failure: Option<io::Error>,
    /// The first line that is not UTF-8.
    pub(super) not_utf8: Option<u64>,
    /// The first line that is `{}` or `[]`, and the first code fence. Both are read as blank.
    pub(super) placeholder: Option<u64>,
    pub(super) fence: Option<u64>,
    pub(super) lacks_line_end: bool,
    pub(super) at_end: bool,
    pub(super) lines: u64,
    bytes_since_event: usize,
    hides_surrogates: bool,
}

/// The characters of a file, as the parser takes them.
struct Chars<'a> {
    source: BufReader<Box<dyn Read + 'a>>,
    bytes: Vec<u8>,
    line: String,
    at: usize,
    state: Rc<RefCell<InputState>>,
}

impl Chars<'_> {
    fn next_line(&mut self) -> Option<()> {
        let state = &mut *self.state.borrow_mut();
        let room = (LONGEST_RECORD + 1).saturating_sub(state.bytes_since_event);
        let read = read_line(&mut (&mut self.source).take(room as u64), room, &mut self.bytes);
        let read = read.map_err(|error| state.failure = Some(error)).ok().flatten();
        let (count, has_end) = read.unwrap_or_default();
        state.bytes_since_event += count as usize;
        if count == 0 || state.bytes_since_event > LONGEST_RECORD {
            state.at_end = true;
            return None;
        }
        (state.lines, state.lacks_line_end) = (state.lines + 1, !has_end);
        let text = String::from_utf8_lossy(&self.bytes);
        if matches!(text, Cow::Owned(_)) {
            state.not_utf8.get_or_insert(state.lines);
        }
        let hidden = yaml_surrogates::hide(&text).inspect(|_| state.hides_surrogates = true);
        self.line.clear();
        match self.bytes.trim_ascii_end() {
            b"{}" | b"[]" => _ = state.placeholder.get_or_insert(state.lines),
            [b'`', b'`', b'`', ..] => _ = state.fence.get_or_insert(state.lines),
            _ => self.line.push_str(hidden.as_deref().unwrap_or(&text)),
        }
        self.line.extend((has_end || self.line.is_empty()).then_some('\n'));
        self.at = 0;
        Some(())
    }
}

impl Iterator for Chars<'_> {
    type Item = char;

    #[inline]
    fn next(&mut self) -> Option<char> {
        if self.at == self.line.len() {
            self.next_line()?;
        }
        let character = self.line[self.at..].chars().next()?;
        self.at += character.len_utf8();
        // The parser takes NUL for the end of the file, and would drop the rest in silence.
        Some(if character == '\0' { '\u{1}' } else { character })
    }
}

/// The events of an anchored value, so far.
struct Recording {
    anchor: usize,
    depth: usize,
    events: Vec<Event>,
}

pub(super) struct Events<'a> {
    /// The fast reader, until it meets a line that needs the parser, and its number of events.
    plain: Option<(PlainLines<'a>, u64)>,
    parser: Parser<'static, BufferedInput<Chars<'a>>>,
    pub(super) input: Rc<RefCell<InputState>>,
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
        let (source, input) = (BufReader::with_capacity(BUFFER_BYTES, open()), Rc::default());
        let state = Rc::clone(&input);
        let chars = Chars { source, bytes: Vec::new(), line: String::new(), at: 0, state };
        let mut options = Options::default();
        options.emit_anchor_events = true;
        Self {
            plain: Some((PlainLines::new(open()), 0)),
            parser: Parser::new_from_iter_with_options(chars, options),
            input,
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
        if plain.at_end {
            let input = &mut *self.input.borrow_mut();
            (input.at_end, input.lines) = (true, plain.lines_read());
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
            Step::Unsupported => {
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
        self.budget = self.budget.checked_sub(weight(event) * copies).ok_or_else(|| {
            let most = format!("at most {ALIAS_ALLOWANCE} values from aliases");
            let expected = format!("{most}, and {GROWTH} for each that is written out");
            Stop::Limit { line: self.line, found: "aliases that expand further", expected }
        })?;
        Ok(())
    }

    /// The next event of the text, and the number of its anchor or 0.
    fn parse(&mut self) -> Result<(Event, usize), Stop> {
        self.replay = None;
        loop {
            let parsed = self.parser.next();
            if std::mem::take(&mut self.input.borrow_mut().bytes_since_event) > LONGEST_RECORD {
                let most = LONGEST_RECORD >> 20;
                let expected = format!("at most {most} MiB in one value; a quote may be unclosed");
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
            let line = span.start.line() as u64;
            let (event, anchor) = match parsed {
                Parsed::Scalar { value, style, anchor_id, tag, .. } => {
                    let plain = tag.map_or(matches!(style, ScalarStyle::Plain { .. }), |tag| {
                        matches!(tag.core_suffix(), Some("int" | "float" | "bool" | "null"))
                    });
                    let text = match self.input.borrow().hides_surrogates {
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
                        self.repeated_anchor.get_or_insert((line, name.into_owned()));
                    }
                    continue;
                }
                Parsed::Alias { anchor_id, .. } => {
                    self.line = line;
                    let Some(events) = self.anchored.get(&anchor_id).cloned() else {
                        let cause = "an alias within its own anchor".to_owned();
                        return Err(Stop::Syntax { line, cause });
                    };
                    let first = events[0].clone();
                    self.replay = Some((events, 1));
                    return self.spend(&first, 1).map(|()| (first, 0));
                }
                _ => continue,
            };
            self.line = line;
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
