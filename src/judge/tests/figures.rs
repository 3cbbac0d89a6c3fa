//! Rule 6: every figure is one that the data has.

use proptest::prelude::*;

use super::config;
use super::tables::{findings, levels, series, write};
use crate::judge::compare::Gate;
use crate::judge::history::{Direction, History, Kind, Request};
use crate::support::range;

fn values() -> impl Strategy<Value = Vec<f64>> {
    let level = prop::sample::select(vec![40.0, 86.0, 100.0, 130.0, 1100.0]);
    let stretches = prop::collection::vec((level, 1..25_usize), 2..6);
    (stretches, prop::collection::vec(0.99..1.01, 37))
        .prop_map(|(stretches, noise)| levels(&stretches, &noise))
}

proptest! {
    #![proptest_config(config(200))]

    #[test]
    fn the_levels_of_a_change_are_values_that_runs_came_near(values in values()) {
        let folder = tempfile::tempdir().unwrap();
        let found = findings(&write(folder.path(), "table", &series(0, &values)));
        let has = |runs: &[f64], level: f64| runs.iter().any(|value| (value / level - 1.0).abs() < 0.03);
        for change in found.changes.iter().chain(&found.suspects) {
            let (before, after) = values.split_at(change.between.start);
            prop_assert!(has(before, change.before) && has(after, change.after), "{:?}", change);
            prop_assert!((change.after / change.before - 1.0 - change.change).abs() < 1e-9);
            prop_assert_eq!(change.direction == Direction::Worse, change.after > change.before, "{:?}", change);
            if change.kind == Kind::Step {
                let jump = after[0] - before[before.len() - 1];
                prop_assert_eq!(jump > 0.0, change.after > change.before, "{:?}", change);
            }
        }
    }

    #[test]
    fn now_lies_among_the_latest_runs(values in values()) {
        let folder = tempfile::tempdir().unwrap();
        let history = History::load(&write(folder.path(), "table", &series(0, &values)), None).unwrap();
        let request = Request { test: "*", metric: None, machine: None, environment: None };
        let now = history.find(&request, &Gate::default()).unwrap()[0].judged.now();
        let (least, most) = range(values.iter().rev().take(5).copied());
        prop_assert!((0.97 * least..1.03 * most).contains(&now), "{}", now);
    }
}

#[test]
fn the_commit_that_began_an_outage_is_no_improvement() {
    let folder = tempfile::tempdir().unwrap();
    let values = levels(&[(100.0, 20), (1100.0, 4), (86.0, 20)], &[1.0, 1.004, 0.997]);
    let found = findings(&write(folder.path(), "table", &series(0, &values)));
    let at_outage = found.changes.iter().find(|change| change.run_id == "H100-20").unwrap();
    assert_eq!((at_outage.direction, at_outage.change.round()), (Direction::Worse, 10.0));
}
