//! Finds the secrets in a text by what stands before them: a name, or the start of a URL.

use std::ops::Range;

use aho_corasick::{AhoCorasick, Input, MatchKind};

use super::names::{JUDGED_BYTES, Names, Secrecy, WORD_ENDINGS, is_number, looks_generated};

/// A name with the signs between it and its value fits in this many bytes.
pub(super) const CONTEXT_BYTES: usize = 256;
const LONGEST_NAME: usize = 128;
const MOST_SPACES: usize = 64;
/// A value ends here at the latest, so that a stream never holds back more.
pub(super) const LONGEST_VALUE: usize = 16 << 10;
const URL_MARK: &[u8] = b"://";

#[derive(Debug)]
pub(super) struct Scanner {
    pub(super) names: Names,
    marks: AhoCorasick,
}

#[derive(Default)]
pub(super) struct Scan {
    pub(super) secrets: Vec<Range<usize>>,
    /// Where a value begins that more text could still lengthen or make a secret.
    pub(super) unfinished: Option<usize>,
}

/// How a value is tied to its name.
#[derive(Clone, Copy, PartialEq)]
enum Tie {
    /// `name=value` or `--name value`.
    Firm,
    /// `name: value` or `name = value`, which sentences and source code have too.
    Loose,
}

impl Scanner {
    pub(super) fn new(names: Names) -> Self {
        // Ignoring case would keep the search from using SIMD, so each spelling is a pattern.
        let mut marks = vec![URL_MARK.to_vec()];
        for word in names.last_words() {
            marks.extend([word.to_vec(), capitalised(word), word.to_ascii_uppercase()]);
        }
        for ending in WORD_ENDINGS.map(str::as_bytes) {
            marks.extend([ending.to_vec(), ending.to_ascii_uppercase()]);
        }
        marks.extend(["Key", "Auth", "Pass", "Pwd"].map(|word| word.as_bytes().to_vec()));
        let marks = AhoCorasick::builder()
            .match_kind(MatchKind::LeftmostLongest)
            .build(marks)
            .expect("these few patterns are within every limit");
        Self { names, marks }
    }

    pub(super) fn scan(&self, text: &[u8]) -> Scan {
        let mut scan = Scan::default();
        let last_line = memchr::memrchr2(b'\n', b'\r', text).map_or(0, |at| at + 1);
        let open_from = last_line.max(text.len().saturating_sub(LONGEST_VALUE));
        let mut at = 0;
        while let Some(mark) = self.marks.find(Input::new(text).range(at..)) {
            at = if text[mark.range()] == *URL_MARK {
                scan.url(text, mark.range())
            } else if text.get(mark.end()).is_some_and(u8::is_ascii_lowercase) {
                // The word goes on, as `tokens` and `passed` do. `password` has another mark in it.
                mark.start() + 1
            } else {
                self.after_name(text, name_around(text, mark.range()), open_from, &mut scan)
            };
        }
        scan
    }

    /// Looks at the value after a name, if it has one. Returns where the search goes on.
    fn after_name(
        &self,
        text: &[u8],
        at: Range<usize>,
        open_from: usize,
        scan: &mut Scan,
    ) -> usize {
        let name = &text[at.clone()];
        let Some((tie, start)) = value_start(text, &at) else { return at.end };
        let byte_before = at.start.checked_sub(1).map(|before| text[before]);
        let secrecy = self.names.secrecy(name, matches!(byte_before, Some(b'?' | b'&')));
        if secrecy == Secrecy::None {
            return at.end;
        }
        if start >= open_from {
            scan.unfinished.get_or_insert(start);
        }

        // A shell quotes all of `'--password=a b'`.
        let is_in_quotes =
            name.starts_with(b"-") && byte_before == Some(b'\'') && text[at.end] == b'=';
        let (quote, start) = if is_in_quotes { (&b"'"[..], start) } else { opening(text, start) };
        let start = start + scheme_length(name, &text[start..]);
        let value_within = |most: usize| {
            let rest = &text[start..text.len().min(start + most)];
            start
                ..start
                    + if quote.is_empty() { bare_length(rest) } else { quoted_length(rest, quote) }
        };
        let judged = value_within(JUDGED_BYTES);
        let value = &text[judged.clone()];
        let is_prose = quote.is_empty() && is_prose_or_code(tie, value, &text[judged.end..]);
        if is_prose || !secrecy.covers(name, value) {
            return at.end;
        }
        let whole = value_within(LONGEST_VALUE);
        scan.secrets.push(whole.clone());
        whole.end
    }
}

impl Scan {
    /// Looks at what stands between `://` and `@`. Returns where the search goes on.
    fn url(&mut self, text: &[u8], mark: Range<usize>) -> usize {
        const LONGER_THAN_USER_NAMES: usize = 16;
        let start = mark.end;
        let rest = &text[start..text.len().min(start + LONGEST_VALUE)];
        let length =
            rest.iter().position(|byte| byte.is_ascii_whitespace() || b"/\"<>".contains(byte));
        if length.is_none() && rest.len() < LONGEST_VALUE {
            self.unfinished.get_or_insert(start);
        }
        let authority = &rest[..length.unwrap_or(rest.len())];
        let Some(end) = memchr::memrchr(b'@', authority) else { return start };
        // `docker://image:tag@sha256:...` has no user.
        if authority[end..].starts_with(b"@sha256:") {
            return start;
        }
        let colon = memchr::memchr(b':', &authority[..end]);
        let user = &authority[..colon.unwrap_or(end)];
        if looks_generated(user) || (colon.is_none() && user.len() >= LONGER_THAN_USER_NAMES) {
            self.secrets.push(start..start + user.len());
        }
        if let Some(colon) = colon
            && Secrecy::Always.covers(b"", &authority[colon + 1..end])
        {
            self.secrets.push(start + colon + 1..start + end);
        }
        start + end
    }
}

