//! The values that are known to be secret, and the search for them.

use std::borrow::Cow;
use std::collections::VecDeque;
use std::ops::Range;
use std::sync::{Arc, Mutex};

use aho_corasick::{AhoCorasick, MatchKind};

use super::MASK;
use super::names::{Names, looks_generated};
use super::scan::{LONGEST_VALUE, Scanner, is_name_byte, scheme_length};
use crate::support::lock;

/// A shorter value turns up by chance, so it is masked only after its name.
pub(super) const SHORTEST_KNOWN: usize = 6;
/// A shorter value of letters alone, such as `postgres`, is masked only as a whole word.
const LONGER_THAN_WORDS: usize = 12;
/// A log may show a new token in each line. The latest so many stay known.
const MOST_FOUND: usize = 48;

/// Where a value came from.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Source {
    /// The environment or the arguments of a process. It stays known.
    Given,
    /// A test's command, name or parameters.
    Record,
    /// A log or a message. A sentence can pass for a setting there, so only a value that looks
    /// generated becomes known.
    Prose,
}

#[derive(Debug)]
pub(crate) struct Secrets(Mutex<Arc<Search>>);

/// What was known at one time.
#[derive(Debug, Clone)]
pub(super) struct Search {
    pub(super) scanner: Arc<Scanner>,
    given: Vec<Vec<u8>>,
    found: VecDeque<Vec<u8>>,
    /// Finds all of both. `None` if there are none.
    values: Option<AhoCorasick>,
    version: u64,
}

impl Default for Secrets {
    fn default() -> Self {
        Self(Mutex::new(Arc::new(Search {
            scanner: Arc::new(Scanner::new(Names::default())),
            given: Vec::new(),
            found: VecDeque::new(),
            values: None,
            version: 0,
        })))
    }
}

impl Secrets {
    pub(super) fn search(&self) -> Arc<Search> {
        Arc::clone(&lock(&self.0))
    }

    /// A number that rises whenever more becomes known.
    pub(crate) fn version(&self) -> u64 {
        lock(&self.0).version
    }

    /// Makes secret the values of these names, and of all names that end in one of them.
    pub(crate) fn add_names<'a>(&self, added: impl IntoIterator<Item = &'a str>) {
        let mut current = lock(&self.0);
        let mut names = current.scanner.names.clone();
        added.into_iter().for_each(|name| names.add(name));
        if names != current.scanner.names {
            let search = Arc::make_mut(&mut current);
            search.scanner = Arc::new(Scanner::new(names));
            search.version += 1;
        }
    }

    pub(crate) fn learn_from_variables(
        &self,
        variables: impl IntoIterator<Item = (impl AsRef<[u8]>, impl AsRef<[u8]>)>,
    ) {
        let search = self.search();
        for (name, value) in variables {
            let (name, value) = (name.as_ref(), value.as_ref().trim_ascii());
            if search.scanner.names.secrecy(name, true).covers(name, value) {
                self.learn([&value[scheme_length(name, value)..]], Source::Given);
            } else {
                // Such as the password in a proxy's address.
                self.learn_from_text(value, Source::Given);
            }
        }
    }

    /// Here the end of a value is certain, whatever signs it holds.
    pub(crate) fn learn_from_arguments(&self, words: &[impl AsRef<[u8]>]) {
        let search = self.search();
        for (index, word) in words.iter().map(AsRef::as_ref).enumerate() {
            let (name, rest) =
                word.split_at(word.iter().take_while(|byte| is_name_byte(byte)).count());
            let is_option = name.starts_with(b"-");
            let next = words.get(index + 1).map(AsRef::as_ref);
            let value = match rest {
                [] if is_option => next.filter(|next| !next.starts_with(b"-")),
                // With a space, it may be a line for a shell that begins with a variable.
                [b'=', value @ ..] if is_option || !value.contains(&b' ') => Some(value),
                _ => None,
            };
            let secrecy = search.scanner.names.secrecy(name, false);
            match value.filter(|value| secrecy.covers(name, value)) {
                Some(value) => self.learn([&value[scheme_length(name, value)..]], Source::Given),
                None => self.learn_from_text(word, Source::Given),
            }
        }
    }

    pub(super) fn learn_from_text(&self, text: &[u8], source: Source) {
        let scan = self.search().scanner.scan(text);
        self.learn(scan.secrets.into_iter().map(|secret| &text[secret]), source);
    }

    pub(super) fn learn<'a>(&self, values: impl IntoIterator<Item = &'a [u8]>, source: Source) {
        let is_credible = |value: &&[u8]| source != Source::Prose || looks_generated(value);
        let mut values = values.into_iter().filter(is_credible).flat_map(spellings).peekable();
        if values.peek().is_none() {
            return;
        }
        let mut current = lock(&self.0);
        let mut has_grown = false;
        for value in values {
            if current.given.contains(&value)
                || (source != Source::Given && current.found.contains(&value))
            {
                continue;
            }
            let search = Arc::make_mut(&mut current);
            if source == Source::Given {
                search.given.push(value);
            } else {
                if search.found.len() == MOST_FOUND {
                    search.found.pop_front();
                }
                search.found.push_back(value);
            }
            has_grown = true;
        }
        if has_grown {
            let search = Arc::make_mut(&mut current);
            let mut builder = AhoCorasick::builder();
            let values = builder.match_kind(MatchKind::LeftmostLongest).build(search.all_values());
            search.values =
                Some(values.expect("values of a bounded length are within every limit"));
            search.version += 1;
        }
    }

    /// A text with its secrets masked.
    pub(crate) fn mask<'a>(&self, text: &'a str) -> Cow<'a, str> {
        self.mask_with(&mut self.search(), text)
    }

    /// `search` spares a lock for each of many texts. It is renewed if this one adds to it.
    pub(super) fn mask_with<'a>(&self, search: &mut Arc<Search>, text: &'a str) -> Cow<'a, str> {
        if text.len() < SHORTEST_KNOWN {
            return Cow::Borrowed(text);
        }
        let bytes = text.as_bytes();
        let stated = search.scanner.scan(bytes).secrets;
        if !stated.is_empty() {
            self.learn(stated.iter().map(|secret| &bytes[secret.clone()]), Source::Prose);
            *search = self.search();
        }
        let secrets = search.with_known_values(bytes, stated);
        if secrets.is_empty() {
            return Cow::Borrowed(text);
        }
        let mut masked = Vec::with_capacity(text.len());
        write_masked(bytes, 0..bytes.len(), &secrets, &mut masked);
        Cow::Owned(String::from_utf8_lossy(&masked).into_owned())
    }
}

