//! Quotes CSV cells, and keeps spreadsheets from running their text as a formula.

use std::borrow::Cow;

pub(super) fn is_formula(text: &[u8]) -> bool {
    let calls = |pair: &[u8]| pair[0].is_ascii_alphanumeric() && pair[1] == b'(';
    match text {
        [b'=' | b'+' | b'@' | b'\t' | b'\r', ..] => true,
        [b'-', rest @ ..] => {
            let links = rest.contains(&b'|') || rest.contains(&b'!');
            links || rest.windows(2).any(calls) || is_arithmetic(rest)
        }
        _ => false,
    }
}

/// Whether text begins as `1+A1`, `(A1)` or `A1*2` do. Numbers and flags such as `O2 -g` do not.
fn is_arithmetic(text: &[u8]) -> bool {
    let is_number = |text: &[u8]| str::from_utf8(text).is_ok_and(|it| it.parse::<f64>().is_ok());
    let is_reference = |text: &[u8]| {
        let column = text.iter().take_while(|byte| byte.is_ascii_alphabetic() || **byte == b'$');
        let (column, row) = text.split_at(column.count());
        (1..=5).contains(&column.len()) && !row.is_empty() && row.iter().all(u8::is_ascii_digit)
    };
    let first = text.iter().position(|byte| b"+-*/^&=<>".contains(byte)).map(|end| &text[..end]);
    let is_operand = |first: &[u8]| is_number(first.trim_ascii()) || is_reference(first);
    matches!(text, [b'(' | b'$' | b'"', ..]) || (first.is_some_and(is_operand) && !is_number(text))
}

/// Whether a spreadsheet may take a text for a number, a date or a flag, and save it in its own way.
pub(super) fn is_taken_for_a_value(text: &str) -> bool {
    let is_any = |word: &str, known: &[&str]| known.iter().any(|it| it.eq_ignore_ascii_case(word));
    let is_part_of_a_value = |word: &str| {
        is_any(word, &["", "e", "am", "pm", "sept"]) || word.parse::<chrono::Month>().is_ok()
    };
    let mut words = text.split(|letter: char| !letter.is_alphabetic());
    is_any(text, &["true", "false"])
        || (words.all(is_part_of_a_value) && text.contains(|letter: char| letter.is_ascii_digit()))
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
        let calls = ["=1", "+1", "@x", "\tx", "\rx", "-2|cmd", "-Sheet!A1", "-SUM(A1)"];
        for text in calls.into_iter().chain(["-1+A1", "-1 * 2", "-A1&B1", "-(A1)", "-$A$1"]) {
            assert!(is_formula(text.as_bytes()), "{text}");
            assert_eq!(unguard(format!("'{text}").as_bytes()), text.as_bytes());
        }
        let flags = ["--fp16", "--mode (fast)", "-O2 -g", "-std=c++17", "a=b"];
        for text in flags.into_iter().chain(["-1.5", "-1e-05", "-1 day, 0:00:05", ""]) {
            assert!(!is_formula(text.as_bytes()), "{text}");
        }
        assert_eq!(unguard(b"'quoted'"), b"'quoted'");
    }
}
