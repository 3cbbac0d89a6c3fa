//! Finds and checks the events in a block of a vacc log.

use std::ops::Range;
use std::sync::LazyLock;

use memchr::memmem::Finder;
use xxhash_rust::xxh3::xxh3_64;

use super::payload;
use super::payload::{Layout, Payload};
use crate::post::lines::ParsedBlock;
use crate::post::scan;

const TAG: &str = "LOG_TRACE:";
const SEPARATOR: &[u8] = b",\n";
const ESCAPE: u8 = 0x1b;

pub(super) enum Phase {
    /// With its duration.
    Complete(i64),
    Begin,
    End,
}

pub(super) struct Key {
    /// Where it stands within `Events::text`.
    pub(super) json: Range<usize>,
    pub(super) hash: u64,
}

/// An event that makes a slice. Its times are nanoseconds.
pub(super) struct Mark {
    pub(super) name: Key,
    pub(super) thread: Key,
    pub(super) time: i64,
    pub(super) phase: Phase,
}

/// Takes microseconds. As a float, a time since 1970 would lose its fraction.
#[inline(always)]
fn nanoseconds(text: &[u8]) -> Option<i64> {
    let (whole, count) = scan::digits(text);
    let fraction = match text[count..] {
        [] => Some(0),
        [b'.', ref rest @ ..] => match scan::digits(rest) {
            (fraction, count @ 1..=3) if count == rest.len() => {
                Some(fraction * [100, 10, 1][count - 1])
            }
            _ => None,
        },
        _ => None,
    };
    match fraction.filter(|_| (1..=16).contains(&count) && whole < 9_000_000_000_000_000) {
        Some(fraction) => Some((whole * 1000 + fraction) as i64),
        None => scan::number(text).filter(|it| it.is_finite()).map(|it| (it * 1e3).round() as i64),
    }
}

#[derive(Default)]
pub(super) struct Events {
    /// Each event after a comma and a line end.
    pub(super) text: Vec<u8>,
    pub(super) marks: Vec<Mark>,
    /// How many lack what a viewer needs.
    pub(super) incomplete: u64,
    /// One check of the whole block is much faster than one of each event.
    is_ascii: bool,
}

impl ParsedBlock for Events {
    type Options = ();

    fn read(&mut self, lines: &[u8], (): &(), damaged: &mut dyn FnMut(usize, &str)) {
        self.text.clear();
        self.marks.clear();
        (self.incomplete, self.is_ascii) = (0, lines.is_ascii());
        self.read_lines(lines, damaged);
    }
}

/// The length of the colour code at the start of `text`.
fn colour_code(text: &[u8]) -> Option<usize> {
    let rest = text.strip_prefix(&[ESCAPE, b'[']).or(text.strip_prefix(&[ESCAPE, b'(']))?;
    let end = rest.iter().position(|byte| !matches!(byte, b' '..=b'?'))?;
    matches!(rest[end], b'@'..=b'~').then_some(end + 3)
}

fn without_colours(mut text: &[u8]) -> Vec<u8> {
    let mut plain = Vec::with_capacity(text.len());
    while let Some(at) = memchr::memchr(ESCAPE, text) {
        plain.extend_from_slice(&text[..at]);
        let code = colour_code(&text[at..]);
        // A lone escape becomes NUL: it is still invalid JSON, but cannot cause endless recursion.
        plain.extend(code.is_none().then_some(0));
        text = &text[at + code.unwrap_or(1)..];
    }
    [&plain, text].concat()
}

fn to_line_end(text: &[u8]) -> impl Iterator<Item = u8> {
    text.iter().copied().take_while(|byte| !b"\r\n".contains(byte))
}

/// Passes over what may stand before and between events.
fn after_gaps(lines: &[u8], mut at: usize) -> usize {
    loop {
        at += match lines.get(at) {
            Some(b' ' | b'\t' | b',') => 1,
            Some(&ESCAPE) if let Some(length) = colour_code(&lines[at..]) => length,
            _ => return at,
        };
    }
}

