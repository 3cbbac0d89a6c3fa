//! How the rows of a run that is being added differ from those that the store has of it.

use foldhash::HashMap;

use crate::dataset::same_rows::{KnownRows, Partners, WholeRow, is_rounding_of, whole_rows};
use crate::dataset::{Context, Labels, Measure, Row, Subject, Table};

/// Where added rows came from.
#[derive(Clone, Copy)]
pub(crate) struct Origin {
    /// The number of the path that the user gave.
    pub(crate) path: usize,
    pub(crate) is_table: bool,
}

#[derive(Default)]
pub(super) struct Difference {
    /// The rows that the store lacks.
    pub(super) new: Table,
    /// Whether the store has any of the run's rows.
    pub(super) is_known: bool,
    /// Stored rows by their index among the known ones, each with what it should be.
    pub(super) corrections: Vec<(u32, Correction)>,
}

#[derive(Default)]
pub(super) struct Correction {
    pub(super) context: Option<Context>,
    pub(super) value: Option<Value>,
}

pub(super) struct Value {
    pub(super) number: f64,
    pub(super) state: String,
    pub(super) measure: Measure,
}

/// `given` are the labels that the user gave, which the run's contexts have already.
pub(super) fn between(
    known: &mut KnownRows,
    run: &Table,
    given: &Labels,
    origin: Origin,
) -> Difference {
    let mut rows = whole_rows(run.rows.iter().map(|row| (run, row)));
    let mut partners = known.find_repeats(&rows);
    known.find_relabelled(&rows, &mut partners);
    let homes = homes(known, run, &rows, &partners);
    for (row, own) in rows.iter_mut().zip(&run.rows) {
        row.context = &homes[own.context as usize];
    }
    known.find_corrections(&rows, &mut partners);

    let mut difference = Difference::default();
    let mut corrected_contexts = HashMap::default();
    for ((row, own), partner) in rows.iter().zip(&run.rows).zip(partners) {
        let Some(index) = partner else {
            let context = difference.new.add_context(row.context.clone());
            let subject = difference.new.subjects.add(&row.subject);
            difference.new.rows.push(Row { context, subject, value: row.value });
            continue;
        };
        difference.is_known = true;
        let stored = &known.rows[index as usize];
        let context = corrected_contexts
            .entry((std::ptr::from_ref(stored.context), own.context))
            .or_insert_with(|| corrected_context(stored.context, run.context(own), given, origin));
        let correction =
            Correction { context: context.clone(), value: corrected_value(stored, row, origin) };
        if correction.context.is_some() || correction.value.is_some() {
            difference.corrections.push((index, correction));
        }
    }
    difference
}

/// The run's contexts as its further rows must have them, to be of one run with those that are stored.
fn homes(known: &KnownRows, run: &Table, rows: &[WholeRow], partners: &Partners) -> Vec<Context> {
    let part_of = |context: &'_ Context| {
        (context.time, context.machine.clone(), context.environment.clone(), context.shard.clone())
    };
    // For each context: how many rows it has, how many of those are stored, and under what.
    let mut counts = vec![(0, 0, None); run.contexts.len()];
    for ((row, own), partner) in rows.iter().zip(&run.rows).zip(partners) {
        let (all, found, home) = &mut counts[own.context as usize];
        *all += 1;
        let stored = partner.map(|index| known.rows[index as usize].context);
        if let Some(stored) = stored.filter(|stored| row.context.has_shortened_time_of(stored)) {
            *found += 1;
            *home = Some(stored);
        }
    }
    let mut stored_parts = HashMap::default();
    for (context, (all, found, home)) in run.contexts.iter().zip(counts) {
        // Where the times differ, a few equal values may be chance.
        let is_same_run = |home: &&Context| {
            home.identifying_time() == context.identifying_time() || 2 * found >= all
        };
        stored_parts.extend(home.filter(is_same_run).map(|home| (part_of(context), home)));
    }
    let at_home = |context: &Context| {
        let Some(home) = stored_parts.get(&part_of(context)) else { return context.clone() };
        Context {
            time: home.time,
            machine: home.machine.clone(),
            environment: home.environment.clone(),
            branch: home.branch.clone(),
            commit: home.commit.clone(),
            commit_time: home.commit_time,
            commit_depth: home.commit_depth,
            batch: home.batch.clone(),
            shard: home.shard.clone(),
            ..context.clone()
        }
    };
    run.contexts.iter().map(at_home).collect()
}

/// What the user says counts first, then what is stored, and then what the run's files say.
///
/// A table's branch is the user's word too. Its other cells are not, since a spreadsheet takes a
/// commit such as `12e4567` for a number.
fn corrected_context(
    stored: &Context,
    added: &Context,
    given: &Labels,
    origin: Origin,
) -> Option<Context> {
    let of_table =
        Labels { branch: added.branch.clone().filter(|_| origin.is_table), ..Labels::NONE };
    let labels = given.clone().or(of_table).or(Labels::of(stored)).or(Labels::of(added));
    let mut corrected = stored.clone();
    labels.apply_to(&mut corrected);
    if corrected.commit != stored.commit {
        corrected.commit_time = corrected.commit_time.or(added.commit_time);
        corrected.commit_depth = corrected.commit_depth.or(added.commit_depth);
    }
    // A table need not have the column, and a run's own files may have been restored.
    if !origin.is_table {
        corrected.incomplete = added.incomplete;
    }
    (corrected != *stored).then_some(corrected)
}

/// A value with fewer digits corrects nothing, unless it was worked out anew.
fn corrected_value(stored: &WholeRow, added: &WholeRow, origin: Origin) -> Option<Value> {
    let Subject { ending, measure, .. } = added.subject;
    let (old, new) = stored.subject.measure.zip(measure)?;
    let mut measure = old.clone();
    if new.is_derived {
        (measure.unit, measure.better) = (new.unit.clone(), new.better);
    } else if origin.is_table {
        (measure.unit, measure.better) =
            (new.unit.clone().or(measure.unit), new.better.or(measure.better));
    }
    let is_equal = added.value.to_bits() == stored.value.to_bits()
        || (added.value.is_nan() && stored.value.is_nan());
    let stays = is_equal || (!new.is_derived && is_rounding_of(added.value, stored.value));
    if stays && ending.state == stored.subject.ending.state && measure == *old {
        return None;
    }
    if !stays {
        measure.unit = new.unit.clone().or(measure.unit);
    }
    Some(Value {
        number: if stays { stored.value } else { added.value },
        state: ending.state.clone(),
        measure,
    })
}
