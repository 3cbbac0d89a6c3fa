//! Splits delimited text into rows of cells.
//!
//! The csv crate cannot limit a row, tell of an unclosed quote, count lines that end in CR, or
//! pass over the space before a quote.

use std::io::{self, ErrorKind, Read};
use std::ops::Range;

use super::LONGEST_RECORD;
use crate::support::BUFFER_BYTES;

const MOST_CELLS: usize = 1 << 16;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Dialect {
    pub(crate) separator: u8,
    /// A space follows each separator.
    pub(crate) spaced: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Ending {
    LineEnd,
    EndOfFile,
    InQuotes,
    /// The row is past the limits, and nothing more is read.
    TooLong,
}

pub(crate) struct Splitter<R> {
    source: R,
    dialect: Dialect,
    buffer: Vec<u8>,
    unread: Range<usize>,
    exhausted: bool,
    cells: Vec<Range<usize>>,
    /// Which of the cells are still in their quotes.
    quoted: Vec<usize>,
    line: u64,
    next_line: u64,
}

impl<R: Read> Splitter<R> {
    pub(crate) fn new(source: R, dialect: Dialect) -> Self {
        Self {
            source,
            dialect,
            buffer: vec![0; BUFFER_BYTES],
            unread: 0..0,
            exhausted: false,
            cells: Vec::new(),
            quoted: Vec::new(),
            line: 0,
            next_line: 1,
        }
    }

    /// The line on which the present row begins.
    pub(crate) fn line(&self) -> u64 {
        self.line
    }

    pub(crate) fn cells(&self) -> impl ExactSizeIterator<Item = &[u8]> + Clone {
        self.cells.iter().map(|cell| &self.buffer[cell.clone()])
    }

    /// Whether nothing but blank lines follows, as far as has been read.
    pub(crate) fn is_last(&self) -> bool {
        self.exhausted && self.buffer[self.unread.clone()].trim_ascii_start().is_empty()
    }

    pub(crate) fn next_row(&mut self) -> io::Result<Option<Ending>> {
        self.line = self.next_line;
        loop {
            if self.exhausted && self.unread.is_empty() {
                return Ok(None);
            }
            let (ending, end) = self.split();
            // A CR at the end of what has been read may be half of a CRLF.
            let is_whole = self.exhausted || end < self.unread.end;
            if self.cells.len() > MOST_CELLS || end - self.unread.start > LONGEST_RECORD {
                (self.exhausted, self.unread) = (true, 0..0);
                return Ok(Some(Ending::TooLong));
            } else if is_whole {
                self.unread.start = end;
                self.next_line += 1;
                self.unquote();
                return Ok(Some(ending));
            }
            self.refill()?;
        }
    }

    fn refill(&mut self) -> io::Result<()> {
        self.buffer.copy_within(self.unread.clone(), 0);
        self.unread = 0..self.unread.len();
        if self.unread.len() > self.buffer.len() / 2 {
            self.buffer.resize((2 * self.buffer.len()).min(LONGEST_RECORD + BUFFER_BYTES), 0);
        }
        while self.unread.end < self.buffer.len() && !self.exhausted {
            match self.source.read(&mut self.buffer[self.unread.end..]) {
                Ok(0) => self.exhausted = true,
                Ok(count) => self.unread.end += count,
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }

    /// Finds the cells of the next row, and where it ends.
    fn split(&mut self) -> (Ending, usize) {
        let Dialect { separator, spaced } = self.dialect;
        let bytes = &self.buffer[..self.unread.end];
        let mut at = self.unread.start;
        self.cells.clear();
        self.quoted.clear();
        while self.cells.len() <= MOST_CELLS {
            let start = at;
            if bytes.get(at) == Some(&b'"') {
                self.quoted.push(self.cells.len());
                while bytes.get(at) == Some(&b'"') {
                    let Some(length) = memchr::memchr(b'"', &bytes[at + 1..]) else {
                        self.cells.push(start..bytes.len());
                        return (Ending::InQuotes, bytes.len());
                    };
                    at += length + 2;
                }
            }
            while at < bytes.len() && bytes[at] != separator && !matches!(bytes[at], b'\r' | b'\n')
            {
                at += 1;
            }
            self.cells.push(start..at);
            match bytes[at..] {
                [] => return (Ending::EndOfFile, at),
                [b'\r', b'\n', ..] => return (Ending::LineEnd, at + 2),
                [b'\r' | b'\n', ..] => return (Ending::LineEnd, at + 1),
                [_, b' ', ..] if spaced => at += 2,
                _ => at += 1,
            }
        }
        (Ending::TooLong, at)
    }

    /// Takes the quotes out in place, and counts the lines within them.
    fn unquote(&mut self) {
        for &index in &self.quoted {
            let Range { start, end } = self.cells[index];
            let cell = &mut self.buffer[start..end];
            let ends = memchr::memchr2_iter(b'\r', b'\n', cell);
            self.next_line += ends.filter(|at| !cell[*at..].starts_with(b"\r\n")).count() as u64;
            let (mut from, mut length) = (1, 0);
            while let Some(run) = memchr::memchr(b'"', &cell[from..]) {
                let doubled = cell.get(from + run + 1) == Some(&b'"');
                let kept = run + usize::from(doubled);
                cell.copy_within(from..from + kept, length);
                (from, length) = (from + kept + 1, length + kept);
                if !doubled {
                    break;
                }
            }
            cell.copy_within(from.., length);
            self.cells[index].end = start + length + cell.len() - from;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rows(text: &str) -> Vec<(u64, Ending, Vec<String>)> {
        let mut splitter =
            Splitter::new(text.as_bytes(), Dialect { separator: b',', spaced: true });
        let next = || {
            let ending = splitter.next_row().unwrap()?;
            let cells = splitter.cells().map(|cell| String::from_utf8_lossy(cell).into_owned());
            Some((splitter.line(), ending, cells.collect()))
        };
        std::iter::from_fn(next).collect()
    }

    #[test]
    fn counts_lines_of_every_kind_and_tells_of_an_open_quote() {
        let found = rows("a, \"b,\"\"c\"\"\r\nd\"e\rf\"g\r\n\"\",\"h");
        assert_eq!(found[0], (1, Ending::LineEnd, vec!["a".into(), "b,\"c\"\r\nde".into()]));
        assert_eq!(found[1], (3, Ending::LineEnd, vec!["f\"g".into()]));
        assert_eq!(found[2], (4, Ending::InQuotes, vec![String::new(), "h".into()]));
    }

    #[test]
    fn a_crlf_across_two_reads_is_one_line_end() {
        let found = rows(&format!("{}\r\nb", "a".repeat(BUFFER_BYTES - 1)));
        assert_eq!(found[1..], [(2, Ending::EndOfFile, vec!["b".into()])]);
    }
}
