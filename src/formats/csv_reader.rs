//! Reads CSV rows with csv-core, and adds what the csv crate does not offer: limits on a row, a
//! report of an unclosed quote, line numbers under any line end, and a space after each separator.

use std::io::{self, BufRead};

use csv_core::ReadRecordResult;

use crate::support::{check_line_length, over_limit};

/// The most bytes in one CSV row or one YAML value.
pub(crate) const LONGEST_RECORD: usize = 32 << 20;
const MOST_CELLS: usize = 1 << 16;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Dialect {
    pub(crate) separator: u8,
    /// Whether a space follows each separator.
    pub(crate) spaced: bool,
}

/// What ended a row.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Ending {
    LineEnd,
    EndOfFile,
    InQuotes,
    /// The row exceeds a limit, so nothing more is read.
    TooLong,
}

/// Blank lines are skipped.
pub(crate) struct CsvReader<R> {
    source: R,
    parser: csv_core::Reader,
    spaced: bool,
    follows_separator: bool,
    is_own: bool,
    /// The current row's cells without their quotes, in the first `length` bytes.
    text: Vec<u8>,
    length: usize,
    /// Cell `n` lies between `bounds[n]` and `bounds[n + 1]`, for each `n` below `count`.
    bounds: Vec<usize>,
    count: usize,
    ending: Ending,
    place: Place,
}

/// Positions in the source, which count bytes from 0 and lines from 1.
#[derive(Default)]
struct Place {
    row_byte: u64,
    row_line: u64,
    next_byte: u64,
    next_line: u64,
    last_cr: Option<u64>,
}

impl Place {
    fn advance(&mut self, bytes: &[u8]) {
        for index in memchr::memchr2_iter(b'\r', b'\n', bytes) {
            let (at, is_cr) = (self.next_byte + index as u64, bytes[index] == b'\r');
            self.next_line += u64::from(is_cr || self.last_cr.is_none_or(|cr| cr + 1 != at));
            self.last_cr = is_cr.then_some(at);
            // A row begins after the line ends that precede it.
            if at == self.row_byte {
                (self.row_byte, self.row_line) = (at + 1, self.next_line);
            }
        }
        self.next_byte += bytes.len() as u64;
    }
}

impl<R: BufRead> CsvReader<R> {
    pub(crate) fn new(source: R, dialect: Dialect) -> Self {
        Self {
            source,
            parser: csv_core::ReaderBuilder::new().delimiter(dialect.separator).build(),
            spaced: dialect.spaced,
            follows_separator: false,
            is_own: false,
            text: vec![0; 1024],
            length: 0,
            bounds: vec![0; 64],
            count: 0,
            ending: Ending::LineEnd,
            place: Place { next_line: 1, ..Place::default() },
        }
    }

    /// Reads comma-separated rows as long as perfscribe may write them. A longer one is an error.
    pub(crate) fn of_own_file(source: R) -> Self {
        Self { is_own: true, ..Self::new(source, Dialect { separator: b',', spaced: false }) }
    }

    /// The line on which the current row begins.
    #[cfg(feature = "read")]
    pub(crate) fn line(&self) -> u64 {
        self.place.row_line
    }

    /// The line of the next byte to read.
    pub(crate) fn next_line(&self) -> u64 {
        self.place.next_line
    }

    /// The number of bytes read.
    pub(crate) fn position(&self) -> u64 {
        self.place.next_byte
    }

    pub(crate) fn ending(&self) -> Ending {
        self.ending
    }

    /// The current row's cells, joined without separators.
    pub(crate) fn text(&self) -> &[u8] {
        &self.text[..self.length]
    }

    pub(crate) fn cells(&self) -> impl ExactSizeIterator<Item = &[u8]> {
        self.bounds[..=self.count].windows(2).map(|pair| &self.text[pair[0]..pair[1]])
    }

    /// Whether only white space follows the current row.
    #[cfg(feature = "read")]
    pub(crate) fn is_last(&mut self) -> io::Result<bool> {
        loop {
            let rest = self.source.fill_buf()?;
            if rest.is_empty() || !rest.trim_ascii_start().is_empty() {
                return Ok(rest.is_empty());
            }
            let length = rest.len();
            self.place.advance(rest);
            self.source.consume(length);
        }
    }

