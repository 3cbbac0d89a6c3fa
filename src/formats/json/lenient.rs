//! Reads the JSON of benchmark tools, which may have bare NaN or control characters, or be cut off.

use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;

use super::bare_words::{Rewriter, as_string};
use super::{Json, check_value_count};
use crate::formats::text_input::TextFile;
use crate::support::{Error, Result, line_at};

/// The key that marks an object which the file's end cut off.
const CUT: &str = "$cut";
/// A value takes about 50 bytes, since a list of numbers is also held as samples, and sorted.
const MOST_MILLIONS_OF_VALUES: usize = 20;

pub(crate) const OTHER_OUTPUT: &str = "other output stands around its JSON, and is passed over; \
    let the harness write a file of its own, as with --benchmark_out";

const CUT_OFF: &str = "it is cut off, as a crash leaves it; its whole entries are used";
/// What a file system leaves of a block that never reached the disk.
const HOLE: &str = "\0\0\0\0\0\0\0\0";

pub(crate) fn cut_off_warning(path: &Path) -> String {
    format!("{}: {CUT_OFF}", path.display())
}

pub(crate) fn reports_cut_off(warnings: &[String]) -> bool {
    warnings.iter().any(|warning| warning.ends_with(CUT_OFF))
}

/// Reads a harness's file up to the first hole that a crash has left in it.
pub(crate) fn read_before_hole(file: &TextFile, warnings: &mut Vec<String>) -> Result<String> {
    let mut text = file.read_all(warnings)?;
    if let Some(hole) = memchr::memmem::find(text.as_bytes(), HOLE.as_bytes()) {
        text.truncate(hole);
        warnings.push(cut_off_warning(&file.path));
    }
    Ok(text)
}

/// Parses a whole file. Numbers that are not finite become strings.
pub(crate) fn read(file: &TextFile, warnings: &mut Vec<String>) -> Result<Json> {
    let refuse = |reason: &str| Err(Error::unusable(&file.path, reason));
    match file.head()?.trim_ascii_start().first() {
        None => return refuse("it is empty; its writer may have failed"),
        Some(b'{' | b'[') => {}
        Some(_) => return refuse("it is not JSON"),
    }
    parse(&read_before_hole(file, warnings)?, &file.path, warnings)
}

/// Parses the text of the file at `path`, as [`read`] does.
pub(crate) fn parse(text: &str, path: &Path, warnings: &mut Vec<String>) -> Result<Json> {
    check_value_count(text, MOST_MILLIONS_OF_VALUES).map_err(|cause| {
        Error::unusable(path, format!("{cause}; split it, or save fewer samples"))
    })?;
    serde_json::from_str(text).or_else(|_| {
        let (repaired, end) = repair(text.as_bytes());
        let json = serde_json::from_slice(&repaired)
            .map_err(|error| Error::unusable(path, format!("it is not JSON: {error}")))?;
        match end.map(|end| (end, text[end..].trim())) {
            None => warnings.push(cut_off_warning(path)),
            Some((_, "")) => {}
            // More results may follow, which must not be lost.
            Some((end, rest)) if may_hold_results(rest) => {
                let line = line_at(text, end);
                let reason = format!("more JSON follows line {line}; give each run its own file");
                return Err(Error::unusable(path, reason));
            }
            Some(_) => warnings.push(format!("{}: {OTHER_OUTPUT}", path.display())),
        }
        Ok(json)
    })
}

/// The objects that begin a line of a text, alone or in a list, and whether one is cut off or broken.
pub(crate) fn objects(text: &str) -> Result<(Vec<Json>, bool), String> {
    static START: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"(?m)^[ \t]*(\[\s*)?\{\s*("|\z)"#).expect("the pattern is valid")
    });
    let mut objects = Vec::new();
    let mut is_damaged = false;
    let mut from = 0;
    while let Some(start) = START.find_at(text, from).map(|found| found.start()) {
        if from == 0 {
            check_value_count(text, MOST_MILLIONS_OF_VALUES)?;
        }
        let (repaired, length) = repair(&text.as_bytes()[start..]);
        match serde_json::from_slice(&repaired) {
            Ok(Json::Array(items)) => objects.extend(items),
            Ok(object) => objects.push(object),
            Err(_) => is_damaged = true,
        }
        is_damaged |= length.is_none();
        from = length.map_or(text.len(), |length| start + length);
    }
    Ok((objects, is_damaged))
}

/// Whether text is the rest of a broken document, or a harness's next one, and not a line of a log.
fn may_hold_results(text: &str) -> bool {
    let has = |key: &&str| text.contains(&format!("\"{key}\""));
    text.starts_with([',', ']', '}', '"']) || ["benchmarks", "results", "context"].iter().any(has)
}

/// Returns the first value as strict JSON, and its end unless it is cut off. Lines keep their numbers.
fn repair(text: &[u8]) -> (Vec<u8>, Option<usize>) {
    let mut rewriter = Rewriter::new(as_string);
    let mut out = Vec::new();
    // The brackets that are open, and the length at which the output could be closed.
    let (mut open, mut closable) = (Vec::new(), 0);
    for (index, &byte) in text.iter().enumerate() {
        if rewriter.in_string && !rewriter.escaped && byte < b' ' {
            out.extend(format!("\\u{byte:04x}").bytes());
            continue;
        }
        rewriter.push(byte, &mut out);
        match byte {
            _ if rewriter.in_string => continue,
            b'{' | b'[' => open.push(byte),
            b'}' | b']' if open.len() <= 1 => return (out, Some(index + 1)),
            b'}' | b']' => _ = open.pop(),
            b',' => {}
            _ => continue,
        }
        closable = out.len() - usize::from(byte == b',');
    }
    rewriter.end_word(&mut out);
    if !open.is_empty() {
        out.truncate(closable);
    }
    for bracket in open.iter().rev() {
        match bracket {
            b'[' => out.push(b']'),
            _ if out.ends_with(b"{") => out.extend(format!(r#""{CUT}":true}}"#).bytes()),
            _ => out.extend(format!(r#","{CUT}":true}}"#).bytes()),
        }
    }
    (out, None)
}

impl Json {
    /// Whether it is an object that was not cut off.
    pub(crate) fn is_whole(&self) -> bool {
        self.as_object().is_some() && self.get(CUT).is_none()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_cut_gives_exactly_the_entries_that_had_ended() {
        let text = b"{\"a\": \"]\\\"\x01NaN\", \"list\": [{\"x\": [-Infinity, 1e-5]}, {\"x\": -nan, \"y\": null}]}";
        for length in 1..=text.len() {
            let (repaired, end) = repair(&text[..length]);
            let json: Json = serde_json::from_slice(&repaired).unwrap();
            let ended = text[..length].iter().filter(|byte| **byte == b'}').count().min(2);
            assert_eq!(json["list"].items().iter().filter(|entry| entry.is_whole()).count(), ended);
            assert_eq!(end.is_none(), length < text.len());
        }
        let json: Json = serde_json::from_slice(&repair(text).0).unwrap();
        assert_eq!(
            (json["a"].as_str(), json["list"][0]["x"][0].number()),
            (Some("]\"\x01NaN"), Some(f64::NEG_INFINITY))
        );
    }
}
