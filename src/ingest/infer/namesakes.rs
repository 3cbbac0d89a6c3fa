//! Tells apart the different tests that have one name, by their variants or by their shards.

use std::collections::BTreeSet;
use std::hash::Hash;

use foldhash::{HashMap, HashSet};

use super::Inference;
use crate::dataset::{Context, Round, Row, Subjects, Table, Text, labelled};

/// Whether two or more of the items come again after another has come. One that changed and came
/// back, such as a flag that was tried for a while, does not count.
pub(super) fn take_turns<T: Hash + Eq + Copy>(items: impl Iterator<Item = T>) -> bool {
    let (mut seen, mut returned) = (HashSet::default(), HashSet::default());
    let mut last = None;
    for item in items {
        if last.replace(item) != Some(item) && !seen.insert(item) {
            returned.insert(item);
        }
    }
    returned.len() > 1
}

fn sorted_names(names: &HashSet<Text>, subjects: &Subjects) -> Option<Vec<String>> {
    let names: BTreeSet<&str> = names.iter().map(|name| subjects.text(*name)).collect();
    (!names.is_empty()).then(|| names.into_iter().map(str::to_owned).collect())
}

/// The names that come with several variants in the rows of one run. Each row has its round, since
/// the two sides of a paired run differ in their commit, which is a parameter.
pub(crate) fn with_several_variants<'r>(
    rows: impl Iterator<Item = (&'r Row, Option<Round>)>,
    subjects: &Subjects,
) -> HashSet<Text> {
    let (mut variants, mut names) = (HashMap::default(), HashSet::default());
    for (row, round) in rows {
        let parts = subjects.parts(row.subject);
        if let Some(variant) = parts.variant
            && *variants.entry((parts.name, round)).or_insert(variant) != variant
        {
            names.insert(parts.name);
        }
    }
    names
}

/// Says which names were labelled by their variants.
pub(crate) fn variants_note(names: &HashSet<Text>, subjects: &Subjects) -> Option<Inference> {
    sorted_names(names, subjects).map(|names| Inference::NamesFromVariants { names })
}

/// Labels the tests whose variants take turns from run to run, or that another run has labelled.
pub(crate) fn by_variant(table: &mut Table) -> Option<Inference> {
    let subjects = &table.subjects;
    let mut variants = HashMap::<Text, HashSet<Text>>::default();
    let mut names = HashSet::default();
    for number in 0..subjects.len() as u32 {
        let parts = subjects.parts(number);
        let Some(variant) = parts.variant else { continue };
        variants.entry(parts.name).or_default().insert(variant);
        if subjects.has_text(&labelled(subjects.text(parts.name), subjects.text(variant))) {
            names.insert(parts.name);
        }
    }
    variants.retain(|name, own| own.len() > 1 && !names.contains(name));
    if !variants.is_empty() {
        let mut turns = HashMap::<_, Vec<(i64, Text)>>::default();
        for row in &table.rows {
            let (parts, context) = (subjects.parts(row.subject), table.context(row));
            if let Some(variant) = parts.variant.filter(|_| variants.contains_key(&parts.name)) {
                let test = (parts.name, parts.rank, &context.machine, &context.environment);
                turns.entry(test).or_default().push((context.time, variant));
            }
        }
        for ((name, ..), mut own) in turns {
            own.sort_unstable();
            if take_turns(own.into_iter().map(|(_, variant)| variant)) {
                names.insert(name);
            }
        }
    }
    let note = variants_note(&names, subjects)?;
    let mut known = HashMap::default();
    table.edit_rows(|subjects, row| {
        if names.contains(&subjects.parts(row.subject).name) {
            row.subject = *known
                .entry(row.subject)
                .or_insert_with(|| subjects.labelled_by_variant(row.subject));
        }
    });
    Some(note)
}

/// Labels the tests that several shards of one batch run on one machine, such as the jobs of a
/// matrix. The jobs that `side_of` tells apart are there to be compared with each other.
pub(crate) fn by_shard(table: &mut Table, side_of: impl Fn(&Context) -> bool) -> Option<Inference> {
    let (mut batches, mut shards) = (indexmap::IndexSet::new(), indexmap::IndexSet::new());
    let mut jobs = Vec::new();
    for context in &table.contexts {
        let batch = (
            side_of(context),
            &context.batch,
            &context.commit,
            &context.machine,
            &context.environment,
        );
        let shard = context.shard.as_ref().map(|shard| shards.insert_full(shard.clone()).0);
        jobs.push(
            shard.map(|shard| {
                (context.batch.is_some().then(|| batches.insert_full(batch).0), shard)
            }),
        );
    }
    if shards.len() < 2 {
        return None;
    }
    // Most tests stay with one shard, and need no look at their batches.
    let mut first_shards = HashMap::default();
    let mut last = None;
    let mut moving = HashSet::default();
    for row in &table.rows {
        let Some((_, shard)) = jobs[row.context as usize] else { continue };
        let name = table.subjects.parts(row.subject).name;
        if last.replace((name, shard)) != Some((name, shard))
            && *first_shards.entry(name).or_insert(shard) != shard
        {
            moving.insert(name);
        }
    }
    let (mut owners, mut names) = (HashMap::default(), HashSet::default());
    for row in table.rows.iter().filter(|_| !moving.is_empty()) {
        let Some((Some(batch), shard)) = jobs[row.context as usize] else { continue };
        let parts = table.subjects.parts(row.subject);
        if moving.contains(&parts.name)
            && table.subjects.ending(row.subject).has_run()
            && *owners.entry((batch, parts.name, parts.rank)).or_insert(shard) != shard
        {
            names.insert(parts.name);
        }
    }
    let note = Inference::NamesFromShards { names: sorted_names(&names, &table.subjects)? };
    let mut known = HashMap::default();
    table.edit_rows(|subjects, row| {
        if let Some((_, shard)) = jobs[row.context as usize]
            && names.contains(&subjects.parts(row.subject).name)
        {
            let label = || subjects.labelled(row.subject, &shards[shard]);
            row.subject = *known.entry((row.subject, shard)).or_insert_with(label);
        }
    });
    Some(note)
}

#[cfg(test)]
mod tests {
    use super::take_turns;

    #[test]
    fn only_things_that_both_come_again_take_turns() {
        for (items, expected) in
            [("abab", true), ("aabbab", true), ("abcbc", true), ("abba", false), ("abc", false)]
        {
            assert_eq!(take_turns(items.chars()), expected, "{items}");
        }
    }
}
