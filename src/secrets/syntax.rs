//! Where the value of a name begins and ends, as commands, code and logs write it.

use std::ops::Range;

use super::looks::looks_generated;

const LONGEST_NAME: usize = 128;
const MOST_BLANKS: usize = 64;
/// How far back a line is read.
const LOOK_BACK: usize = 96;
const ESCAPE: u8 = 0x1b;
/// A single quote within single quotes.
pub(super) const QUOTE_IN_A_SHELL: &str = r"'\''";

/// How a value is tied to its name.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Tie {
    /// `name=value` or `--name value`.
    Firm,
    /// `name: value` or `name = value`, which sentences and source code have too.
    Loose,
    /// `'name', 'value'`, which may as well be two names.
    Pair,
}

/// What stands between the sign after a name and its value.
pub(super) struct Opening<'a> {
    pub(super) quote: &'a [u8],
    pub(super) start: usize,
    pub(super) is_list: bool,
    /// Whether the text is only a function's argument, as in `getenv("NAME")`.
    pub(super) is_argument: bool,
}

pub(super) fn is_name_byte(byte: &u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-' | b'.')
}

fn count_while(text: &[u8], most: usize, belongs: impl Fn(&u8) -> bool) -> usize {
    text.iter().take(most).take_while(|byte| belongs(byte)).count()
}

/// The end of the line so far.
pub(super) fn line_before(text: &[u8], at: usize) -> &[u8] {
    let before = &text[at.saturating_sub(LOOK_BACK)..at];
    &before[memchr::memrchr(b'\n', before).map_or(0, |end| end + 1)..]
}

/// The length of the terminal's code for a colour at the start of a text, or 0.
fn colour_length(text: &[u8]) -> usize {
    let [ESCAPE, b'[', rest @ ..] = text else { return 0 };
    let numbers = count_while(rest, MOST_BLANKS, |byte| byte.is_ascii_digit() || *byte == b';');
    if rest.get(numbers) == Some(&b'm') { numbers + 3 } else { 0 }
}

/// Whether the letter before `at` only ends a colour's code, or an escape such as `\n`.
fn follows_escape(text: &[u8], at: usize) -> bool {
    match &text[..at] {
        [.., b'\\', b'n' | b'r' | b't'] => true,
        [.., b'm'] => {
            let line = line_before(text, at);
            memchr::memrchr(ESCAPE, line)
                .is_some_and(|start| start + colour_length(&line[start..]) == line.len())
        }
        _ => false,
    }
}

pub(super) fn begins_word(text: &[u8], at: usize) -> bool {
    !text[..at].last().is_some_and(u8::is_ascii_alphanumeric) || follows_escape(text, at)
}

pub(super) fn name_around(text: &[u8], mark: Range<usize>) -> Range<usize> {
    let mut start = mark.start;
    while start > mark.start.saturating_sub(LONGEST_NAME / 2)
        && is_name_byte(&text[start - 1])
        && !follows_escape(text, start)
    {
        start -= 1;
    }
    let mut end = mark.end + count_while(&text[mark.end..], LONGEST_NAME / 2, is_name_byte);
    while text[end - 1] == b'.' {
        end -= 1;
    }
    start..end
}

/// A name of one word with the word before it, as in `API Key: …` and `No credentials: …`.
pub(super) fn with_word_before(text: &[u8], name: Range<usize>) -> Range<usize> {
    let is_one_word = text[name.clone()].iter().all(u8::is_ascii_alphabetic);
    let Some(before) = line_before(text, name.start).strip_suffix(b" ") else { return name };
    let letters = before.iter().rev().take_while(|byte| byte.is_ascii_alphabetic()).count();
    if is_one_word && letters > 0 { name.start - 1 - letters..name.end } else { name }
}

fn skip_colours(text: &[u8], start: usize) -> usize {
    let mut at = start;
    while at < start + MOST_BLANKS && colour_length(&text[at..]) > 0 {
        at += colour_length(&text[at..]);
    }
    at
}

pub(super) fn skip_blanks(text: &[u8], at: usize) -> usize {
    let at = skip_colours(text, at);
    let spaces = count_while(&text[at..], MOST_BLANKS, |byte| matches!(byte, b' ' | b'\t'));
    skip_colours(text, at + spaces)
}

