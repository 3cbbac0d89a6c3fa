//! Reads the fields of an iteration's line by their keys.

use std::sync::LazyLock;

use memchr::memmem::Finder;

use super::Clock;
use crate::post::scan::{self, equal, find, number};

const START: &[u8] = b"iter = ";
const KEYS: usize = 12;

/// How many requests and generation tokens an iteration had. The oldest logs lack the first.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Batch {
    pub(super) requests: Option<u64>,
    pub(super) tokens: u64,
}

#[derive(Debug, Default, PartialEq)]
pub(super) struct Iteration<'a> {
    pub(super) number: u64,
    pub(super) global_rank: u32,
    pub(super) rank: u32,
    pub(super) current_requests: u64,
    pub(super) total_requests: u64,
    /// `None` for `N/A`, or if the line lacks this clock.
    pub(super) seconds: Option<f64>,
    pub(super) timestamp: &'a [u8],
    pub(super) context_requests: u32,
    pub(super) context_tokens: u64,
    pub(super) batch: Batch,
    /// Whether it has the one format that `iterlog.py` reads.
    pub(super) has_script_format: bool,
}

/// Each record of these lines with its position: an iteration, or the field that is damaged.
pub(super) fn records(
    lines: &[u8],
    clock: Clock,
) -> impl Iterator<Item = (usize, Result<Iteration<'_>, &'static str>)> {
    let (mut at, mut layout) = (0, Layout::default());
    std::iter::from_fn(move || {
        loop {
            let start = next_start(lines, at)?;
            let mut values = [None; KEYS];
            if let Some(length) = layout.read(&lines[start..], &mut values)
                && let Ok(iteration) = parse(&values, clock)
            {
                at = start + length;
                return Some((start, Ok(iteration)));
            }
            let line = &lines[..next_start(lines, start + 1).unwrap_or(lines.len())][start..];
            let text = &line[..memchr::memchr2(b'\n', b'\r', line).unwrap_or(line.len())];
            at = start + text.len();
            let parsed = match text.starts_with(START) {
                true => parse(&layout.learn(text), clock),
                false => Err("spacing"),
            };
            if parsed.is_ok() || memchr::memmem::find(text, b"rank").is_some() {
                return Some((start, parsed));
            }
        }
    })
}

/// Where `iter =` stands next, with whatever spaces an editor or a web page has put around the sign.
#[inline]
fn next_start(lines: &[u8], from: usize) -> Option<usize> {
    static FINDER: LazyLock<Finder> = LazyLock::new(|| Finder::new(b"iter"));
    let is_start = |at: &usize| {
        let is_space = |byte: &&u8| !byte.is_ascii() || b" \t".contains(byte);
        let after = || lines[at + 4..].iter().take(8).find(|byte| !is_space(byte));
        // Other keys end in `_iter`.
        (lines[*at..].starts_with(START) || (after() == Some(&b'=') && lines[at + 4] != b'='))
            && !lines[..*at].ends_with(b"_")
    };
    FINDER.find_iter(&lines[from..]).map(|at| from + at).find(is_start)
}

type Values<'a> = [Option<&'a [u8]>; KEYS];

/// The text before each value of an earlier line. Most lines differ from it only in their values.
#[derive(Default)]
struct Layout<'a>(Vec<(&'a [u8], Option<Key>)>);

