//! Tells the parts of one run, such as a file for each binary, from one benchmark's files of many nights.

use std::collections::{HashMap, HashSet};
use std::hash::Hash;

use indexmap::IndexMap;

use crate::model::HarnessFile;

/// A number after one of these counts runs.
const RUN_WORDS: [&str; 8] = ["run", "night", "rep", "round", "trial", "iter", "build", "day"];

/// A file, and what identifies each of its tests.
pub(crate) struct Part<'a, T> {
    pub(crate) file: &'a HarnessFile,
    pub(crate) tests: HashSet<T>,
    /// It is on the base side alone.
    pub(crate) is_base: bool,
}

/// A label for each file. Files with one label are successive runs of one benchmark.
pub(crate) fn labels<'a, T: Hash + Eq>(parts: &[Part<'a, T>]) -> Vec<&'a str> {
    let mut series = IndexMap::<&str, Vec<&Part<T>>>::new();
    for part in parts.iter().filter(|part| !part.tests.is_empty()) {
        series.entry(&part.file.series).or_default().push(part);
    }
    series.retain(|name, files| have_other_tests(files) || are_on_both_sides(name, files));
    let label = |file: &'a HarnessFile| {
        if series.contains_key(&*file.series) { &*file.exact } else { &file.series }
    };
    parts.iter().map(|part| label(part.file)).collect()
}

/// As `shard1.json` and `shard2.json` have.
fn have_other_tests<T: Hash + Eq>(files: &[&Part<T>]) -> bool {
    let differ = |pair: &&[&Part<T>]| {
        2 * pair[0].tests.intersection(&pair[1].tests).count()
            <= pair[0].tests.len().min(pair[1].tests.len())
    };
    2 * files.windows(2).filter(differ).count() >= files.len()
}

/// As `fp8.json` and `fp16.json` are, which then pair by their names.
fn are_on_both_sides<T>(series: &str, files: &[&Part<T>]) -> bool {
    let names = |is_base| {
        files.iter().filter(move |part| part.is_base == is_base).map(|part| &part.file.exact)
    };
    let (base, new) = (HashSet::<_>::from_iter(names(true)), HashSet::from_iter(names(false)));
    let counts_runs =
        series.is_empty() || RUN_WORDS.iter().any(|word| series.to_lowercase().contains(word));
    !counts_runs && !new.is_empty() && new.is_subset(&base)
}

/// The tests that come under several labels, with those labels.
pub(crate) fn clashes<'p, 'l, T: Hash + Eq + 'p>(
    files: impl Iterator<Item = (&'p HashSet<T>, &'l str)>,
) -> HashMap<&'p T, Vec<&'l str>> {
    let mut labels = HashMap::<_, Vec<&str>>::new();
    for (tests, label) in files {
        for test in tests {
            let known = labels.entry(test).or_default();
            known.extend((!known.contains(&label)).then_some(label));
        }
    }
    labels.retain(|_, labels| labels.len() > 1);
    labels
}

/// The name of a test that must be told from another of the same name.
pub(crate) fn labelled(name: &str, label: &str) -> String {
    if label.is_empty() { name.to_owned() } else { format!("{name} ({label})") }
}
