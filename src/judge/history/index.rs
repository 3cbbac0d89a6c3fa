//! The summary of a history at many points: how the tests as a whole have moved over time.

use std::collections::BTreeMap;

use super::branch_runs::History;
use super::course::Course;
use super::summary::{Movement, Total, level_at};
use crate::support::DAY;

/// A chart has no room for more.
const MOST_POINTS: usize = 200;

/// At each point, what `history summary --since` says of it.
pub(crate) struct Index<'a> {
    /// The index of each point's last context.
    points: &'a [u32],
    /// For each setup, a total at each point.
    setups: BTreeMap<String, Vec<Total>>,
}

impl History {
    /// The last context of each commit and of each day, or of evenly chosen ones if they are many.
    pub(crate) fn index_points(&self) -> Vec<u32> {
        let contexts = self.contexts();
        let dates = self.dates().of_contexts;
        let is_last = |at: &usize| {
            let own = &contexts[*at];
            let Some(next) = contexts.get(at + 1) else { return true };
            let is_other_day = dates[*at].div_euclid(DAY) != dates[at + 1].div_euclid(DAY);
            let is_other_run = own.commit.is_none() && own.run_id != next.run_id;
            own.commit != next.commit || is_other_day || is_other_run
        };
        let all: Vec<u32> = (0..contexts.len()).filter(is_last).map(|at| at as u32).collect();
        if all.len() <= MOST_POINTS {
            return all;
        }
        (0..MOST_POINTS).map(|at| all[at * (all.len() - 1) / (MOST_POINTS - 1)]).collect()
    }
}

impl<'a> Index<'a> {
    pub(crate) fn new(points: &'a [u32]) -> Self {
        Self { points, setups: BTreeMap::new() }
    }

    fn totals(&mut self, setup: String) -> &mut [Total] {
        self.setups.entry(setup).or_insert_with(|| vec![Total::default(); self.points.len()])
    }

    /// Counts a test's series, if it still runs and their direction is known.
    pub(crate) fn add(&mut self, course: &Course) {
        if course.is_quarantined || course.has_stopped() {
            return;
        }
        let points = self.points;
        for judged in course
            .series
            .iter()
            .filter(|judged| judged.counts_in_summary(course.history, course.last_run))
        {
            let now = judged.now();
            for (total, point) in self.totals(course.context.setup()).iter_mut().zip(points) {
                total.add(Total::of_move(judged, level_at(judged, *point), now));
            }
        }
    }

    /// Takes in an index of other tests at the same points.
    pub(crate) fn merge(&mut self, other: Self) {
        for (setup, totals) in other.setups {
            for (own, total) in self.totals(setup).iter_mut().zip(totals) {
                own.add(total);
            }
        }
    }

    /// Each point that has a series, with how all series have moved since.
    pub(crate) fn overall(&self) -> Vec<(u32, Movement)> {
        let mut all = vec![Total::default(); self.points.len()];
        for totals in self.setups.values() {
            all.iter_mut().zip(totals).for_each(|(sum, total)| sum.add(*total));
        }
        self.movements(&all)
    }

    /// The same for each setup.
    pub(crate) fn by_setup(&self) -> impl Iterator<Item = (&str, Vec<(u32, Movement)>)> {
        let all = self.setups.iter().map(|(setup, totals)| (&**setup, self.movements(totals)));
        all.filter(|(_, movements)| !movements.is_empty())
    }

    fn movements(&self, totals: &[Total]) -> Vec<(u32, Movement)> {
        let measured = self.points.iter().zip(totals).filter(|(_, total)| total.series > 0);
        measured.map(|(point, total)| (*point, total.movement())).collect()
    }
}
