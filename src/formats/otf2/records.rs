//! The records of a chunked file, through a small window.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

use super::cursor::{Cursor, byte_order};
use crate::support::{Error, IoContext, Result};

const WINDOW: usize = 64 << 10;
const CHUNK_HEADER: usize = 18;
/// More than a record's type with its length, or with its one number.
pub(super) const HEAD: usize = 16;

pub(super) const END_OF_CHUNK: u8 = 0;
pub(super) const END_OF_FILE: u8 = 2;

pub(super) enum Fault {
    CutShort,
    Damaged,
    Io(io::Error),
}

pub(super) struct Records {
    path: PathBuf,
    file: File,
    length: u64,
    chunk_size: u64,
    chunk_end: u64,
    is_big_endian: bool,
    /// `filled` bytes of the file from `base` on, and then zeros.
    window: Vec<u8>,
    base: u64,
    filled: usize,
    at: usize,
    /// Before this, the window holds a record's whole head.
    safe: usize,
}

impl Records {
    pub(super) fn open(path: PathBuf, chunk_size: u64) -> io::Result<Self> {
        // Opening a pipe would wait for its writer.
        let found = std::fs::metadata(&path)?;
        if !found.is_file() {
            return Err(io::Error::other("it is not a plain file"));
        }
        Ok(Self {
            file: crate::support::open_regular(&path)?,
            path,
            length: found.len(),
            chunk_size,
            chunk_end: 0,
            is_big_endian: false,
            window: Vec::new(),
            base: 0,
            filled: 0,
            at: 0,
            safe: 0,
        })
    }

    fn position(&self) -> u64 {
        self.base + self.at as u64
    }

    /// Moves the window to the current position, and makes it hold `least` bytes if the chunk has them.
    #[cold]
    fn refill(&mut self, least: usize) -> Result<(), Fault> {
        if self.chunk_end == 0 {
            return self.next_chunk();
        }
        (self.base, self.at) = (self.position(), 0);
        let left = self.chunk_end.min(self.length).saturating_sub(self.base) as usize;
        self.filled = left.min(least.max(WINDOW));
        self.safe = if self.filled < left { self.filled - HEAD } else { self.filled };
        self.window.resize(self.filled + HEAD, 0);
        self.window[self.filled..].fill(0);
        self.file.read_exact_at(&mut self.window[..self.filled], self.base).map_err(Fault::Io)
    }

    #[cold]
    pub(super) fn next_chunk(&mut self) -> Result<(), Fault> {
        if self.chunk_end + CHUNK_HEADER as u64 > self.length {
            return Err(Fault::CutShort);
        }
        (self.base, self.at) = (self.chunk_end, 0);
        self.chunk_end += self.chunk_size;
        self.refill(0)?;
        self.is_big_endian = byte_order(&self.window).ok_or(Fault::Damaged)?;
        self.at = CHUNK_HEADER;
        Ok(())
    }

    /// The type of the next record, and what follows it. [`pass`](Self::pass) moves on.
    #[inline(always)]
    pub(super) fn peek(&mut self) -> Result<(u8, Cursor<'_>), Fault> {
        if self.at >= self.safe {
            self.refill(0)?;
        }
        let head = &self.window[self.at..][..HEAD];
        Ok((head[0], Cursor { rest: &head[1..], is_big_endian: self.is_big_endian }))
    }

    /// Passes the head but for `unread` bytes, and returns what was passed of it after the type.
    #[inline(always)]
    pub(super) fn pass(&mut self, unread: usize) -> Result<Range<usize>, Fault> {
        let passed = self.at + 1..self.at + HEAD - unread;
        if passed.end > self.filled {
            return Err(self.overrun());
        }
        self.at = passed.end;
        Ok(passed)
    }

    /// Passes a record that has a length, and returns its payload.
    #[inline(always)]
    pub(super) fn payload(&mut self) -> Result<Range<usize>, Fault> {
        let (_, mut head) = self.peek()?;
        let length =
            head.length().filter(|length| *length < 1 << 24).ok_or(Fault::Damaged)? as usize;
        let whole = HEAD - head.rest.len() + length;
        if self.at + whole > self.filled {
            self.refill(whole)?;
            if whole > self.filled {
                return Err(self.overrun());
            }
        }
        self.at += whole;
        Ok(self.at - length..self.at)
    }

    #[cold]
    fn overrun(&self) -> Fault {
        if self.length < self.chunk_end { Fault::CutShort } else { Fault::Damaged }
    }

    /// The bytes that `pass` or `payload` returned last.
    #[inline(always)]
    pub(super) fn cursor(&self, range: Range<usize>) -> Cursor<'_> {
        let rest = self.window.get(range).unwrap_or_default();
        Cursor { rest, is_big_endian: self.is_big_endian }
    }

    /// Gives `take` each record of a file of definitions. It returns `None` for a damaged one.
    pub(super) fn each_definition(
        &mut self,
        mut take: impl FnMut(u8, Cursor) -> Option<()>,
    ) -> Result<()> {
        let mut read = || loop {
            match self.peek()?.0 {
                END_OF_CHUNK => self.next_chunk()?,
                END_OF_FILE => return Ok(()),
                kind => {
                    let payload = self.payload()?;
                    take(kind, self.cursor(payload)).ok_or(Fault::Damaged)?;
                }
            }
        };
        read().map_err(|fault| self.describe(fault))
    }

    #[cold]
    pub(super) fn describe(&self, fault: Fault) -> Error {
        let reason = match fault {
            Fault::CutShort => format!(
                "it is cut short at byte {}, as a job leaves it that was killed",
                self.length
            ),
            Fault::Damaged => format!("it is damaged near byte {}", self.position()),
            Fault::Io(error) => return Err::<(), _>(error).cannot("read", &self.path).unwrap_err(),
        };
        Error::unusable(&self.path, reason)
    }
}
