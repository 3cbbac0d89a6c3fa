//! The answer at the top of a page, and the lists of facts below it.

use askama::Template;

use super::table::tone;
use crate::model::Timestamp;
use crate::support::counted;

/// So many tests of one kind, with the word that filters for them.
pub(super) struct Count {
    pub(super) text: String,
    pub(super) filter: &'static str,
}

impl Count {
    /// `None` if there are none.
    pub(super) fn of(
        count: usize,
        filter: &'static str,
        text: impl FnOnce(u64) -> String,
    ) -> Option<Self> {
        (count > 0).then(|| Self { text: text(count as u64), filter })
    }

    /// Such as "3 tests with a lost GPU".
    pub(super) fn with_gpu(count: usize, word: &'static str) -> Option<Self> {
        Self::of(count, word, |it| format!("{} with a {word} GPU", counted(it, "test")))
    }

    /// Such as "3 throttled".
    pub(super) fn plain(count: usize, word: &'static str) -> Option<Self> {
        Self::of(count, word, |count| format!("{count} {word}"))
    }
}

#[derive(Default, Template)]
#[template(path = "banner.html")]
pub(super) struct Banner {
    /// What needs somebody's attention. Without any, the page is green.
    pub(super) problems: Vec<Count>,
    /// The headline if there is no problem.
    pub(super) all_clear: String,
    /// Why the page cannot tell whether all is well.
    pub(super) doubt: Option<String>,
    /// Whether a gate fails on these results, whatever the problems.
    pub(super) fails: bool,
    /// Whether a value breaks a bound, which is a verdict even if no problem counts it.
    pub(super) is_out_of_bounds: bool,
    pub(super) counts: Vec<Count>,
    pub(super) facts: Facts,
    pub(super) notes: Vec<String>,
}

impl Banner {
    /// The verdict whose colour it has.
    fn worst(&self) -> &'static str {
        match self.problems.iter().map(|problem| tone(problem.filter)).min_by_key(|it| *it != "bad")
        {
            _ if self.fails || self.is_out_of_bounds => "regressed",
            Some("bad") => "regressed",
            None if self.doubt.is_none() => "unchanged",
            _ => "inconclusive",
        }
    }
}

#[derive(Default)]
pub(super) struct Fact {
    pub(super) name: &'static str,
    pub(super) text: String,
    pub(super) link: Option<String>,
    /// Microseconds since 1970, after which the script says how long ago that was.
    pub(super) time: Option<i64>,
}

impl From<(&'static str, String)> for Fact {
    fn from((name, text): (&'static str, String)) -> Self {
        Self { name, text, ..Self::default() }
    }
}

#[derive(Default, Template)]
#[template(path = "facts.html")]
pub(super) struct Facts(pub(super) Vec<Fact>);

/// Leaves out those without text.
impl<T: Into<Fact>> FromIterator<T> for Facts {
    fn from_iter<I: IntoIterator<Item = T>>(facts: I) -> Self {
        Self(facts.into_iter().map(Into::into).filter(|fact| !fact.text.is_empty()).collect())
    }
}

/// Such as "12 Nov 2026".
pub(super) fn day(micros: i64) -> String {
    Timestamp::from_unix_micros(micros).naive().format("%-d %b %Y").to_string()
}

/// Such as "12 Nov 2026 03:10 UTC".
pub(super) fn minute(micros: i64) -> String {
    Timestamp::from_unix_micros(micros).naive().format("%-d %b %Y %H:%M UTC").to_string()
}

/// The first and the last day of these times, or the one day that they share.
pub(super) fn days(times: impl Iterator<Item = i64> + Clone) -> String {
    let mut ends =
        Vec::from_iter([times.clone().min(), times.max()].into_iter().flatten().map(day));
    ends.dedup();
    ends.join(" to ")
}
