//! What the names of files and folders say: which of those with the same tests are different
//! things, and which are nights of one thing.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::hash::Hash;
use std::path::{Path, PathBuf};

use indexmap::IndexMap;

use super::labels::{NUMBER, Place, labels, shared_tests, without_stamps};
use super::times;
use crate::ingest::find::last_part;
use crate::ingest::source::{Given, Source, SourceKind};

/// What the user has said, which leaves less to infer.
pub(crate) struct Stated<'a> {
    /// The commit or the batch of all runs.
    pub(crate) occasion: Option<&'a str>,
    pub(crate) has_environment: bool,
    /// Whether the new side was said to have several runs.
    pub(crate) has_several_new_runs: bool,
}

/// The files of other harnesses that must be told apart, and the tests that they share.
pub(crate) struct Namesakes<T> {
    pub(crate) labels: BTreeSet<String>,
    pub(crate) tests: HashSet<T>,
}

/// For each source, whether it is only a copy of another. The base's copy of a new run would be
/// judged against itself, so the new one takes its place.
pub(crate) fn find_copies(sources: &mut [Source]) -> Vec<bool> {
    let mut is_copy = vec![false; sources.len()];
    let mut by_digest = HashMap::<u64, Vec<usize>>::new();
    let new_first = [true, false].map(|is_new| {
        (0..sources.len()).filter(|at| sources[*at].is_new == is_new).collect::<Vec<_>>()
    });
    for index in new_first.concat() {
        let source = &sources[index];
        // Equal values alone prove nothing, since counts of instructions do not vary.
        let is_original = |other: &usize| {
            let other = &sources[*other];
            let has_same_id = source.run.run_id == other.run.run_id;
            let has_dated_name =
                || NUMBER.find_iter(&source.run.run_id).any(|number| number.len() >= 8);
            match source.kind {
                SourceKind::Journal => has_same_id && source.recorded_at == other.recorded_at,
                _ if source.is_new == other.is_new => false,
                _ => source.real_path == other.real_path || (has_same_id && has_dated_name()),
            }
        };
        let equal = by_digest.entry(source.digest).or_default();
        match equal.iter().copied().find(is_original) {
            None => equal.push(index),
            Some(original) => {
                is_copy[index] = true;
                if !source.is_new && sources[original].is_new {
                    sources[original].place = sources[index].place.clone();
                    sources[original].is_base = true;
                }
            }
        }
    }
    is_copy
}

/// Gives the sources their labels, times, batches and environments.
///
/// `tests_of` gives what identifies each test of a source.
pub(crate) fn infer<T: Hash + Eq + Clone>(
    sources: &mut [Source],
    given: &[Given],
    stated: &Stated,
    tests_of: impl Fn(usize) -> HashSet<T>,
) -> Namesakes<T> {
    keep_recurring_path_names(sources, given);
    let [files, folders] =
        [true, false].map(|are_files| Places::of(sources, are_files, stated, &tests_of));
    for places in [&files, &folders] {
        for (members, label) in places.members.iter().zip(&places.labels) {
            members.iter().for_each(|index| sources[*index].label.clone_from(label));
        }
    }
    times::find_stamps(sources);
    times::date_by_files(sources);
    times::batch_by_stamps(sources);

    if !stated.has_environment {
        let environments = folders.namesakes(sources, stated).labels;
        for source in sources.iter_mut().filter(|source| source.kind != SourceKind::File) {
            source.environment = environments.get(&source.label).cloned();
        }
    }
    files.namesakes(sources, stated)
}

/// A shell makes paths such as `base/gcc base/clang` of `base/*`. Their own names count where two
/// or more of them come again, on the other side or in another night.
fn keep_recurring_path_names(sources: &mut [Source], given: &[Given]) {
    let names = distinguishing_names(given);
    let mut folders = HashMap::<String, HashSet<PathBuf>>::new();
    for (given, name) in given.iter().zip(&names).filter(|(_, name)| !name.is_empty()) {
        folders.entry(without_stamps(name)).or_default().insert(folder_of(&given.path));
    }
    let recurring = folders.iter().filter(|(name, folders)| !name.is_empty() && folders.len() > 1);
    let do_names_count = recurring.count() > 1;
    for source in sources {
        let (name, place) = (&names[source.given], &mut source.place);
        if do_names_count || (source.kind != SourceKind::File && place.folder.is_empty()) {
            let own = if name.is_empty() { last_part(&source.real_path) } else { name.clone() };
            for path in [&mut place.folder, &mut place.path] {
                *path = format!("{own}/{path}").trim_end_matches('/').to_owned();
            }
        }
    }
}

fn folder_of(path: &Path) -> PathBuf {
    let path = path.canonicalize().unwrap_or(path.to_owned());
    if path.is_file() { path.parent().unwrap_or(&path).to_owned() } else { path }
}

/// For each given path, the last name in its folder that the other paths of its side do not all share.
fn distinguishing_names(given: &[Given]) -> Vec<String> {
    let folders: Vec<PathBuf> = given.iter().map(|given| folder_of(&given.path)).collect();
    let mut names = vec![String::new(); given.len()];
    for is_new in [false, true] {
        let side: Vec<usize> =
            (0..given.len()).filter(|index| given[*index].is_new == is_new).collect();
        let part = |index: usize, up: usize| folders[index].iter().nth_back(up);
        let depth = side.iter().map(|index| folders[*index].iter().count()).max().unwrap_or(0);
        let differs = |up: &usize| side.iter().any(|index| part(*index, *up) != part(side[0], *up));
        let Some(up) = (0..depth).find(differs) else { continue };
        for index in &side {
            names[*index] = part(*index, up).unwrap_or_default().to_string_lossy().into_owned();
        }
    }
    names
}

