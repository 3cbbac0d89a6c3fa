//! Bounds need no base, and hold in every container.

use super::suite::{PlannedRun, compare, export, history_of};
use crate::judge::compare::{Gate, Rule, Verdict};
use crate::judge::history::History;
use crate::model::{Metric, PerfResult, Run};

fn size(value: f64) -> Metric {
    Metric::new("size", value).unit("MB")
}

fn alone(gate: &Gate, metric: Metric) -> Verdict {
    let run = Run::from_iter([PerfResult { metrics: vec![metric], ..PerfResult::new("test") }]);
    let comparison = gate.compare_runs(&[], &[run]).unwrap();
    assert_eq!(comparison.passes(), comparison.rows[0].verdict == Verdict::New);
    comparison.rows[0].verdict
}

#[test]
fn a_bound_includes_its_own_value_and_no_nan() {
    let of = |value| alone(&Gate::default(), size(value).min(1).max(10));
    assert_eq!([1.0, 10.0].map(of), [Verdict::New; 2]);
    assert_eq!([0.9, 10.1, f64::NAN].map(of), [Verdict::OutOfBounds; 3]);
}

#[test]
fn a_rule_overrules_a_metrics_own_bound() {
    let gate = Gate { rules: vec![Rule { max: Some(20.0), ..Rule::default() }], ..Gate::default() };
    assert_eq!(alone(&gate, size(15.0).max(10)), Verdict::New);
    assert_eq!(alone(&gate, size(25.0).max(30)), Verdict::OutOfBounds);
}

#[test]
fn a_small_step_over_a_bound_fails_in_every_container_until_it_is_undone() {
    let folder = tempfile::tempdir().unwrap();
    let night = |number: usize, value: f64| {
        let path = folder.path().join(number.to_string());
        PlannedRun::new(number, vec![("test".to_owned(), Some(size(value).max(10)))]).record(&path);
        vec![path]
    };
    let (base, new) = (night(0, 9.99), night(1, 10.01));
    let table = vec![export(&new, folder.path().join("new.csv"))];
    for new in [&new, &table] {
        let row = &compare(&base, new).rows[0];
        assert_eq!(
            (row.verdict, row.max, row.base),
            (Verdict::OutOfBounds, Some(10.0), Some(9.99))
        );
    }
    let obstacles = |added: &[_]| {
        let history = history_of(added, folder.path().join("history"));
        let findings = History::load(&[history], None).unwrap().changes(&Gate::default());
        findings.obstacles.iter().map(|note| note.code).collect::<Vec<_>>()
    };
    assert_eq!(obstacles(&[base, new].concat()), ["out_of_bounds"]);
    assert!(obstacles(&night(2, 9.98)).is_empty());
}