/// The quote at the start of a text. Within other quotes it is escaped.
pub(super) fn quote_at(text: &[u8]) -> &[u8] {
    match text {
        [b'\'', b'\\', b'\'', b'\'', ..] => &text[..4],
        [b'"' | b'\'', ..] => &text[..1],
        [b'\\', b'"' | b'\'', ..] => &text[..2],
        _ => b"",
    }
}

/// Where the value of a name begins, with any quote.
pub(super) fn value_start(text: &[u8], name: &Range<usize>) -> Option<(Tie, usize)> {
    let is_option = text[name.start] == b'-';
    let name_end = skip_colours(text, name.end);
    let quote = quote_at(&text[name_end..]);
    let mut end = name_end + quote.len();
    // As in `environ['NAME'] = …`.
    if !quote.is_empty() && text.get(end) == Some(&b']') {
        end += 1;
    }
    let sign = skip_blanks(text, end);
    let after_sign = || skip_blanks(text, sign + 1);
    let (tie, start) = match &text[sign..] {
        [b'=', b'=', ..] | [b':', b':', ..] | [b':', b'/', b'/', ..] => return None,
        [b'=', ..] if sign == name_end => (Tie::Firm, skip_colours(text, sign + 1)),
        [b'=' | b':', ..] => (Tie::Loose, after_sign()),
        // A table with a row of dots, as Megatron prints its arguments.
        rest @ [b'.', b'.', b'.', ..] => {
            let dots = count_while(rest, MOST_BLANKS, |byte| *byte == b'.');
            (Tie::Loose, skip_blanks(text, sign + dots))
        }
        // A command as Python prints it: `'--api-key', 'value'`.
        [b',', ..] if is_option && !quote.is_empty() => (Tie::Firm, after_sign()),
        [b',', ..] if !quote.is_empty() => after_pair(text, after_sign()),
        _ if sign == end || end > name_end => return None,
        _ if is_option => (Tie::Firm, sign),
        _ if text[name.clone()].eq_ignore_ascii_case(b"bearer") => (Tie::Loose, sign),
        _ => return None,
    };
    (start < text.len()).then_some((tie, start))
}

/// Steps over the second key of `{"name": "NAME", "value": …}`.
fn after_pair(text: &[u8], start: usize) -> (Tie, usize) {
    let quote = quote_at(&text[start..]);
    let key = [quote, b"value", quote, b":"].concat();
    if text[start..].starts_with(&key) {
        (Tie::Loose, skip_blanks(text, start + key.len()))
    } else {
        (Tie::Pair, start)
    }
}

/// How the value at `start` opens. `None` if the quote there closes a text that ends with the name.
pub(super) fn opening<'a>(
    text: &'a [u8],
    name: &Range<usize>,
    start: usize,
) -> Option<Opening<'a>> {
    const LONGEST_CODE: usize = 32;
    let bare = Opening { quote: b"", start, is_list: false, is_argument: false };
    if is_whole_word_quoted(text, name, start) {
        return Some(Opening { quote: b"'", ..bare });
    }
    // Python may have `b`, `[`, `SecretStr(` or `str = ` before the quote.
    let is_code = |byte: &u8| byte.is_ascii_alphabetic() || b"_.[]|(= ".contains(byte);
    let code = &text[start..start + count_while(&text[start..], LONGEST_CODE, is_code)];
    let at = skip_colours(text, start + code.len());
    let quote = quote_at(&text[at..]);
    let is_call = code.ends_with(b"(") && !code.contains(&b' ') && !code.contains(&b'=');
    let is_default = code.ends_with(b" = ") && text[name.end] == b':';
    if quote.is_empty() || !(matches!(code, b"" | b"b" | b"[") || is_call || is_default) {
        return Some(bare);
    }
    let start = skip_colours(text, at + quote.len());
    let is_open = memchr::memmem::find_iter(line_before(text, at), quote).count() % 2 == 1;
    if is_open && text.get(start).is_none_or(|next| b" ),]\r\n".contains(next)) {
        return None;
    }
    let is_list = matches!(code, b"[" | b"(");
    let is_argument = is_call && !is_list && memchr::memmem::find(code, b"Secret").is_none();
    Some(Opening { quote, start, is_list, is_argument })
}

