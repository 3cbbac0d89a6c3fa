//! The `raw_result` cell: a log's sections and the return code, within a limit.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::path::Path;

use super::{python, turtle};
use crate::model::Value;
use crate::support::{IoContext, Result};

/// UTF-8 spends at most this many bytes on a character.
const BYTES_PER_CHARACTER: u64 = 4;
/// A section shows nothing useful in fewer characters.
const SMALLEST_SHARE: usize = 16;

pub(crate) struct Section<'a> {
    pub(crate) name: Option<String>,
    pub(crate) file: &'a File,
    pub(crate) range: Range<u64>,
}

/// `raw_result` for the TURTLE log at `path`, which an excerpt names as `full_log`.
pub(crate) fn of_log(
    path: &Path,
    full_log: &Path,
    return_code: Option<i64>,
    limit: Option<usize>,
) -> Result<String> {
    let file = File::open(path).cannot("read", path)?;
    let most = limit.map_or(usize::MAX, |limit| limit / 8);
    let found = turtle::find_sections(&file, most).cannot("read", path)?;
    let whole = 0..file.metadata().cannot("read", path)?.len();
    let sections: Vec<_> = found
        .unwrap_or_else(|| [(None, whole)].into())
        .into_iter()
        .map(|(name, range)| Section { name, file: &file, range })
        .collect();
    of_sections(&sections, full_log, return_code, limit).cannot("read", path)
}

pub(crate) fn of_sections(
    sections: &[Section],
    full_log: &Path,
    return_code: Option<i64>,
    limit: Option<usize>,
) -> io::Result<String> {
    let limit = limit.unwrap_or(usize::MAX);
    let bytes: u64 = sections.iter().map(Section::bytes).sum();
    if bytes / BYTES_PER_CHARACTER <= limit as u64 {
        let texts = sections.iter().map(|section| section.text(section.range.clone()));
        let whole = format_cell(sections, texts.collect::<io::Result<_>>()?, return_code);
        if whole.chars().count() <= limit {
            return Ok(whole);
        }
    }
    let gap = format!("\n[... cut; the full log is {} ...]\n", full_log.display());
    let frame = format_cell(sections, vec![gap.clone(); sections.len()], return_code);
    let room =
        limit.saturating_sub(frame.chars().count() + gap.matches('\'').count() * sections.len());
    if room / SMALLEST_SHARE >= sections.len() {
        return Ok(format_cell(sections, excerpts(sections, room, &gap)?, return_code));
    }
    // Too many sections, or too long their names: show the log as one text.
    match sections {
        [] | [Section { name: None, .. }] => Ok(without_log(return_code)),
        [first, ..] => {
            let whole =
                Section { name: None, file: first.file, range: 0..first.file.metadata()?.len() };
            of_sections(&[whole], full_log, return_code, Some(limit))
        }
    }
}

/// Shares out `room`, smallest section first, so that a short one is kept whole.
fn excerpts(sections: &[Section], mut room: usize, gap: &str) -> io::Result<Vec<String>> {
    let mut order: Vec<usize> = (0..sections.len()).collect();
    order.sort_by_key(|index| sections[*index].bytes());
    let mut texts = vec![String::new(); sections.len()];
    for (done, index) in order.into_iter().enumerate() {
        let (text, used) = sections[index].excerpt(room / (sections.len() - done), gap)?;
        texts[index] = text;
        room -= used;
    }
    Ok(texts)
}

impl Section<'_> {
    fn bytes(&self) -> u64 {
        self.range.end.saturating_sub(self.range.start)
    }

    fn text(&self, range: Range<u64>) -> io::Result<String> {
        turtle::read_text(self.file, range)
    }

    /// The whole text if it fits in `room`, else its head and tail; and the room used.
    fn excerpt(&self, room: usize, gap: &str) -> io::Result<(String, usize)> {
        let Range { start, end } = self.range;
        let reach = self.bytes().min((room as u64 + 2) * BYTES_PER_CHARACTER);
        let head = self.text(start..start + reach)?;
        let width = head.chars().map(python::escaped_width).sum();
        if reach == self.bytes() && width <= room {
            return Ok((head, width));
        }
        let tail = self.text(end - reach..end)?;
        let head = &head[..bytes_that_fit(head.chars(), room / 2)];
        let tail = &tail[tail.len() - bytes_that_fit(tail.chars().rev(), room / 2)..];
        Ok((format!("{head}{gap}{tail}"), room))
    }
}

/// How many bytes of the characters fit in `room` once they are escaped.
fn bytes_that_fit(characters: impl Iterator<Item = char>, room: usize) -> usize {
    let mut used = 0;
    characters
        .take_while(|character| {
            used += python::escaped_width(*character);
            used <= room
        })
        .map(char::len_utf8)
        .sum()
}

fn format_cell(sections: &[Section], texts: Vec<String>, return_code: Option<i64>) -> String {
    let names = sections.iter().map(|section| Value::from(section.name.clone()));
    let mut pairs: Vec<(Value, Value)> = names.zip(texts.into_iter().map(Value::from)).collect();
    match pairs.iter_mut().find(|(name, _)| name.as_str() == Some("returncode")) {
        Some((_, value)) => *value = return_code.into(),
        None => pairs.push(("returncode".into(), return_code.into())),
    }
    python::ordered_dict(&pairs)
}

/// `raw_result` for a test that has no log.
pub(crate) fn without_log(return_code: Option<i64>) -> String {
    format_cell(&[], Vec::new(), return_code)
}
