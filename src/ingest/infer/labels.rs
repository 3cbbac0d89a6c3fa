//! The label of a file or folder: what its path has in common with that of the same thing on other nights.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::hash::Hash;
use std::sync::LazyLock;

use regex::{Captures, Regex};

use crate::dataset::labelled;
use crate::model::{HarnessFile, PerfResult};

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the pattern is fixed")
}

/// A date, a commit id or any other number.
pub(super) static NUMBER: LazyLock<Regex> =
    LazyLock::new(|| pattern("[0-9]{4}-[0-9]{2}-[0-9]{2}|[0-9a-f]{7,}|[0-9]+"));

/// A file of another harness, or a run directory, which has a folder and no stem.
pub(crate) struct Place<T> {
    pub(crate) file: HarnessFile,
    pub(crate) tests: HashSet<T>,
    /// Equal for a file and its copy.
    pub(crate) digest: u64,
    /// Whether it is on the base side alone.
    pub(crate) is_base: bool,
    /// The commit or the batch that its runs state, if they agree on one.
    pub(crate) occasion: Option<String>,
}

/// Which numbers of a path belong to its label. Dates, commit ids and counters such as `run3` never do.
#[derive(Clone, Copy, PartialEq)]
enum Numbers {
    All,
    OfFile,
    None,
}

fn trimmed(text: &str) -> String {
    let parts = text.split('/').map(|part| part.trim_matches(|mark: char| !mark.is_alphanumeric()));
    parts.filter(|part| !part.is_empty()).collect::<Vec<_>>().join("/")
}

/// Leaves out what surely changes from night to night.
pub(super) fn without_stamps(text: &str) -> String {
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

fn label(file: &HarnessFile, program: Option<&str>, numbers: Numbers) -> String {
    let part = |text: &str, keeps_numbers: bool| {
        let text = without_stamps(text);
        if keeps_numbers { text } else { trimmed(&NUMBER.replace_all(&text, "")) }
    };
    let folder = part(&file.folder, numbers == Numbers::All);
    let stem = part(&file.stem, numbers != Numbers::None);
    let program = program.filter(|program| !stem.contains(program)).unwrap_or_default();
    let parts = [folder.as_str(), &stem, program];
    parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("/")
}

/// A label for each place. Places with one label are successive runs of one thing.
pub(crate) fn labels<T: Hash + Eq>(places: &[Place<T>]) -> Vec<String> {
    // An empty file does not name its program, but the same file of another night does.
    let bare = |place: &Place<T>| label(&place.file, None, Numbers::None);
    let filled = places.iter().filter(|place| !place.file.is_blank);
    let programs: HashMap<_, _> =
        filled.map(|place| (bare(place), place.file.program.as_deref())).collect();
    let label_of = |place: &Place<T>, numbers| {
        let of_other_night = || programs.get(&bare(place)).copied().flatten();
        let program =
            if place.file.is_blank { of_other_night() } else { place.file.program.as_deref() };
        label(&place.file, program, numbers)
    };

    let mut families = HashMap::<String, Vec<&Place<T>>>::new();
    for place in places.iter().filter(|place| !place.tests.is_empty()) {
        families.entry(label_of(place, Numbers::None)).or_default().push(place);
    }
    let numbers_of = |family: &[&Place<T>]| {
        let recurs =
            |numbers| recurs(family.iter().map(|place| (*place, label_of(place, numbers))));
        if recurs(Numbers::All) {
            Numbers::All
        } else if recurs(Numbers::OfFile) || have_other_tests(family) || share_an_occasion(family) {
            Numbers::OfFile
        } else {
            Numbers::None
        }
    };
    let numbers: HashMap<_, _> =
        families.iter().map(|(name, family)| (name, numbers_of(family))).collect();
    let numbers_for =
        |place| numbers.get(&label_of(place, Numbers::None)).copied().unwrap_or(Numbers::None);
    places.iter().map(|place| label_of(place, numbers_for(place))).collect()
}

/// A number that counts runs does not come again, as that of `fp8.json` does on another side or night.
fn recurs<'a, T: 'a>(places: impl Iterator<Item = (&'a Place<T>, String)>) -> bool {
    let mut first = HashMap::new();
    let (mut base, mut new) = (HashSet::new(), HashSet::new());
    for (place, label) in places {
        let own = (&place.file.path, place.digest);
        if NUMBER.is_match(&label) && *first.entry(label.clone()).or_insert(own) != own {
            return true;
        }
        if place.is_base { &mut base } else { &mut new }.insert(label);
    }
    // Counts of instructions may be just the same on both sides.
    new.iter().any(|label| label.contains(char::is_alphabetic)) && new.is_subset(&base)
}

/// As `shard1.json` and `shard2.json` have.
fn have_other_tests<T: Hash + Eq>(family: &[&Place<T>]) -> bool {
    let differ = |[left, right]: &&[&Place<T>; 2]| {
        2 * left.tests.intersection(&right.tests).count() <= left.tests.len().min(right.tests.len())
    };
    2 * family.array_windows().filter(differ).count() >= family.len()
}

/// The new files of one commit, such as `fp8.json` and `fp16.json`, are not the nights of one thing.
fn share_an_occasion<T>(family: &[&Place<T>]) -> bool {
    let first = family[0];
    let is_beside_first = |place: &&Place<T>| {
        !place.is_base && place.occasion == first.occasion && place.file.folder == first.file.folder
    };
    family.len() > 1 && first.occasion.is_some() && family.iter().all(is_beside_first)
}

/// The tests that come under several labels, and those labels.
pub(super) fn shared_tests<'p, 'l, T: Hash + Eq + 'p>(
    places: impl Iterator<Item = (&'p Place<T>, &'l str)>,
) -> (HashSet<&'p T>, BTreeSet<&'l str>) {
    let mut first_labels = HashMap::new();
    let (mut tests, mut labels) = (HashSet::new(), BTreeSet::new());
    for (place, label) in places {
        for test in &place.tests {
            let first = *first_labels.entry(test).or_insert(label);
            if first != label {
                tests.insert(test);
                labels.extend([first, label]);
            }
        }
    }
    (tests, labels)
}

/// Labels the tests that several files of one run have, and returns their names.
pub(crate) fn label_namesakes(files: &mut [(HarnessFile, Vec<&mut PerfResult>)]) -> Vec<String> {
    let place = |(file, results): &(HarnessFile, Vec<&mut PerfResult>)| {
        let tests =
            results.iter().map(|result| (result.perf_case_name.clone(), result.framework.clone()));
        Place {
            file: file.clone(),
            tests: tests.collect(),
            digest: 0,
            is_base: false,
            occasion: None,
        }
    };
    let places: Vec<_> = files.iter().map(place).collect();
    let labels = labels(&places);
    let (shared, _) = shared_tests(places.iter().zip(labels.iter().map(String::as_str)));
    let names: BTreeSet<String> = shared.into_iter().map(|(name, _)| name.clone()).collect();
    for ((_, results), label) in files.iter_mut().zip(&labels) {
        for result in results.iter_mut().filter(|result| names.contains(&result.perf_case_name)) {
            result.perf_case_name = labelled(&result.perf_case_name, label);
        }
    }
    names.into_iter().collect()
}
