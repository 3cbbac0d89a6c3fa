//! A paired run passes only what it measured and found fine, and raises few false alarms.

use crate::judge::compare::{Comparison, Gate, Rounds, Rule, Verdict};
use crate::model::{Better, Metric, PerfResult, Side};
use crate::support::Coded;

/// Seeded numbers from 0 to 1.
struct Chance(u64);

impl Chance {
    fn uniform(&mut self) -> f64 {
        self.0 = xxhash_rust::xxh3::xxh3_64(&self.0.to_le_bytes());
        self.0 as f64 / u64::MAX as f64
    }

    /// A factor around 1 with this deviation.
    fn noise(&mut self, deviation: f64) -> f64 {
        let normal = (0..12).map(|_| self.uniform()).sum::<f64>() - 6.0;
        (deviation * normal).exp()
    }

    /// Noise of 2%, and one call in twenty takes 1.2 to 3 times as long.
    fn with_spikes(&mut self) -> f64 {
        let spike = if self.uniform() < 0.05 { 1.2 + 1.8 * self.uniform() } else { 1.0 };
        spike * self.noise(0.02)
    }
}

/// Adds rounds as `ab` does, until all is settled or `most` are done.
fn run_rounds(
    gate: &Gate,
    most: u32,
    mut metrics: impl FnMut(u32, Side) -> Vec<Metric>,
) -> Comparison {
    let mut rounds = Rounds::new("ab");
    let mut round = 0;
    loop {
        round += 1;
        for side in [Side::Base, Side::New] {
            let mut result = PerfResult::new("test");
            result.ab_round = Some(round);
            result.ab_side = Some(side);
            result.metrics = metrics(round, side);
            rounds.add(vec![result]).unwrap();
        }
        let judgement = gate.judge(rounds.sides().unwrap()).unwrap();
        let comparison = judgement.comparison(usize::MAX, false).unwrap();
        if round == most || comparison.rows.iter().all(|row| row.more_rounds.is_none()) {
            return comparison;
        }
    }
}

fn run(most: u32, mut time: impl FnMut(u32, Side) -> f64) -> Comparison {
    run_rounds(&Gate::default(), most, |round, side| vec![seconds("latency", time(round, side))])
}

fn seconds(name: &str, value: f64) -> Metric {
    Metric::new(name, value).unit("s")
}

fn by_side(side: Side, base: f64, new: f64) -> f64 {
    if side == Side::Base { base } else { new }
}

fn obstacle(comparison: &Comparison) -> Option<&'static str> {
    comparison.tally.obstacle.as_ref().map(Coded::code)
}

fn codes(comparison: &Comparison) -> Vec<&'static str> {
    comparison.rows[0].coded_notes.iter().map(|note| note.code).collect()
}

#[test]
fn too_few_rounds_never_pass() {
    for most in 1..7 {
        for new in [0.5, 1.0, 8.0] {
            let found = run(most, |_, side| by_side(side, 1.0, new));
            assert_eq!((found.passes(), obstacle(&found)), (false, Some("too_few_rounds")));
        }
    }
    assert!(run(7, |_, _| 1.0).passes());
}

#[test]
fn an_unsettled_row_that_leans_clearly_worse_fails_among_many() {
    let mut chance = Chance(1);
    let found = run_rounds(&Gate::default(), 7, |_, side| {
        let factor = |index| if index == 0 { by_side(side, 1.0, 1.5) } else { 1.0 };
        (0..50)
            .map(|index| seconds(&format!("t{index}"), factor(index) * chance.noise(0.03)))
            .collect()
    });
    assert_eq!((found.rows[0].verdict, codes(&found)[0]), (Verdict::Inconclusive, "leans_worse"));
    assert_eq!((found.passes(), obstacle(&found)), (false, Some("leans_worse")));
}

#[test]
fn rows_that_are_only_wide_pass() {
    let mut chance = Chance(2);
    let runs: Vec<Comparison> = (0..200).map(|_| run(10, |_, _| chance.noise(0.3))).collect();
    assert!(runs.iter().filter(|found| found.count(Verdict::Inconclusive) == 1).count() >= 190);
    assert!(runs.iter().filter(|found| !found.passes()).count() <= 4);
}

#[test]
fn equal_sides_with_spikes_are_unchanged() {
    let mut chance = Chance(3);
    let runs: Vec<Comparison> = (0..200).map(|_| run(40, |_, _| chance.with_spikes())).collect();
    assert!(runs.iter().all(Comparison::passes));
    assert!(runs.iter().filter(|found| found.count(Verdict::Unchanged) == 1).count() >= 196);
}

