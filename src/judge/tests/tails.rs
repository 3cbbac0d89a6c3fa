//! Tails count, and raise no false alarms.

use super::suite::{PlannedRun, compare, history_of};
use crate::judge::compare::{Gate, Rule, Verdict};
use crate::judge::history::History;
use crate::model::{Metric, PerfResult, Run, Stat};

struct Random(u64);

impl Random {
    /// From 0 to 1.
    fn next(&mut self) -> f64 {
        self.0 += 1;
        (xxhash_rust::xxh3::xxh3_64(&self.0.to_le_bytes()) >> 11) as f64 / (1_u64 << 53) as f64
    }

    /// Timings of which a share take 2 to 20 times as long.
    fn timings(&mut self, count: usize, outliers: f64) -> Metric {
        let sample = |_| {
            let usual = 10.0 + 0.2 * self.next();
            if self.next() < outliers { usual * 2.0 * 10_f64.powf(self.next()) } else { usual }
        };
        Metric::from_samples("latency", (0..count).map(sample)).unit("ms")
    }

    /// Each run has its own share of outliers, of up to 3%.
    fn disturbed(&mut self, count: usize) -> Metric {
        let outliers = 0.03 * self.next();
        self.timings(count, outliers)
    }

    /// Every tenth sample takes twenty times as long.
    fn stalling(&mut self, count: usize) -> Metric {
        let sample = |index| if index % 10 == 0 { 200.0 } else { 10.0 + 0.2 * self.next() };
        Metric::from_samples("latency", (0..count).map(sample)).unit("ms")
    }
}

fn run_of(metric: Metric) -> Run {
    Run::from_iter([PerfResult { metrics: vec![metric], ..PerfResult::new("test") }])
}

fn verdict(gate: &Gate, base: Vec<Metric>, new: Metric, metric: &str) -> Option<Verdict> {
    let base: Vec<Run> = base.into_iter().map(run_of).collect();
    let rows = gate.compare_runs(&base, &[run_of(new)]).unwrap().rows;
    rows.iter().find(|row| row.metric == metric).map(|row| row.verdict)
}

#[test]
fn occasional_outliers_raise_no_alarm_and_stalls_do() {
    const TRIALS: usize = 400;
    let (mut random, gate) = (Random(27), Gate::default());
    for (samples, base_runs) in [(100, 1), (100, 5), (1000, 1), (1000, 5)] {
        let (mut alarms, mut doubts, mut caught) = (0, 0, 0);
        for _ in 0..TRIALS {
            let base = (0..base_runs).map(|_| random.disturbed(samples)).collect();
            let found = verdict(&gate, base, random.disturbed(samples), "latency_p99");
            alarms += usize::from(found == Some(Verdict::Regressed));
            doubts += usize::from(found == Some(Verdict::Inconclusive));
            let base = (0..base_runs).map(|_| random.timings(samples, 0.003)).collect();
            let found = verdict(&gate, base, random.stalling(samples), "latency_p99");
            caught += usize::from(found == Some(Verdict::Regressed));
        }
        println!(
            "{samples} samples, {base_runs} base runs: {alarms} alarms, {doubts} doubts, {caught} caught"
        );
        assert!(alarms <= TRIALS / 100, "{alarms} false alarms");
        assert!(caught >= TRIALS * 9 / 10, "only {caught} caught");
    }
}

#[test]
fn a_history_of_tails_shows_stalls_and_no_outliers() {
    const TESTS: usize = 200;
    let (mut random, folder) = (Random(28), tempfile::tempdir().unwrap());
    for night in 0..40 {
        let mut tests: Vec<_> =
            (0..TESTS).map(|index| (format!("test{index}"), Some(random.disturbed(100)))).collect();
        let metric = if night < 30 { random.timings(100, 0.003) } else { random.stalling(100) };
        tests.push(("stalls".to_owned(), Some(metric)));
        PlannedRun::new(night, tests).record(&folder.path().join("runs"));
    }
    let history = history_of([&folder.path().join("runs")], folder.path().join("history"));
    let changes = History::load(&[history], None).unwrap().changes(&Gate::default()).changes;
    let (real, false_alarms): (Vec<_>, Vec<_>) = changes
        .iter()
        .filter(|change| change.is_open_regression())
        .partition(|change| change.name == "stalls");
    println!("{} of {TESTS} series have a false alarm", false_alarms.len());
    assert_eq!((real.len(), real[0].metric.as_str()), (1, "latency_p99"));
    assert!(false_alarms.len() <= TESTS / 100, "{} false alarms", false_alarms.len());
}

#[test]
fn a_tail_is_judged_against_a_history_too() {
    let (mut random, folder) = (Random(29), tempfile::tempdir().unwrap());
    let [base, new] = ["base", "new"].map(|side| vec![folder.path().join(side)]);
    for night in 0..5 {
        PlannedRun::new(night, vec![("test".to_owned(), Some(random.timings(200, 0.0)))])
            .record(&base[0]);
    }
    PlannedRun::new(5, vec![("test".to_owned(), Some(random.stalling(200)))]).record(&new[0]);
    let rows = compare(&[history_of(&base, folder.path().join("history"))], &new).rows;
    let verdicts: Vec<_> = rows.iter().map(|row| (row.metric.as_str(), row.verdict)).collect();
    assert_eq!(verdicts, [("latency_p99", Verdict::Regressed), ("latency", Verdict::Unchanged)]);
}

#[test]
fn a_chosen_statistic_is_judged_by_its_samples() {
    let mut random = Random(30);
    let stats = [Stat::Percentile(50.0), Stat::Percentile(95.0), Stat::Mean];
    let (base, new) = (random.timings(500, 0.0).stats(stats), random.stalling(500).stats(stats));
    let of = |metric| verdict(&Gate::default(), vec![base.clone()], new.clone(), metric);
    assert_eq!(
        ["latency_p50", "latency_p95", "latency_mean", "latency_p99"].map(of),
        [Some(Verdict::Unchanged), Some(Verdict::Regressed), Some(Verdict::Regressed), None]
    );
}

#[test]
fn a_default_tail_goes_with_its_metric_and_is_never_missing() {
    let mut random = Random(31);
    let (base, new) = (random.timings(500, 0.0), random.stalling(500));
    let rule = Rule { name: Some("latency".to_owned()), absolute: Some(1e3), ..Rule::default() };
    let lenient = Gate { rules: vec![rule], ..Gate::default() };
    assert_eq!(verdict(&lenient, vec![base.clone()], new, "latency_p99"), Some(Verdict::Unchanged));
    assert_eq!(verdict(&Gate::default(), vec![base], random.timings(99, 0.0), "latency_p99"), None);
}
