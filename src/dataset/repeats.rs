//! Takes a row once that several files or paths have.

use std::ops::Range;

use foldhash::{HashMap, HashSet};

use super::context::Context;
use super::same_rows::{KnownRows, whole_rows};
use super::table::{Row, Table};
use crate::support::DAY;

/// Some rows of a table.
pub(crate) struct Part {
    /// The parts with one origin do not repeat each other. They come together.
    pub(crate) origin: usize,
    pub(crate) table: usize,
    pub(crate) rows: Range<usize>,
}

/// A row by the index of its part, and its index in the table.
type RowIndex = (u32, u32);

/// Removes the rows that an earlier origin of the same group has, and counts them.
pub(crate) fn remove(tables: &mut [Table], groups: &[Vec<Part>]) -> usize {
    let mut repeats = vec![HashSet::default(); tables.len()];
    for parts in groups {
        // The shards of one run share it too, so one run's rows are held at a time.
        for rows in rows_of_shared_runs(tables, parts) {
            for (part, row) in repeats_among(tables, parts, rows) {
                repeats[parts[part as usize].table].insert(row);
            }
        }
    }
    for (table, repeats) in
        tables.iter_mut().zip(&repeats).filter(|(_, repeats)| !repeats.is_empty())
    {
        table.remove_rows(|index| repeats.contains(&(index as u32)));
    }
    repeats.iter().map(HashSet::len).sum()
}

/// For each run id that several origins have on one machine and at about one time, those rows.
/// There are usually none.
fn rows_of_shared_runs(tables: &[Table], parts: &[Part]) -> Vec<Vec<RowIndex>> {
    if parts.iter().all(|part| part.origin == parts[0].origin) {
        return Vec::new();
    }
    let day = |context: &Context| context.identifying_time().div_euclid(DAY);
    // Two origins are enough to tell.
    let mut origins = HashMap::<_, [usize; 2]>::default();
    let mut last_parts: Vec<Vec<usize>> =
        tables.iter().map(|table| vec![usize::MAX; table.contexts.len()]).collect();
    for (index, part) in parts.iter().enumerate() {
        let table = &tables[part.table];
        for row in &table.rows[part.rows.clone()] {
            if std::mem::replace(&mut last_parts[part.table][row.context as usize], index) != index
            {
                let context = table.context(row);
                origins
                    .entry((&context.run_id, day(context), &context.machine))
                    .or_insert([part.origin; 2])[1] = part.origin;
            }
        }
    }
    let is_shared = |context: &Context| {
        let near = [-1, 0, 1]
            .map(|offset| origins.get(&(&context.run_id, day(context) + offset, &context.machine)));
        let mut all = near.into_iter().flatten().flatten();
        all.next().is_some_and(|first| all.any(|other| other != first))
    };
    let shared: Vec<Vec<bool>> =
        tables.iter().map(|table| table.contexts.iter().map(is_shared).collect()).collect();
    let has_shared: Vec<bool> = shared.iter().map(|contexts| contexts.contains(&true)).collect();

    let mut by_run = HashMap::<&str, Vec<RowIndex>>::default();
    for (number, part) in (0..).zip(parts).filter(|(_, part)| has_shared[part.table]) {
        let table = &tables[part.table];
        for index in part
            .rows
            .clone()
            .filter(|index| shared[part.table][table.rows[*index].context as usize])
        {
            by_run
                .entry(&table.context(&table.rows[index]).run_id)
                .or_default()
                .push((number, index as u32));
        }
    }
    by_run.into_values().collect()
}

fn repeats_among(tables: &[Table], parts: &[Part], mut rows: Vec<RowIndex>) -> Vec<RowIndex> {
    let origin = |(part, _): &RowIndex| parts[*part as usize].origin;
    let resolve = |(part, index): &RowIndex| -> (&Table, &Row) {
        let table = &tables[parts[*part as usize].table];
        (table, &table.rows[*index as usize])
    };
    // Shards have different tests, and need no closer look.
    let name = |row: &RowIndex| {
        let (table, row) = resolve(row);
        table.subjects.text(table.subjects.parts(row.subject).name)
    };
    let mut only_origins = HashMap::<&str, Option<usize>>::default();
    for row in &rows {
        only_origins
            .entry(name(row))
            .or_insert(Some(origin(row)))
            .take_if(|only| *only != origin(row));
    }
    rows.retain(|row| only_origins[name(row)].is_none());

    let mut known = KnownRows::default();
    let mut repeats = Vec::new();
    for own in rows.chunk_by(|left, right| origin(left) == origin(right)) {
        let whole = whole_rows(own.iter().map(resolve));
        let partners = known.find_repeats(&whole);
        for ((index, row), partner) in own.iter().zip(whole).zip(partners) {
            match partner {
                Some(partner) => {
                    known.release(partner);
                    repeats.push(*index);
                }
                None => known.add(row),
            }
        }
    }
    repeats
}
