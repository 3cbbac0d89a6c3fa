//! What besides the code may have moved a value. `compare` and the history name causes from this one list.

use std::collections::BTreeMap;
use std::ops::Range;

use super::cause::{Cause, CauseKind};
use super::remark::Remark;
use super::stats::changes::{Shift, centre};
use crate::dataset::{Context, Trend};
use crate::model::{Value, parameters};

/// A fact must hold for this many runs on either side, or a host that is new every night would count.
const STEADY_RUNS: usize = 3;
/// Clocks that are not locked wander by less than this.
const CLOCK_TOLERANCE: f64 = 0.03;
const CLOCKS: [&str; 2] = ["SM", "memory"];
const UNSET: &str = "unset";

/// What differs between two runs, of all that both have recorded.
pub(crate) fn between(old: &Context, new: &Context) -> Vec<Cause> {
    let mut causes = Vec::new();
    let mut add = |kind, name: &str, from: Option<&str>, to: Option<&str>| {
        if let Some((from, to)) = from.zip(to).filter(|(from, to)| from != to) {
            causes.push(Cause {
                kind,
                name: name.to_owned(),
                from: from.to_owned(),
                to: to.to_owned(),
            });
        }
    };
    add(CauseKind::Driver, "driver", old.driver.as_deref(), new.driver.as_deref());
    add(CauseKind::Driver, "CUDA version", old.cuda.as_deref(), new.cuda.as_deref());
    add(CauseKind::Hardware, "host", old.hostname.as_deref(), new.hostname.as_deref());
    add(CauseKind::Hardware, "CPU", old.cpu.as_deref(), new.cpu.as_deref());
    if let Some([from, to]) = differing_objects(&old.host_settings, &new.host_settings) {
        for (key, value) in &from {
            let name = match key.as_str() {
                "smt" => "SMT",
                "cpu_quota" => "CPU quota",
                other => other,
            };
            add(CauseKind::HostSetting, name, Some(value), to.get(key).map(String::as_str));
        }
    }
    // A variable that one run has and the other lacks has changed too.
    if let Some([from, to]) = differing_objects(&old.software, &new.software) {
        for name in from.keys().chain(to.keys().filter(|name| !from.contains_key(*name))) {
            let [from, to] = [&from, &to].map(|all| all.get(name).map_or(UNSET, String::as_str));
            add(CauseKind::Software, name, Some(from), Some(to));
        }
    }
    causes
}

/// The entries of two cells of JSON as texts, if both are there and they differ.
fn differing_objects(
    old: &Option<String>,
    new: &Option<String>,
) -> Option<[BTreeMap<String, String>; 2]> {
    let (old, new) = old.as_deref().zip(new.as_deref()).filter(|(old, new)| old != new)?;
    let text = |value: Value| match value {
        Value::Bool(is_on) => if is_on { "on" } else { "off" }.to_owned(),
        other => other.to_label().unwrap_or_default(),
    };
    let entries = |cell| {
        parameters::from_cell(Some(cell))
            .into_iter()
            .map(|(name, value)| (name, text(value)))
            .collect()
    };
    Some([entries(old), entries(new)])
}

/// Each clock whose typical value differs between two groups of runs, with the two values.
pub(crate) fn clock_changes<'a, I>(sides: [I; 2]) -> impl Iterator<Item = (&'static str, f64, f64)>
where
    I: Iterator<Item = &'a Context> + Clone,
{
    CLOCKS.into_iter().enumerate().filter_map(move |(index, clock)| {
        let [from, to] = sides.clone().map(|contexts| {
            let known: Vec<f64> =
                contexts.filter_map(|context| context.clocks[index].map(f64::from)).collect();
            centre(&known)
        });
        clocks_differ(from, to).then_some((clock, from, to))
    })
}

fn clocks_differ(from: f64, to: f64) -> bool {
    (to / from - 1.0).abs() > CLOCK_TOLERANCE
}

/// The indices of the few runs before a value, and of the few from it on.
fn runs_around(trend: &Trend, at: usize) -> [Range<usize>; 2] {
    [at.saturating_sub(STEADY_RUNS)..at, at..trend.values.len().min(at + STEADY_RUNS)]
}