#[test]
fn a_side_that_is_far_worse_in_every_fifth_round_is_never_unchanged() {
    let mut chance = Chance(4);
    for phase in 0..5 {
        for (most, better) in [7, 9, 14, 23, 40]
            .into_iter()
            .flat_map(|most| [(most, Better::Lower), (most, Better::Higher)])
        {
            let found = run_rounds(&Gate::default(), most, |round, side| {
                let stall = if side == Side::New && round % 5 == phase { 10.0 } else { 1.0 };
                let time = stall * chance.with_spikes();
                let value = if better == Better::Lower { time } else { time.recip() };
                vec![Metric::new("value", value).better(better)]
            });
            assert_eq!(found.count(Verdict::Unchanged), 0, "{phase} {most} {better}");
            assert!(most < 40 || !found.passes(), "{phase} {better}");
        }
    }
}

#[test]
fn the_values_of_a_row_give_its_change() {
    let mut chance = Chance(5);
    for offset in [0.0, -1.0, -5.0] {
        for most in 1..20 {
            let found = run(most, |_, side| by_side(side, 1.0, 1.2) * chance.noise(0.5) + offset);
            let row = &found.rows[0];
            let base = row.base.unwrap();
            let change = row.change.unwrap();
            assert!(((row.new.unwrap() - base) / base.abs() - change).abs() < 1e-12);
            assert!(row.interval.is_none_or(|(low, high)| low <= change && change <= high));
        }
    }
}

#[test]
fn cpu_time_has_a_floor_only_under_a_coarse_clock() {
    let judged = |gate: &Gate, base: f64, new: f64| {
        run_rounds(gate, 40, |_, side| vec![seconds("cpu_time", by_side(side, base, new))])
    };
    let mut gate = Gate { limit: 0.01, ..Gate::default() };
    for (base, new) in [(0.020_013, 0.021_614), (2e-9, 3e-9), (0.02, 0.03)] {
        assert_eq!(judged(&gate, base, new).rows[0].verdict, Verdict::Regressed, "{base}");
    }
    let ticks = |gate: &Gate| {
        run_rounds(gate, 40, |round, side| {
            let is_longer = side == Side::New && round % 2 == 0;
            vec![seconds("cpu_time", if is_longer { 0.11 } else { 0.1 })]
        })
    };
    assert!(codes(&ticks(&gate)).contains(&"floor_decides"));
    gate.rules.push(Rule { absolute: Some(0.0), ..Rule::default() });
    assert!(!codes(&ticks(&gate)).contains(&"floor_decides"));
}

#[test]
fn the_floor_of_memory_is_named_only_where_it_decides() {
    for (new, verdict, expected) in [
        (4.0, Verdict::Unchanged, &[][..]),
        (4.5, Verdict::Unchanged, &["floor_decides"]),
        (6.0, Verdict::Regressed, &[]),
    ] {
        let found = run_rounds(&Gate::default(), 40, |_, side| {
            vec![
                Metric::new("peak_memory", by_side(side, 4.0, new))
                    .unit("MiB")
                    .better(Better::Lower),
            ]
        });
        assert_eq!((found.rows[0].verdict, &codes(&found)[..]), (verdict, expected));
    }
}

#[test]
fn an_exact_metric_takes_one_round_unless_it_varies() {
    let exact = Rule { name: Some("size".to_owned()), exact: Some(true), ..Rule::default() };
    let gate = Gate { rules: vec![exact], ..Gate::default() };
    let size = |value: f64| Metric::new("size", value).unit("B").better(Better::Lower);
    for (new, verdict) in
        [(104.0, Verdict::Unchanged), (105.0, Verdict::Regressed), (50.0, Verdict::Improved)]
    {
        let found = run_rounds(&gate, 40, |_, side| vec![size(by_side(side, 100.0, new))]);
        assert_eq!(
            (found.rows[0].verdict, found.rows[0].runs, obstacle(&found)),
            (verdict, (1, 1), None)
        );
    }
    let found =
        run_rounds(&gate, 3, |round, _| vec![size(100.0 + f64::from(round)), seconds("time", 1.0)]);
    let row = found.rows.iter().find(|row| row.metric == "size").unwrap();
    assert_eq!(row.verdict, Verdict::Inconclusive);
    assert!(row.coded_notes.iter().any(|note| note.code == "not_exact"));
}
