//! What the tests of a suite must give in every round.

use std::collections::HashMap;

use indexmap::{IndexMap, IndexSet};

use crate::judge::compare::Gate;
use crate::model::{Metric, PerfResult, Side};

/// For each side, the judged metrics that each test of a suite has given so far.
#[derive(Default)]
pub(super) struct Expected(HashMap<(String, Option<u32>), [IndexSet<String>; 2]>);

impl Expected {
    /// A valid test must give a number for each metric for which it has given one, here or in the base.
    pub(super) fn check(
        &mut self,
        side: Side,
        results: &[PerfResult],
        gate: &Gate,
    ) -> Result<(), String> {
        let mut given = IndexMap::<_, IndexSet<String>>::new();
        for result in results.iter().filter(|result| result.is_valid()) {
            let name = &result.perf_case_name;
            let counts = |metric: &Metric| {
                let rule = gate.rule(name, &metric.name);
                // Which parts are large enough to keep differs from round to round.
                let is_part = metric.part_of.is_some() || rule.part_of.is_some();
                let is_ignored = rule.ignore == Some(true) || is_part;
                gate.selects(&metric.name) && !is_ignored && !metric.value.as_f64().is_nan()
            };
            let own = result.metrics.iter().filter(|metric| counts(metric)).map(Metric::identity);
            given.entry((name.clone(), result.rank)).or_default().extend(own);
        }
        for (test, own) in given {
            let (name, known) = (test.0.clone(), self.0.entry(test).or_default());
            if let Some(metric) =
                known[..=side as usize].iter().flatten().find(|it| !own.contains(*it))
            {
                return Err(format!(
                    "{name} gave no number for {metric} (--ignore leaves a metric out)"
                ));
            }
            known[side as usize] = own;
        }
        Ok(())
    }
}