/// What changed at one value, and had held before it and held after it.
fn steady_changes(trend: &Trend, at: usize) -> Vec<Cause> {
    let mut causes = between(trend.context(at - 1), trend.context(at));
    let [before, after] = runs_around(trend, at);
    for index in (before.start + 1..after.end).filter(|index| *index != at) {
        if causes.is_empty() {
            break;
        }
        let others = between(trend.context(index - 1), trend.context(index));
        causes.retain(|cause| others.iter().all(|other| other.name != cause.name));
    }
    causes
}

/// What else changed where a series did.
pub(crate) fn of_shift(trend: &Trend, shift: &Shift) -> Vec<Remark> {
    let between = &shift.between;
    let starts =
        if between.is_empty() { shift.may_begin.clone() } else { between.start..between.end + 1 };
    let mut causes: Vec<Cause> = Vec::new();
    for cause in starts.flat_map(|at| steady_changes(trend, at)) {
        if causes.iter().all(|known| known.name != cause.name) {
            causes.push(cause);
        }
    }
    let mut remarks: Vec<Remark> =
        causes.into_iter().map(|cause| Remark::Cause { cause }).collect();

    let [before, _] = runs_around(trend, between.start);
    let [_, after] = runs_around(trend, between.end);
    let sides = [before, after].map(|side| side.map(|index| trend.context(index)));
    remarks.extend(clock_changes(sides.clone()).map(|(clock, from, to)| Remark::ClockChanged {
        clock,
        from,
        to,
    }));
    let [was_busy, is_busy] =
        sides.map(|side| 2 * side.clone().filter(|context| context.is_busy).count() > side.len());
    if was_busy != is_busy {
        remarks.push(Remark::BusyAround { when: if is_busy { "after" } else { "before" } });
    }
    remarks
}

/// The index of each value at which the machine or its software changed, with what changed.
pub(crate) fn marks(trend: &Trend) -> Vec<(usize, String)> {
    let count = trend.values.len();
    let mut marks = Vec::new();
    for at in 1..count {
        let causes =
            steady_changes(trend, at).into_iter().filter(|cause| cause.kind != CauseKind::Hardware);
        marks.extend(causes.map(|cause| (at, cause.clause())));
    }
    for (index, clock) in CLOCKS.into_iter().enumerate() {
        let known: Vec<(usize, f64)> = (0..count)
            .filter_map(|at| Some((at, f64::from(trend.context(at).clocks[index]?))))
            .collect();
        // Only a clock that stays is marked, since one that is not locked has odd nights.
        let mut steady = known.first().map_or(0.0, |(_, first)| *first);
        for (position, &(at, new)) in known.iter().enumerate() {
            let stays = known[position..]
                .iter()
                .take(STEADY_RUNS)
                .all(|(_, next)| !clocks_differ(new, *next));
            if stays && clocks_differ(steady, new) {
                marks.push((at, Remark::ClockChanged { clock, from: steady, to: new }.to_string()));
                steady = new;
            }
        }
    }
    let is_busy = |at: usize| trend.context(at).is_busy;
    let turns_busy = (0..count).filter(|at| is_busy(*at) && (*at == 0 || !is_busy(at - 1)));
    marks.extend(turns_busy.map(|at| (at, "the machine became busy".to_owned())));
    marks.sort();
    marks
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_both_runs_recorded_is_a_cause() {
        let context = |software: Option<&str>, host: &str| Context {
            software: software.map(str::to_owned),
            host_settings: Some(host.to_owned()),
            ..Context::default()
        };
        let old =
            context(Some(r#"{"torch":"2.12","numpy":"2.3"}"#), r#"{"kernel":"6.8","turbo":true}"#);
        let new = context(
            Some(r#"{"numpy":"2.3","torch":"2.13","OMP_NUM_THREADS":"8"}"#),
            r#"{"kernel":"6.9"}"#,
        );
        let clauses = |old, new| between(old, new).iter().map(Cause::clause).collect::<Vec<_>>();
        assert_eq!(
            clauses(&old, &new),
            [
                "the kernel changed from 6.8 to 6.9 at this run",
                "torch changed from 2.12 to 2.13 at this run",
                "OMP_NUM_THREADS changed from unset to 8 at this run",
            ]
        );
        let without_software = context(None, r#"{"kernel":"6.9"}"#);
        assert_eq!(clauses(&without_software, &new), [""; 0]);
    }
}
