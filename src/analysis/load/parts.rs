//! Tells the parts of one run, such as a file for each binary, from one benchmark's files of many nights.

use std::collections::{HashMap, HashSet};
use std::hash::Hash;
use std::sync::LazyLock;

use regex::{Captures, Regex};

use crate::model::HarnessFile;

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the pattern is fixed")
}

/// A date, a commit id or any other number.
pub(crate) static NUMBER: LazyLock<Regex> =
    LazyLock::new(|| pattern("[0-9]{4}-[0-9]{2}-[0-9]{2}|[0-9a-f]{7,}|[0-9]+"));

/// A file, and what identifies each of its tests.
pub(crate) struct Part<'a, T> {
    pub(crate) file: &'a HarnessFile,
    pub(crate) tests: HashSet<T>,
    /// Equal for a file and its copy.
    pub(crate) digest: u64,
    /// It is on the base side alone.
    pub(crate) is_base: bool,
}

fn trimmed(text: &str) -> String {
    let parts = text.split('/').map(|part| part.trim_matches(|mark: char| !mark.is_alphanumeric()));
    Vec::from_iter(parts.filter(|part| !part.is_empty())).join("/")
}

/// Leaves out what surely changes from night to night: dates, commit ids, job ids and counters of runs.
pub(crate) fn without_stamps(text: &str) -> String {
    static STAMP: LazyLock<Regex> = LazyLock::new(|| {
        pattern(concat!(
            "20[0-9]{2}(-[0-9]{2}-[0-9]{2}|[01][0-9][0-3][0-9])([-_T ]?[0-9]{2}([-_:]?[0-9]{2}){1,2})?",
            "|(?i:run|night(ly)?|rep|round|trial|iter|build|day)[-_ ]?[0-9]+",
            "|(?<id>[0-9a-f]{7,})",
        ))
    });
    let is_size = |id: &&str| id.len() < 9 && id.bytes().all(|byte| byte.is_ascii_digit());
    trimmed(&STAMP.replace_all(text, |found: &Captures| {
        found.name("id").map(|id| id.as_str()).filter(is_size).unwrap_or_default().to_owned()
    }))
}

/// What a file may be called: with all other numbers, without those of its folder, and without any.
fn names(file: &HarnessFile, program: Option<&str>) -> [String; 3] {
    let [folder, stem] = [&file.folder, &file.stem].map(|text| without_stamps(text));
    let [bare_folder, bare_stem] = [&folder, &stem].map(|it| trimmed(&NUMBER.replace_all(it, "")));
    [(&folder, &stem), (&bare_folder, &stem), (&bare_folder, &bare_stem)].map(|(folder, stem)| {
        let program = program.filter(|program| !stem.contains(program)).unwrap_or_default();
        let parts = [folder.as_str(), stem, program];
        Vec::from_iter(parts.into_iter().filter(|part| !part.is_empty())).join("/")
    })
}

/// A label for each file. Files with one label are successive runs of one benchmark.
pub(crate) fn labels<T: Hash + Eq>(parts: &[Part<T>]) -> Vec<String> {
    // An empty file does not name its program, but the same file of another night does.
    let (place, mut programs) = (|file| names(file, None), HashMap::new());
    for file in parts.iter().map(|part| part.file).filter(|file| !file.is_blank) {
        programs.extend(place(file).map(|name| (name, file.program.as_deref())));
    }
    let program = |file| place(file).iter().find_map(|name| programs.get(name).copied()).flatten();
    let all = Vec::from_iter(parts.iter().map(|Part { file, .. }| {
        names(file, if file.is_blank { program(file) } else { file.program.as_deref() })
    }));
    let mut series = HashMap::<&str, Vec<_>>::new();
    for (part, names) in parts.iter().zip(&all).filter(|(part, _)| !part.tests.is_empty()) {
        series.entry(&names[2]).or_default().push((part, names));
    }
    let levels = HashMap::<_, _>::from_iter(series.iter().map(|(name, files)| {
        let recurs = |level: &usize| name_recurs(files.iter().map(|it| (it.0, &*it.1[*level])));
        let have_other_tests = || have_other_tests(&Vec::from_iter(files.iter().map(|it| it.0)));
        (*name, (0..2).find(recurs).unwrap_or_else(|| if have_other_tests() { 1 } else { 2 }))
    }));
    all.iter().map(|names| names[*levels.get(&*names[2]).unwrap_or(&2)].clone()).collect()
}

/// As `shard1.json` and `shard2.json` have.
fn have_other_tests<T: Hash + Eq>(files: &[&Part<T>]) -> bool {
    let differ = |pair: &&[&Part<T>]| {
        2 * pair[0].tests.intersection(&pair[1].tests).count()
            <= pair[0].tests.len().min(pair[1].tests.len())
    };
    2 * files.windows(2).filter(differ).count() >= files.len()
}

/// A number that counts runs does not come again, as that of `fp8.json` does on another side or night.
fn name_recurs<'a, T: 'a>(files: impl Iterator<Item = (&'a Part<'a, T>, &'a str)>) -> bool {
    let (mut first, mut sides) = (HashMap::new(), [HashSet::new(), HashSet::new()]);
    for (part, name) in files {
        let own = (&part.file.path, part.digest);
        if NUMBER.is_match(name) && *first.entry(name).or_insert(own) != own {
            return true;
        }
        sides[usize::from(part.is_base)].insert(name);
    }
    // Counts of instructions may be just the same on both sides.
    let [new, base] = sides;
    new.iter().any(|name| name.contains(char::is_alphabetic)) && new.is_subset(&base)
}

/// The tests that come under several labels, with those labels.
pub(crate) fn clashes<'p, 'l, T: Hash + Eq + 'p>(
    files: impl Iterator<Item = (&'p HashSet<T>, &'l str)>,
) -> HashMap<&'p T, HashSet<&'l str>> {
    let mut labels = HashMap::<_, HashSet<&str>>::new();
    for (tests, label) in files {
        tests.iter().for_each(|test| _ = labels.entry(test).or_default().insert(label));
    }
    labels.retain(|_, labels| labels.len() > 1);
    labels
}

/// The name of a test that must be told from another of the same name.
pub(crate) fn labelled(name: &str, label: &str) -> String {
    if label.is_empty() { name.to_owned() } else { format!("{name} ({label})") }
}

/// Labels the tests that several files of one run have, as `compare` does, and returns their names.
#[cfg(feature = "cli")]
pub(crate) fn label_namesakes(
    files: &mut [(HarnessFile, Vec<&mut crate::model::PerfResult>)],
) -> Vec<String> {
    let parts = Vec::from_iter(files.iter().map(|(file, results)| {
        let tests = results.iter().map(|it| (it.perf_case_name.clone(), it.framework.clone()));
        Part { file, tests: tests.collect(), digest: 0, is_base: false }
    }));
    let labels = labels(&parts);
    let shared =
        clashes(parts.iter().map(|part| &part.tests).zip(labels.iter().map(String::as_str)));
    let shared =
        std::collections::BTreeSet::from_iter(shared.into_keys().map(|(name, _)| name.clone()));
    for ((_, results), label) in files.iter_mut().zip(&labels) {
        for result in results.iter_mut().filter(|result| shared.contains(&result.perf_case_name)) {
            result.perf_case_name = labelled(&result.perf_case_name, label);
        }
    }
    shared.into_iter().collect()
}