impl Search {
    fn all_values(&self) -> impl Iterator<Item = &Vec<u8>> {
        self.given.iter().chain(&self.found)
    }

    /// Adds the places of the known values. Those returned are in order and do not overlap.
    pub(super) fn with_known_values(
        &self,
        text: &[u8],
        mut secrets: Vec<Range<usize>>,
    ) -> Vec<Range<usize>> {
        let matches = self.values.iter().flat_map(|values| values.find_iter(text));
        secrets.extend(matches.map(|found| found.range()).filter(|at| !is_part_of_word(text, at)));
        secrets.sort_unstable_by_key(|secret| secret.start);
        secrets.dedup_by(|later, earlier| {
            let overlaps = later.start < earlier.end;
            if overlaps {
                earlier.end = earlier.end.max(later.end);
            }
            overlaps
        });
        secrets
    }

    /// Where the longest end of a text begins that a known value begins with.
    pub(super) fn start_of_unfinished_value(&self, text: &[u8]) -> Option<usize> {
        let start_of = |value: &Vec<u8>| {
            let from = text.len().saturating_sub(value.len());
            let mut starts = memchr::memchr_iter(value[0], &text[from..]).map(|at| from + at);
            starts.find(|start| value.starts_with(&text[*start..]))
        };
        self.all_values().filter_map(start_of).min()
    }
}

fn is_part_of_word(text: &[u8], at: &Range<usize>) -> bool {
    let value = &text[at.clone()];
    let is_ordinary = value.len() < LONGER_THAN_WORDS
        && (value.iter().all(u8::is_ascii_alphabetic) || value.iter().all(u8::is_ascii_digit));
    let joins = |byte: &u8| byte.is_ascii_alphanumeric() || *byte == b'_';
    is_ordinary
        && (text[..at.start].last().is_some_and(joins) || text.get(at.end).is_some_and(joins))
}

/// A value as it is, and as JSON, Python, a shell and a URL spell it. Each long line of a value
/// counts too, since a log may indent the lines of a key.
fn spellings(value: &[u8]) -> Vec<Vec<u8>> {
    let mut all = vec![value.to_vec()];
    if let Ok(text) = str::from_utf8(value) {
        let json = serde_json::to_string(text).expect("any text can be JSON");
        let escape = |byte: u8| match byte.is_ascii_alphanumeric() || b"-_.~".contains(&byte) {
            true => char::from(byte).to_string(),
            false => format!("%{byte:02X}"),
        };
        let others = [
            json[1..json.len() - 1].to_owned(),
            text.replace('\\', r"\\").replace('\'', r"\'"),
            text.replace('\'', r"'\''"),
            text.bytes().map(escape).collect(),
        ];
        all.extend(others.map(String::into_bytes).into_iter().filter(|other| other != value));
        if text.contains('\n') {
            let lines = text.lines().map(|line| line.trim().as_bytes());
            all.extend(lines.filter(|line| looks_generated(line)).map(<[u8]>::to_vec));
        }
    }
    all.retain(|spelling| value.len() >= SHORTEST_KNOWN && spelling.len() <= LONGEST_VALUE);
    all
}

/// Writes a `part` of a text, with the mask for each of the `secrets` that reach into it.
pub(super) fn write_masked(
    text: &[u8],
    part: Range<usize>,
    secrets: &[Range<usize>],
    out: &mut Vec<u8>,
) {
    let mut at = part.start;
    for secret in secrets.iter().filter(|secret| secret.end > part.start && secret.start < part.end)
    {
        out.extend_from_slice(&text[at..secret.start.max(at)]);
        out.extend_from_slice(MASK.as_bytes());
        at = secret.end;
    }
    out.extend_from_slice(&text[at.min(part.end)..part.end]);
}
