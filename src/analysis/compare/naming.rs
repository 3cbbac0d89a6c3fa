//! Gives different things that share a name each a name of its own, alike on both sides.

use std::collections::HashSet;

use foldhash::HashMap;

use super::catalog::{Attempt, Catalog, Name};
use super::selection::{Loaded, identity};
use crate::analysis::load::parts::{Part, clashes, labelled, labels};
use crate::support::{counted, some_of};

impl Attempt {
    fn label(&mut self, label: &str, catalog: &mut Catalog) {
        let mut rename = |name: Name| catalog.intern(&labelled(catalog.text(name), label));
        (self.name, self.listed_as) = (rename(self.name), self.listed_as.map(rename));
    }
}

fn note(names: &HashSet<Name>, catalog: &Catalog, how: &str) -> Option<String> {
    let mut names = Vec::from_iter(names.iter().map(|name| catalog.text(*name)));
    names.sort_unstable();
    let (count, some) = (counted(names.len() as u64, "name"), some_of(&names, 3));
    (!names.is_empty())
        .then(|| format!("Different tests share {count} ({some}), and are told apart by {how}."))
}

/// Labels the tests that several files of other harnesses have, such as one for each binary.
///
/// With `is_one_run`, such files in one new path are parts of a run whatever the base holds.
pub(super) fn by_file<D>(
    runs: &mut [Loaded<D>],
    catalog: &mut Catalog,
    is_one_run: bool,
) -> Option<String> {
    let files =
        Vec::from_iter(runs.iter().filter_map(|loaded| Some((loaded, loaded.run.file.as_ref()?))));
    let parts = Vec::from_iter(files.iter().map(|(loaded, file)| {
        let tests =
            loaded.attempts().map(|attempt| (attempt.name, identity(attempt, catalog))).collect();
        Part { file, tests, digest: loaded.digest(catalog), is_base: !loaded.on_new_path }
    }));
    let labels = labels(&parts);
    let among = |wanted: &dyn Fn(&Loaded<D>) -> bool| {
        let chosen = (0..parts.len()).filter(|index| wanted(files[*index].0));
        clashes(chosen.map(|index| (&parts[index].tests, &*labels[index])))
    };
    let new = (0..parts.len()).filter(|index| files[*index].0.on_new_path);
    let (new_labels, new_paths): (HashSet<_>, HashSet<_>) =
        new.map(|index| (&*labels[index], files[index].0.path)).unzip();
    // Base files that share tests are its nights, unless the new side has one of the same name.
    let mut shared = among(&|loaded| !loaded.on_new_path);
    shared.retain(|_, labels| labels.iter().any(|label| new_labels.contains(label)));
    // A directory that is both sides needs several runs, such as `before.json` and `after.json`.
    let are_nights = runs.iter().all(|loaded| loaded.on_base_path && loaded.on_new_path)
        && new_labels.len() == parts.len()
        && parts.iter().all(|part| part.tests == parts[0].tests);
    for path in new_paths.into_iter().filter(|_| is_one_run && !are_nights) {
        shared.extend(among(&|loaded| loaded.path == path));
    }
    let names = HashSet::from_iter(shared.keys().map(|(name, _)| *name));

    for (loaded, label) in runs.iter_mut().filter(|loaded| loaded.run.file.is_some()).zip(labels) {
        for attempt in loaded.attempts_mut() {
            // `import` has labelled the tests of a directory in the same way.
            let is_imported = || {
                catalog
                    .name(&labelled(catalog.text(attempt.name), &label))
                    .is_some_and(|name| name != attempt.name)
            };
            if names.contains(&attempt.name) || is_imported() {
                attempt.label(&label, catalog);
            }
        }
        loaded.label = label;
    }
    note(&names, catalog, "their files. If those are successive runs, give --new-runs")
}

/// Labels the tests that several run directories have, if those come again on another side or night.
pub(super) fn by_folder<D>(runs: &mut [Loaded<D>], catalog: &mut Catalog) -> Option<String> {
    let (mut first, mut recurring) = (HashMap::default(), HashSet::new());
    for loaded in runs.iter().filter(|loaded| loaded.run.file.is_none()) {
        let own = (loaded.on_new_path, &loaded.run.folder);
        if *first.entry(&loaded.label).or_insert(own) != own && !loaded.label.is_empty() {
            recurring.insert(loaded.label.clone());
        }
    }
    let is_part = |loaded: &Loaded<D>| {
        recurring.len() > 1 && loaded.run.file.is_none() && recurring.contains(&loaded.label)
    };
    let (mut labels, mut names) = (HashMap::default(), HashSet::new());
    for loaded in runs.iter().filter(|loaded| is_part(loaded)) {
        for attempt in loaded.attempts() {
            let first = *labels.entry(identity(attempt, catalog)).or_insert(&loaded.label);
            names.extend((*first != loaded.label).then_some(attempt.name));
        }
    }
    for loaded in runs.iter_mut().filter(|loaded| is_part(loaded)) {
        let label = loaded.label.clone();
        let shared = loaded.attempts_mut().filter(|attempt| names.contains(&attempt.name));
        shared.for_each(|attempt| attempt.label(&label, catalog));
    }
    note(&names, catalog, "their folders")
}

/// Labels the tests that one run has with several values of `network_name`, `flags` or `parameters`, or that
/// successive commands have with values that take turns. A value that changed once is the same test.
pub(super) fn by_variant<D>(runs: &mut [Loaded<D>], catalog: &mut Catalog) -> Option<String> {
    let (mut names, mut latest, mut first_sides, mut returned) =
        (HashSet::new(), HashMap::default(), HashMap::default(), HashMap::default());
    for (index, loaded) in (0_u32..).zip(runs.iter()) {
        for attempt in loaded.attempts().filter(|attempt| attempt.variant.is_some()) {
            let (test, variant) = (identity(attempt, catalog), attempt.variant);
            let other = latest.insert(test, (variant, index)).filter(|last| last.0 != variant);
            let side = first_sides.get(&(test, variant)).copied();
            first_sides.entry((test, variant)).or_insert(loaded.on_new_path);
            let returns = side.is_some_and(|side| other.is_some() || side != loaded.on_new_path);
            if other.is_some_and(|(_, run)| run == index)
                || (returns && *returned.entry(test).or_insert(variant) != variant)
            {
                names.insert(attempt.name);
            }
        }
    }
    for attempt in runs
        .iter_mut()
        .flat_map(Loaded::attempts_mut)
        .filter(|attempt| names.contains(&attempt.name))
    {
        let label = attempt.variant.map(|variant| catalog.text(variant).to_owned());
        attempt.label(&label.unwrap_or_default(), catalog);
    }
    note(&names, catalog, "network_name, flags or parameters")
}
