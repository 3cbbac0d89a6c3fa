//! Finds the secrets in a text by what stands before them, such as a name or the start of a URL.

use std::ops::Range;

use aho_corasick::{AhoCorasick, Input, Match, MatchKind, packed};

use super::looks::{TOKEN_PREFIXES, is_figure, is_plain, is_token, looks_generated, token_length};
use super::names::{JUDGED_BYTES, Names, Secrecy, WORD_ENDINGS, takes_several};
use super::syntax::{self, Opening, Tie};

/// A name with the signs between it and its value fits in this many bytes.
pub(super) const CONTEXT_BYTES: usize = 512;
/// A value ends here at the latest, so that a stream never holds back more.
pub(super) const LONGEST_VALUE: usize = 16 << 10;
const LONGEST_TOKEN: usize = 512;

#[derive(Debug)]
pub(super) struct Scanner {
    pub(super) names: Names,
    marks: Marks,
    /// What each pattern of `marks` is.
    kinds: Vec<Mark>,
}

/// Finds the leftmost and then the longest of some patterns.
#[derive(Debug)]
enum Marks {
    /// It spends less on each match, which counts where every line of a log says `tokens`.
    Simd(packed::Searcher),
    /// For more than 64 patterns, and for processors without SIMD.
    Automaton(AhoCorasick),
}

impl Marks {
    fn new(patterns: &[Vec<u8>]) -> Self {
        let mut simd =
            packed::Config::new().match_kind(packed::MatchKind::LeftmostLongest).builder();
        simd.extend(patterns).build().map(Self::Simd).unwrap_or_else(|| {
            let automaton =
                AhoCorasick::builder().match_kind(MatchKind::LeftmostLongest).build(patterns);
            Self::Automaton(automaton.expect("these few patterns are within every limit"))
        })
    }

    #[inline]
    fn find(&self, text: &[u8], from: usize) -> Option<Match> {
        match self {
            Self::Simd(searcher) => searcher.find_in(text, (from..text.len()).into()),
            Self::Automaton(automaton) => automaton.find(Input::new(text).range(from..)),
        }
    }
}

#[derive(Debug, Clone, Copy)]
enum Mark {
    EndOfName,
    /// The `sig=` of a signed URL. Its three letters alone would be too common to search for.
    Signature,
    Url,
    UserOption,
    TokenPrefix,
    PrivateKey,
}

pub(super) struct Found {
    pub(super) at: Range<usize>,
    /// False if only its looks make it a secret.
    pub(super) is_certain: bool,
}

pub(super) struct Scan<'a> {
    text: &'a [u8],
    /// Where the last line begins, which more text may continue.
    open_from: usize,
    pub(super) secrets: Vec<Found>,
    /// Where a value begins that more text could still lengthen or make a secret.
    pub(super) unfinished: Option<usize>,
}

impl Scanner {
    pub(super) fn new(names: Names) -> Self {
        // Ignoring case would keep the search from using SIMD, so each spelling is a pattern.
        // So would more than 64 patterns.
        let mut endings = Vec::new();
        for word in names.last_words() {
            endings.extend([word.to_vec(), capitalised(word), word.to_ascii_uppercase()]);
        }
        for ending in WORD_ENDINGS.map(str::as_bytes) {
            endings.extend([ending.to_vec(), ending.to_ascii_uppercase()]);
        }
        let mut marks = vec![
            ("://", Mark::Url),
            ("sig=", Mark::Signature),
            ("-u ", Mark::UserOption),
            ("--user ", Mark::UserOption),
            ("PRIVATE KEY-----", Mark::PrivateKey),
        ];
        marks.extend(TOKEN_PREFIXES.map(|(prefix, _)| (prefix, Mark::TokenPrefix)));
        marks.extend(["Key", "Auth", "Pass", "Pwd"].map(|word| (word, Mark::EndOfName)));
        let marks = marks.into_iter().map(|(mark, kind)| (mark.as_bytes().to_vec(), kind));
        let endings = endings.into_iter().map(|ending| (ending, Mark::EndOfName));
        let (patterns, kinds): (Vec<_>, Vec<_>) = marks.chain(endings).unzip();
        Self { names, marks: Marks::new(&patterns), kinds }
    }