    /// Moves to the next row, and returns whether there is one.
    pub(crate) fn next_row(&mut self) -> io::Result<bool> {
        (self.length, self.count) = (0, 0);
        (self.place.row_byte, self.place.row_line) = (self.position(), self.next_line());
        if self.ending != Ending::LineEnd {
            return Ok(false);
        }
        while !self.parse(self.spaced)? {}
        // csv-core would leave the LF of a CRLF to the next row.
        if self.place.last_cr.is_some_and(|cr| cr + 1 == self.position())
            && self.source.fill_buf()?.starts_with(b"\n")
        {
            self.place.advance(b"\n");
            self.source.consume(1);
        }
        Ok(self.count > 0)
    }

    /// Returns the bytes that hold a cell of the first row, with its quotes and leading space.
    #[cfg(feature = "compare")]
    pub(crate) fn cell_range(mut self, index: usize) -> io::Result<std::ops::Range<usize>> {
        while self.count < index && !self.parse(true)? {}
        let start = self.position() as usize;
        while self.count == index && !self.parse(true)? {}
        Ok(start..self.position() as usize - usize::from(self.ending == Ending::LineEnd))
    }

    /// Parses some input, with `by_cell` to the end of a cell at most. Returns whether the row ended.
    fn parse(&mut self, by_cell: bool) -> io::Result<bool> {
        if self.length == self.text.len() {
            self.text.resize((2 * self.length).min(self.length + (1 << 20)), 0);
        }
        if self.count + 1 == self.bounds.len() {
            self.bounds.resize(2 * self.count, 0);
        }
        let input = self.source.fill_buf()?;
        if self.spaced && std::mem::take(&mut self.follows_separator) && input.starts_with(b" ") {
            self.place.advance(b" ");
            self.source.consume(1);
            return Ok(false);
        }
        let ends = &mut self.bounds[self.count + 1..];
        let ends = if by_cell { &mut ends[..1] } else { ends };
        // csv-core closes an open quote at the end of the input, but a line end would not close it.
        let given = if input.is_empty() { b"\n" } else { input };
        let (result, read, written, ended) =
            self.parser.read_record(given, &mut self.text[self.length..], ends);
        self.follows_separator = ended > 0 && result != ReadRecordResult::Record;
        self.count += ended;
        if input.is_empty() {
            self.ending = if written > 0 { Ending::InQuotes } else { Ending::EndOfFile };
            self.count += written;
            self.bounds[self.count] = self.length;
            return Ok(true);
        }
        self.length += written;
        self.place.advance(&input[..read]);
        self.source.consume(read);
        let row_bytes = (self.position() - self.place.row_byte) as usize;
        if self.is_own {
            check_line_length(self.text())?;
            if self.count > MOST_CELLS {
                return Err(over_limit("it has a row of over 65,536 cells"));
            }
        } else if self.count > MOST_CELLS || row_bytes > LONGEST_RECORD {
            (self.ending, self.count) = (Ending::TooLong, self.count.max(1));
            self.bounds[self.count] = self.length;
        }
        Ok(result == ReadRecordResult::Record || self.ending == Ending::TooLong)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SPACED: Dialect = Dialect { separator: b',', spaced: true };

    #[test]
    fn lines_cells_and_open_quotes_do_not_depend_on_the_size_of_the_buffer() {
        let text = b"a, \"b,\"\"c\"\"\r\nd\"e\rf\"g,  h\r\n\r\n\"\",\" i";
        for size in 1..=text.len() {
            let mut rows = CsvReader::new(io::BufReader::with_capacity(size, &text[..]), SPACED);
            for (line, ending, cells) in [
                (1, Ending::LineEnd, ["a", "b,\"c\"\r\nde"]),
                (3, Ending::LineEnd, ["f\"g", " h"]),
                (5, Ending::InQuotes, ["", " i"]),
            ] {
                assert!(rows.next_row().unwrap() && rows.cells().eq(cells.map(str::as_bytes)));
                assert_eq!((rows.line(), rows.ending()), (line, ending));
            }
            assert!(!rows.next_row().unwrap());
        }
    }

    #[test]
    fn a_cell_is_found_with_its_quotes() {
        let range = |index| CsvReader::new(&b"a, \"b,c\",d"[..], SPACED).cell_range(index).unwrap();
        assert_eq!([0, 1, 2].map(range), [0..1, 2..8, 9..10]);
    }
}
