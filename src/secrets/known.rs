//! The values that are known to be secret, and the search for them.

use std::borrow::Cow;
use std::cell::Cell;
use std::ops::Range;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::{Arc, Mutex, OnceLock};

use aho_corasick::{AhoCorasick, MatchKind};

use super::MASK;
use super::looks::{is_figure, is_plain, looks_generated};
use super::names::Names;
use super::scan::{Found, LONGEST_VALUE, Scanner};
use super::spellings::spellings;
use super::syntax::{QUOTE_IN_A_SHELL, scheme_length};
use crate::support::{lock, quoted};

/// A shorter value turns up by chance, so it is masked only after its name.
pub(super) const SHORTEST_KNOWN: usize = 6;
/// A log may show a new token in each line. Of each rank but `Given`, the latest so many stay known.
const MOST_OF_A_RANK: usize = 64;

/// Where a value came from.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Source {
    Variable,
    Argument,
    /// A test's command, name or parameters.
    Record,
    /// A log or a message, where a sentence can pass for a setting.
    Prose,
}

/// A value can only take the place of one of its own rank.
#[derive(Debug, Clone, Copy, PartialEq, PartialOrd)]
enum Rank {
    Guessed,
    Certain,
    /// From the environment or the arguments of a process.
    Given,
}

/// What is being masked. The more harm a false mask does there, the fewer known values apply.
#[derive(Debug, Clone, Copy, PartialEq, PartialOrd)]
pub(super) enum Scope {
    /// Logs and messages.
    Output,
    /// What is being recorded, whose names must not depend on the tests before it.
    NewRecord,
    /// What is read from a file, whose names must not depend on who reads it.
    StoredRecord,
}

#[derive(Debug, Clone)]
struct KnownValue {
    spelling: Arc<[u8]>,
    rank: Rank,
    /// The last scope in which it is masked.
    reach: Scope,
}

#[derive(Debug)]
pub(crate) struct Secrets {
    current: Mutex<Search>,
    /// Unique to these secrets and to what they know now.
    stamp: AtomicU64,
}

fn new_stamp() -> u64 {
    static LAST: AtomicU64 = AtomicU64::new(0);
    LAST.fetch_add(1, Relaxed) + 1
}

/// What was known at one time.
#[derive(Debug, Clone)]
pub(super) struct Search {
    pub(super) scanner: Arc<Scanner>,
    /// The oldest comes first.
    values: Vec<KnownValue>,
    /// For each scope, what finds its values, or `None` if it has none. Built when first needed.
    finders: [OnceLock<Option<AhoCorasick>>; 3],
    version: u64,
}

impl Default for Secrets {
    fn default() -> Self {
        let search = Search {
            scanner: Arc::new(Scanner::new(Names::default())),
            values: Vec::new(),
            finders: Default::default(),
            version: 0,
        };
        Self { current: Mutex::new(search), stamp: new_stamp().into() }
    }
}

impl Secrets {
    /// Each thread keeps a copy, since threads that read a million results would wait for the lock.
    pub(super) fn search(&self) -> Arc<Search> {
        thread_local!(static COPY: Cell<Option<(u64, Arc<Search>)>> = const { Cell::new(None) });
        let stamp = self.stamp.load(Acquire);
        let search = match COPY.try_with(Cell::take) {
            Ok(Some((own, search))) if own == stamp => search,
            _ => Arc::new(Search::clone(&lock(&self.current))),
        };
        let _ = COPY.try_with(|copy| copy.set(Some((stamp, Arc::clone(&search)))));
        search
    }

    /// A number that rises whenever more becomes known.
    pub(crate) fn version(&self) -> u64 {
        lock(&self.current).version
    }

