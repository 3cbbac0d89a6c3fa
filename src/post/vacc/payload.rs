//! Checks that a payload is a strict JSON object, and finds the fields that the metrics need.
//!
//! serde_json does the same at a third of the speed, and would be most of the run.

use std::ops::Range;

use crate::post::scan::{below, equal, find, is_same, no_digit};

const DEEPEST: usize = 128;
/// Where layouts take turns, learning each would cost more than it saves.
const MISSES_PER_LAYOUT: u32 = 16;

/// Where the values stand; an empty range for one that is absent.
#[derive(Debug, Default, PartialEq)]
pub(super) struct Payload {
    pub(super) length: usize,
    pub(super) name: Range<usize>,
    pub(super) phase: Range<usize>,
    pub(super) thread: Range<usize>,
    pub(super) time: Range<usize>,
    pub(super) duration: Range<usize>,
}

/// The position after what was scanned, or of the first byte that is wrong.
type Scanned = Result<usize, usize>;

/// Scans the object at the start of `text`, which must end on its line. UTF-8 is not checked.
pub(super) fn scan(text: &[u8]) -> Result<Payload, usize> {
    let mut payload = Payload::default();
    let length = Text(text).object(0, 0, |key, value| match key {
        b"\"name\"" => payload.name = value,
        b"\"ph\"" => payload.phase = value,
        b"\"tid\"" => payload.thread = value,
        b"\"ts\"" => payload.time = value,
        b"\"dur\"" => payload.duration = value,
        _ => {}
    })?;
    Ok(Payload { length, ..payload })
}

impl Payload {
    fn fields(&mut self) -> [&mut Range<usize>; 5] {
        [&mut self.name, &mut self.phase, &mut self.thread, &mut self.time, &mut self.duration]
    }
}

/// The text between the strings and numbers of an earlier payload. Most differ from it only in those.
#[derive(Default)]
pub(super) struct Layout<'a> {
    /// Each with which of the payload's fields the value after it is.
    parts: Vec<(&'a [u8], usize)>,
    /// Empty if no layout is known.
    end: &'a [u8],
    misses: u32,
}

impl<'a> Layout<'a> {
    /// Does what [`scan`] does.
    #[inline(always)]
    pub(super) fn scan(&mut self, text: &'a [u8]) -> Result<Payload, usize> {
        if let Some(payload) = self.read(Text(text)) {
            return Ok(payload);
        }
        let mut payload = scan(text)?;
        if self.misses.is_multiple_of(MISSES_PER_LAYOUT) {
            self.learn(&text[..payload.length], &mut payload);
        }
        self.misses = self.misses.wrapping_add(1);
        Ok(payload)
    }

    #[inline(always)]
    fn read(&self, text: Text) -> Option<Payload> {
        let (mut values, mut at) = ([(0, 0); 6], 0);
        for (before, field) in &self.parts {
            let start = at + before.len();
            if !is_same(text.0.get(at..start)?, before) {
                return None;
            }
            at = if text.byte(start) == b'"' { text.string(start) } else { text.number(start) }
                .ok()?;
            values[*field] = (start, at);
        }
        let length = at + self.end.len();
        let [name, phase, thread, time, duration, _] = values.map(|(start, end)| start..end);
        (length > at && is_same(text.0.get(at..length)?, self.end)).then_some(Payload {
            length,
            name,
            phase,
            thread,
            time,
            duration,
        })
    }

    /// `whole` is valid.
    #[cold]
    fn learn(&mut self, whole: &'a [u8], payload: &mut Payload) {
        let (text, mut done, mut at) = (Text(whole), 0, 0);
        self.parts.clear();
        while at < whole.len() {
            let end = text.string(at).or_else(|_| text.number(at));
            if let Some(end) = end.ok().filter(|end| text.byte(text.spaces(*end)) != b':') {
                let field = payload.fields().iter().position(|field| **field == (at..end));
                self.parts.push((&whole[done..at], field.unwrap_or(5)));
                done = end;
            }
            at = end.unwrap_or(at + 1);
        }
        // A field that is neither a string nor a number would be lost.
        let present = payload.fields().iter().filter(|field| field.start < field.end).count();
        let is_whole = self.parts.iter().filter(|(_, field)| *field < 5).count() == present;
        self.end = if is_whole { &whole[done..] } else { b"" };
    }
}

#[derive(Clone, Copy)]
struct Text<'a>(&'a [u8]);

