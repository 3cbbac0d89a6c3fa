//! What besides the code may have made a difference.

use std::collections::BTreeSet;

use super::side::{Sides, Subject};
use crate::formats::rabbit::cell_text;
use crate::model::{GpuUsage, PerfResult};
use crate::run_dir::{RecordedTest, Run};
use crate::support::{figure, quantile, some_of};

/// Clocks that no lock holds wander by less than this.
const CLOCK_TOLERANCE: f64 = 0.03;

/// How the two sides' machines differ.
pub(super) fn of_sides(sides: &Sides) -> Vec<String> {
    let results = |run: &Run, of: fn(&PerfResult) -> Vec<String>| {
        Vec::from_iter(run.results.iter().flat_map(|test| of(&test.result)))
    };
    let gpus = |run: &Run| {
        [
            results(run, |result| Vec::from_iter(result.device_subtype.clone())),
            run.sessions.iter().filter_map(|session| session.device_subtype()).collect(),
        ]
        .concat()
    };
    let drivers = |run: &Run| {
        Vec::from_iter(
            run.sessions
                .iter()
                .map(|session| cell_text(&session.nvidia_driver_version))
                .filter(|version| !version.is_empty()),
        )
    };
    let locks = |run: &Run| results(run, |result| result.gpu_usage.iter().map(lock).collect());
    let differ = |what: &str, of: &dyn Fn(&Run) -> Vec<String>| {
        let [base, new] =
            [&sides.base, &sides.new].map(|runs| BTreeSet::from_iter(runs.iter().flat_map(of)));
        let is_baseline =
            sides.base.iter().all(|run| run.is_rows) && what == "GPU" && base.is_superset(&new);
        let list = |names: &BTreeSet<String>| some_of(&Vec::from_iter(names), 4);
        (!base.is_empty() && !new.is_empty() && base != new && !is_baseline).then(|| {
            format!(
                "The sides differ in their {what}: {} in the base, {} in the new.",
                list(&base),
                list(&new)
            )
        })
    };
    [differ("GPU", &gpus), differ("driver", &drivers), differ("clocks", &locks)]
        .into_iter()
        .flatten()
        .collect()
}

fn lock(usage: &GpuUsage) -> String {
    let target = usage
        .clock_target_mhz
        .filter(|_| usage.clock_lock != Some(crate::model::ClockLock::NotLocked));
    target.map_or("not locked".to_owned(), |target| format!("locked at {target} MHz"))
}

/// The words of a test's note, and how the whole comparison tells of it.
pub(super) const KINDS: [(&str, &str); 3] = [
    ("throttled", "A GPU was throttled"),
    ("shared its GPU", "A GPU was shared"),
    ("clocks differ", "The sides' clocks differ"),
];

/// What may have disturbed one test. Each note holds one of [`KINDS`].
pub(super) fn of_test(base: &Subject, new: &Subject) -> Vec<String> {
    let mut notes = Vec::new();
    for (side, subject) in [("base", base), ("new", new)] {
        let reasons = BTreeSet::from_iter(
            subject
                .results
                .iter()
                .flat_map(|test| &test.result.gpu_usage)
                .flat_map(|usage| &usage.throttle_reasons),
        );
        notes.extend(
            (!reasons.is_empty())
                .then(|| format!("{side} throttled ({})", some_of(&Vec::from_iter(reasons), 4))),
        );
        notes.extend(
            subject
                .results
                .iter()
                .any(|test| test.shared_gpu)
                .then(|| format!("{side} shared its GPU")),
        );
    }
    for (name, is_sm) in [("SM", true), ("memory", false)] {
        let clock = |test: &&RecordedTest| {
            Some(if is_sm { test.result.sm_clk } else { test.result.mem_clk }?.as_f64())
        };
        let [from, to] = [base, new].map(|subject| {
            quantile(&mut Vec::from_iter(subject.results.iter().filter_map(clock)), 0.5)
        });
        if (to / from - 1.0).abs() > CLOCK_TOLERANCE {
            notes.push(format!("{name} clocks differ ({} and {} MHz)", figure(from), figure(to)));
        }
    }
    notes
}
