//! Suggests a rename where the new side lacks a test, and has a similar one that the base lacks.

use super::pairing::series_of;
use super::rows::Matched;
use super::sides::SideOfTest;
use crate::dataset::Trend;
use crate::judge::note::{LikelyRename, Note};
use crate::judge::renames;
use crate::model::Side;

const MOST_SUGGESTED: usize = 10;
/// With more tests than these on one side alone, none is looked at.
const MOST_TESTS: usize = 1000;

impl Matched<'_> {
    pub(super) fn likely_renames(&self) -> Vec<Note> {
        let only_on = |side: Side| -> Vec<SideOfTest> {
            let own = usize::from(side == Side::New);
            let alone = self.pairs.tests.iter().filter(|pair| pair[1 - own].is_empty());
            alone
                .filter_map(|pair| self.sides.test(series_of(&pair[own]), side))
                .take(MOST_TESTS)
                .collect()
        };
        let (gone, new) = (only_on(Side::Base), only_on(Side::New));
        let [gone_names, new_names] = [&gone, &new]
            .map(|tests| tests.iter().map(|test| test.subject().name).collect::<Vec<_>>());
        let fits = |from: usize, to: usize| {
            gone[from].rank() == new[to].rank()
                && gone[from].metrics().any(|(key, _)| new[to].metric(key).is_some())
        };
        let pairs = renames::pairs(&gone_names, &new_names, fits).into_iter();
        let mut found: Vec<LikelyRename> =
            pairs.filter_map(|(from, to)| self.worst_metric(gone[from], new[to])).collect();
        found.sort_by(|left, right| right.worsening.total_cmp(&left.worsening));
        found.into_iter().take(MOST_SUGGESTED).map(|rename| Note::LikelyRename { rename }).collect()
    }

    fn worst_metric(&self, old: SideOfTest, new: SideOfTest) -> Option<LikelyRename> {
        let dataset = self.sides.dataset();
        let names = [old, new].map(|test| test.subject().name);
        let compared = new.metrics().filter_map(|(key, rows)| {
            let (series, old_rows) = old.metric(key)?;
            let [base, own] = [old_rows, rows]
                .map(|rows| Trend::new(dataset, rows).filter(|trend| !trend.values.is_empty()));
            let (base, own) = base.zip(own).filter(|(_, own)| {
                self.gate.exclusion(names[1], own.measure, std::iter::empty()).is_none()
            })?;
            let policy = self.gate.policy(names[1], own.measure, own.measures());
            let factor = base.measure.factor_to(own.measure)?;
            let before = self.sides.base.judge_trend(series, base, policy).now() * factor;
            Some(LikelyRename::new(names, own.measure, [before, *own.values.last()?], &policy))
        });
        compared.max_by(|left, right| left.worsening.total_cmp(&right.worsening))
    }
}
