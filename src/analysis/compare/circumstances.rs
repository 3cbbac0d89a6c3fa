//! What besides the code may have made a difference.

use std::collections::BTreeSet;

use super::notes::Remark;
use super::series::{Side, Test};
use super::sides::Sides;
use crate::model::{Conditions, SessionProperties};
use crate::support::{figure, quantile, some_of};

/// Clocks that are not locked wander by less than this.
const CLOCK_TOLERANCE: f64 = 0.03;

/// How the two sides' machines differ.
pub(super) fn of_sides(sides: &Sides) -> Vec<String> {
    let facts = |side: &Side| -> [BTreeSet<String>; 9] {
        let sessions = || side.runs.iter().flat_map(|run| &run.sessions);
        let tests = || side.conditions.iter().map(|index| sides.catalog.conditions(*index));
        let lock = |target: &Option<u32>| {
            target.map_or("not locked".to_owned(), |target| format!("locked at {target} MHz"))
        };
        let hosts = || sessions().filter_map(|session| session.host_properties.as_deref());
        let setting = |is_on: Option<bool>| Some(if is_on? { "on" } else { "off" }.to_owned());
        [
            tests()
                .filter_map(|test| test.machine.clone())
                .chain(sessions().filter_map(SessionProperties::device_subtype))
                .collect(),
            sessions().filter_map(|session| session.nvidia_driver_version.to_label()).collect(),
            tests().flat_map(|test| &test.clock_locks).map(lock).collect(),
            hosts().filter_map(|host| host.cpu_model.clone()).collect(),
            hosts().filter_map(|host| host.kernel.clone()).collect(),
            hosts().filter_map(|host| host.governor.clone()).collect(),
            hosts().filter_map(|host| setting(host.turbo)).collect(),
            hosts().filter_map(|host| setting(host.smt)).collect(),
            hosts().filter_map(|host| Some(format!("{} CPUs", host.cpu_quota?))).collect(),
        ]
    };
    let both = facts(&sides.base).into_iter().zip(facts(&sides.new));
    let note = |(what, (base, new)): (&str, (BTreeSet<String>, BTreeSet<String>))| {
        // A baseline lists every GPU that it holds for.
        let is_covered = what == "GPU" && base.is_superset(&new) && sides.base.is_listed();
        let differs = !base.is_empty() && !new.is_empty() && base != new && !is_covered;
        let [base, new] = [base, new].map(|names| some_of(&Vec::from_iter(names), 4));
        differs.then(|| {
            format!("The sides differ in their {what}: {base} in the base, {new} in the new.")
        })
    };
    let names =
        ["GPU", "driver", "clocks", "CPU", "kernel", "governor", "turbo", "SMT", "CPU quota"];
    names.into_iter().zip(both).filter_map(note).collect()
}

/// What may have disturbed one test, each with its note.
pub(super) fn of_test(base: Option<Test>, new: Option<Test>) -> Vec<(Remark, String)> {
    let mut notes = Vec::new();
    // A test that only the base has gets no verdict that could be disturbed.
    for (side, test) in [("base", base.filter(|_| new.is_some())), ("new", new)] {
        let Some(test) = test else { continue };
        let reasons = BTreeSet::from_iter(
            test.conditions().flat_map(|conditions| &conditions.throttle_reasons),
        );
        if !reasons.is_empty() {
            notes.push((
                Remark::Throttled,
                format!("{side} throttled ({})", some_of(&Vec::from_iter(reasons), 4)),
            ));
        }
        // One busy night among many does not move the base.
        let busy = test.conditions().filter(|conditions| conditions.is_busy).count();
        if 2 * busy >= test.conditions().count().max(1) {
            let remark =
                if test.latest().round.is_some() { Remark::BusyInPairs } else { Remark::Busy };
            notes.push((remark, format!("{side} ran on a busy machine")));
        }
        if test.attempts.iter().any(|attempt| attempt.shared_gpu) {
            notes.push((Remark::SharedGpu, format!("{side} shared its GPU")));
        }
    }
    let (Some(base), Some(new)) = (base, new) else { return notes };
    for (index, name) in ["SM", "memory"].into_iter().enumerate() {
        let clock = |conditions: &Conditions| conditions.clocks[index].map(f64::from_bits);
        let [from, to] = [base, new]
            .map(|test| quantile(&mut Vec::from_iter(test.conditions().filter_map(clock)), 0.5));
        if (to / from - 1.0).abs() > CLOCK_TOLERANCE {
            notes.push((
                Remark::ClocksDiffer,
                format!("{name} clocks differ ({} and {} MHz)", figure(from), figure(to)),
            ));
        }
    }
    notes
}
