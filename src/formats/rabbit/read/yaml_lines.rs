//! The events of YAML that has one value to a line, as perfscribe writes it.
//!
//! It stops at any other line. The events until then are those that a full parser would give.

use std::collections::VecDeque;
use std::io::{BufRead, BufReader, Read};

use super::yaml_events::Event;
use crate::formats::rabbit::yaml::{is_printable, needs_quotes};
use crate::support::BUFFER_BYTES;

const LONGEST_LINE: u64 = 1 << 20;
/// YAML allows 1,024 characters in a key without `? `.
const LONGEST_KEY: usize = 1000;
const DEEPEST: usize = 16;

pub(super) enum Step {
    /// With its line.
    Event(Event, u64),
    Finished,
    Unsupported,
}

/// What the next line must begin with.
#[derive(Clone, Copy, Default, PartialEq)]
enum Expected {
    Anything,
    /// The value of the last key.
    #[default]
    Block,
    /// The colon of a `? key`.
    Colon,
}

pub(super) struct PlainLines<'a> {
    source: BufReader<Box<dyn Read + 'a>>,
    bytes: Vec<u8>,
    structure: Structure,
    /// How many events are certain. Those of the last line are not, as the next line may continue it.
    certain: usize,
    pub(super) at_end: bool,
}

#[derive(Default)]
struct Structure {
    events: VecDeque<(Event, u64)>,
    /// The column of each collection that is open, and whether it is a list.
    open: Vec<(usize, bool)>,
    expected: Expected,
    line: u64,
}

impl<'a> PlainLines<'a> {
    pub(super) fn new(source: Box<dyn Read + 'a>) -> Self {
        let (source, structure) =
            (BufReader::with_capacity(BUFFER_BYTES, source), Structure::default());
        Self { source, bytes: Vec::new(), structure, certain: 0, at_end: false }
    }

    pub(super) fn lines_read(&self) -> u64 {
        self.structure.line
    }

    #[inline]
    pub(super) fn next(&mut self) -> Step {
        while self.certain == 0 && !self.at_end {
            if self.read_line().is_none() {
                return Step::Unsupported;
            }
        }
        self.certain = self.certain.saturating_sub(1);
        let next = self.structure.events.pop_front();
        next.map_or(Step::Finished, |(event, line)| Step::Event(event, line))
    }

    fn read_line(&mut self) -> Option<()> {
        let structure = &mut self.structure;
        self.bytes.clear();
        if (&mut self.source).take(LONGEST_LINE).read_until(b'\n', &mut self.bytes).ok()? == 0 {
            (structure.expected == Expected::Anything).then_some(())?;
            structure.close_while(|_| true);
            self.at_end = true;
            return Some(());
        }
        let line = self.bytes.strip_suffix(b"\n")?;
        let line =
            Some(line.strip_suffix(b"\r").unwrap_or(line)).filter(|line| is_printable(line))?;
        let earlier = structure.events.len();
        structure.take(str::from_utf8(line).ok()?)?;
        self.certain = earlier;
        Some(())
    }
}

impl Structure {
    fn add(&mut self, event: Event) {
        self.events.push_back((event, self.line));
    }

    fn close_while(&mut self, has_ended: impl Fn((usize, bool)) -> bool) {
        while self.open.pop_if(|last| has_ended(*last)).is_some() {
            self.add(Event::End);
        }
    }

    fn begin(&mut self, column: usize, is_list: bool) -> Option<()> {
        self.open.push((column, is_list));
        self.add(if is_list { Event::List { is_duration: false } } else { Event::Map });
        (self.open.len() <= DEEPEST).then_some(())
    }

