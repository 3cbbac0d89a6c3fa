//! Users' text, made safe for a terminal and fitted to it.

use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

/// The text with its control characters spelled out, and those that reorder the text after them.
pub(crate) fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for letter in text.chars() {
        match letter {
            '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' => {
                shown.extend(letter.escape_unicode())
            }
            _ if letter.is_control() => shown.extend(letter.escape_debug()),
            _ => shown.push(letter),
        }
    }
    shown
}

/// The text within so many columns. Its middle goes first, since names differ at either end.
pub(crate) fn shortened(text: &str, width: usize) -> String {
    if text.width() <= width {
        return text.to_owned();
    }
    let fitting = |letters: &mut dyn Iterator<Item = char>, mut room: usize| {
        let fits = |letter: &char| {
            room.checked_sub(letter.width().unwrap_or(0)).inspect(|left| room = *left).is_some()
        };
        letters.take_while(fits).map(char::len_utf8).sum::<usize>()
    };
    let room = width.saturating_sub(1);
    let start = fitting(&mut text.chars(), room / 3);
    let end = fitting(&mut text.chars().rev(), room - room / 3);
    format!("{}…{}", &text[..start], &text[text.len() - end..])
}

/// The text as lines of so many columns. All but the first are indented, and the last takes the rest.
pub(crate) fn wrapped(text: &str, width: usize, most_lines: usize) -> Vec<String> {
    const INDENT: &str = "  ";
    if text.width() <= width {
        return vec![text.to_owned()];
    }
    let options = textwrap::Options::new(width)
        .subsequent_indent(INDENT)
        .word_splitter(textwrap::WordSplitter::NoHyphenation);
    let mut lines: Vec<String> =
        textwrap::wrap(text, options).into_iter().map(String::from).collect();
    if lines.len() > most_lines {
        let rest = lines.split_off(most_lines - 1);
        let rest: Vec<&str> = rest.iter().map(|line| line.trim_start()).collect();
        lines.push(shortened(&format!("{INDENT}{}", rest.join(" ")), width));
    }
    lines
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_text_keeps_both_its_ends() {
        assert_eq!(shortened("tests/a.py::decode[8]", 13), "test…ecode[8]");
        assert_eq!(shortened("行列行列行列", 7), "行…行列");
        assert_eq!(wrapped("one two three four five six", 12, 2), ["one two", "  t…five six"]);
    }
}