    pub(super) fn scan<'a>(&self, text: &'a [u8]) -> Scan<'a> {
        let last_line = memchr::memrchr2(b'\n', b'\r', text).map_or(0, |at| at + 1);
        let open_from = last_line.max(text.len().saturating_sub(LONGEST_VALUE));
        let mut scan = Scan { text, open_from, secrets: Vec::new(), unfinished: None };
        let mut at = 0;
        while let Some(found) = self.marks.find(text, at) {
            let mark = found.range();
            at = match self.kinds[found.pattern().as_usize()] {
                // `password` has another mark in it.
                Mark::EndOfName if word_goes_on(text, mark.end) => mark.start + 1,
                Mark::EndOfName => scan.after_name(&self.names, mark),
                Mark::Signature => scan.after_name(&self.names, mark.start..mark.end - 1),
                Mark::Url => scan.url(mark),
                Mark::UserOption => scan.after_user_option(mark),
                Mark::TokenPrefix => scan.token(mark.start),
                Mark::PrivateKey => scan.private_key(mark.end),
            };
        }
        scan
    }
}

/// As `tokens` and `passed` do. `keys` is rare enough to be looked at.
fn word_goes_on(text: &[u8], at: usize) -> bool {
    match text[at - 1..] {
        [b'y', b's', ref rest @ ..] => rest.first().is_some_and(u8::is_ascii_lowercase),
        [_, next, ..] => next.is_ascii_lowercase(),
        _ => false,
    }
}

