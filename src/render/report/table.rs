//! A table that the page's script sorts, filters and shows a part at a time.

use std::collections::HashMap;
use std::fmt::Write;
use std::hash::Hash;

use askama::Template;

use crate::judge::jobs::{Jobs, Share};
use crate::support::percent;

/// Each word that a row may be marked with, and the class that colours it.
pub(super) const BADGES: [(&str, &str); 32] = [
    ("failed", "bad"),
    ("invalid", "bad"),
    ("out_of_bounds", "bad"),
    ("regressed", "bad"),
    ("open", "bad"),
    ("failing", "bad"),
    ("lost", "bad"),
    ("hung", "bad"),
    ("refused", "warn"),
    ("inconclusive", "warn"),
    ("missing", "warn"),
    ("running", "warn"),
    ("throttled", "warn"),
    ("busy", "warn"),
    ("retried", "warn"),
    ("suspect", "warn"),
    ("flaky", "warn"),
    ("stopped", "warn"),
    ("unmeasured", "warn"),
    ("improved", "good"),
    ("fixed", "good"),
    ("valid", "faint"),
    ("new", "faint"),
    ("unchanged", "faint"),
    ("skipped", "faint"),
    ("expected_failure", "faint"),
    ("repeated", "faint"),
    ("accepted", "faint"),
    ("undone", "faint"),
    ("quarantined", "faint"),
    ("worse", "faint"),
    ("better", "faint"),
];

pub(super) fn tone(word: &str) -> &'static str {
    BADGES.iter().find(|(known, _)| *known == word).map_or("faint", |(_, tone)| tone)
}

/// What a column is for. The word is its class, by which a phone lays out a row.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Role {
    /// What the row is about.
    Name,
    /// The figure that stays beside the name on a phone.
    Key,
    Number,
    /// A number that says nothing without its column's title.
    Titled,
    Text,
    Notes,
    Picture,
}

impl Role {
    fn class(self) -> Option<&'static str> {
        let classes = ["name", "n key", "n", "n titled", "", "notes", "picture"];
        Some(classes[self as usize]).filter(|class| !class.is_empty())
    }
}

#[derive(Clone, Default)]
pub(super) enum Cell {
    #[default]
    Empty,
    Text(String),
    /// Its text, and the address that it links to.
    Link(String, String),
    /// Its text, and the key by which it sorts.
    Number(String, f64),
    /// A share, and whether it is to the worse.
    Change(f64, bool),
    Badges(Vec<&'static str>),
    /// The path of a sparkline.
    Sparkline(String),
}

impl From<String> for Cell {
    fn from(text: String) -> Self {
        if text.is_empty() { Self::Empty } else { Self::Text(text) }
    }
}

impl Cell {
    pub(super) fn badges(words: impl IntoIterator<Item = &'static str>) -> Self {
        let words = Vec::from_iter(words);
        if words.is_empty() { Self::Empty } else { Self::Badges(words) }
    }

    /// A link to one of the page's own views.
    pub(super) fn view(text: impl Into<String>, address: &str) -> Self {
        Self::Link(text.into(), format!("#{address}"))
    }

    /// Takes heights from 0 to 1.
    pub(super) fn sparkline(heights: &[f64]) -> Self {
        let mut path = String::new();
        for (index, height) in heights.iter().enumerate() {
            let (x, y) = (1 + 96 * index / (heights.len() - 1).max(1), 19.0 - 18.0 * height);
            let _ = write!(path, "{}{x} {y:.0}", if index == 0 { 'M' } else { ' ' });
        }
        if heights.len() > 1 { Self::Sparkline(path) } else { Self::Empty }
    }