    /// Makes secret the values of these names, and of all names that end in one of them.
    pub(crate) fn add_names<'a>(&self, added: impl IntoIterator<Item = &'a str>) {
        let mut current = lock(&self.current);
        let mut names = current.scanner.names.clone();
        added.into_iter().for_each(|name| names.add(name));
        if names != current.scanner.names {
            current.scanner = Arc::new(Scanner::new(names));
            current.version += 1;
            self.stamp.store(new_stamp(), Release);
        }
    }

    pub(crate) fn learn_from_variables(
        &self,
        variables: impl IntoIterator<Item = (impl AsRef<[u8]>, impl AsRef<[u8]>)>,
    ) {
        let scanner = Arc::clone(&self.search().scanner);
        for (name, value) in variables {
            let (name, value) = (name.as_ref(), value.as_ref().trim_ascii());
            if scanner.names.secrecy(name, true).covers(name, value) {
                self.learn(&value[scheme_length(name, value)..], Source::Variable, true);
            } else {
                // Such as the password in a proxy's address.
                self.learn_found(value, &scanner.scan(value).secrets, Source::Variable);
            }
        }
    }

    /// Reads them as the line that names a test, so that the same is secret in both.
    pub(crate) fn learn_from_arguments(&self, words: &[impl AsRef<[u8]>]) {
        let quote = |word: &[u8]| quoted(&String::from_utf8_lossy(word));
        let words: Vec<String> = words.iter().map(|word| quote(word.as_ref())).collect();
        let line = words.join(" ");
        for found in self.search().scanner.scan(line.as_bytes()).secrets {
            let value = String::from_utf8_lossy(&line.as_bytes()[found.at]);
            self.learn(value.replace(QUOTE_IN_A_SHELL, "'").as_bytes(), Source::Argument, true);
        }
    }

    pub(super) fn learn_found<'a>(
        &self,
        text: &[u8],
        secrets: impl IntoIterator<Item = &'a Found>,
        source: Source,
    ) {
        for found in secrets {
            self.learn(&text[found.at.clone()], source, found.is_certain);
        }
    }

    pub(super) fn learn(&self, value: &[u8], source: Source, is_certain: bool) {
        let rank = match source {
            Source::Variable | Source::Argument => Rank::Given,
            _ if is_certain => Rank::Certain,
            _ => Rank::Guessed,
        };
        let Some(reach) = reach(value, source, rank) else { return };
        let mut all = spellings(value);
        if rank == Rank::Given {
            // A variable may list several keys, and a log may indent the lines of one.
            let parts = value.split(|byte| *byte == b',' || byte.is_ascii_whitespace());
            all.extend(parts.filter(|part| looks_generated(part)).map(<[u8]>::to_vec));
        }
        let mut current = lock(&self.current);
        for spelling in all.into_iter().filter(|spelling| spelling.len() <= LONGEST_VALUE) {
            let is_known = |known: &KnownValue| {
                *known.spelling == *spelling && known.rank >= rank && known.reach >= reach
            };
            if !current.values.iter().any(is_known) {
                let value = KnownValue { spelling: spelling.into(), rank, reach };
                current.add(value);
                self.stamp.store(new_stamp(), Release);
            }
        }
    }

    /// A log or a message with its secrets masked.
    pub(crate) fn mask<'a>(&self, text: &'a str) -> Cow<'a, str> {
        let bytes = text.as_bytes();
        let found = self.search().scanner.scan(bytes).secrets;
        self.learn_found(bytes, &found, Source::Prose);
        let stated = found.into_iter().map(|found| found.at).collect();
        with_masks(text, &self.search().with_known_values(bytes, stated, Scope::Output))
    }
}

/// How far a value is masked where no name stands before it. `None` if nowhere.
fn reach(value: &[u8], source: Source, rank: Rank) -> Option<Scope> {
    const SHORTEST_IN_PROSE: usize = 10;
    if looks_generated(value) {
        return Some(if rank == Rank::Guessed { Scope::Output } else { Scope::StoredRecord });
    }
    if value.len() < SHORTEST_KNOWN || is_figure(value) {
        return None;
    }
    match source {
        Source::Variable if is_plain(value) => None,
        Source::Variable | Source::Argument if !is_plain(value) => Some(Scope::NewRecord),
        Source::Prose if value.len() < SHORTEST_IN_PROSE => None,
        Source::Prose if !value.iter().any(u8::is_ascii_digit) => None,
        _ => Some(Scope::Output),
    }
}

impl Search {
    fn add(&mut self, value: KnownValue) {
        let mut reach = value.reach as usize;
        let is_of_rank = |known: &KnownValue| known.rank == value.rank;
        if value.rank != Rank::Given
            && self.values.iter().filter(|known| is_of_rank(known)).count() == MOST_OF_A_RANK
            && let Some(oldest) = self.values.iter().position(is_of_rank)
        {
            reach = reach.max(self.values.remove(oldest).reach as usize);
        }
        self.values.push(value);
        self.finders[..=reach].fill(OnceLock::new());
        self.version += 1;
    }

    fn finder(&self, scope: Scope) -> Option<&AhoCorasick> {
        let build = || {
            let values = self.values.iter().filter(|known| known.reach >= scope);
            let spellings: Vec<&[u8]> = values.map(|known| &*known.spelling).collect();
            if spellings.is_empty() {
                return None;
            }
            let finder =
                AhoCorasick::builder().match_kind(MatchKind::LeftmostLongest).build(spellings);
            Some(finder.expect("values of a bounded length are within every limit"))
        };
        self.finders[scope as usize].get_or_init(build).as_ref()
    }

    /// Adds the places of the known values. Those returned are in order and do not overlap.
    pub(super) fn with_known_values(
        &self,
        text: &[u8],
        mut secrets: Vec<Range<usize>>,
        scope: Scope,
    ) -> Vec<Range<usize>> {
        let matches = self.finder(scope).into_iter().flat_map(|finder| finder.find_iter(text));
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
        let start_of = |KnownValue { spelling, .. }: &KnownValue| {
            let from = text.len().saturating_sub(spelling.len());
            let mut starts = memchr::memchr_iter(spelling[0], &text[from..]).map(|at| from + at);
            starts.find(|start| spelling.starts_with(&text[*start..]))
        };
        self.values.iter().filter_map(start_of).min()
    }
}

/// A plain word is masked only as a whole word.
fn is_part_of_word(text: &[u8], at: &Range<usize>) -> bool {
    let joins = |byte: &u8| byte.is_ascii_alphanumeric() || *byte == b'_';
    (text[..at.start].last().is_some_and(joins) || text.get(at.end).is_some_and(joins))
        && is_plain(&text[at.clone()])
}

/// A text with the mask for each of the `secrets`.
pub(super) fn with_masks<'a>(text: &'a str, secrets: &[Range<usize>]) -> Cow<'a, str> {
    if secrets.is_empty() {
        return Cow::Borrowed(text);
    }
    let mut masked = Vec::with_capacity(text.len());
    write_masked(text.as_bytes(), 0..text.len(), secrets, &mut masked);
    Cow::Owned(String::from_utf8_lossy(&masked).into_owned())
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
