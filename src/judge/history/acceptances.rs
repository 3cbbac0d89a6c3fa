//! Finds the acceptances of a series, in a time that does not grow with those of other tests.

use foldhash::HashMap;

use crate::dataset::Context;
use crate::dataset::decisions::{Acceptance, Decisions};
use crate::support::is_match;

#[derive(Debug, Default)]
pub(super) struct AcceptanceIndex {
    /// The indices of the acceptances, by their test's name in lower case, as written and as renamed.
    by_name: HashMap<String, Vec<usize>>,
    /// Those whose test is a pattern.
    patterns: Vec<usize>,
    /// For each run id that an acceptance names, the indices of its contexts.
    contexts_of_run: HashMap<String, Vec<u32>>,
}

impl AcceptanceIndex {
    pub(super) fn new(
        decisions: &Decisions,
        contexts: &[Context],
        names: &dyn Fn(&str) -> bool,
    ) -> Self {
        let mut index = Self::default();
        for (number, accepted) in decisions.accepted.iter().enumerate() {
            let current = decisions.current_name(&accepted.test);
            // `accept` writes a test's own name, which may hold a star, as `SELECT *` does.
            if accepted.test.contains('*') && !names(&accepted.test) {
                index.patterns.push(number);
            }
            for name in [&accepted.test, &current] {
                index.by_name.entry(name.to_lowercase()).or_default().push(number);
            }
            index.contexts_of_run.extend(accepted.at.clone().map(|run_id| (run_id, Vec::new())));
        }
        for (number, context) in (0..).zip(contexts) {
            index
                .contexts_of_run
                .get_mut(&context.run_id)
                .into_iter()
                .for_each(|own| own.push(number));
        }
        index
    }

    /// In the order of their lines.
    pub(super) fn of_series<'a>(
        &self,
        decisions: &'a Decisions,
        test: &str,
        metric: &str,
        context: &Context,
    ) -> Vec<&'a Acceptance> {
        if decisions.accepted.is_empty() {
            return Vec::new();
        }
        let by_pattern = self
            .patterns
            .iter()
            .filter(|number| is_match(&decisions.accepted[**number].test, test));
        let mut numbers: Vec<_> = self
            .by_name
            .get(&test.to_lowercase())
            .into_iter()
            .flatten()
            .chain(by_pattern)
            .collect();
        numbers.sort_unstable();
        numbers.dedup();
        let is_of_series = |accepted: &&Acceptance| {
            accepted.metric.as_ref().is_none_or(|pattern| is_match(pattern, metric))
                && (accepted.machine.is_none() || accepted.machine == context.machine)
                && (accepted.environment.is_none() || accepted.environment == context.environment)
        };
        numbers
            .into_iter()
            .map(|number| &decisions.accepted[*number])
            .filter(is_of_series)
            .collect()
    }

    pub(super) fn contexts_of_run(&self, run_id: &str) -> &[u32] {
        self.contexts_of_run.get(run_id).map_or(&[], Vec::as_slice)
    }
}
