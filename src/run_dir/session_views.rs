//! Repairs the two files that hold the latest session.

use std::fs;
use std::io::{Read, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, UNIX_EPOCH};

use super::RunDirectory;
use super::plan::EntryRef;
use crate::formats::rabbit::{
    CsvRecords, Format, Layout, YamlFault, session_file, session_file_name,
};
use crate::journal::Entry;
use crate::support::{BUFFER_BYTES, IoContext, Result, Span, files, open_regular};

/// Writes the latest of `sessions` unless another program has written a later one.
/// Returns the file if it changed.
pub(super) fn repair(
    dir: &RunDirectory,
    format: Format,
    sessions: &[EntryRef],
    warnings: &mut Vec<String>,
) -> Result<Option<PathBuf>> {
    let render = |(journal, place): &EntryRef| -> Result<_> {
        let Entry::Session(session) = place.reload(&journal.file)? else {
            return Ok(Default::default());
        };
        Ok(session_file(journal.header.layout(), format, &[session.properties]))
    };
    let has_format = |(journal, _): &&EntryRef| journal.header.layout().formats.contains(&format);
    let mut newest_first = sessions.iter().rev().filter(has_format);
    let Some(latest) = newest_first.next() else { return Ok(None) };
    if let Some(warning) = foreign_file(dir, latest.0.header.layout(), format) {
        warnings.push(warning);
        return Ok(None);
    }
    let (name, bytes) = render(latest)?;
    let path = dir.path().join(name);
    if path.is_file() {
        let file = fs::File::open(&path).cannot("read", &path)?;
        let limit = bytes.len() as u64 + (1 << 20);
        let found = Span::new(&file, 0..limit).into_bytes().cannot("read", &path)?;
        if found == bytes {
            return Ok(None);
        }
        let mut is_ours = bytes.starts_with(&found);
        while !is_ours && let Some(older) = newest_first.next() {
            is_ours = render(older)?.1 == found;
        }
        if !is_ours && is_newer(&path, latest.1.at) && holds_a_session(&found, format) {
            return Ok(None);
        }
    }
    write(&path, &bytes)?;
    Ok(Some(path))
}

/// A warning, if the file with this format's name is somebody else's and must not be replaced.
///
/// A session file that is damaged or cut short still begins as one does, or has several of its keys.
pub(crate) fn foreign_file(dir: &RunDirectory, layout: &Layout, format: Format) -> Option<String> {
    let path = dir.path().join(session_file_name(format));
    let mut head = Vec::new();
    open_regular(&path).ok()?.take(BUFFER_BYTES as u64).read_to_end(&mut head).ok()?;
    let head = String::from_utf8_lossy(&head);
    let head = head.trim_matches(|letter: char| letter.is_whitespace() || "\0{}".contains(letter));
    let has_session_keys = |layout: &Layout| {
        let mut keys = layout.session.outputs().peekable();
        let is_start =
            keys.peek().is_some_and(|first| first.starts_with(head) || head.starts_with(first));
        is_start || keys.filter(|key| head.contains(key)).count() > 2
    };
    if has_session_keys(layout) || has_session_keys(Layout::standard()) {
        return None;
    }
    Some(format!(
        "{} is not a RABBIT session file, so it is left as it is; move it, and run `perfscribe export {}`",
        path.display(),
        dir.path().display()
    ))
}

pub(super) fn write(path: &Path, bytes: &[u8]) -> Result<()> {
    files::replace_locked(path, |mut file| file.write_all(bytes).cannot("write", path))
}

fn is_newer(path: &Path, at: i64) -> bool {
    // A file's time comes from a coarser clock.
    let written = UNIX_EPOCH + Duration::from_micros(at.saturating_sub(10_000).max(0) as u64);
    fs::metadata(path).and_then(|found| found.modified()).is_ok_and(|modified| modified > written)
}

fn holds_a_session(bytes: &[u8], format: Format) -> bool {
    let has_whole_rows = |mut rows: CsvRecords<&[u8]>| {
        let rows: Vec<_> = std::iter::from_fn(|| rows.next_record().ok()?).collect();
        !rows.is_empty() && rows.iter().all(|row| !row.malformed)
    };
    match format {
        _ if memchr::memmem::find(bytes, b"hostname").is_none() => false,
        Format::Csv => CsvRecords::new(bytes).is_ok_and(has_whole_rows),
        Format::Yaml => YamlFault::of(bytes) != Some(YamlFault::CutShort),
    }
}