impl<'a> Layout<'a> {
    /// Reads any line by its keys.
    fn learn(&mut self, text: &'a [u8]) -> Values<'a> {
        let (mut values, mut rest, mut done) = ([None; KEYS], text, 0);
        self.0.clear();
        loop {
            let known = split(rest);
            rest = known.map_or(rest, |(_, value)| value);
            // A value that no comma or brace follows may be truncated, so it is ignored.
            let Some(end) = rest.iter().position(|byte| matches!(byte, b',' | b'}')) else { break };
            let key = known.map(|(key, _)| key).filter(|key| values[*key as usize].is_none());
            key.inspect(|key| values[*key as usize] = Some(&rest[..end]));
            // Of another field the name must match too, or a known one might stand in its place.
            let name =
                rest[..end].iter().position(|byte| b"=:".contains(byte)).map_or(end, |at| at + 1);
            let start = text.len() - rest.len();
            self.0.push((&text[done..start + if known.is_some() { 0 } else { name }], key));
            (done, rest) = (start + end, &rest[end + 1..]);
        }
        self.0.push((&text[done..], None));
        values
    }

    /// Reads a line of this layout, and returns its length.
    #[inline]
    fn read(&self, text: &'a [u8], values: &mut Values<'a>) -> Option<usize> {
        let ([fields @ .., (end, _)], mut at) = (&self.0[..], 0) else { return None };
        for (before, key) in fields {
            let start = at + before.len();
            if !scan::is_same(text.get(at..start)?, before) {
                return None;
            }
            // An `=` would be that of another record on the line, and is left to `learn`.
            at = find(text, start, |word| {
                equal(word, b',') | equal(word, b'}') | equal(word, b'=') | scan::below(word, b' ')
            });
            key.inspect(|key| values[*key as usize] = Some(text[start..at].trim_ascii_start()));
        }
        let after = text[at..].strip_prefix(*end)?;
        matches!(after.first(), Some(b'\n' | b'\r')).then_some(at + end.len())
    }
}

#[derive(Clone, Copy)]
enum Key {
    Iter,
    GlobalRank,
    Rank,
    Requests,
    Elapsed,
    Host,
    Device,
    Timestamp,
    Scheduled,
    ContextRequests,
    ContextTokens,
    GenerationTokens,
}

/// The key of the field that `text` begins with, if it is known, and the text from its value on.
#[inline(always)]
fn split(text: &[u8]) -> Option<(Key, &[u8])> {
    let field = text.trim_ascii_start();
    let field = field.strip_prefix(b"states = {").unwrap_or(field);
    let field = if let [b'\'' | b'"', name @ ..] = field { name } else { field };
    #[inline(always)]
    fn is<'a, const N: usize>(
        field: &'a [u8],
        name: &[u8; N],
        key: Key,
    ) -> Option<(Key, &'a [u8])> {
        match field.split_first_chunk().filter(|(start, _)| *start == name)?.1 {
            [b' ', b'=', value @ ..]
            | [b':' | b'=', value @ ..]
            | [b'\'' | b'"', b':', value @ ..] => Some((key, value.trim_ascii_start())),
            _ => None,
        }
    }
    match field.first()? {
        b'i' => is(field, b"iter", Key::Iter),
        b'g' => is(field, b"global_rank", Key::GlobalRank),
        b'r' => is(field, b"rank", Key::Rank),
        b'c' => is(field, b"currank_total_requests", Key::Requests),
        b'e' => is(field, b"elapsed_time", Key::Elapsed),
        b'h' => is(field, b"host_step_time", Key::Host),
        b'p' => is(field, b"prev_device_step_time", Key::Device),
        b't' => is(field, b"timestamp", Key::Timestamp),
        b'n' => is(field, b"num_scheduled_requests", Key::Scheduled)
            .or_else(|| is(field, b"num_ctx_requests", Key::ContextRequests))
            .or_else(|| is(field, b"num_ctx_tokens", Key::ContextTokens))
            .or_else(|| is(field, b"num_generation_tokens", Key::GenerationTokens)),
        _ => None,
    }
}

#[inline]
fn parse<'a>(values: &Values<'a>, clock: Clock) -> Result<Iteration<'a>, &'static str> {
    let value = |key: Key| values[key as usize];
    let count = |key: Key, name| value(key).and_then(whole).ok_or(name);
    let small = |key: Key, name| u32::try_from(count(key, name)?).map_err(|_| name);
    let (time, time_name) = match clock {
        Clock::Host if value(Key::Host).is_some() => (value(Key::Host), "host_step_time"),
        Clock::Host => (Some(value(Key::Elapsed).ok_or("time")?), "elapsed_time"),
        Clock::Device => (value(Key::Device), "prev_device_step_time"),
    };
    let requests = value(Key::Requests).and_then(|text| {
        let slash = text.iter().position(|byte| *byte == b'/')?;
        whole(&text[..slash]).zip(whole(&text[slash + 1..]))
    });
    let (current_requests, total_requests) = requests.ok_or("currank_total_requests")?;
    Ok(Iteration {
        number: count(Key::Iter, "iter")?,
        global_rank: small(Key::GlobalRank, "global_rank")?,
        rank: small(Key::Rank, "rank")?,
        current_requests,
        total_requests,
        seconds: time
            .filter(|time| !time.starts_with(b"N/A"))
            .map(|time| seconds(time).ok_or(time_name))
            .transpose()?,
        timestamp: value(Key::Timestamp).unwrap_or_default(),
        context_requests: small(Key::ContextRequests, "num_ctx_requests")?,
        context_tokens: count(Key::ContextTokens, "num_ctx_tokens")?,
        batch: Batch {
            requests: value(Key::Scheduled)
                .map(|text| whole(text).ok_or("num_scheduled_requests"))
                .transpose()?,
            tokens: count(Key::GenerationTokens, "num_generation_tokens")?,
        },
        has_script_format: value(Key::Elapsed).is_some() && value(Key::Scheduled).is_some(),
    })
}

/// `256`, or `tensor(256)`.
#[inline]
fn whole(text: &[u8]) -> Option<u64> {
    let digits =
        text.strip_prefix(b"tensor(").map_or(text, |rest| rest.strip_suffix(b")").unwrap_or(rest));
    let add =
        |sum: u64, byte: &u8| byte.is_ascii_digit().then(|| sum * 10 + u64::from(byte - b'0'));
    digits
        .iter()
        .try_fold(0, |sum, byte| add(sum, byte).filter(|sum| *sum < u64::MAX / 11))
        .filter(|_| !digits.is_empty())
}

fn seconds(text: &[u8]) -> Option<f64> {
    let seconds = match text.strip_suffix(b"ms") {
        // Dividing would make 0.012300000000000002 of some 12.3.
        Some(digits) if digits.len() <= 29 && !digits.contains(&b'e') => {
            let mut shifted = [0; 32];
            shifted[..digits.len()].copy_from_slice(digits);
            shifted[digits.len()..][..3].copy_from_slice(b"e-3");
            number(&shifted[..digits.len() + 3])?
        }
        Some(digits) => number(digits)? / 1e3,
        None => number(text.strip_suffix(b"s")?)?,
    };
    (seconds.is_finite() && seconds >= 0.0).then_some(seconds)
}