/// Each method that looks at a mark returns where the search goes on.
impl<'a> Scan<'a> {
    fn rest(&self, start: usize, most: usize) -> &'a [u8] {
        &self.text[start..self.text.len().min(start + most)]
    }

    fn hold_if_in_last_line(&mut self, start: usize) {
        if start >= self.open_from {
            self.unfinished.get_or_insert(start);
        }
    }

    fn hold_if_at_end(&mut self, value: Range<usize>) {
        if value.end == self.text.len() && value.len() < LONGEST_VALUE {
            self.unfinished.get_or_insert(value.start);
        }
    }

    fn after_name(&mut self, names: &Names, mark: Range<usize>) -> usize {
        let text = self.text;
        let at = syntax::name_around(text, mark.clone());
        // What follows the mark may be a token, as in `test[api_key-hf_…]`.
        let go_on = mark.end;
        let Some((tie, start)) = syntax::value_start(text, &at) else { return go_on };
        let name = &text[at.clone()];
        let is_in_url = matches!(text[..at.start].last(), Some(b'?' | b'&'));
        let mut secrecy = match tie {
            Tie::Firm => names.secrecy(name, is_in_url),
            Tie::Loose => names.secrecy(&text[syntax::with_word_before(text, at.clone())], false),
            Tie::Pair => names.secrecy(name, false).min(Secrecy::IfGenerated),
        };
        if secrecy == Secrecy::None {
            return go_on;
        }
        self.hold_if_in_last_line(start);
        let Some(mut opening) = syntax::opening(text, &at, start) else { return go_on };
        if opening.is_argument {
            secrecy = secrecy.min(Secrecy::IfGenerated);
        }
        opening.start += syntax::scheme_length(name, &text[opening.start..]);
        let Some(mut end) = self.value(name, secrecy, tie, &opening) else { return go_on };

        // The other items of a list, or the other keys after an option that takes several.
        if !opening.is_list {
            secrecy = if takes_several(name) { Secrecy::IfGenerated } else { Secrecy::None };
        }
        while let Some(next) = next_item(text, end, &opening)
            && let Some(next_end) = self.value(name, secrecy, tie, &next)
        {
            (opening, end) = (next, next_end);
        }
        end
    }

    /// Notes a value if it is a secret, and then returns its end.
    fn value(&mut self, name: &[u8], secrecy: Secrecy, tie: Tie, at: &Opening) -> Option<usize> {
        let length = |rest: &[u8]| match at.quote {
            b"" => syntax::bare_length(rest, tie),
            // The quote opened before the name, so it may hold other settings too.
            quote if self.text[at.start - 1] == b'=' => {
                syntax::before_next_setting(&rest[..syntax::quoted_length(rest, quote)])
            }
            quote => syntax::quoted_length(rest, quote),
        };
        let rest = self.rest(at.start, JUDGED_BYTES);
        let judged = length(rest);
        if !secrecy.covers(name, &rest[..judged])
            || (at.quote.is_empty() && is_prose_or_code(tie, rest, judged))
        {
            return None;
        }
        let end = at.start + length(self.rest(at.start, LONGEST_VALUE));
        self.secrets.push(Found { at: at.start..end, is_certain: secrecy.is_certain() });
        Some(end)
    }

    /// Looks at what stands between `://` and `@`.
    fn url(&mut self, mark: Range<usize>) -> usize {
        const LONGER_THAN_USER_NAMES: usize = 20;
        let start = mark.end;
        let authority = authority(self.rest(start, LONGEST_VALUE));
        self.hold_if_at_end(start..start + authority.len());
        let Some(end) = memchr::memrchr(b'@', authority) else { return start };
        // `docker://image:tag@sha256:...` has no user.
        if authority[end..].starts_with(b"@sha256:") {
            return start;
        }
        let colon = memchr::memchr(b':', &authority[..end]);
        let user = &authority[..colon.unwrap_or(end)];
        let may_be_token = colon.is_none() && self.text[..mark.start].ends_with(b"https");
        if looks_generated(user) || (may_be_token && user.len() >= LONGER_THAN_USER_NAMES) {
            self.secrets.push(Found { at: start..start + user.len(), is_certain: true });
        }
        if let Some(colon) = colon
            && Secrecy::Always.covers(b"", &authority[colon + 1..end])
        {
            self.secrets.push(Found { at: start + colon + 1..start + end, is_certain: true });
        }
        start + end
    }

    /// Looks at `-u user:password`. Docker's `-u user:group` has the same form.
    fn after_user_option(&mut self, mark: Range<usize>) -> usize {
        if !syntax::begins_word(self.text, mark.start) {
            return mark.end;
        }
        self.hold_if_in_last_line(mark.end);
        let quote = syntax::quote_at(&self.text[mark.end..]);
        let user_start = mark.end + quote.len();
        let rest = self.rest(user_start, JUDGED_BYTES);
        let is_of_user = |byte: &&u8| syntax::is_name_byte(byte) || b"@$".contains(byte);
        let user = rest.iter().take_while(is_of_user).count();
        if !rest[user..].starts_with(b":") || rest[user..].starts_with(b"://") {
            return mark.end;
        }
        let line = syntax::line_before(self.text, mark.start);
        let is_curl = memchr::memmem::find(line, b"curl").is_some();
        let secrecy = if is_curl { Secrecy::Always } else { Secrecy::IfGenerated };
        let start = user_start + user + 1;
        let opening = Opening { quote, start, is_list: false, is_argument: false };
        self.value(b"", secrecy, Tie::Firm, &opening).unwrap_or(mark.end)
    }

    /// Looks at a word that begins as a well-known token does.
    fn token(&mut self, start: usize) -> usize {
        if !syntax::begins_word(self.text, start) {
            return start + 1;
        }
        let end = start + token_length(self.rest(start, LONGEST_TOKEN)).unwrap_or_default();
        self.hold_if_at_end(start..end);
        if !is_token(&self.text[start..end]) {
            return start + 1;
        }
        self.secrets.push(Found { at: start..end, is_certain: true });
        end
    }

    /// Looks at the lines after `-----BEGIN PRIVATE KEY-----`.
    fn private_key(&mut self, start: usize) -> usize {
        const SHORTEST_LINE: usize = 40;
        let is_base64 = |byte: &u8| byte.is_ascii_alphanumeric() || b"+/=".contains(byte);
        let is_between = |byte: &u8| byte.is_ascii_whitespace() || *byte == b'\\';
        if memchr::memmem::find(syntax::line_before(self.text, start), b"-BEGIN ").is_none() {
            return start;
        }
        let rest = self.rest(start, LONGEST_VALUE);
        let length = rest.iter().take_while(|byte| is_base64(byte) || is_between(byte)).count();
        self.hold_if_at_end(start..start + length);
        let body = rest[..length].trim_ascii_start();
        let first_line = body.split(is_between).find(|line| !line.is_empty() && *line != b"n");
        if first_line.is_none_or(|line| line.len() < SHORTEST_LINE) {
            return start;
        }
        let body_start = start + length - body.len();
        let end = body_start + body.trim_ascii_end().len();
        self.secrets.push(Found { at: body_start..end, is_certain: false });
        end
    }

    /// Where the text ends with the first letters of a well-known token's prefix.
    pub(super) fn start_of_unfinished_prefix(&self) -> Option<usize> {
        let start_of = |prefix: &str| {
            let is_end = |length: &usize| self.text.ends_with(&prefix.as_bytes()[..*length]);
            let start = self.text.len() - (1..prefix.len()).rev().find(is_end)?;
            syntax::begins_word(self.text, start).then_some(start)
        };
        TOKEN_PREFIXES.into_iter().filter_map(|(prefix, _)| start_of(prefix)).min()
    }
}

