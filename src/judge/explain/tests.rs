//! The rules of an explanation, on profiles and runs that are made by hand.

use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::*;
use crate::judge::compare::{Gate, Rule, Verdict};
use crate::model::{Metric, Part, PartId, PartKind, PerfResult, Run};

/// Takes kernels as `name@operator`, with their calls and milliseconds.
fn profile(kernels: &[(&str, u64, f64)]) -> Profile {
    let part = |(name, calls, time): &(&str, u64, f64)| {
        let (name, operator) = name
            .split_once('@')
            .map_or((*name, None), |(name, operator)| (name, Some(operator.to_owned())));
        Part::new(
            PartId { operator, ..PartId::new(PartKind::Kernel, name) },
            Some(*calls),
            time / 1e3,
        )
    };
    Profile::of_parts(kernels.iter().map(part).collect())
}

fn explain(base: &[Profile], new: &[Profile]) -> Explanation {
    Explanation::of_profiles([base, new], None).unwrap()
}

fn changes(explanation: &Explanation) -> Vec<String> {
    explanation
        .changed()
        .map(|part| format!("{} {:+.0} {:?}", part.id, part.added * 1e3, part.reason))
        .collect()
}

fn has_note(explanation: &Explanation, code: &str) -> bool {
    explanation.notes.iter().any(|note| note.code == code)
}

#[test]
fn parts_rank_by_added_time_and_say_how_they_changed() {
    let base = profile(&[
        ("copy", 10, 2.0),
        ("gemm", 8, 40.0),
        ("norm", 4, 4.0),
        ("tiny", 1, 0.01),
        ("old", 3, 5.0),
        ("same", 5, 30.0),
    ]);
    let new = profile(&[
        ("copy", 70, 14.0),
        ("gemm", 8, 48.0),
        ("norm", 6, 10.0),
        ("tiny", 1, 0.1),
        ("fresh", 2, 3.0),
        ("same", 5, 30.0),
    ]);
    let explanation = explain(&[base], &[new]);
    assert_eq!(
        changes(&explanation),
        [
            "copy +12 MoreCalls",
            "gemm +8 SlowerCalls",
            "norm +6 MoreAndSlowerCalls",
            "fresh +3 New",
            "old -5 Gone"
        ]
    );
    assert_eq!(explanation.parts[0].brief(), "copy +12 ms (50% of it; 60 more calls)");
    assert!((explanation.accounted.unwrap() - 24.0 / 24.09).abs() < 1e-9);
    assert!(has_note(&explanation, "noise_unknown"));
}

#[test]
fn a_swap_is_one_change() {
    let others = [("a", 1, 9.0), ("b", 1, 9.0)];
    let swapped = |base: &[_], new: &[_]| {
        changes(&explain(
            &[profile(&[base, &others].concat())],
            &[profile(&[new, &others].concat())],
        ))
    };
    assert_eq!(
        swapped(&[("volta@mm", 8, 40.0)], &[("cutlass@mm", 16, 43.0)]),
        ["cutlass in mm +3 Swapped"]
    );
    assert_eq!(
        swapped(&[("gemm_128", 8, 40.0)], &[("gemm_128_split", 9, 43.0)]),
        ["gemm_128_split +3 Swapped"]
    );
    assert_eq!(
        swapped(&[("x@mm", 8, 30.0), ("y@mm", 1, 10.0)], &[("z@mm", 4, 45.0)]),
        ["mm +5 Swapped"]
    );
    assert_eq!(swapped(&[("gemm@mm", 8, 40.0)], &[("gemm", 8, 40.0)]), [""; 0]);
}

#[test]
fn less_work_is_no_gain_and_does_not_hide_a_loss() {
    let base = profile(&[
        ("flash", 68, 272.0),
        ("gemm", 200, 100.0),
        ("add", 400, 40.0),
        ("norm", 100, 20.0),
    ]);
    let new = profile(&[
        ("flash", 60, 240.0),
        ("gemm", 180, 60.0),
        ("add", 356, 35.6),
        ("norm", 90, 27.0),
    ]);
    let explanation = explain(&[base], &[new]);
    assert_eq!(changes(&explanation), ["norm +9 SlowerCalls"]);
    assert!(has_note(&explanation, "work_differs") && explanation.accounted.is_none());
}

