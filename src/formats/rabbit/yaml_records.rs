//! Splits a YAML mapping into its top-level entries without loading them.
//!
//! Appending and repair need the bytes of each entry, even in a file that no parser would accept.

use std::io::{self, BufRead, BufReader, Read};

use xxhash_rust::xxh3::Xxh3Default;

use super::{Record, Subject};
use crate::support::{BUFFER_BYTES, check_line_length, read_line, without_bom};

/// Returns the key of the `number`th entry that has this name.
pub(crate) fn numbered(name: &str, number: u64) -> String {
    if number == 1 { name.to_owned() } else { format!("{name}#{number}") }
}

/// Undoes [`numbered`].
pub(crate) fn split_number(key: &str) -> (&str, u64) {
    let Some((name, digits)) = key.rsplit_once('#') else { return (key, 1) };
    let number = digits.parse().ok().filter(|number| *number > 1 && numbered(name, *number) == key);
    number.map_or((key, 1), |number| (name, number))
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum YamlFault {
    CutShort,
    /// PyYAML is more lenient, and may load it.
    Other,
}

impl YamlFault {
    /// Parses one top-level entry. Unknown anchors are no fault, as earlier entries may define them.
    pub(crate) fn of(entry: &[u8]) -> Option<Self> {
        let error = serde_yaml::from_slice::<serde::de::IgnoredAny>(entry).err()?;
        let is_at_end = error.location().is_some_and(|place| place.index() >= entry.len());
        let fault = if is_at_end || !entry.ends_with(b"\n") { Self::CutShort } else { Self::Other };
        (!error.to_string().starts_with("unknown anchor")).then_some(fault)
    }
}

/// A document marker counts as blank.
pub(super) fn is_blank_or_comment(line: &[u8]) -> bool {
    matches!(line.trim_ascii(), b"" | [b'#', ..]) || line.trim_ascii_end() == b"---"
}

/// Whether a line is the first of a top-level entry of a block mapping.
pub(super) fn opens_entry(line: &[u8]) -> bool {
    line.starts_with(b"? ") || colon_of_key(line).is_some()
}

/// Whether a line belongs to the entry before it.
fn continues(line: &[u8]) -> bool {
    matches!(line, [b' ' | b'\t' | b'\r' | b'\n' | b'#', ..] | b":")
        || matches!(line, [b'-' | b':', b' ' | b'\r' | b'\n', ..])
}

fn colon_of_key(line: &[u8]) -> Option<usize> {
    let mut colons = memchr::memchr_iter(b':', line)
        .filter(|at| line.get(at + 1).is_none_or(u8::is_ascii_whitespace));
    match line.first()? {
        quote @ (b'\'' | b'"') => {
            colons.find(|at| line[at - 1] == *quote && key_text(&line[..*at]).is_some())
        }
        b'{' | b'[' | 0 => None,
        _ if continues(line) => None,
        _ => colons.next(),
    }
}

fn key_text(raw: &[u8]) -> Option<String> {
    let raw = raw.trim_ascii();
    if matches!(raw.first(), Some(b'\'' | b'"')) || raw.contains(&b'\n') {
        serde_yaml::from_slice(raw).ok()
    } else {
        Some(String::from_utf8_lossy(raw).into_owned())
    }
}

pub(crate) struct YamlRecords<R> {
    source: BufReader<R>,
    /// The line that has been read but not used. It is empty at the end of the file.
    line: Vec<u8>,
    line_end: u64,
    /// What the entry read last is about.
    pub(crate) subject: Subject,
}

impl<R: Read> YamlRecords<R> {
    pub(crate) fn new(source: R) -> io::Result<Self> {
        let source = BufReader::with_capacity(BUFFER_BYTES, source);
        let mut records =
            Self { source, line: Vec::new(), line_end: 0, subject: Subject::default() };
        records.line = without_bom(records.advance()?).to_vec();
        while !records.line.is_empty() && is_blank_or_comment(&records.line) {
            records.advance()?;
        }
        Ok(records)
    }

    fn advance(&mut self) -> io::Result<&[u8]> {
        self.line_end += read_line(&mut self.source, &mut self.line)? as u64;
        Ok(&self.line)
    }

    fn line_start(&self) -> u64 {
        self.line_end - self.line.len() as u64
    }

    /// Reads a key, and returns it with the place after its colon in the current line.
    fn read_key(&mut self) -> io::Result<Option<(String, usize)>> {
        let Some(mut key) = self.line.strip_prefix(b"? ").map(<[u8]>::to_vec) else {
            let colon = colon_of_key(&self.line);
            return Ok(colon.and_then(|colon| Some((key_text(&self.line[..colon])?, colon + 1))));
        };
        while self.source.fill_buf()?.first().is_some_and(|byte| b" \r\n:".contains(byte)) {
            match self.advance()? {
                [b':', ..] => return Ok(key_text(&key).zip(Some(1))),
                more => key.extend_from_slice(more),
            }
            check_line_length(&key)?;
        }
        Ok(None)
    }

    pub(crate) fn next_record(&mut self) -> io::Result<Option<Record>> {
        if self.line.is_empty() {
            return Ok(None);
        }
        let (start, mut junk) = (self.line_start(), self.line.contains(&0));
        let (key, after_colon) = self.read_key()?.map_or((None, 0), |(key, at)| (Some(key), at));
        let body = self.line_start() + after_colon as u64;
        // The number in `name#2` depends on the file, so it is not hashed.
        let mut hash = Xxh3Default::new();
        let name = key.as_deref().map_or("", without_numbers);
        hash.update(name.as_bytes());
        let (mut monitor_blocks, mut subject) = (0, Subject::default());
        // The key is the name, which PyYAML may have folded where the entry repeats it.
        subject.add("perf_case_name", || name);
        hash.update(self.line[after_colon..].trim_ascii_end());
        while continues(self.advance()?) {
            let line = self.line.trim_ascii_end();
            hash.update(if line.starts_with(b"#") { b"" } else { line });
            if let Some((column, text)) = field(line).filter(|(it, _)| *it != "perf_case_name") {
                subject.add(column, || text);
            }
            monitor_blocks += usize::from(line == b"  monitor_data:");
            junk |= memchr::memchr(0, line).is_some();
        }
        let (range, identity) = (start..self.line_start(), hash.digest());
        let (malformed, junk) = (monitor_blocks > 1, junk || key.is_none());
        self.subject = subject;
        Ok(Some(Record { range, body, identity, key, malformed, junk }))
    }
}

/// The key and the value in a line of a test's description or result.
fn field(line: &[u8]) -> Option<(&str, &str)> {
    let line =
        line.strip_prefix(b"    ").filter(|it| it.first().is_some_and(u8::is_ascii_lowercase))?;
    let (key, value) = str::from_utf8(line).ok()?.split_once(": ")?;
    (value != "null").then(|| (key, value.trim_matches(['\'', '"'])))
}

/// A name that itself ends in `#2` is numbered again as `name#2#2`.
pub(super) fn without_numbers(mut key: &str) -> &str {
    while let (name, 2..) = split_number(key) {
        key = name;
    }
    key
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_keys_in_every_form_that_pyyaml_writes() {
        let text = "---\n# note\na::b[c:1]:\n  x: 1\n'it''s: so':\n- 1\n\"caf\\xE9\": 2\n\
                    ? long\n  key\n: monitor_data:\n    cpu: []\ntorn";
        let mut records = YamlRecords::new(text.as_bytes()).unwrap();
        let keys: Vec<_> = std::iter::from_fn(|| records.next_record().unwrap())
            .map(|record| record.key.unwrap_or_default())
            .collect();
        assert_eq!(keys, ["a::b[c:1]", "it's: so", "café", "long key", ""]);
    }

    #[test]
    fn only_its_own_suffixes_count_as_numbers() {
        assert_eq!(split_number("t#12"), ("t", 12));
        for key in ["t#1", "t#02", "t#+2", "t#x", "t"] {
            assert_eq!(split_number(key), (key, 1));
        }
    }
}
