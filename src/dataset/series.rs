//! A table's rows, grouped into series.

use std::ops::Range;

use super::context::Context;
use super::series_key::{Numbering, Purpose, SeriesKey};
use super::subjects::{Ending, Subject, Subjects};
use super::table::{Detail, DetailKind, Row, Table};
use crate::support::parallel;

/// How many series one thread sorts at a time.
const BLOCK: usize = 256;
/// More rows are grouped in place, which is slower, since a second copy could take gigabytes.
const MOST_COPIED_ROWS: usize = if cfg!(test) { 100 } else { 1 << 21 };

#[derive(Debug, Default)]
pub(crate) struct Dataset {
    /// In the order that [`arrange`](Self::arrange) gave them.
    pub(crate) contexts: Vec<Context>,
    /// For each context, the number of its run in that order.
    pub(crate) runs: Vec<u32>,
    pub(crate) subjects: Subjects,
    /// Sorted by key, so that the series of one test on one setup come together.
    pub(crate) series: Vec<Series>,
    /// Series by series, and within each by context.
    rows: Vec<Row>,
    /// Sorted by their rows.
    details: Vec<Detail>,
}

#[derive(Debug, Clone)]
pub(crate) struct Series {
    pub(crate) key: SeriesKey,
    rows: Range<u32>,
}

/// The indices of the series of one test on one setup.
pub(crate) type TestSeries = Range<usize>;

fn row_key(row: &Row) -> (u32, u32, u64) {
    (row.context, row.subject, row.value.to_bits())
}

impl Dataset {
    /// Takes the rows of the contexts that `order` lists, in that order.
    pub(crate) fn new(table: Table, purpose: Purpose, order: &[u32]) -> Self {
        let numbering = Numbering::of(&table, purpose);
        let Table { contexts, subjects, mut rows, details } = table;
        let series = group(&mut rows, numbering);
        let contexts = contexts.into_iter().collect();
        let mut dataset = Self { contexts, runs: Vec::new(), subjects, series, rows, details };
        dataset.arrange(order);
        dataset
    }

    /// Keeps the contexts that `order` lists, in that order. A run's contexts must come together.
    pub(crate) fn arrange(&mut self, order: &[u32]) {
        let mut numbers = vec![None; self.contexts.len()];
        let mut old = std::mem::take(&mut self.contexts);
        for (number, index) in (0..).zip(order) {
            numbers[*index as usize] = Some(number);
            self.contexts.push(std::mem::take(&mut old[*index as usize]));
        }
        let renumbered = |row: Row| Some(Row { context: numbers[row.context as usize]?, ..row });
        let mut kept = 0;
        for series in &mut self.series {
            let start = kept;
            for index in series.rows.clone() {
                if let Some(row) = renumbered(self.rows[index as usize]) {
                    self.rows[kept as usize] = row;
                    kept += 1;
                }
            }
            series.rows = start..kept;
        }
        self.rows.truncate(kept as usize);
        self.series.retain(|series| !series.rows.is_empty());
        self.details
            .retain_mut(|detail| renumbered(detail.row).map(|row| detail.row = row).is_some());
        self.details.sort_unstable_by_key(|detail| row_key(&detail.row));
        self.sort_each_series();

        self.runs.clear();
        let runs = self.contexts.chunk_by(|left, right| left.run_key() == right.run_key());
        for (number, contexts) in (0..).zip(runs) {
            self.runs.extend(std::iter::repeat_n(number, contexts.len()));
        }
    }

    fn sort_each_series(&mut self) {
        let mut rest = &mut self.rows[..];
        let mut blocks = Vec::new();
        for series in self.series.chunks(BLOCK) {
            let count = series.iter().map(|series| series.rows.len()).sum();
            blocks.push((series, rest.split_off_mut(..count).expect("the series divide the rows")));
        }
        parallel::map(blocks, |(all, mut rest)| {
            for series in all {
                let rows =
                    rest.split_off_mut(..series.rows.len()).expect("the series divide the rows");
                rows.sort_unstable_by_key(|row| row.context);
            }
        });
    }

    pub(crate) fn rows(&self, series: &Series) -> &[Row] {
        &self.rows[series.rows.start as usize..series.rows.end as usize]
    }

    /// The series of each test on each setup.
    pub(crate) fn tests(&self) -> impl Iterator<Item = TestSeries> {
        let setup_of_test = |series: &Series| (series.key.test, series.key.setup);
        let chunks =
            self.series.chunk_by(move |left, right| setup_of_test(left) == setup_of_test(right));
        chunks.scan(0, |end, chunk| {
            *end += chunk.len();
            Some(*end - chunk.len()..*end)
        })
    }

    pub(crate) fn context(&self, row: &Row) -> &Context {
        &self.contexts[row.context as usize]
    }

    pub(crate) fn run(&self, row: &Row) -> u32 {
        self.runs[row.context as usize]
    }

    pub(crate) fn run_count(&self) -> usize {
        self.runs.last().map_or(0, |last| *last as usize + 1)
    }

    pub(crate) fn subject(&self, row: &Row) -> Subject<'_> {
        self.subjects.get(row.subject)
    }

    pub(crate) fn ending(&self, row: &Row) -> &Ending {
        self.subjects.ending(row.subject)
    }

    pub(crate) fn details(&self) -> &[Detail] {
        &self.details
    }

    pub(crate) fn details_of(&self, row: &Row) -> impl Iterator<Item = DetailKind> {
        let key = row_key(row);
        let first = self.details.partition_point(|detail| row_key(&detail.row) < key);
        let own =
            self.details[first..].iter().take_while(move |detail| row_key(&detail.row) == key);
        own.map(|detail| detail.kind)
    }
}

/// Moves the rows of each series together.
fn group(rows: &mut Vec<Row>, mut numbering: Numbering) -> Vec<Series> {
    let mut counts: Vec<u32> = Vec::new();
    for row in rows.iter() {
        let series = numbering.series_of(row);
        if series == counts.len() {
            counts.push(0);
        }
        counts[series] += 1;
    }
    let mut order: Vec<u32> = (0..counts.len() as u32).collect();
    order.sort_unstable_by_key(|series| numbering.keys[*series as usize]);

    // For each series, where its next row belongs.
    let mut next = counts;
    let mut all = Vec::with_capacity(order.len());
    let mut end = 0;
    for number in order.iter().map(|number| *number as usize) {
        let start = end;
        end += std::mem::replace(&mut next[number], start);
        all.push(Series { key: numbering.keys[number], rows: start..end });
    }
    // Every series has its number by now.
    numbering.keys = Vec::new();
    if rows.len() <= MOST_COPIED_ROWS {
        let mut sources = vec![0; rows.len()];
        for (source, row) in (0_u32..).zip(rows.iter()) {
            let target = &mut next[numbering.series_of(row)];
            sources[*target as usize] = source;
            *target += 1;
        }
        // These make room for the copy.
        drop((numbering, next, order));
        *rows = sources.iter().map(|source| rows[*source as usize]).collect();
        return all;
    }
    // Each swap puts one row where it belongs. Whole sweeps let the memory fetch many at once.
    let mut unfinished: Vec<u32> = (0..all.len() as u32).collect();
    while !unfinished.is_empty() {
        unfinished.retain(|index| {
            let (number, end) = (order[*index as usize] as usize, all[*index as usize].rows.end);
            for at in next[number]..end {
                let target = &mut next[numbering.series_of(&rows[at as usize])];
                rows.swap(at as usize, *target as usize);
                *target += 1;
            }
            next[number] < end
        });
    }
    all
}
