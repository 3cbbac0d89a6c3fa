//! Finds each new test's counterpart in the base.

use std::collections::BTreeSet;

use foldhash::{HashMap, HashSet};

use super::series::{Side, Test, TestId};
use super::sides::Sides;
use crate::support::some_of;

#[derive(Default)]
pub(super) struct Pairs {
    /// The base's test and the new one, of which one may be empty. The new side's come first.
    pub(super) tests: Vec<[TestId; 2]>,
    /// A note for each pair whose new test fits the rows of several stages equally well.
    pub(super) ambiguous: HashMap<usize, String>,
    /// The GPUs for which a baseline has rows, and the new side nothing.
    pub(super) other_machines: BTreeSet<String>,
    /// Whether rows must say which GPU they are about.
    pub(super) has_several_machines: bool,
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
        let machines = [(&self.base, &base), (&self.new, &new)]
            .map(|(side, tests)| self.machines(side, tests));
        let mut pairs = Pairs { tests: Vec::with_capacity(new.len()), ..Pairs::default() };
        let mut is_paired = vec![false; base.iter().map(|id| id.end as usize).max().unwrap_or(0)];
        for id in &new {
            let test = self.new_test(id);
            let mut found = self.counterparts(test, &stripped, &machines);
            found.iter().for_each(|id| is_paired[id.start as usize] = true);
            if found.len() > 1 && test.failure().is_none() {
                pairs.ambiguous.insert(pairs.tests.len(), self.ambiguity(&found));
                found.clear();
            }
            pairs.tests.push([found.first().cloned().unwrap_or_default(), id.clone()]);
        }

        let [base_machines, new_machines] = &machines;
        let mut shown = new_machines.clone();
        for id in base.iter().filter(|id| !is_paired[id.start as usize]) {
            let test = self.base_test(id);
            let machine = test.latest().machine.as_deref();
            let is_absent = |own: &&str| !new_machines.is_empty() && !new_machines.contains(own);
            // A baseline lists every GPU that it holds for, whichever of them ran.
            if let Some(other) = machine.filter(is_absent).filter(|_| test.is_baseline()) {
                pairs.other_machines.insert(other.to_owned());
            } else {
                shown.extend(machine.filter(|_| base_machines.len() > 1));
                pairs.tests.push([id.clone(), 0..0]);
            }
        }
        Pairs { has_several_machines: shown.len() > 1, ..pairs }
    }

    fn machines<'a>(&'a self, side: &'a Side, tests: &[TestId]) -> HashSet<&'a str> {
        tests
            .iter()
            .filter_map(|id| side.test(id, &self.catalog).latest().machine.as_deref())
            .collect()
    }

    /// The base's tests that fit best, under the first of its names that the base has.
    fn counterparts(
        &self,
        test: Test,
        stripped: &HashMap<(&str, u32), Vec<TestId>>,
        [base_machines, new_machines]: &[HashSet<&str>; 2],
    ) -> Vec<TestId> {
        let whole = |name| self.base.tests_named(name, rank(test), &self.catalog);
        let prefixed = |name| stripped.get(&(name, rank(test))).cloned().unwrap_or_default();
        let distance = |id: &TestId| {
            let base = self.base_test(id);
            match [base, test].map(|test| test.latest().machine.as_deref()) {
                [other, own] if other == own => Some(0),
                [None, _] | [_, None] => Some(1),
                // One GPU may be compared with another, but never stands in for it.
                [Some(other), Some(own)] => {
                    let is_replaced = !new_machines.contains(other) && !base_machines.contains(own);
                    (is_replaced && !base.is_baseline()).then_some(2)
                }
            }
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
