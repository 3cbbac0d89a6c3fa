//! Explains the tests of a comparison by their parts.

use super::row::Verdict;
use super::rows::{Matched, Pair};
use super::sides::Sides;
use crate::judge::explain::{Explanation, PartChange, RowsOfTest, top_parts};
use crate::judge::gate::Gate;
use crate::model::Side;
use crate::support::{Result, is_match, with_rank};

impl<'a> Pair<'a> {
    /// `base_runs` is how many of the base's latest runs are at its present level.
    fn rows_of_test(&self, key: Option<u32>, base_runs: usize) -> Option<RowsOfTest<'a>> {
        let Matched { sides, gate, .. } = self.matched;
        let (base, new) = self.base.zip(self.new)?;
        let dataset = sides.dataset();
        let all = dataset.contexts.len() as u32;
        let of_new = all - sides.contexts(Side::New).len() as u32..all;
        let mut of_base = if sides.is_own_base { of_new.clone() } else { 0..of_new.start };
        if let Some((_, rows)) = key.and_then(|key| base.metric(key)) {
            let runs = rows.chunk_by(|left, right| dataset.run(left) == dataset.run(right));
            of_base.start =
                runs.rev().take(base_runs).last().map_or(of_base.start, |run| run[0].context);
        }
        Some(RowsOfTest { dataset, gate, sides: [(base.series, of_base), (new.series, of_new)] })
    }

    /// The parts that added most to a metric that regressed.
    pub(super) fn top_parts(
        &self,
        key: Option<u32>,
        metric: &str,
        base_runs: usize,
    ) -> Vec<PartChange> {
        self.rows_of_test(key, base_runs).map(|rows| top_parts(&rows, metric)).unwrap_or_default()
    }

    /// Takes the base's runs that the comparison of its measured metric takes.
    fn explanation(&self) -> Result<Option<Explanation>> {
        let explain = |key, base_runs| self.rows_of_test(key, base_runs)?.explain(None);
        let Some(of_all_runs) = explain(None, 0) else { return Ok(None) };
        let measured = of_all_runs.measured.as_ref().map(|measured| &measured.metric);
        let key = self.all_metrics().into_iter().find(|(_, own)| Some(&own.name) == measured);
        let Some((key, _)) = key else { return Ok(Some(of_all_runs)) };
        let draft = self.draft(Some(key), false)?;
        let at_present_level =
            explain(Some(key), draft.runs.0).filter(|_| draft.verdict != Verdict::New);
        Ok(at_present_level.or(Some(of_all_runs)))
    }
}

impl Sides {
    /// One for each test that matches, and has parts on both sides.
    pub(crate) fn explanations(
        &self,
        gate: &Gate,
        pattern: Option<&str>,
    ) -> Result<Vec<Explanation>> {
        let matched = Matched::new(self.gate.as_ref().unwrap_or(gate), self)?;
        let mut explanations = Vec::new();
        for index in 0..matched.pairs.tests.len() {
            let pair = matched.pair(index);
            let subject = pair.test.subject();
            if pattern.is_some_and(|pattern| !is_match(pattern, subject.name)) {
                continue;
            }
            let mut name = with_rank(&self.shown_name(pair.test.last), subject.rank);
            if matched.pairs.has_several_machines
                && let Some(machine) = self.shown_machine(pair.test.context())
            {
                name += &format!(" on {machine}");
            }
            explanations.extend(pair.explanation()?.map(|explanation| explanation.named(&name)));
        }
        Ok(explanations)
    }
}
