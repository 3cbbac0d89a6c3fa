//! Finds each new test's counterpart in the base.

use foldhash::{HashMap, HashSet};

use super::series::{Test, TestId};
use super::sides::Sides;
use crate::support::some_of;

pub(super) struct Pairs {
    /// The base's test and the new one, of which one may be empty. The new side's come first.
    pub(super) tests: Vec<[TestId; 2]>,
    /// A note for each pair whose new test fits the rows of several stages equally well.
    pub(super) ambiguous: HashMap<usize, String>,
}

/// The name after each `/` of its path, one of which may end a stage's prefix.
fn without_prefixes(test: Test<'_>) -> impl Iterator<Item = &str> {
    let name = if test.is_listed() { test.join_name() } else { "" };
    let path = &name[..name.find("::").or(name.find('[')).unwrap_or(name.len())];
    path.match_indices('/').take(8).map(move |(at, _)| &name[at + 1..])
}

fn rank(test: Test) -> u32 {
    test.latest().rank.unwrap_or(0)
}

impl Sides {
    pub(super) fn base_test(&self, id: &TestId) -> Test<'_> {
        self.base.test(id, &self.catalog)
    }

    pub(super) fn new_test(&self, id: &TestId) -> Test<'_> {
        self.new.test(id, &self.catalog)
    }

    pub(super) fn pairs(&self) -> Pairs {
        let (base, new) = (self.base.tests(&self.catalog), self.new.tests(&self.catalog));
        let mut stripped = HashMap::<_, Vec<TestId>>::default();
        for (id, test) in base.iter().map(|id| (id, self.base_test(id))) {
            without_prefixes(test)
                .for_each(|name| stripped.entry((name, rank(test))).or_default().push(id.clone()));
        }
        let mut pairs =
            Pairs { tests: Vec::with_capacity(new.len()), ambiguous: HashMap::default() };
        let mut is_paired = vec![false; base.iter().map(|id| id.end as usize).max().unwrap_or(0)];
        for id in &new {
            let test = self.new_test(id);
            let mut found = self.counterparts(test, &stripped);
            found.iter().for_each(|id| is_paired[id.start as usize] = true);
            if found.len() > 1 && test.failure().is_none() {
                pairs.ambiguous.insert(pairs.tests.len(), self.ambiguity(&found));
                found.clear();
            }
            pairs.tests.push([found.first().cloned().unwrap_or_default(), id.clone()]);
        }

        let machines = HashSet::from_iter(
            new.iter().filter_map(|id| self.new_test(id).latest().machine.as_ref()),
        );
        let names = std::cell::LazyCell::new(|| {
            HashSet::from_iter(new.iter().map(|id| self.new_test(id).join_name()))
        });
        let is_for_another_gpu = |test: Test| {
            test.latest()
                .machine
                .as_ref()
                .is_some_and(|own| !machines.is_empty() && !machines.contains(own))
                && (test.is_baseline() || names.contains(test.join_name()))
        };
        let missing = base
            .iter()
            .filter(|id| !is_paired[id.start as usize] && !is_for_another_gpu(self.base_test(id)));
        pairs.tests.extend(missing.map(|id| [id.clone(), 0..0]));
        pairs
    }

    /// The base's tests that fit best, under the first of its names that the base has.
    fn counterparts(
        &self,
        test: Test,
        stripped: &HashMap<(&str, u32), Vec<TestId>>,
    ) -> Vec<TestId> {
        let whole = |name| self.base.tests_named(name, rank(test), &self.catalog);
        let prefixed = |name| stripped.get(&(name, rank(test))).cloned().unwrap_or_default();
        let distance =
            |id: &TestId| match (&self.base_test(id).latest().machine, &test.latest().machine) {
                (other, own) if other == own => Some(0),
                (None, _) | (_, None) => Some(1),
                _ => (!self.base_test(id).is_baseline()).then_some(2),
            };
        let nearest = |mut found: Vec<TestId>| {
            let least = found.iter().filter_map(distance).min()?;
            found.retain(|id| distance(id) == Some(least));
            Some(found)
        };
        nearest(whole(test.last().join_name()))
            .or_else(|| nearest(prefixed(test.join_name())))
            .or_else(|| {
                without_prefixes(test)
                    .filter_map(|name| self.catalog.name(name))
                    .map(whole)
                    .find_map(nearest)
            })
            .or_else(|| nearest(prefixed(test.name())))
            .unwrap_or_default()
    }

    fn ambiguity(&self, found: &[TestId]) -> String {
        let name = |test: Test| {
            format!(
                "{} ({})",
                test.join_name(),
                test.latest().machine.as_deref().unwrap_or("any GPU")
            )
        };
        let names = some_of(&Vec::from_iter(found.iter().map(|id| name(self.base_test(id)))), 2);
        format!(
            "the base has it as {names}; keep one, or record with --test-prefix and compare the CSV file"
        )
    }
}
