//! Buffered writing that leaves a file alone until there is something to add.

use std::io::{Read, Write};
use std::path::Path;

use crate::support::{BUFFER_BYTES, IoContext, Result};

pub(crate) struct Output<'a> {
    target: &'a mut dyn Write,
    path: &'a Path,
    buffer: Vec<u8>,
    used: bool,
    written: u64,
}

impl<'a> Output<'a> {
    /// `preamble`, such as a header or a missing line end, is written only if more follows.
    pub(crate) fn new(target: &'a mut dyn Write, path: &'a Path, preamble: Vec<u8>) -> Self {
        Self { target, path, buffer: preamble, used: false, written: 0 }
    }

    pub(crate) fn path(&self) -> &'a Path {
        self.path
    }

    pub(crate) fn is_used(&self) -> bool {
        self.used
    }

    pub(crate) fn written(&self) -> u64 {
        self.written
    }

    pub(crate) fn bytes(&mut self) -> &mut Vec<u8> {
        self.used = true;
        &mut self.buffer
    }

    /// Call between records: the file then ends inside one only when a write is cut short.
    pub(crate) fn end_record(&mut self) -> Result<()> {
        if self.buffer.len() >= BUFFER_BYTES { self.flush() } else { Ok(()) }
    }

    pub(crate) fn copy_from(&mut self, source: &mut dyn Read) -> Result<()> {
        loop {
            let mut piece = (&mut *source).take(BUFFER_BYTES as u64);
            if piece.read_to_end(self.bytes()).cannot("write", self.path)? == 0 {
                return Ok(());
            }
            self.end_record()?;
        }
    }

    pub(crate) fn flush(&mut self) -> Result<()> {
        if self.used {
            self.target.write_all(&self.buffer).cannot("write", self.path)?;
            self.written += self.buffer.len() as u64;
            self.buffer.clear();
        }
        Ok(())
    }
}
