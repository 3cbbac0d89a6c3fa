//! Finds each new test's counterpart in the base, and the base's tests that the new side lacks.

use std::collections::BTreeSet;
use std::ops::Range;

use foldhash::{HashMap, HashSet};

use super::setups::{Fit, Setup, Setups, name_of, setup_of};
use super::sides::{SideOfTest, Sides};
use crate::dataset::{Context, Ending, TestSeries};
use crate::judge::gate::Gate;
use crate::judge::history::Health;
use crate::judge::note::{Names, Note};
use crate::judge::remark::Remark;
use crate::model::Side;
use crate::support::{DAY, Result};

/// The series of a test on one setup, in less room than a [`TestSeries`]. It is empty for none.
pub(super) type TestId = Range<u32>;

#[derive(Default)]
pub(super) struct Pairs {
    /// The base's test and the new one. The new side's come first.
    pub(super) tests: Vec<[TestId; 2]>,
    /// Why some pairs have only one test.
    pub(super) remarks: HashMap<usize, Remark>,
    /// For a test that only the base has, the failure of the file or suite that holds it.
    pub(super) failures: HashMap<usize, Ending>,
    /// Whether rows must say which machine they are about.
    pub(super) has_several_machines: bool,
    /// Whether something is not judged only because the base is stale or of another setup.
    pub(super) lacks_fit_base: bool,
    pub(super) notes: Vec<Note>,
}

fn id_of(test: SideOfTest) -> TestId {
    test.first_series as u32..(test.first_series + test.series.len()) as u32
}

pub(super) fn series_of(id: &TestId) -> TestSeries {
    id.start as usize..id.end as usize
}

/// The name after each `/` of its path, one of which may end a stage's prefix.
fn without_prefixes(test: SideOfTest<'_>) -> impl Iterator<Item = &str> {
    let name = test.subject().listed_as.unwrap_or_default();
    let path = &name[..name.find("::").or(name.find('[')).unwrap_or(name.len())];
    path.match_indices('/').take(8).map(move |(at, _)| &name[at + 1..])
}

type ByName<'a> = HashMap<(&'a str, u32), Vec<SideOfTest<'a>>>;

struct Pairer<'a> {
    sides: &'a Sides,
    setups: Setups<'a>,
    /// Where a side is a file of RABBIT rows: the base's tests by their whole names, and by the
    /// ends of those.
    by_name: ByName<'a>,
    by_end_of_name: ByName<'a>,
    /// By the index of its first series, whether a test of the base has been matched.
    is_matched: Vec<bool>,
    /// The base's setups and shards that the new side has tests of.
    matched_setups: HashSet<Setup<'a>>,
    matched_shards: HashSet<Option<&'a str>>,
    /// The new side's setups that none of the base's fits.
    unmatched_setups: BTreeSet<Setup<'a>>,
    pairs: Pairs,
}

impl Pairs {
    pub(super) fn of(sides: &Sides, gate: &Gate) -> Result<Self> {
        let dataset = sides.dataset();
        let mut pairer = Pairer {
            sides,
            setups: Setups::of(sides, gate)?,
            by_name: ByName::default(),
            by_end_of_name: ByName::default(),
            is_matched: vec![false; dataset.series.len()],
            matched_setups: HashSet::default(),
            matched_shards: HashSet::default(),
            unmatched_setups: BTreeSet::new(),
            pairs: Self::default(),
        };
        if (0..dataset.subjects.len() as u32)
            .any(|number| dataset.subjects.parts(number).listed_as.is_some())
        {
            pairer.index_names();
        }
        let (mut on_setups, mut of_base) = (Vec::new(), Vec::new());
        let mut tests = dataset.tests().peekable();
        while let Some(test) = tests.next() {
            let key = |test: &TestSeries| dataset.series[test.start].key.test;
            let is_last_setup = tests.peek().is_none_or(|next| key(next) != key(&test));
            on_setups.push(test);
            if is_last_setup {
                of_base.clear();
                of_base.extend(
                    on_setups.iter().filter_map(|test| sides.test(test.clone(), Side::Base)),
                );
                for new in on_setups.drain(..).filter_map(|test| sides.test(test, Side::New)) {
                    pairer.add_new(new, &of_base)?;
                }
            }
        }
        pairer.add_missing();
        Ok(pairer.pairs)
    }
}

impl<'a> Pairer<'a> {
    fn base_tests(&self) -> impl Iterator<Item = SideOfTest<'a>> + use<'a> {
        let sides = self.sides;
        sides.dataset().tests().filter_map(|test| sides.test(test, Side::Base))
    }

    fn index_names(&mut self) {
        for test in self.base_tests() {
            self.by_name.entry((test.subject().join_name(), test.rank())).or_default().push(test);
            for name in without_prefixes(test) {
                self.by_end_of_name.entry((name, test.rank())).or_default().push(test);
            }
        }
    }