impl Text<'_> {
    #[inline(always)]
    fn byte(self, at: usize) -> u8 {
        self.0.get(at).copied().unwrap_or(0)
    }

    #[inline(always)]
    fn spaces(self, mut at: usize) -> usize {
        while matches!(self.byte(at), b' ' | b'\t') {
            at += 1;
        }
        at
    }

    #[inline(always)]
    fn expect(self, at: usize, byte: u8) -> Scanned {
        if self.byte(at) == byte { Ok(at + 1) } else { Err(at) }
    }

    #[inline(always)]
    fn object(
        self,
        at: usize,
        depth: usize,
        mut field: impl FnMut(&[u8], Range<usize>),
    ) -> Scanned {
        let mut at = self.spaces(self.expect(at, b'{')?);
        if self.byte(at) == b'}' {
            return Ok(at + 1);
        }
        loop {
            let key = at..self.string(at)?;
            let start = self.spaces(self.expect(self.spaces(key.end), b':')?);
            let end = self.value(start, depth)?;
            field(&self.0[key], start..end);
            at = self.spaces(end);
            if self.byte(at) != b',' {
                return self.expect(at, b'}');
            }
            at = self.spaces(at + 1);
        }
    }

    #[inline(always)]
    fn value(self, at: usize, depth: usize) -> Scanned {
        match self.byte(at) {
            b'"' => self.string(at),
            b'-' | b'0'..=b'9' => self.number(at),
            _ => self.other_value(at, depth + 1),
        }
    }

    fn other_value(self, mut at: usize, depth: usize) -> Scanned {
        match self.0[at.min(self.0.len())..] {
            _ if depth > DEEPEST => Err(at),
            [b't', b'r', b'u', b'e', ..] | [b'n', b'u', b'l', b'l', ..] => Ok(at + 4),
            [b'f', b'a', b'l', b's', b'e', ..] => Ok(at + 5),
            [b'[', ..] if self.byte(self.spaces(at + 1)) == b']' => Ok(self.spaces(at + 1) + 1),
            [b'[', ..] => loop {
                at = self.spaces(self.value(self.spaces(at + 1), depth)?);
                if self.byte(at) != b',' {
                    return self.expect(at, b']');
                }
            },
            _ => self.object(at, depth, |_, _| {}),
        }
    }

    #[inline(always)]
    fn string(self, at: usize) -> Scanned {
        let mut at = self.expect(at, b'"')?;
        loop {
            at =
                find(self.0, at, |word| equal(word, b'"') | equal(word, b'\\') | below(word, b' '));
            match self.byte(at) {
                b'"' => return Ok(at + 1),
                b'\\' => at = self.escape(at + 1)?,
                _ => return Err(at),
            }
        }
    }

    #[cold]
    fn escape(self, at: usize) -> Scanned {
        match self.byte(at) {
            b'"' | b'\\' | b'/' | b'b' | b'f' | b'n' | b'r' | b't' => Ok(at + 1),
            b'u' => (at + 1..at + 5)
                .find(|at| !self.byte(*at).is_ascii_hexdigit())
                .map_or(Ok(at + 5), Err),
            _ => Err(at),
        }
    }

    #[inline(always)]
    fn number(self, mut at: usize) -> Scanned {
        at += usize::from(self.byte(at) == b'-');
        at = self.expect(at, b'0').or_else(|_| self.digits(at))?;
        if self.byte(at) == b'.' {
            at = self.digits(at + 1)?;
        }
        if matches!(self.byte(at), b'e' | b'E') {
            at = self.digits(at + 1 + usize::from(matches!(self.byte(at + 1), b'+' | b'-')))?;
        }
        Ok(at)
    }

    #[inline(always)]
    fn digits(self, start: usize) -> Scanned {
        let at = find(self.0, start, no_digit);
        if at > start { Ok(at) } else { Err(at) }
    }
}

#[cfg(test)]
mod tests {
    use serde::de::IgnoredAny;

    use super::*;

    #[test]
    fn agrees_with_serde_json_on_every_cut_and_every_changed_byte() {
        let good =
            br#"{"a": [1, -0.5e+3, [], {}, true, false, null], "b\u00e9\n" :{"c":"\"", "ts": 0 },"ts":12,"name":"x"}"#;
        let mut texts: Vec<Vec<u8>> =
            (1..=good.len()).map(|length| good[..length].to_vec()).collect();
        for (at, byte) in (1..good.len())
            .flat_map(|at| (0..128).map(move |byte| (at, byte)))
            .filter(|(_, byte)| !b"\r\n".contains(byte))
        {
            texts.push([&good[..at], &[byte], &good[at + 1..]].concat());
        }
        for text in texts {
            let mut theirs = serde_json::Deserializer::from_slice(&text).into_iter::<IgnoredAny>();
            let expected = theirs.next().unwrap().ok().map(|_| theirs.byte_offset());
            let length = scan(&text).ok().map(|payload| payload.length);
            assert_eq!(length, expected, "{}", text.escape_ascii());

            let mut layout = Layout::default();
            assert!(layout.scan(good).is_ok() && layout.read(Text(good)).is_some());
            assert_eq!(layout.scan(&text), scan(&text), "{}", text.escape_ascii());
        }
    }
}
