//! Suggests a rename where a test has lately disappeared, and a similar one has appeared.

use std::collections::{BTreeMap, BTreeSet};

use super::branch_runs::History;
use crate::dataset::{Series, TestSeries};
use crate::judge::gate::Gate;
use crate::judge::note::{LikelyRename, Note};
use crate::judge::renames;

/// A rename is suggested for so many batches.
const RECENT_BATCHES: u32 = 30;
const MOST_SUGGESTED: usize = 10;

/// A test on one setup, with its first and its last batch.
type Span = (TestSeries, u32, u32);

impl History {
    pub(super) fn likely_renames(&self, gate: &Gate) -> Vec<Note> {
        let dataset = &self.dataset;
        let mut by_setup = BTreeMap::<u32, Vec<Span>>::new();
        for test in dataset.tests() {
            let all = &dataset.series[test.clone()];
            let first = all
                .iter()
                .filter_map(|series| self.rows(series).first())
                .map(|row| dataset.run(row))
                .min();
            let [first, last] = [first.unwrap_or(0), dataset.run(self.last_row(all))]
                .map(|run| self.batches[run as usize]);
            by_setup.entry(all[0].key.setup).or_default().push((test, first, last));
        }
        let mut found = Vec::new();
        for tests in by_setup.values() {
            found.extend(self.renames_on_setup(tests, gate));
        }
        found.sort_by(|left, right| right.worsening.total_cmp(&left.worsening));
        let mut seen = BTreeSet::new();
        found.retain(|rename| seen.insert(rename.from.clone()));
        found.into_iter().take(MOST_SUGGESTED).map(|rename| Note::LikelyRename { rename }).collect()
    }

    fn renames_on_setup(&self, tests: &[Span], gate: &Gate) -> Vec<LikelyRename> {
        let latest = tests.iter().map(|(.., last)| *last).max().unwrap_or(0);
        let recent = self.batch_count.saturating_sub(RECENT_BATCHES);
        let gone: Vec<&Span> =
            tests.iter().filter(|(_, _, last)| (recent..latest).contains(last)).collect();
        let new: Vec<&Span> = tests.iter().filter(|(_, first, _)| *first > recent).collect();
        let all = |(test, ..): &Span| &self.dataset.series[test.clone()];
        let name = |span: &&Span| self.dataset.subject(self.last_row(all(span))).name;
        let metric_of = |series: &Series| series.key.metric;
        let fits = |from: usize, to: usize| {
            let is_shared = |old: &Series| {
                metric_of(old).is_some()
                    && all(new[to]).iter().any(|own| metric_of(own) == metric_of(old))
            };
            gone[from].2 < new[to].1 && all(gone[from]).iter().any(is_shared)
        };
        let [gone_names, new_names] =
            [&gone, &new].map(|spans| spans.iter().map(name).collect::<Vec<_>>());
        let describe = |(from, to): (usize, usize)| {
            let judged = |span: &Span| {
                span.0
                    .clone()
                    .filter_map(|number| self.judge(number, all(span), gate))
                    .collect::<Vec<_>>()
            };
            let (old, own) = (judged(gone[from]), judged(new[to]));
            let compared = own.iter().filter_map(|own| {
                let key = |number: usize| self.dataset.series[number].key.metric;
                let old = old.iter().find(|old| key(old.series) == key(own.series))?;
                let before = old.now() * old.trend.measure.factor_to(own.trend.measure)?;
                Some(LikelyRename::new(
                    [gone_names[from], new_names[to]],
                    own.trend.measure,
                    [before, own.now()],
                    &own.policy,
                ))
            });
            compared.max_by(|left, right| left.worsening.total_cmp(&right.worsening))
        };
        renames::pairs(&gone_names, &new_names, fits).into_iter().filter_map(describe).collect()
    }
}
