//! Reads a profile that is text, line by line.

use std::io::{BufRead, BufReader, ErrorKind, Read};

use super::note::{Damage, Note};
use crate::formats::text_input::TextFile;
use crate::support::{BUFFER_BYTES, Error, IoContext, Progress, Result};

const LONGEST_LINE: u64 = 8 << 20;

/// Gives `take` each line without its end. That returns whether it understood the line.
pub(super) fn each_line(
    file: &TextFile,
    progress: &Progress,
    mut take: impl FnMut(&str) -> bool,
) -> Result<Vec<Note>> {
    let head = file.head()?;
    let line_end = if head.contains(&b'\r') && !head.contains(&b'\n') { b'\r' } else { b'\n' };
    let path = &file.path;
    let reader = file.reader_with_progress(|bytes| progress.advance(bytes));
    let mut reader = BufReader::with_capacity(BUFFER_BYTES, reader);
    let mut line = Vec::new();
    let mut damage = Damage::default();
    let mut is_cut_off = false;
    for number in 1.. {
        line.clear();
        match (&mut reader).take(LONGEST_LINE).read_until(line_end, &mut line) {
            Ok(0) => break,
            Ok(length) if length as u64 == LONGEST_LINE => {
                let reason = format!("line {number} has 8 MiB or more, so it is no profile");
                return Err(Error::unusable(path, reason));
            }
            Ok(_) => {}
            Err(error)
                if matches!(error.kind(), ErrorKind::UnexpectedEof | ErrorKind::InvalidInput) =>
            {
                is_cut_off = true;
                break;
            }
            Err(error) => return Err(error).cannot("read", path),
        }
        if !take(String::from_utf8_lossy(&line).trim_end()) {
            if line.ends_with(&[line_end]) {
                damage.add(|| number);
            } else {
                is_cut_off = true;
            }
        }
    }
    Ok(is_cut_off.then_some(Note::CutOff).into_iter().chain(damage.note()).collect())
}

pub(super) fn is_blank_or_comment(line: &str) -> bool {
    line.trim_start().is_empty() || line.starts_with('#')
}