/// The files of other harnesses, or else the folders of runs.
struct Places<T> {
    places: Vec<Place<T>>,
    labels: Vec<String>,
    /// The indices of each place's sources.
    members: Vec<Vec<usize>>,
}

impl<T: Hash + Eq + Clone> Places<T> {
    fn of(
        sources: &[Source],
        are_files: bool,
        stated: &Stated,
        tests_of: impl Fn(usize) -> HashSet<T>,
    ) -> Self {
        let mut members = IndexMap::<_, Vec<usize>>::new();
        let mut journals = HashSet::new();
        for (index, source) in sources.iter().enumerate() {
            // A copy that was taken while a run went on is the same run.
            let is_partial_copy = source.kind == SourceKind::Journal
                && !journals.insert((&source.run.run_id, source.recorded_at));
            if (source.kind == SourceKind::File) == are_files && !is_partial_copy {
                members.entry((source.given, &source.real_path)).or_default().push(index);
            }
        }
        let members: Vec<Vec<usize>> = members.into_values().collect();
        // With one place a side there is nothing to tell apart, and its tests may be millions.
        let count_on =
            |is_new| members.iter().filter(|own| sources[own[0]].is_new == is_new).count();
        let needs_tests = count_on(false) > 1 || count_on(true) > 1;
        let place = |members: &Vec<usize>| {
            let first = &sources[members[0]];
            let occasions: HashSet<_> =
                members.iter().map(|index| occasion_of(&sources[*index])).collect();
            let own_occasion =
                occasions.iter().next().cloned().flatten().filter(|_| occasions.len() == 1);
            Place {
                file: first.place.clone(),
                tests: members
                    .iter()
                    .filter(|_| needs_tests)
                    .flat_map(|index| tests_of(*index))
                    .collect(),
                digest: first.digest,
                is_base: !first.is_new,
                occasion: stated.occasion.map(str::to_owned).or(own_occasion),
            }
        };
        let places: Vec<Place<T>> = members.iter().map(place).collect();
        Self { labels: labels(&places), places, members }
    }

    /// The labels that stand for different things with the same tests.
    fn namesakes(&self, sources: &[Source], stated: &Stated) -> Namesakes<T> {
        let source_of = |place: usize| &sources[self.members[place][0]];
        let where_ = |is_wanted: &dyn Fn(&Source) -> bool| -> Vec<usize> {
            (0..self.places.len()).filter(|place| is_wanted(source_of(*place))).collect()
        };
        let (base, new) = (where_(&|source| !source.is_new), where_(&|source| source.is_new));
        let mut found = Namesakes { labels: BTreeSet::new(), tests: HashSet::new() };
        let mut consider = |places: &[usize], are_different: &dyn Fn(&[usize]) -> bool| {
            let labelled =
                places.iter().map(|place| (&self.places[*place], self.labels[*place].as_str()));
            let (tests, labels) = shared_tests(labelled);
            let sharing: Vec<usize> = places
                .iter()
                .copied()
                .filter(|place| labels.contains(&*self.labels[*place]))
                .collect();
            if !sharing.is_empty() && are_different(&sharing) {
                found.tests.extend(tests.into_iter().cloned());
                found.labels.extend(labels.into_iter().map(str::to_owned));
            }
        };

        let new_labels: HashSet<&String> = new.iter().map(|place| &self.labels[*place]).collect();
        consider(&base, &|places| {
            places.iter().any(|place| new_labels.contains(&self.labels[*place]))
                || self.take_turns(places, sources)
        });
        consider(&new, &|places| {
            self.take_turns(places, sources)
                || (source_of(places[0]).kind == SourceKind::File
                    && self.have_other_tests(places)
                    && base.is_empty())
        });
        if !stated.has_several_new_runs {
            for folder in
                new.chunk_by(|left, right| source_of(*left).given == source_of(*right).given)
            {
                consider(folder, &|places| {
                    // A folder that is both sides needs several runs, such as `before` and `after`.
                    let needs_nights = source_of(places[0]).is_base
                        && !self.have_other_tests(places)
                        && !self.any_recurs(places);
                    !needs_nights
                        && (self.any_recurs(places) || !self.are_of_different_occasions(places))
                });
            }
        }
        found
    }

    /// Whether two labels each come again after another, as `gcc` and `clang` do night after night.
    fn take_turns(&self, places: &[usize], sources: &[Source]) -> bool {
        let runs = places.iter().flat_map(|place| {
            self.members[*place].iter().map(|index| (sources[*index].time, &self.labels[*place]))
        });
        let mut runs: Vec<_> = runs.collect();
        runs.sort_unstable();
        super::namesakes::take_turns(runs.into_iter().map(|(_, label)| label))
    }

    fn any_recurs(&self, places: &[usize]) -> bool {
        places.iter().map(|place| &self.labels[*place]).collect::<HashSet<_>>().len() < places.len()
    }

    fn have_other_tests(&self, places: &[usize]) -> bool {
        places.iter().any(|place| self.places[*place].tests != self.places[places[0]].tests)
    }

    fn are_of_different_occasions(&self, places: &[usize]) -> bool {
        let occasions: HashSet<_> =
            places.iter().filter_map(|place| self.places[*place].occasion.as_ref()).collect();
        occasions.len() == places.len()
    }
}

/// The batch or else the commit that a run states.
fn occasion_of(source: &Source) -> Option<String> {
    let of_session = |session: &crate::model::SessionProperties| {
        session.batch.clone().or_else(|| session.commit())
    };
    source.run.sessions.iter().find_map(of_session)
}