    /// The worst change has the least key, and a doubling weighs as much as a halving.
    pub(super) fn key(&self) -> Option<f64> {
        let key = match *self {
            Self::Number(_, key) => key,
            Self::Change(share, is_worse) => {
                let size = share.max(-1.0).ln_1p().abs().min(1e9);
                if is_worse { -size } else { size }
            }
            _ => return None,
        };
        key.is_finite().then_some(key)
    }
}

#[derive(Template)]
#[template(path = "table.html")]
pub(super) struct Table {
    pub(super) id: Option<&'static str>,
    columns: Vec<(&'static str, Role)>,
    rows: Vec<Vec<Cell>>,
    /// The script shows more on demand. Without the script, all rows show.
    at_first: usize,
    /// For each row of a parallel job's rank: the job's number, and whether another row stands for it.
    jobs: Vec<Option<(usize, bool)>>,
    /// Whether the notes in its last column stand below the other cells.
    has_notes_below: bool,
    /// For each row, the rows of the page's main table that it concerns. The filter finds them together.
    pub(super) related: Vec<Vec<usize>>,
}

/// The numbers of some rows, as the page's script reads them.
pub(super) fn row_list(rows: &[usize]) -> String {
    rows.iter().map(ToString::to_string).collect::<Vec<_>>().join(" ")
}

/// What one row has of its job, which the key tells from others.
pub(super) type RankOfJob<'a, K> = Option<(K, Share<'a>)>;

impl Table {
    /// Like `new`, but a job shows only its worst rank at first, with a note on all in the last column.
    pub(super) fn of_jobs<'a, K: Hash + Eq, const N: usize>(
        columns: [(&'static str, Role); N],
        rows: impl IntoIterator<Item = ([Cell; N], RankOfJob<'a, K>)>,
        at_first: usize,
    ) -> Self {
        let (mut jobs, mut places, mut cells) = (Jobs::new(), Vec::new(), Vec::new());
        for (at, (row, rank)) in rows.into_iter().enumerate() {
            places.push(rank.map(|(key, share)| jobs.add(key, &share, || at)));
            cells.push(row);
        }
        for (job, note) in jobs.0.values().filter_map(|job| Some((job, job.note()?))) {
            let notes = &mut cells[job.worst][N - 1];
            *notes =
                if let Cell::Text(own) = notes { format!("{note}; {own}") } else { note }.into();
        }
        let mark = |(at, place): (usize, Option<usize>)| {
            place
                .filter(|place| jobs.0[*place].ranks > 1)
                .map(|place| (place, jobs.0[place].worst != at))
        };
        Self {
            jobs: places.into_iter().enumerate().map(mark).collect(),
            ..Self::new(columns, cells, at_first)
        }
    }

    /// Leaves out the columns that are empty in every row.
    pub(super) fn new<const N: usize>(
        columns: [(&'static str, Role); N],
        rows: impl IntoIterator<Item = [Cell; N]>,
        at_first: usize,
    ) -> Self {
        let rows = Vec::from_iter(rows);
        let is_used: [bool; N] = std::array::from_fn(|column| {
            rows.iter().any(|row| !matches!(row[column], Cell::Empty))
        });
        fn used<T, const N: usize>(all: [T; N], is_used: [bool; N]) -> Vec<T> {
            all.into_iter()
                .zip(is_used)
                .filter_map(|(one, is_used)| is_used.then_some(one))
                .collect()
        }
        let rows = rows.into_iter().map(|row| used(row, is_used)).collect();
        Self {
            id: None,
            columns: used(columns, is_used),
            rows,
            at_first,
            jobs: Vec::new(),
            has_notes_below: false,
            related: Vec::new(),
        }
    }

    /// For notes that are too long for a column.
    pub(super) fn with_notes_below(self) -> Self {
        let has_notes_below = self.columns.last().is_some_and(|(_, role)| *role == Role::Notes);
        Self { has_notes_below, ..self }
    }

    /// For each name that begins a row, the numbers of its rows.
    pub(super) fn rows_by_name(&self) -> HashMap<&str, Vec<usize>> {
        let mut by_name = HashMap::<_, Vec<_>>::new();
        for (number, row) in self.rows.iter().enumerate() {
            if let Some(Cell::Link(name, _)) = row.first() {
                by_name.entry(name.as_str()).or_default().push(number);
            }
        }
        by_name
    }
}
