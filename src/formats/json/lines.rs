//! Splits JSON Lines under any line end, without holding a very long line in memory.

use std::cell::Cell;
use std::io::{self, BufRead, BufReader, Read};
use std::rc::Rc;

use serde::de::DeserializeSeed;

use super::RecordLine;
use super::bare_words::{Tagged, make_strict};
use crate::support::{BUFFER_BYTES, without_bom};

/// A longer line is parsed as it streams in, which is slower.
pub(super) const LONGEST_HELD: u64 = 2 << 20;

pub(crate) struct JsonLines<R> {
    source: R,
    head: Vec<u8>,
    number: u64,
    after_carriage_return: bool,
}

impl<R: BufRead> JsonLines<R> {
    pub(crate) fn new(source: R) -> Self {
        Self { source, head: Vec::new(), number: 0, after_carriage_return: false }
    }

    /// The number of the line read last, from 1.
    pub(crate) fn number(&self) -> u64 {
        self.number
    }

    /// Parses the next line that is not blank. A bad line is an inner error, and is skipped.
    #[cfg(feature = "cli")]
    pub(crate) fn next<S, T>(&mut self, seed: S) -> io::Result<Option<serde_json::Result<T>>>
    where
        S: for<'de> DeserializeSeed<'de, Value = T>,
    {
        self.next_within(seed, &Cell::new(u64::MAX))
    }

    /// Reads a line of `record`'s input, within its limits.
    pub(crate) fn next_record(
        &mut self,
        line: &mut RecordLine,
    ) -> io::Result<Option<serde_json::Result<()>>> {
        let ration = Rc::clone(&line.ration);
        self.next_within(line, &ration)
    }

    fn next_within<S, T>(
        &mut self,
        seed: S,
        ration: &Cell<u64>,
    ) -> io::Result<Option<serde_json::Result<T>>>
    where
        S: for<'de> DeserializeSeed<'de, Value = T>,
    {
        loop {
            if self.after_carriage_return && self.source.fill_buf()?.starts_with(b"\n") {
                self.source.consume(1);
            }
            if self.source.fill_buf()?.is_empty() {
                return Ok(None);
            }
            self.number += 1;
            self.head.clear();
            RestOfLine(&mut self.source).take(LONGEST_HELD).read_to_end(&mut self.head)?;
            // Files that were joined with `cat` may have a BOM at the start of any line.
            let head = without_bom(&self.head);
            let parsed = if self.head.len() as u64 == LONGEST_HELD {
                let line = Rationed(head.chain(RestOfLine(&mut self.source)), ration);
                let line = BufReader::with_capacity(BUFFER_BYTES, line);
                let strict = BufReader::with_capacity(BUFFER_BYTES, Tagged::new(line));
                parse(serde_json::Deserializer::from_reader(strict), seed)
            } else if head.trim_ascii().is_empty() {
                self.end_line()?;
                continue;
            } else {
                let strict = make_strict(head);
                // One check of the whole line is faster than one of each key.
                match str::from_utf8(&strict) {
                    Ok(text) => parse(serde_json::Deserializer::from_str(text), seed),
                    Err(_) => parse(serde_json::Deserializer::from_slice(&strict), seed),
                }
            };
            return match parsed {
                Err(error) if error.is_io() => Err(error.into()),
                parsed => self.end_line().map(|()| Some(parsed)),
            };
        }
    }

    fn end_line(&mut self) -> io::Result<()> {
        io::copy(&mut RestOfLine(&mut self.source), &mut io::sink())?;
        let end = self.source.fill_buf()?.first().copied();
        self.source.consume(usize::from(end.is_some()));
        self.after_carriage_return = end == Some(b'\r');
        Ok(())
    }
}

fn parse<'de, R: serde_json::de::Read<'de>, S: DeserializeSeed<'de>>(
    mut json: serde_json::Deserializer<R>,
    seed: S,
) -> serde_json::Result<S::Value> {
    let value = seed.deserialize(&mut json)?;
    json.end().map(|()| value)
}

/// Reads up to the next CR or LF, and leaves that unread.
struct RestOfLine<'a, R>(&'a mut R);

impl<R: BufRead> Read for RestOfLine<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let chunk = self.0.fill_buf()?;
        let chunk = &chunk[..chunk.len().min(buffer.len())];
        let count = memchr::memchr2(b'\n', b'\r', chunk).unwrap_or(chunk.len());
        buffer[..count].copy_from_slice(&chunk[..count]);
        self.0.consume(count);
        Ok(count)
    }
}

/// Ends early once it has used up a number of bytes, which its parser renews as it saves samples.
struct Rationed<'a, R>(R, &'a Cell<u64>);

impl<R: Read> Read for Rationed<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = (&mut self.0).take(self.1.get()).read(buffer)?;
        self.1.update(|left| left - count as u64);
        Ok(count)
    }
}
