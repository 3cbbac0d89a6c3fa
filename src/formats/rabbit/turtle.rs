//! TURTLE logs: text in sections that begin with a line `>>> NAME for ANYTHING`.

use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::ops::Range;
use std::path::Path;

use indexmap::IndexMap;

use crate::support::{BUFFER_BYTES, IoContext, Result, Span};

const MARK: &[u8] = b">>> ";
/// A longer line is text, however it begins.
const LONGEST_HEADER: usize = 64 << 10;

/// Where each section lies in a log. Text before the first header has no name.
pub(super) type Sections = IndexMap<Option<String>, Range<u64>>;

/// Reads a TURTLE log into its sections, in the order in which they first appear.
///
/// Text before the first header is under `None`. A section that comes again replaces its earlier
/// text. CRLF and CR become LF, and bytes that are not UTF-8 become U+FFFD.
pub fn get_log(path: impl AsRef<Path>) -> Result<IndexMap<Option<String>, String>> {
    let path = path.as_ref();
    let file = File::open(path).cannot("read", path)?;
    let sections = find_sections(&file, usize::MAX).cannot("read", path)?.unwrap_or_default();
    sections
        .into_iter()
        .map(|(name, range)| Ok((name, read_text(&file, range).cannot("read", path)?)))
        .collect()
}

/// The line that begins a section, safe against names that would break it.
pub(crate) fn section_header(section: &str, test: &str) -> String {
    let test: String = test.replace(['\r', '\n'], " ").chars().take(1000).collect();
    // The section's name runs to the last " for ".
    format!(">>> {section} for {}\n", test.replace("for ", "for_"))
}

pub(super) fn read_text(file: &File, range: Range<u64>) -> io::Result<String> {
    let bytes = Span::new(file, range).into_bytes()?;
    let text = String::from_utf8_lossy(&bytes);
    Ok(if text.contains('\r') {
        text.replace("\r\n", "\n").replace('\r', "\n")
    } else {
        text.into()
    })
}

/// Finds the sections in constant memory, or gives up when there are more than `most`.
pub(super) fn find_sections(file: &File, most: usize) -> io::Result<Option<Sections>> {
    let mut reader = BufReader::with_capacity(BUFFER_BYTES, Span::whole(file));
    let mut sections = Sections::new();
    let mut current = None;
    let mut position = 0;
    let mut line = Vec::new();
    while let Some((length, ended)) = read_line(&mut reader, LONGEST_HEADER, &mut line)? {
        position += length;
        if let Some(name) = header_name(&line).filter(|_| ended) {
            current = Some(sections.insert_full(Some(name), position..position).0);
            if sections.len() > most {
                return Ok(None);
            }
        } else {
            let index = *current.get_or_insert_with(|| sections.insert_full(None, 0..0).0);
            sections[index].end = position;
        }
    }
    Ok(Some(sections))
}

/// Reads a line that ends in LF, CR or CRLF, and stops keeping its text after `limit` bytes.
/// Returns the number of bytes read, and whether the line had an end.
pub(super) fn read_line(
    reader: &mut impl BufRead,
    limit: usize,
    line: &mut Vec<u8>,
) -> io::Result<Option<(u64, bool)>> {
    line.clear();
    let mut length = 0;
    loop {
        let chunk = reader.fill_buf()?;
        if chunk.is_empty() {
            return Ok((length > 0).then_some((length, false)));
        }
        let end = memchr::memchr2(b'\n', b'\r', chunk);
        let text = &chunk[..end.unwrap_or(chunk.len())];
        if line.len() <= limit {
            line.extend_from_slice(text);
        }
        let carriage_return = end.is_some_and(|end| chunk[end] == b'\r');
        let used = text.len() + usize::from(end.is_some());
        reader.consume(used);
        length += used as u64;
        if carriage_return && reader.fill_buf()?.first() == Some(&b'\n') {
            reader.consume(1);
            length += 1;
        }
        if end.is_some() {
            return Ok(Some((length, true)));
        }
    }
}

fn header_name(line: &[u8]) -> Option<String> {
    let rest = line.strip_prefix(MARK).filter(|_| line.len() <= LONGEST_HEADER)?;
    let end = memchr::memmem::rfind(rest, b" for ")?;
    Some(String::from_utf8_lossy(&rest[..end]).into_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_test_name_cannot_rename_its_section() {
        for test in ["wait for it", "for a", "a for for b", "a\n>>> x for y"] {
            let header = section_header("stdout", test);
            assert_eq!(header.lines().count(), 1);
            assert_eq!(header_name(header.trim_end().as_bytes()).unwrap(), "stdout", "{header}");
        }
    }
}