    /// `namesakes` are the base's tests of the same name, on any setup.
    fn add_new(&mut self, new: SideOfTest<'a>, namesakes: &[SideOfTest<'a>]) -> Result<()> {
        let index = self.pairs.tests.len();
        let found = self.counterparts(new, namesakes);
        for base in &found {
            self.is_matched[base.first_series] = true;
        }
        let mut counterpart = 0..0;
        match found[..] {
            [] => {
                if !namesakes.is_empty() {
                    let setups = namesakes.iter().map(|base| base.context().setup()).collect();
                    self.pairs.remarks.insert(index, Remark::BaseOnOtherSetups { setups });
                    self.pairs.lacks_fit_base = true;
                }
                let fits =
                    |base: &&Context| self.setups.fit(base, new.context(), false, false).is_some();
                if !self.setups.base.is_empty() && !self.setups.base.values().any(fits) {
                    self.unmatched_setups.insert(self.setups.of_new(new.context()));
                }
            }
            [base] if self.is_stale(base) => {
                self.pairs
                    .remarks
                    .insert(index, Remark::StaleBase { last_run: base.context().time });
                self.pairs.lacks_fit_base = true;
            }
            [base] => {
                self.matched_setups.insert(setup_of(base.context()));
                self.matched_shards.insert(base.context().shard.as_deref());
                counterpart = id_of(base);
            }
            [first, ..] if new.failure().is_some() => counterpart = id_of(first),
            _ if found.iter().all(|base| base.subject().listed_as.is_none()) => {
                let setups: Vec<Setup> =
                    found.iter().map(|base| setup_of(base.context())).collect();
                return Err(self.setups.ambiguity(&setups));
            }
            _ => {
                let name = |base: &SideOfTest| {
                    format!(
                        "{} ({})",
                        base.subject().join_name(),
                        base.context().machine.as_deref().unwrap_or("any GPU")
                    )
                };
                self.pairs.remarks.insert(
                    index,
                    Remark::AmbiguousBase { names: found.iter().map(name).collect() },
                );
            }
        }
        self.pairs.tests.push([counterpart, id_of(new)]);
        Ok(())
    }

    /// The base's tests that fit best, under the first of the test's names that the base has.
    fn counterparts(
        &self,
        new: SideOfTest<'a>,
        namesakes: &[SideOfTest<'a>],
    ) -> Vec<SideOfTest<'a>> {
        let fit = |base: &SideOfTest| -> Option<(Fit, Fit)> {
            let is_listed = base.subject().listed_as.is_some();
            self.setups.fit(
                base.context(),
                new.context(),
                is_listed,
                is_listed && base.is_baseline(),
            )
        };
        let best = |candidates: &[SideOfTest<'a>]| {
            let best = candidates.iter().filter_map(fit).min()?;
            Some(candidates.iter().copied().filter(|base| fit(base) == Some(best)).collect())
        };
        let named = |index: &ByName<'a>, name: &'a str| best(index.get(&(name, new.rank()))?);
        best(namesakes)
            .or_else(|| named(&self.by_end_of_name, new.subject().join_name()))
            .or_else(|| without_prefixes(new).find_map(|name| named(&self.by_name, name)))
            .or_else(|| named(&self.by_end_of_name, new.subject().name))
            .unwrap_or_default()
    }

    /// Whether a test has stopped running while the branch went on, so that its values are no
    /// longer those of the branch as it is.
    fn is_stale(&self, base: SideOfTest) -> bool {
        let history = &self.sides.base;
        if !history.is_long_enough_to_miss_turns()
            || self.sides.is_paired()
            || !matches!(history.health(base.series).0, Health::Stopped(_))
        {
            return false;
        }
        let (own, latest) = (base.context(), &history.contexts()[history.contexts().len() - 1]);
        match own.commit.as_ref().zip(latest.commit.as_ref()) {
            Some((own, latest)) => own != latest,
            None => latest.time - own.time > DAY,
        }
    }

    /// Adds the base's tests that the new side is responsible for, and has not run.
    fn add_missing(&mut self) {
        let (setups, shards) = (self.own_setups(), self.own_shards());
        let failed = self.failed_tests();
        let (mut other_setups, mut stopped) = (BTreeSet::new(), 0);
        let mut machines: HashSet<_> =
            self.setups.new.iter().filter_map(|(machine, _)| *machine).collect();
        let with_gpu =
            self.sides.contexts(Side::New).iter().filter(|context| !context.is_named_by_cpu());
        let gpus: HashSet<&str> =
            with_gpu.filter_map(|context| self.setups.of_new(context).0).collect();
        let unmatched = self.sides.dataset().tests().filter(|test| !self.is_matched[test.start]);
        let unmatched: Vec<_> =
            unmatched.filter_map(|test| self.sides.test(test, Side::Base)).collect();
        for base in unmatched {
            let context = base.context();
            // A baseline lists every GPU that it holds for, whichever of them ran.
            let is_of_other_gpu = base.is_baseline()
                && !gpus.is_empty()
                && context.machine.as_deref().is_some_and(|gpu| !gpus.contains(gpu));
            if is_of_other_gpu || !(base.is_baseline() || setups.contains(&setup_of(context))) {
                other_setups.insert(context.setup());
            } else if self.is_stale(base) {
                stopped += 1;
            } else if context.shard.is_none()
                || shards.as_ref().is_none_or(|own| own.contains(&context.shard.as_deref()))
            {
                let index = self.pairs.tests.len();
                self.pairs
                    .failures
                    .extend(failure_around(base, &failed).map(|ending| (index, ending.clone())));
                self.pairs.remarks.extend(self.skip_of(base).map(|remark| (index, remark)));
                self.pairs.tests.push([id_of(base), 0..0]);
                if !self.matched_setups.contains(&setup_of(context)) && self.setups.base.len() > 1 {
                    machines.extend(context.machine.as_deref());
                }
            }
        }
        self.pairs.has_several_machines = machines.len() > 1;

        let notes = &mut self.pairs.notes;
        if !self.unmatched_setups.is_empty() {
            let names = |setups: Vec<Setup>| {
                Names::new(&setups.into_iter().map(name_of).collect::<Vec<_>>(), 4)
            };
            let new = names(self.unmatched_setups.iter().copied().collect());
            notes.push(Note::NoBaseOnSetup {
                new,
                base: names(self.setups.base.keys().copied().collect()),
            });
            self.pairs.lacks_fit_base = true;
        } else if !other_setups.is_empty() {
            notes.push(Note::OtherSetups { setups: Names::new(&Vec::from_iter(other_setups), 4) });
        }
        if stopped > 0 {
            notes.push(Note::StoppedInBase { count: stopped });
        }
    }

    /// The base's setups that the new side runs on, and the other GPUs of their hosts.
    fn own_setups(&self) -> HashSet<Setup<'a>> {
        let mut own = self.matched_setups.clone();
        let new: indexmap::IndexMap<_, _> = self
            .sides
            .contexts(Side::New)
            .iter()
            .map(|context| (setup_of(context), context))
            .collect();
        for context in new.values() {
            let fit = |base| self.setups.fit(base, context, false, false);
            let best = self.setups.base.values().filter_map(|base| fit(base)).min();
            own.extend(
                self.setups
                    .base
                    .iter()
                    .filter(|(_, base)| best.is_some() && fit(base) == best)
                    .map(|(setup, _)| *setup),
            );
        }
        let runs = self
            .sides
            .contexts(Side::Base)
            .chunk_by(|left, right| left.run_key() == right.run_key());
        let mut together = Vec::new();
        for run in runs.filter(|run| run.len() > 1) {
            let hosts: HashSet<&String> = run
                .iter()
                .filter(|context| own.contains(&setup_of(context)))
                .filter_map(|context| context.hostname.as_ref())
                .collect();
            let on_own_host = run.iter().filter(|context| {
                context.hostname.as_ref().map_or(self.setups.is_named, |host| hosts.contains(host))
            });
            together.extend(on_own_host.map(setup_of));
        }
        own.extend(together);
        own
    }

    /// The base's shards that the new side stands for, or `None` if it is no shard. A job that the
    /// base does not know by its name stands for those whose tests it has.
    fn own_shards(&self) -> Option<HashSet<Option<&'a str>>> {
        let shards = |side| -> HashSet<_> {
            self.sides.contexts(side).iter().map(|context| context.shard.as_deref()).collect()
        };
        let (base, new) = (shards(Side::Base), shards(Side::New));
        if new.contains(&None) {
            None
        } else if new.is_subset(&base) {
            Some(new)
        } else {
            Some(new.union(&self.matched_shards).copied().collect())
        }
    }

    /// The new side's failures by their test's name and rank.
    fn failed_tests(&self) -> HashMap<(&'a str, u32), &'a Ending> {
        let sides = self.sides;
        let new = self
            .pairs
            .tests
            .iter()
            .filter(|[_, new]| sides.dataset().series[new.start as usize].key.metric.is_none());
        let new = new.filter_map(|[_, new]| sides.test(series_of(new), Side::New));
        new.filter_map(|test| Some(((test.subject().name, test.rank()), test.failure()?))).collect()
    }

    /// Why the new side did not run a test, if it says. A skipped test may have no GPU.
    fn skip_of(&self, base: SideOfTest) -> Option<Remark> {
        let dataset = self.sides.dataset();
        let test = base.series[0].key.test;
        let first = dataset.series.partition_point(|series| series.key.test < test);
        let on_any_setup =
            dataset.series[first..].iter().take_while(|series| series.key.test == test);
        let mut endings = on_any_setup
            .flat_map(|series| self.sides.rows(series, Side::New))
            .map(|row| dataset.ending(row));
        let Ending { state, reason, .. } = endings.find(|ending| !ending.has_run())?.clone();
        Some(Remark::TestDidNotRun { state, reason })
    }
}

/// The failure of the file, folder or suite that holds a test, such as a collection error.
fn failure_around<'a>(
    test: SideOfTest,
    failed: &HashMap<(&str, u32), &'a Ending>,
) -> Option<&'a Ending> {
    let name = test.subject().name;
    let mut ends = name.match_indices("::").chain(name.match_indices('/')).map(|(end, _)| end);
    ends.find_map(|end| failed.get(&(&name[..end], test.rank())).copied())
}