impl Events {
    fn read_lines(&mut self, lines: &[u8], damaged: &mut dyn FnMut(usize, &str)) {
        static FINDER: LazyLock<Finder> = LazyLock::new(|| Finder::new(TAG));
        let (mut at, mut layout) = (0, Layout::default());
        while let Some(tag) = FINDER.find(&lines[at..]) {
            at = after_gaps(lines, at + tag + TAG.len());
            let Err(wrong) = self.read_events(lines, &mut at, &mut layout) else {
                if !matches!(lines.get(at), Some(b'\n' | b'\r')) {
                    let rest =
                        &lines[at..FINDER.find(&lines[at..]).map_or(lines.len(), |next| at + next)];
                    if to_line_end(rest).any(|byte| b"{}".contains(&byte)) {
                        damaged(at, "text with braces after an event");
                    }
                }
                continue;
            };
            match lines.get(at + wrong) {
                Some(&ESCAPE) => {
                    let end = memchr::memchr2(b'\n', b'\r', &lines[at..])
                        .map_or(lines.len(), |end| at + end);
                    let plain = [TAG.as_bytes(), &without_colours(&lines[at..end])].concat();
                    self.read_lines(&plain, &mut |_, cause| damaged(at, cause));
                    at = end;
                }
                _ if wrong == 0 => damaged(at, "a tag that no JSON object follows"),
                None | Some(b'\n' | b'\r') => damaged(at, "an event that is cut short"),
                Some(_) => {
                    let shown = Vec::from_iter(to_line_end(&lines[at + wrong..]).take(12));
                    let shown = String::from_utf8_lossy(&shown);
                    damaged(at, &format!("an event that is not JSON from `{shown}` on"));
                }
            }
        }
    }

    /// Takes the events after one tag. On failure `at` is where the damaged one begins.
    fn read_events<'a>(
        &mut self,
        lines: &'a [u8],
        at: &mut usize,
        layout: &mut Layout<'a>,
    ) -> Result<(), usize> {
        loop {
            let payload = layout.scan(&lines[*at..])?;
            let text = &lines[*at..*at + payload.length];
            if self.is_ascii || text.is_ascii() {
                self.add(text, &payload);
            } else {
                let mended = String::from_utf8_lossy(text);
                self.add(mended.as_bytes(), &payload::scan(mended.as_bytes())?);
            }
            *at = after_gaps(lines, *at + text.len());
            if lines.get(*at) != Some(&b'{') {
                return Ok(());
            }
        }
    }

    #[inline(always)]
    fn add(&mut self, text: &[u8], payload: &Payload) {
        self.text.extend_from_slice(SEPARATOR);
        let base = self.text.len();
        self.text.extend_from_slice(text);
        // Perfetto takes numbers in quotes too.
        let unquoted = |value: &Range<usize>| match &text[value.clone()] {
            [b'"', inner @ .., b'"'] => inner,
            plain => plain,
        };
        let phase = match &text[payload.phase.clone()] {
            b"\"M\"" => return,
            _ if payload.time.is_empty() => None,
            b"\"X\"" => nanoseconds(unquoted(&payload.duration)).map(Phase::Complete),
            b"\"B\"" => Some(Phase::Begin),
            b"\"E\"" => Some(Phase::End),
            [] => None,
            _ => return,
        };
        let Some((phase, time)) = phase.zip(nanoseconds(unquoted(&payload.time))) else {
            self.incomplete += 1;
            return;
        };
        let key = |value: &Range<usize>, text| Key {
            json: base + value.start..base + value.end,
            hash: xxh3_64(text),
        };
        let name = key(&payload.name, &text[payload.name.clone()]);
        let thread = key(
            &payload.thread,
            if payload.thread.is_empty() { b"0" } else { unquoted(&payload.thread) },
        );
        self.marks.push(Mark { name, thread, time, phase });
    }

    pub(super) fn first(&self) -> Option<serde_json::Value> {
        let line = self.text.strip_prefix(SEPARATOR)?;
        Some(serde_json::Deserializer::from_slice(line).into_iter().next()?.unwrap_or_default())
    }
}
