//! The gate, on results that are held in memory.

use perfscribe::compare::Evidence::{Failure, Runs, Samples, Size};
use perfscribe::compare::Verdict::{Improved, Inconclusive, Missing, New, Regressed, Unchanged};
use perfscribe::compare::{Gate, Row, Rule};
use perfscribe::{Better, Metric, PerfResult, Run, State};

use crate::support::session;

const QUIET: &[f64] = &[100.0, 101.0, 99.0, 100.5, 99.5];
const NOISY: &[f64] = &[100.0, 120.0, 80.0];

fn result(name: &str, metric: Metric) -> PerfResult {
    let mut result = PerfResult::new(name);
    result.metrics.push(metric);
    result
}

fn run(metric: Metric) -> Run {
    Run::from_iter([result("t", metric)])
}

fn runs(values: &[f64]) -> Vec<Run> {
    values.iter().map(|value| run(Metric::new("latency", *value).unit("ms"))).collect()
}

fn only_row(gate: &Gate, base: &[Run], new: &[Run]) -> Row {
    let mut rows = gate.compare_runs(base, new).unwrap().rows;
    assert_eq!(rows.len(), 1);
    rows.remove(0)
}

#[test]
fn values_of_runs() {
    let table: [(&[f64], &[f64], _, _); 13] = [
        (QUIET, &[120.0], Regressed, Some(Runs)),
        (QUIET, &[80.0], Improved, Some(Runs)),
        (QUIET, &[103.0], Unchanged, Some(Runs)),
        (QUIET, &[106.0, 107.0, 106.5], Regressed, Some(Runs)),
        (NOISY, &[110.0], Inconclusive, Some(Runs)),
        // The change is small, but the noise could hide a large one.
        (NOISY, &[100.0], Inconclusive, Some(Runs)),
        (&[100.0, 102.0], &[200.0], Regressed, Some(Runs)),
        (&[100.0], &[105.0], Regressed, Some(Size)),
        (&[100.0], &[104.9], Unchanged, Some(Size)),
        (&[0.0], &[1.0], Regressed, Some(Size)),
        (&[0.0, 0.0], &[0.0], Unchanged, Some(Runs)),
        (&[-100.0], &[-120.0], Improved, Some(Size)),
        (QUIET, &[f64::NAN], Inconclusive, None),
    ];
    for (base, new, verdict, evidence) in table {
        let row = only_row(&Gate::default(), &runs(base), &runs(new));
        assert_eq!((row.verdict, row.evidence), (verdict, evidence), "{base:?} {new:?}");
        assert_eq!(row.runs, (base.len(), new.len()));
    }
}

#[test]
fn directions_units_and_samples() {
    let metric = |name, value: f64, unit| Metric::new(name, value).unit(unit);
    let sampled = |samples: &[f64]| Metric::from_samples("latency", samples.to_vec());
    let score = |value| metric("score", value, "").better(Better::Higher);
    let table = [
        (metric("rate", 100.0, "tok/s"), metric("rate", 50.0, "tok/s"), Regressed, Some(Size)),
        (score(100.0), score(200.0), Improved, Some(Size)),
        (metric("time", 1.0, "s"), metric("TIME", 1010.0, "ms"), Unchanged, Some(Size)),
        (metric("size", 1.0, "MB"), metric("size", 1.0, "rows"), Inconclusive, None),
        (sampled(QUIET), sampled(&[110.0, 111.0, 109.0, 110.5, 900.0]), Regressed, Some(Samples)),
        (sampled(NOISY), sampled(&[110.0, 140.0, 70.0]), Inconclusive, Some(Samples)),
    ];
    for (base, new, verdict, evidence) in table {
        let row = only_row(&Gate::default(), &[run(base.clone())], &[run(new)]);
        assert_eq!((row.verdict, row.evidence), (verdict, evidence), "{base:?}");
    }
}

#[test]
fn rules() {
    let table: [(fn(&mut Rule), _); 4] = [
        (|rule| rule.limit = Some(0.3), Unchanged),
        (|rule| rule.absolute = Some(25.0), Unchanged),
        (|rule| rule.better = Some(Better::Higher), Improved),
        (|rule| (rule.name, rule.limit) = (Some("other*".to_owned()), Some(0.3)), Regressed),
    ];
    for (index, (change, verdict)) in table.into_iter().enumerate() {
        let (mut gate, mut rule) = (Gate::default(), Rule::default());
        change(&mut rule);
        gate.rules.push(rule);
        assert_eq!(only_row(&gate, &runs(QUIET), &runs(&[120.0])).verdict, verdict, "{index}");
    }
}

#[test]
fn tests_that_come_go_and_fail_stand_worst_first() {
    let test = |name| result(name, Metric::new("latency", 1.0));
    let mut broken = test("broken");
    broken.state = Some(State::Failed);
    let base = [["same", "gone", "broken"].map(test).into_iter().collect()];
    let new = [[test("added"), test("same"), broken].into_iter().collect()];
    let rows = Gate::default().compare_runs(&base, &new).unwrap().rows;
    let found = Vec::from_iter(rows.iter().map(|row| (&*row.name, row.verdict)));
    assert_eq!(
        found,
        [("broken", Regressed), ("gone", Missing), ("added", New), ("same", Unchanged)]
    );
    assert_eq!(rows[0].evidence, Some(Failure));
    let error = Gate::default().compare_runs(&base, &runs(QUIET)).unwrap_err();
    assert!(error.to_string().contains("no test and metric in common"));
}

#[test]
fn files_and_memory_give_the_same_rows_past_one_block() {
    let dir = tempfile::tempdir().unwrap();
    let [base, new] = [("base", 1.0), ("new", 1.0002_f64)].map(|(name, growth)| {
        let session = session(&dir.path().join(name));
        for number in 0..600 {
            let mut test = session.start(format!("t[{number}]")).unwrap();
            let samples = QUIET.iter().map(|sample| sample * f64::powi(growth, number));
            test.metric(Metric::from_samples("latency", samples));
            test.finish().unwrap();
        }
        session.close().unwrap();
        [dir.path().join(name)]
    });
    let [held_base, held_new] = [&base, &new].map(|[path]| perfscribe::load(path).unwrap().runs);
    let read = Gate::default().compare(&base, &new).unwrap();
    let held = Gate::default().compare_runs(&held_base, &held_new).unwrap();
    assert_eq!(format!("{read:?}"), format!("{held:?}"));
    // 1.0002 to the power of 244 is the first to reach 1.05.
    assert_eq!((read.count(Regressed), &*read.rows[0].name), (600 - 244, "t[599]"));
}
