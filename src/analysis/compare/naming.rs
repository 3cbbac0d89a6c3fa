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
        Part { file, tests, is_base: !loaded.on_new_path }
    }));
    let labels = labels(&parts);
    let among = |wanted: &dyn Fn(&Loaded<D>) -> bool| {
        let chosen = (0..parts.len()).filter(|index| wanted(files[*index].0));
        clashes(chosen.map(|index| (&parts[index].tests, labels[index])))
    };
    let new = (0..parts.len()).filter(|index| files[*index].0.on_new_path);
    let (new_labels, new_paths): (HashSet<_>, HashSet<_>) =
        new.map(|index| (labels[index], files[index].0.path)).unzip();
    // Base files that share tests are its nights, unless the new side has one of the same name.
    let mut shared = among(&|loaded| !loaded.on_new_path);
    shared.retain(|_, labels| labels.iter().any(|label| new_labels.contains(label)));
    for path in new_paths.into_iter().filter(|_| is_one_run) {
        shared.extend(among(&|loaded| loaded.path == path));
    }
    let names = HashSet::from_iter(shared.keys().map(|(name, _)| *name));
    let labels = Vec::from_iter(labels.into_iter().map(str::to_owned));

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

/// Labels the tests that one run has with several values of `network_name` or `flags`.
pub(super) fn by_variant<D>(runs: &mut [Loaded<D>], catalog: &mut Catalog) -> Option<String> {
    let mut names = HashSet::new();
    for loaded in runs.iter() {
        let mut variants = HashMap::default();
        for attempt in loaded.attempts().filter(|attempt| attempt.variant.is_some()) {
            let first = *variants.entry(identity(attempt, catalog)).or_insert(attempt.variant);
            names.extend((first != attempt.variant).then_some(attempt.name));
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
    note(&names, catalog, "network_name or flags")
}
