//! The table: one row for each value. `export --to csv|parquet` writes it, and the history stores it.

use foldhash::fast::RandomState;
use indexmap::IndexSet;

use super::context::Context;
use super::subjects::{Subject, Subjects};

/// The memory that a row takes.
pub(crate) const ROW_BYTES: u64 = size_of::<Row>() as u64;
/// About the memory that a context or a subject takes beside its text.
pub(crate) const ENTRY_BYTES: u64 = 400;

#[derive(Debug, Clone, Copy)]
pub(crate) struct Row {
    pub(crate) context: u32,
    pub(crate) subject: u32,
    /// NaN if there is none.
    pub(crate) value: f64,
}

/// What a run's own files say of a row beyond its columns.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Detail {
    pub(crate) row: Row,
    pub(crate) kind: DetailKind,
}

#[derive(Debug, Clone, Copy)]
pub(crate) enum DetailKind {
    /// The number of its list of samples.
    Samples(u32),
    /// The mean of what the value stands for, or NaN if that is not known.
    Mean(f64),
    /// It is the first row of the whole test with this number.
    Test(u32),
}

/// What many rows share is stored once.
#[derive(Debug, Clone, Default)]
pub(crate) struct Table {
    pub(crate) contexts: IndexSet<Context, RandomState>,
    pub(crate) subjects: Subjects,
    pub(crate) rows: Vec<Row>,
    pub(crate) details: Vec<Detail>,
}

impl Table {
    pub(crate) fn add_context(&mut self, context: Context) -> u32 {
        self.contexts.insert_full(context).0 as u32
    }

    /// Adds a row of a file that may hold secrets.
    pub(crate) fn add(&mut self, context: u32, subject: &Subject, value: f64) {
        let subject = self.subjects.add_masked(subject);
        self.rows.push(Row { context, subject, value });
    }

    pub(crate) fn context(&self, row: &Row) -> &Context {
        &self.contexts[row.context as usize]
    }

    pub(crate) fn subject(&self, row: &Row) -> Subject<'_> {
        self.subjects.get(row.subject)
    }

    /// Adds these rows of another table.
    pub(crate) fn copy(&mut self, from: &Self, rows: &[Row]) {
        let mut contexts = foldhash::HashMap::default();
        let mut subjects = foldhash::HashMap::default();
        self.rows.reserve(rows.len());
        for row in rows {
            let context = *contexts
                .entry(row.context)
                .or_insert_with(|| self.add_context(from.context(row).clone()));
            let subject = *subjects
                .entry(row.subject)
                .or_insert_with(|| self.subjects.add(&from.subject(row)));
            self.rows.push(Row { context, subject, value: row.value });
        }
    }

    /// All rows in their order. Each table is freed as soon as it has been taken in.
    pub(crate) fn joined(tables: Vec<Self>) -> Self {
        let count: usize = tables.iter().map(|table| table.rows.len()).sum();
        let mut tables = tables.into_iter();
        let mut all = tables.next().unwrap_or_default();
        all.rows.reserve_exact(count - all.rows.len());
        for table in tables {
            let contexts: Vec<u32> =
                table.contexts.into_iter().map(|own| all.add_context(own)).collect();
            let subjects = all.subjects.absorb(table.subjects);
            let renumbered = |row: Row| Row {
                context: contexts[row.context as usize],
                subject: subjects[row.subject as usize],
                value: row.value,
            };
            all.rows.extend(table.rows.into_iter().map(renumbered));
            let details = table.details.into_iter();
            all.details
                .extend(details.map(|detail| Detail { row: renumbered(detail.row), ..detail }));
        }
        all
    }

    /// Changes each row, and the details with them.
    pub(crate) fn edit_rows(&mut self, mut edit: impl FnMut(&mut Subjects, &mut Row)) {
        let of_details = self.details.iter_mut().map(|detail| &mut detail.row);
        self.rows.iter_mut().chain(of_details).for_each(|row| edit(&mut self.subjects, row));
    }

    pub(crate) fn edit_contexts(&mut self, mut edit: impl FnMut(&mut Context)) {
        let mut numbers = Vec::with_capacity(self.contexts.len());
        let count = self.contexts.len();
        for mut context in std::mem::take(&mut self.contexts) {
            edit(&mut context);
            numbers.push(self.add_context(context));
        }
        // The numbers change only if two contexts have become equal.
        if self.contexts.len() < count {
            self.edit_rows(|_, row| row.context = numbers[row.context as usize]);
        }
    }

    /// Removes the rows with some indices, and the contexts that had only those.
    pub(crate) fn remove_rows(&mut self, is_removed: impl Fn(usize) -> bool) {
        let mut is_kept = vec![None; self.contexts.len()];
        let mut indices = 0..;
        self.rows.retain(|row| {
            let stays = !indices.next().is_some_and(&is_removed);
            *is_kept[row.context as usize].get_or_insert(false) |= stays;
            stays
        });
        let mut numbers = Vec::with_capacity(is_kept.len());
        for (context, is_kept) in std::mem::take(&mut self.contexts).into_iter().zip(&is_kept) {
            numbers.push((*is_kept != Some(false)).then(|| self.add_context(context)));
        }
        let renumber = |row: &mut Row| {
            numbers[row.context as usize].map(|number| row.context = number).is_some()
        };
        self.rows.retain_mut(renumber);
        self.details.retain_mut(|detail| renumber(&mut detail.row));
    }

    /// Sorts by test and then by time. That compresses best, and equal rows give equal files.
    pub(crate) fn sort(&mut self) {
        let subjects = ranks(self.subjects.iter().map(|subject| {
            let unit = subject.measure.map(|measure| &measure.unit);
            (
                subject.name,
                subject.rank,
                subject.metric(),
                &subject.ending.state,
                unit,
                subject.parameters,
            )
        }));
        let contexts =
            ranks(self.contexts.iter().map(|context| (&context.machine, context.time, context)));
        self.rows
            .sort_by_key(|row| (subjects[row.subject as usize], contexts[row.context as usize]));
    }

    /// Sorts by run, and keeps the order within each.
    pub(crate) fn sort_by_time(&mut self) {
        let contexts = ranks(self.contexts.iter().map(|context| (context.time, context)));
        self.rows.sort_by_key(|row| contexts[row.context as usize]);
    }
}

/// Where each item would stand if they were sorted.
pub(crate) fn ranks<K: Ord>(keys: impl Iterator<Item = K>) -> Vec<u32> {
    let mut order: Vec<(K, u32)> = keys.zip(0..).collect();
    order.sort_unstable();
    let mut ranks = vec![0; order.len()];
    for (rank, (_, index)) in (0..).zip(order) {
        ranks[index as usize] = rank;
    }
    ranks
}