    fn take(&mut self, line: &str) -> Option<()> {
        self.line += 1;
        let column = line.bytes().position(|byte| byte != b' ')?;
        let item = line[column..].strip_prefix("- ");
        let (text, is_list) = (item.unwrap_or(&line[column..]), item.is_some());
        match std::mem::replace(&mut self.expected, Expected::Anything) {
            Expected::Colon => {
                self.expected = Expected::Block;
                return (&line[column..] == ":" && self.open.last()?.0 == column).then_some(());
            }
            Expected::Block => {
                // A list's dashes may stand right under its key.
                let least = self.open.last().map(|(key, _)| key + usize::from(!is_list));
                least.map_or(column == 0, |least| column >= least).then_some(())?;
                self.begin(column, is_list)?;
            }
            Expected::Anything => {
                self.close_while(|open| open > (column, is_list));
                (*self.open.last()? == (column, is_list)).then_some(())?;
            }
        }
        if let Some(key) = text.strip_prefix("? ").filter(|_| !is_list) {
            self.expected = Expected::Colon;
            return scalar(key).map(|key| self.add(key));
        }
        let Some((key, value)) = key_and_value(text) else {
            return self.value(Some(text).filter(|_| is_list)?);
        };
        if is_list {
            self.begin(column + 2, false)?;
        }
        self.add(key);
        match value {
            Some(value) => return self.value(value),
            None => self.expected = Expected::Block,
        }
        Some(())
    }

    fn value(&mut self, text: &str) -> Option<()> {
        match text {
            "[]" => self.add(Event::List { is_duration: false }),
            "{}" => self.add(Event::Map),
            _ => return scalar(text).map(|value| self.add(value)),
        }
        self.add(Event::End);
        Some(())
    }
}

fn key_and_value(text: &str) -> Option<(Event, Option<&str>)> {
    let (key, rest) = match quoted(text) {
        Some((text, rest)) => (Event::Scalar { text, plain: false }, rest),
        None => {
            let bytes = text.as_bytes();
            let is_end = |at: &usize| matches!(bytes.get(at + 1), None | Some(b' '));
            let (key, rest) = text.split_at(memchr::memchr_iter(b':', bytes).find(is_end)?);
            // `... a: b` would end the document.
            (bare(key).filter(|_| !key.starts_with('.'))?, rest)
        }
    };
    let value = if rest == ":" { None } else { Some(rest.strip_prefix(": ")?) };
    (text.len() - rest.len() <= LONGEST_KEY).then_some((key, value))
}

fn scalar(text: &str) -> Option<Event> {
    match quoted(text) {
        Some((text, rest)) => rest.is_empty().then_some(Event::Scalar { text, plain: false }),
        None => bare(text),
    }
}

#[inline]
fn bare(text: &str) -> Option<Event> {
    let starts_well = match text.as_bytes() {
        [b'-', second, ..] => second.is_ascii_digit() || *second == b'.',
        [first, ..] => first.is_ascii_alphanumeric() || b"/._(".contains(first),
        [] => false,
    };
    (starts_well && !needs_quotes(text.as_bytes()))
        .then(|| Event::Scalar { text: text.to_owned(), plain: true })
}

/// The text within the quotes at the start, and what follows them.
#[inline]
fn quoted(text: &str) -> Option<(String, &str)> {
    let quote = *text.as_bytes().first().filter(|first| matches!(first, b'\'' | b'"'))?;
    let (mut inside, mut rest) = (String::new(), &text[1..]);
    loop {
        let escape = if quote == b'"' { b'\\' } else { quote };
        let at = memchr::memchr2(quote, escape, rest.as_bytes())?;
        inside += &rest[..at];
        let (letter, length) = match rest.as_bytes()[at..] {
            [b'\'', b'\'', ..] => ('\'', 2),
            [b'\\', letter @ (b'\\' | b'"'), ..] => (letter.into(), 2),
            [b'\\', b'n', ..] => ('\n', 2),
            [b'\\', b'r', ..] => ('\r', 2),
            [b'\\', b't', ..] => ('\t', 2),
            [b'\\', mark, ..] => {
                let digits = 2 << b"xuU".iter().position(|known| *known == mark)?;
                let code =
                    rest.get(at + 2..at + 2 + digits).filter(|code| !code.starts_with('+'))?;
                (char::from_u32(u32::from_str_radix(code, 16).ok()?)?, 2 + digits)
            }
            [b'\\'] => return None,
            _ => return Some((inside, &rest[at + 1..])),
        };
        inside.push(letter);
        rest = &rest[at + length..];
    }
}