#[test]
fn more_work_is_the_cause_if_the_test_itself_got_that_much_slower() {
    let sides = [1, 2].map(|times| {
        [profile(&[("gemm", 8 * times, 30.0 * times as f64), ("add", times, 10.0 * times as f64)])]
    });
    let measured = Measured {
        metric: "latency".into(),
        base: 41.0,
        new: 81.0,
        unit: Some("ms".into()),
        is_rate: false,
    };
    let explanation = Explanation::of_profiles([&sides[0], &sides[1]], Some(measured)).unwrap();
    assert_eq!(changes(&explanation), ["gemm +30 MoreCalls", "add +10 MoreCalls"]);
    assert!(
        explanation.is_of_measured && (explanation.parts[0].share.unwrap() - 0.75).abs() < 1e-9
    );
}

#[test]
fn many_small_parts_that_grew_do_not_outvote_a_large_one() {
    let side = |times: u64| {
        let small = |name| (name, times, 10.0 * times as f64);
        [profile(&[("solve", 1, 70.0), small("a"), small("b"), small("c")])]
    };
    assert_eq!(
        changes(&explain(&side(1), &side(2))),
        ["a", "b", "c"].map(|name| format!("{name} +10 MoreCalls"))
    );
    assert!(explain(&side(2), &side(1)).top_causes().is_empty());
}

#[test]
fn what_only_one_side_has_recorded_is_no_change() {
    let rank = |rank: u32| Profile { rank: Some(rank), ..profile(&[("gemm", 1, 20.0)]) };
    let explanation = explain(&[rank(0)], &[rank(0), rank(1)]);
    assert!(changes(&explanation).is_empty() && has_note(&explanation, "ranks_differ"));

    let host =
        Profile::of_parts(vec![Part::new(PartId::new(PartKind::Operator, "mm"), Some(1), 0.01)]);
    let with_gpu = Profile { follows_gpu: true, ..Profile::sum(&[host.clone(), rank(0)]) };
    assert!(changes(&explain(&[host], &[with_gpu])).is_empty());
}

#[test]
fn marked_steps_are_divided_by() {
    let base = Profile { steps: Some(2), ..profile(&[("gemm", 4, 20.0), ("add", 2, 4.0)]) };
    let new = Profile { steps: Some(5), ..profile(&[("gemm", 10, 50.0), ("add", 5, 25.0)]) };
    assert_eq!(changes(&explain(&[base], &[new])), ["add +3 SlowerCalls"]);
}

#[test]
fn waiting_for_a_slow_rank_is_not_the_cause() {
    let job = |delay: f64| -> Vec<Profile> {
        let rank = |rank: u32| {
            let own = if rank == 2 { delay } else { 0.0 };
            Profile {
                rank: Some(rank),
                ..profile(&[("gemm", 1, 20.0 + own), ("ncclAllReduce", 1, 5.0 + delay - own)])
            }
        };
        (0..4).map(rank).collect()
    };
    let explanation = explain(&job(0.0), &job(10.0));
    assert_eq!(
        (changes(&explanation), explanation.profiles),
        (vec!["gemm +10 SlowerCalls".to_owned()], [1, 1])
    );
}

/// Twenty parts, of which the first scatters by 40% and the others by 3%. The second gets `factor`.
fn noisy(seed: u64, count: u64, factor: f64) -> Vec<Profile> {
    let one = |index: u64| {
        let part = |number: u64| {
            let draw = |salt: u64| {
                xxh3_64_with_seed(format!("{index} {number} {salt}").as_bytes(), seed) as f64
                    / u64::MAX as f64
            };
            let normal = (0..12).map(draw).sum::<f64>() - 6.0;
            let (time, scatter) = if number == 0 { (0.05, 0.4) } else { (0.01, 0.03) };
            let time =
                time * (1.0 + scatter * normal).max(0.0) * if number == 1 { factor } else { 1.0 };
            Part::new(PartId::new(PartKind::Operator, number.to_string()), Some(1), time)
        };
        Profile::of_parts((0..20).map(part).collect())
    };
    (0..count).map(one).collect()
}

