//! Quotes CSV cells, and keeps spreadsheets from running their text as a formula.

use std::borrow::Cow;

pub(super) fn is_formula(text: &[u8]) -> bool {
    let calls = |pair: &[u8]| pair[0].is_ascii_alphanumeric() && pair[1] == b'(';
    match text {
        [b'=' | b'+' | b'@' | b'\t' | b'\r', ..] => true,
        [b'-', rest @ ..] => {
            rest.contains(&b'|') || rest.contains(&b'!') || rest.windows(2).any(calls)
        }
        _ => false,
    }
}

/// Adds text to a CSV row, in quotes and behind an apostrophe where it needs them.
#[cfg(feature = "analysis")]
pub(crate) fn write_cell(text: &[u8], out: &mut Vec<u8>) {
    let start = out.len();
    out.extend(is_formula(text).then_some(b'\''));
    out.extend_from_slice(text);
    quote_if_needed(start, out);
}

/// Quotes the cell that was written from `start` on. Few cells need it, so it is done afterwards.
pub(super) fn quote_if_needed(start: usize, out: &mut Vec<u8>) {
    if !out[start..].iter().any(|byte| matches!(byte, b',' | b'"' | b'\r' | b'\n')) {
        return;
    }
    let cell = out.split_off(start);
    out.push(b'"');
    for piece in cell.split_inclusive(|byte| *byte == b'"') {
        out.extend_from_slice(piece);
        out.extend(piece.ends_with(b"\"").then_some(b'"'));
    }
    out.push(b'"');
}

/// A cell without the apostrophe that a writer put before it.
pub(crate) fn unguard(cell: &[u8]) -> &[u8] {
    cell.strip_prefix(b"'").filter(|text| is_formula(text)).unwrap_or(cell)
}

/// Returns the text of a cell. Bytes that are not UTF-8 become U+FFFD.
pub(super) fn read_cell(cell: &[u8]) -> Cow<'_, str> {
    String::from_utf8_lossy(unguard(cell))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn formulas_are_told_from_flags_and_numbers() {
        for text in ["=1", "+1", "@x", "\tx", "\rx", "-2|cmd", "-Sheet!A1", "-SUM(A1)"] {
            assert!(is_formula(text.as_bytes()), "{text}");
            assert_eq!(unguard(format!("'{text}").as_bytes()), text.as_bytes());
        }
        for text in ["--fp16", "-1.5", "-1e-05", "-1 day, 0:00:05", "--mode (fast)", "a=b", ""] {
            assert!(!is_formula(text.as_bytes()), "{text}");
        }
        assert_eq!(unguard(b"'quoted'"), b"'quoted'");
    }
}