fn capitalised(word: &[u8]) -> Vec<u8> {
    [word[..1].to_ascii_uppercase(), word[1..].to_vec()].concat()
}

pub(super) fn is_name_byte(byte: &u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-' | b'.')
}

fn name_around(text: &[u8], mark: Range<usize>) -> Range<usize> {
    let before = text[..mark.start].iter().rev().take(LONGEST_NAME / 2);
    let after = text[mark.end..].iter().take(LONGEST_NAME / 2);
    let start = mark.start - before.take_while(|byte| is_name_byte(byte)).count();
    start..mark.end + after.take_while(|byte| is_name_byte(byte)).count()
}

fn skip_spaces(text: &[u8], at: usize) -> usize {
    at + text[at..].iter().take(MOST_SPACES).take_while(|byte| matches!(byte, b' ' | b'\t')).count()
}

/// The quote at the start of a text. Within JSON in JSON it has a backslash.
fn quote_at(text: &[u8]) -> &[u8] {
    match text {
        [b'"' | b'\'', ..] => &text[..1],
        [b'\\', b'"' | b'\'', ..] => &text[..2],
        _ => b"",
    }
}

/// Where the value of a name begins, with any quote.
fn value_start(text: &[u8], name: &Range<usize>) -> Option<(Tie, usize)> {
    let is_option = text[name.start] == b'-';
    let after_quote = name.end + quote_at(&text[name.end..]).len();
    let sign = skip_spaces(text, after_quote);
    let (tie, start) = match &text[sign..] {
        [b'=', b'=', ..] | [b':', b':', ..] | [b':', b'/', b'/', ..] => return None,
        [b'=', ..] if sign == name.end => (Tie::Firm, sign + 1),
        [b'=' | b':', ..] => (Tie::Loose, skip_spaces(text, sign + 1)),
        // A command as Python prints it: `'--api-key', 'value'`.
        [b',', ..] if is_option && after_quote > name.end => {
            (Tie::Firm, skip_spaces(text, sign + 1))
        }
        _ if sign == after_quote => return None,
        _ if is_option => (Tie::Firm, sign),
        _ if text[name.clone()].eq_ignore_ascii_case(b"bearer") => (Tie::Firm, sign),
        _ => return None,
    };
    (start < text.len()).then_some((tie, start))
}

/// The quote that opens a value, also after Python's `[` or `b`, and where the value itself begins.
fn opening(text: &[u8], start: usize) -> (&[u8], usize) {
    let skipped = usize::from(matches!(text[start], b'[' | b'b'));
    let quote = quote_at(&text[start + skipped..]);
    (quote, if quote.is_empty() { start } else { start + skipped + quote.len() })
}

/// The length of `Bearer ` or its like at the start of an authorization header's value.
pub(super) fn scheme_length(name: &[u8], value: &[u8]) -> usize {
    const HEADER: &[u8] = b"authorization";
    const LONGEST_SCHEME: usize = 16;
    let is_header = name[name.len().saturating_sub(HEADER.len())..].eq_ignore_ascii_case(HEADER);
    let letters = value.iter().take(LONGEST_SCHEME).take_while(|byte| byte.is_ascii_alphabetic());
    let scheme = &value[..letters.count()];
    let is_scheme = ["bearer", "basic", "token", "digest", "apikey", "negotiate"]
        .iter()
        .any(|known| scheme.eq_ignore_ascii_case(known.as_bytes()));
    if is_header && is_scheme && value.get(scheme.len()) == Some(&b' ') {
        skip_spaces(value, scheme.len())
    } else {
        0
    }
}

fn bare_length(rest: &[u8]) -> usize {
    let ends = |byte: &u8| *byte <= b' ' || b"\"'`\\,;&|()[]{}<>".contains(byte);
    rest.iter().position(ends).unwrap_or(rest.len())
}

fn quoted_length(rest: &[u8], quote: &[u8]) -> usize {
    const QUOTE_IN_A_SHELL: &[u8] = br"'\''";
    let mut at = 0;
    while at < rest.len() && !matches!(rest[at], b'\n' | b'\r') {
        if rest[at..].starts_with(QUOTE_IN_A_SHELL) {
            at += QUOTE_IN_A_SHELL.len();
        } else if rest[at..].starts_with(quote) {
            break;
        } else {
            let is_escape = rest[at] == b'\\' && rest.get(at + 1).is_some_and(u8::is_ascii_graphic);
            at += if is_escape { 2 } else { 1 };
        }
    }
    at
}

/// Whether a value without quotes is rather the next option, a call, a figure or a sentence's word.
fn is_prose_or_code(tie: Tie, value: &[u8], after: &[u8]) -> bool {
    const SHORTEST: usize = 6;
    if looks_generated(value) && !value.starts_with(b"--") {
        return false;
    }
    let is_code = matches!(after, [b'(' | b'[' | b'{', ..]);
    let sentence_goes_on = matches!(after, [b' ', next, ..] if next.is_ascii_lowercase());
    match tie {
        Tie::Firm => is_code || value.starts_with(b"-"),
        Tie::Loose => is_code || sentence_goes_on || is_number(value) || value.len() < SHORTEST,
    }
}