#[test]
fn each_part_is_held_against_its_own_noise() {
    for count in [3, 5] {
        let first_cause = |seed: u64, factor: f64| {
            let explanation =
                explain(&noisy(2 * seed, count, 1.0), &noisy(2 * seed + 1, count, factor));
            explanation.top_causes().first().map(|part| part.id.name.clone())
        };
        let false_causes = (0..200).filter(|seed| first_cause(*seed, 1.0).is_some()).count();
        let found = (0..200).filter(|seed| first_cause(*seed, 1.5).as_deref() == Some("1")).count();
        assert!(
            false_causes <= 6 && found >= 188,
            "{count} a side: {false_causes} false, {found} found"
        );
    }
}

fn run(metrics: Vec<Metric>) -> Run {
    Run::from_iter([PerfResult { metrics, ..PerfResult::new("test") }])
}

#[test]
fn a_rule_makes_parts_of_nested_timers_which_never_fail_a_gate() {
    let timers = |solve: f64, other: f64| {
        let values = [
            ("step", 10.0 + solve + other),
            ("step.forward", 6.0 + solve),
            ("step.forward.solve", 2.0 + solve),
            ("step.forward.solve.factor", 1.0),
            ("step.other", other),
        ];
        let mut metrics =
            Vec::from(values.map(|(name, value)| Metric::new(name, value).unit("ms")));
        metrics.push(Metric::new("steps_per_second", 1e3 / values[0].1).unit("1/s"));
        metrics.push(Metric::new("memory", 100.0 + solve).unit("MB"));
        metrics.push(Metric::new("build", 1.0 + solve.powi(3)).unit("s"));
        [run(metrics)]
    };
    let rule =
        Rule { name: Some("step.*".into()), part_of: Some("step".into()), ..Rule::default() };
    let gate = Gate { rules: vec![rule], ..Gate::default() };
    let rows = gate.compare_runs(&timers(0.0, 0.01), &timers(20.0, 0.01)).unwrap().rows;
    assert_eq!(rows.len(), 4);
    for row in rows {
        let parts: Vec<_> =
            row.parts.iter().map(|part| (part.id.name.as_str(), part.added.round())).collect();
        assert_eq!(row.verdict, Verdict::Regressed);
        assert_eq!(
            parts,
            if !row.metric.starts_with("step") {
                vec![]
            } else {
                vec![("step.forward.solve", 20.0)]
            }
        );
    }
    assert!(gate.compare_runs(&timers(0.0, 0.01), &timers(0.0, 0.05)).unwrap().passes());
}

#[test]
fn the_kept_parts_of_a_profile_explain_a_row_and_the_cut_among_them_does_not() {
    let recorded = |copies: u64, order: f64| {
        let names: Vec<String> =
            (0..60).map(|number| format!("kernel_number_{number}@aten::op")).collect();
        let mut kernels: Vec<_> = (0..)
            .zip(&names)
            .map(|(at, name)| (name.as_str(), 1, 1.0 + order * f64::from(at)))
            .collect();
        kernels.push(("copy@aten::copy_", copies, copies as f64 / 5.0));
        let mut metrics = profile(&kernels).part_metrics("latency", &[]);
        metrics.push(Metric::new("latency", 60.0 + copies as f64 / 5.0).unit("ms"));
        [run(metrics)]
    };
    let rows =
        Gate::default().compare_runs(&recorded(10, 1e-5), &recorded(70, -1e-5)).unwrap().rows;
    assert_eq!(rows.len(), 1);
    assert_eq!(
        PartChange::line(&rows[0].parts, 3).unwrap(),
        "copy in aten::copy_ +12 ms (100% of it; 60 more calls)"
    );
}