/// Whether the value runs to the end of a shell's word, as in `'--password=a b'`.
///
/// It does not in `sh -c 'PASSWORD=a command'`.
fn is_whole_word_quoted(text: &[u8], name: &Range<usize>, start: usize) -> bool {
    const TAKE_A_VARIABLE: [&str; 7] =
        ["-e", "-x", "--env", "--set", "--build-arg", "env", "export"];
    let mut before = line_before(text, name.start);
    // Hydra's overrides begin so.
    while let [rest @ .., b'+'] = before {
        before = rest;
    }
    let Some(before) = before.strip_suffix(b"'") else { return false };
    if text[name.end] != b'=' || before.ends_with(br"'\'") {
        return false;
    }
    let word_before = before.trim_ascii_end().rsplit(|byte| b" [".contains(byte)).next();
    let rest = &text[start..text.len().min(start + LOOK_BACK)];
    let value = &rest[..quoted_length(rest, b"'")];
    text[name.start] == b'-'
        || text[name.clone()].contains(&b'.')
        || TAKE_A_VARIABLE.iter().any(|word| Some(word.as_bytes()) == word_before)
        || !(value.contains(&b' ') || value.starts_with(b"\""))
}

/// The length of `Bearer ` or its like at the start of an authorization header's value.
pub(super) fn scheme_length(name: &[u8], value: &[u8]) -> usize {
    const HEADER: &[u8] = b"authorization";
    const LONGEST_SCHEME: usize = 24;
    if !name[name.len().saturating_sub(HEADER.len())..].eq_ignore_ascii_case(HEADER) {
        return 0;
    }
    let scheme = &value[..count_while(value, LONGEST_SCHEME, is_name_byte)];
    let first_word = scheme.split(|byte| *byte == b'-').next().unwrap_or_default();
    let is_scheme = !first_word.is_empty()
        && (first_word.iter().all(u8::is_ascii_alphabetic) || scheme.starts_with(b"AWS"))
        && !looks_generated(scheme)
        && scheme != super::MASK.as_bytes();
    if is_scheme && value.get(scheme.len()) == Some(&b' ') {
        skip_blanks(value, scheme.len())
    } else {
        0
    }
}

/// Whether another setting begins here, as in `api_key=…,model=llama`.
fn begins_setting(text: &[u8]) -> bool {
    let [b',' | b'&', rest @ ..] = text else { return false };
    let name = count_while(rest, LONGEST_NAME, is_name_byte);
    // Base64 ends with that sign.
    name > 0
        && matches!(&rest[name..], [b'=', next, ..] if *next > b' ' && !b"='\"]".contains(next))
}

/// The length of a word's value, without the settings that follow it in that word.
pub(super) fn before_next_setting(value: &[u8]) -> usize {
    (0..value.len()).find(|at| begins_setting(&value[*at..])).unwrap_or(value.len())
}

/// A bracket ends a value only if it was opened before that began.
pub(super) fn bare_length(rest: &[u8], tie: Tie) -> usize {
    let mut depth = 0;
    for (at, byte) in rest.iter().enumerate() {
        let goes_on = match byte {
            b'(' | b'[' | b'{' => {
                depth += 1;
                true
            }
            b')' | b']' | b'}' => {
                depth -= 1;
                depth >= 0
            }
            b',' => {
                tie == Tie::Firm
                    && rest.get(at + 1).is_some_and(is_name_byte)
                    && !begins_setting(&rest[at..])
            }
            _ => *byte > b' ' && !b"\"'`\\;&|<>".contains(byte),
        };
        if !goes_on {
            return at;
        }
    }
    rest.len()
}

pub(super) fn quoted_length(rest: &[u8], quote: &[u8]) -> usize {
    let mut at = 0;
    // In a shell's single quotes a backslash escapes nothing, which shows if no other quote follows.
    let mut end_in_a_shell = None;
    while at < rest.len() && !matches!(rest[at], b'\n' | b'\r' | ESCAPE) {
        if quote == b"'" && rest[at..].starts_with(QUOTE_IN_A_SHELL.as_bytes()) {
            at += QUOTE_IN_A_SHELL.len();
        } else if rest[at..].starts_with(quote) {
            return at;
        } else {
            if quote == b"'"
                && matches!(rest[at..], [b'\\', b'\''] | [b'\\', b'\'', b' ' | b']', ..])
            {
                end_in_a_shell = Some(at + 1);
            }
            let is_escape = rest[at] == b'\\' && rest.get(at + 1).is_some_and(u8::is_ascii_graphic);
            at += if is_escape { 2 } else { 1 };
        }
    }
    end_in_a_shell.unwrap_or(at)
}
