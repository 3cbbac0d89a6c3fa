//! Rule 5: the base is the branch as it is now.

use proptest::prelude::*;

use super::config;
use super::suite::compare;
use super::tables::{levels, row, series, write};
use crate::judge::compare::{Comparison, Verdict};

fn noise() -> impl Strategy<Value = Vec<f64>> {
    prop::collection::vec(0.99..1.01, 60)
}

fn judged(base: &str, new: &str) -> Comparison {
    let folder = tempfile::tempdir().unwrap();
    compare(&write(folder.path(), "base", base), &write(folder.path(), "new", new))
}

proptest! {
    #![proptest_config(config(60))]

    #[test]
    fn code_that_equals_the_branch_passes_and_worse_code_fails(
        earlier in prop::collection::vec((prop::sample::select(vec![50.0, 100.0, 200.0]), 8..15_usize), 1..3),
        now in prop::sample::select(vec![50.0, 100.0, 140.0, 200.0]),
        runs in 2..8_usize,
        noise in noise(),
    ) {
        let values = levels(&[earlier, vec![(now, runs)]].concat(), &noise);
        let base = series(0, &values);
        prop_assert!(judged(&base, &series(values.len(), &[now * noise[59]])).passes());
        prop_assert_eq!(judged(&base, &series(values.len(), &[now * 1.4])).rows[0].verdict, Verdict::Regressed);
    }

    #[test]
    fn one_slow_night_excuses_no_other_slowdown(slow in 2.3..4.0, new in 1.3..1.9, noise in noise()) {
        let base = series(0, &levels(&[(100.0, 20), (100.0 * slow, 1)], &noise));
        prop_assert_eq!(judged(&base, &series(21, &[100.0 * new])).rows[0].verdict, Verdict::Regressed);
        prop_assert!(judged(&base, &series(21, &[100.0])).passes());
    }

    #[test]
    fn a_stale_base_or_another_machines_judges_nothing(absent in 4..30_usize, value in 10.0..400.0, noise in noise()) {
        let own = series(0, &levels(&[(100.0, 10)], &noise));
        let other: String = (0..10 + absent).map(|night| row(night, "H100", "other", noise[night])).collect();
        for (base, machine) in [(own.clone() + &other, "H100"), (own, "A100")] {
            let comparison = judged(&base, &row(50, machine, "test", value));
            prop_assert!(comparison.passes() && comparison.rows.iter().all(|row| row.base.is_none() || row.new.is_none()));
            prop_assert!(comparison.conclusion().contains("not judged"), "{}", comparison.conclusion());
        }
    }
}

#[test]
fn an_exact_metric_is_held_against_the_latest_commit() {
    let sizes = |first, values: &[f64]| series(first, values).replace("latency,ms", "size,B");
    let base = sizes(0, &levels(&[(2000.0, 10), (1000.0, 1)], &[1.0]));
    assert_eq!(judged(&base, &sizes(11, &[1000.0])).rows[0].verdict, Verdict::Unchanged);
    assert_eq!(judged(&base, &sizes(11, &[2000.0])).rows[0].verdict, Verdict::Regressed);
}