fn capitalised(word: &[u8]) -> Vec<u8> {
    [word[..1].to_ascii_uppercase(), word[1..].to_vec()].concat()
}

/// The user, password, host and port at the start of a URL's rest. A password may have slashes.
fn authority(rest: &[u8]) -> &[u8] {
    let ends_url = |byte: &u8| byte.is_ascii_whitespace() || b"\"<>".contains(byte);
    let end_from = |from: usize| {
        let length = rest[from..].iter().position(|byte| ends_url(byte) || *byte == b'/');
        length.map_or(rest.len(), |length| from + length)
    };
    let first = &rest[..end_from(0)];
    let Some(colon) = memchr::memrchr(b':', first) else { return first };
    let is_port = matches!(first[colon + 1..], [b'$' | b'{', ..])
        || (colon + 1 < first.len() && first[colon + 1..].iter().all(u8::is_ascii_digit));
    if is_port || first.contains(&b'@') {
        return first;
    }
    let limited = &rest[..rest.len().min(LONGEST_TOKEN)];
    match limited.iter().position(|byte| ends_url(byte) || *byte == b'@') {
        Some(at) if rest[at] == b'@' => &rest[..end_from(at)],
        None if rest.len() < LONGEST_TOKEN => rest,
        _ => first,
    }
}

/// The item after the value that ends at `end`.
fn next_item<'a>(text: &'a [u8], end: usize, last: &Opening) -> Option<Opening<'a>> {
    let rest = text[end..].strip_prefix(last.quote)?;
    let has_comma = !last.quote.is_empty() && rest.starts_with(b",");
    let after = text.len() - rest.len();
    let start = syntax::skip_blanks(text, after + usize::from(has_comma));
    let quote = syntax::quote_at(&text[start..]);
    let is_item = start > after
        && !text[start + quote.len()..].starts_with(b"-")
        && (!last.is_list || quote == last.quote);
    is_item.then_some(Opening { quote, start: start + quote.len(), ..*last })
}

/// Whether a value without quotes is rather the next option, a call, a figure or a sentence's word.
///
/// The value is the first `length` bytes of `rest`.
fn is_prose_or_code(tie: Tie, rest: &[u8], length: usize) -> bool {
    const SHORTEST: usize = 6;
    let (value, after) = rest.split_at(length);
    let bracket = value.iter().position(|byte| b"([{".contains(byte));
    if looks_generated(&value[..bracket.unwrap_or(length)]) && !value.starts_with(b"--") {
        return false;
    }
    let is_code = bracket.is_some_and(|at| {
        let line = rest[at + 1..].split(|byte| *byte == b'\n').next().unwrap_or_default();
        at == 0 || line.trim_ascii().is_empty() || line.iter().any(|byte| b")]}".contains(byte))
    });
    let sentence_goes_on = matches!(after, [b' ', next, ..] if next.is_ascii_lowercase());
    let is_type = is_plain(value) && matches!(after, [b',' | b')', ..] | [b' ', b'=' | b'|', ..]);
    let is_other = match tie {
        Tie::Firm => value.starts_with(b"-"),
        Tie::Loose | Tie::Pair => {
            sentence_goes_on || is_type || is_figure(value) || value.len() < SHORTEST
        }
    };
    is_code || is_other
}
