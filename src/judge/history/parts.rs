//! The parts that explain a finding.

use std::ops::Range;

use super::candidates::{Candidate, Setting};
use super::judged::Judged;
use crate::dataset::Series;
use crate::judge::explain::{PartChange, RowsOfTest, top_parts};
use crate::judge::stats::changes::Shift;

/// So many of a finding's changes are tried, the worst first.
const MOST_TRIED: usize = 20;

/// The contexts of the levels before and after a shift. The former begins at the value `level_start`.
pub(super) fn levels_around(judged: &Judged, shift: &Shift, level_start: usize) -> [Range<u32>; 2] {
    let Judged { trend, detection, .. } = judged;
    let last = trend.values.len() - 1;
    let mut starts =
        detection.shifts.iter().chain(&detection.pending).map(|other| other.between.start);
    let level_end = starts.find(|start| *start > shift.between.start).unwrap_or(last + 1);
    let context =
        |index: usize| trend.contexts.get(index).copied().unwrap_or(trend.contexts[last] + 1);
    [
        context(level_start)..context(shift.between.start),
        context(shift.between.end.min(last))..context(level_end),
    ]
}

impl Setting<'_> {
    /// Those of the worst change whose test has parts on both its levels.
    pub(super) fn parts_of(&self, members: &[&Candidate]) -> Vec<PartChange> {
        let dataset = &self.history.dataset;
        let of_change = |Candidate { change, levels, .. }: &&Candidate| {
            let test_of = |series: &Series| (series.key.test, series.key.setup);
            let test = test_of(&dataset.series[change.series]);
            let start = dataset.series.partition_point(|series| test_of(series) < test);
            let end = dataset.series.partition_point(|series| test_of(series) <= test);
            let sides = levels.clone()?.map(|contexts| (&dataset.series[start..end], contexts));
            let parts = top_parts(&RowsOfTest { dataset, gate: self.gate, sides }, &change.metric);
            Some(parts).filter(|parts| !parts.is_empty())
        };
        members.iter().take(MOST_TRIED).find_map(of_change).unwrap_or_default()
    }
}
