//! Reads a log in blocks of whole lines, and works on the blocks in parallel.

use std::io::{self, ErrorKind, Read};
use std::path::Path;

use super::Progress;
use crate::formats::text_input::TextFile;
use crate::support::{Result, counted, parallel};

/// Small enough to stay in a core's own cache.
const BLOCK_BYTES: usize = 256 << 10;
const LONGEST_LINE: usize = 8 << 20;
const MOST_LINES_NAMED: usize = 10;

/// The parsed content of one block. It is reused for later blocks.
pub(super) trait ParsedBlock: Default {
    type Options: Sync;

    /// Replaces its content by that of `lines`. `damaged` gets each bad record's offset and cause.
    fn read(&mut self, lines: &[u8], options: &Self::Options, damaged: &mut dyn FnMut(usize, &str));
}

#[derive(Default)]
struct Block<D> {
    buffer: Vec<u8>,
    length: usize,
    /// It ends within a line that is too long.
    is_cut: bool,
    parsed: D,
    line_ends: u64,
    /// The first damaged records, each with the number of lines before it.
    damage: Vec<(u64, String)>,
    damaged: u64,
}

impl<D: ParsedBlock> Block<D> {
    fn work(&mut self, options: &D::Options) {
        let lines = &self.buffer[..self.length];
        let line_end = if memchr::memchr(b'\n', lines).is_some() { b'\n' } else { b'\r' };
        let before = |at: usize| memchr::memchr_iter(line_end, &lines[..at]).count() as u64;
        self.line_ends = before(lines.len());
        (self.damage, self.damaged) = Default::default();
        let mut damaged = |at, cause: &str| {
            self.damaged += 1;
            if self.damage.len() < MOST_LINES_NAMED {
                self.damage.push((before(at), cause.to_owned()));
            }
        };
        self.parsed.read(lines, options, &mut damaged);
        if self.is_cut {
            damaged(lines.len(), &format!("the rest of a line of over {} MiB", LONGEST_LINE >> 20));
        }
    }
}

struct Source<R> {
    reader: R,
    /// The start of a line that the last block could not end.
    rest: Vec<u8>,
    /// Within a line that is too long.
    is_skipping: bool,
    end: Option<io::Result<()>>,
}

impl<R: Read> Source<R> {
    fn fill<D>(&mut self, block: &mut Block<D>) -> bool {
        let mut filled = self.rest.len();
        block.buffer.resize(block.buffer.len().max(filled + BLOCK_BYTES), 0);
        block.buffer[..filled].copy_from_slice(&self.rest);
        (block.length, block.is_cut) = (0, false);
        while block.length == 0 && self.end.is_none() {
            block.buffer.resize(block.buffer.len().max(filled + BLOCK_BYTES), 0);
            let fresh = &mut block.buffer[filled..filled + BLOCK_BYTES];
            let mut count = self.read(fresh);
            if self.is_skipping {
                let skipped = memchr::memchr2(b'\n', b'\r', &fresh[..count]).unwrap_or(count);
                fresh.copy_within(skipped..count, 0);
                count -= skipped;
                self.is_skipping = count == 0;
            }
            let last = memchr::memrchr(b'\n', &fresh[..count])
                .or_else(|| memchr::memrchr(b'\r', &fresh[..count]));
            block.length = last.map_or(0, |last| filled + last + 1);
            filled += count;
            if last.is_none() && filled > LONGEST_LINE {
                (block.length, block.is_cut, self.is_skipping) = (filled, true, true);
            }
        }
        if self.end.is_some() {
            block.length = filled;
        }
        self.rest.clear();
        self.rest.extend_from_slice(&block.buffer[block.length..filled]);
        block.length > 0
    }

    /// Fills the buffer, unless the file ends or fails first.
    fn read(&mut self, buffer: &mut [u8]) -> usize {
        let mut filled = 0;
        while filled < buffer.len() && self.end.is_none() {
            match self.reader.read(&mut buffer[filled..]) {
                Ok(count @ 1..) => filled += count,
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                end => self.end = Some(end.map(drop)),
            }
        }
        filled
    }
}

/// Gives `take` each parsed block in order. What cannot be read is a warning; only `take` fails.
pub(super) fn parse<D: ParsedBlock>(
    path: &Path,
    options: &D::Options,
    progress: &Progress,
    warnings: &mut Vec<String>,
    mut take: impl FnMut(&mut D) -> Result<()> + Send,
) -> Result<()> {
    let Ok(file) = TextFile::open(path).map_err(|error| warnings.push(error.to_string())) else {
        return Ok(());
    };
    let reader = file.reader_with_progress(|bytes| progress.advance(bytes));
    let mut source = Source { reader, rest: Vec::new(), is_skipping: false, end: None };
    let (mut line, mut named, mut damaged, path) = (1, 0, 0, path.display());
    parallel::in_order(
        |block: &mut Block<D>| source.fill(block),
        |block| block.work(options),
        |block| {
            for (before, cause) in block.damage.iter().take(MOST_LINES_NAMED - named) {
                warnings.push(format!("{path}:{}: skipped {cause}", line + before));
                named += 1;
            }
            (line, damaged) = (line + block.line_ends, damaged + block.damaged);
            take(&mut block.parsed)
        },
    )?;
    if damaged > named as u64 {
        warnings.push(format!("{path}: skipped {} in all", counted(damaged, "damaged record")));
    }
    if let Some(Err(error)) = source.end {
        let cause = format!("cannot read further ({error}); what came before is used");
        warnings.push(format!("{path}:{line}: {cause}"));
    }
    Ok(())
}
