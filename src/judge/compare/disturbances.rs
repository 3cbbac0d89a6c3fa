//! What besides the code may have made a difference between the sides.

use std::collections::BTreeSet;

use foldhash::HashSet;

use super::draft::Topic;
use super::pairing::{Pairs, series_of};
use super::sides::{SideOfTest, Sides};
use crate::dataset::Context;
use crate::judge::cause::{Cause, CauseKind};
use crate::judge::causes;
use crate::judge::remark::Remark;
use crate::judge::stats::changes::LEVEL_RUNS;
use crate::model::Side;
use crate::support::some_of;

/// How each test's latest run in the base differs from its new one, in the machine and its software.
pub(super) fn of_sides(sides: &Sides, pairs: &Pairs) -> Vec<Cause> {
    let dataset = sides.dataset();
    let mut seen = HashSet::default();
    let mut all = BTreeSet::new();
    let has_one_pair = [Side::Base, Side::New].iter().all(|side| sides.contexts(*side).len() == 1);
    for [base, new] in &pairs.tests {
        let Some((base, new)) =
            sides.test(series_of(base), Side::Base).zip(sides.test(series_of(new), Side::New))
        else {
            continue;
        };
        if seen.insert((base.last.context, new.last.context)) {
            all.extend(between(dataset.context(base.last), dataset.context(new.last)));
        }
        if has_one_pair {
            break;
        }
    }
    all.into_iter().collect()
}

fn between(base: &Context, new: &Context) -> Vec<Cause> {
    let mut causes = causes::between(base, new);
    // Runners come and go, and the host says something only where it lasts.
    causes.retain(|cause| !(cause.kind == CauseKind::Hardware && cause.name == "host"));
    let mut add = |name: &str, describe: fn(&Context) -> Option<String>| {
        if let Some((from, to)) = describe(base).zip(describe(new)).filter(|(from, to)| from != to)
        {
            causes.push(Cause { kind: CauseKind::Hardware, name: name.to_owned(), from, to });
        }
    };
    add("GPU", |context| context.machine.clone().filter(|_| !context.is_named_by_cpu()));
    add("environment", |context| context.environment.clone());
    add("clocks", |context| {
        let lock = |target: &Option<u32>| {
            target.map_or("not locked".to_owned(), |target| format!("locked at {target} MHz"))
        };
        let locks: BTreeSet<String> = context.unstored.clock_locks.iter().map(lock).collect();
        (!locks.is_empty()).then(|| some_of(&Vec::from_iter(locks), 4))
    });
    causes
}

/// Whether any run has something that [`of_test`] could report.
pub(super) fn may_have_any(sides: &Sides) -> bool {
    sides.dataset().contexts.iter().any(|context| {
        let unstored = &context.unstored;
        context.is_busy
            || context.clocks != [None; 2]
            || unstored.shared_gpu
            || !unstored.throttle_reasons.is_empty()
    })
}

/// What may have disturbed one test.
pub(super) fn of_test(
    sides: &Sides,
    base: Option<SideOfTest>,
    new: SideOfTest,
) -> Vec<(Topic, Remark)> {
    let latest_contexts = |test: SideOfTest<'_>| -> Vec<&Context> {
        let mut indices: Vec<u32> = test.latest_rows(LEVEL_RUNS).map(|row| row.context).collect();
        indices.sort_unstable();
        indices.dedup();
        indices
            .iter()
            .rev()
            .take(LEVEL_RUNS)
            .map(|index| &sides.dataset().contexts[*index as usize])
            .collect()
    };
    let both = [base.map(latest_contexts).unwrap_or_default(), latest_contexts(new)];
    let mut remarks = Vec::new();
    for (side, contexts) in [Side::Base, Side::New].into_iter().zip(&both) {
        let reasons: BTreeSet<&String> =
            contexts.iter().flat_map(|context| &context.unstored.throttle_reasons).collect();
        if !reasons.is_empty() {
            remarks.push((
                Topic::Throttled,
                Remark::Throttled { side, reasons: reasons.into_iter().cloned().collect() },
            ));
        }
        // One busy night among many does not move the base.
        if 2 * contexts.iter().filter(|context| context.is_busy).count() >= contexts.len().max(1) {
            remarks.push((Topic::Busy, Remark::Busy { side }));
        }
        if contexts.iter().any(|context| context.unstored.shared_gpu) {
            remarks.push((Topic::SharedGpu, Remark::SharedGpu { side }));
        }
    }
    for (clock, base, new) in
        causes::clock_changes(both.each_ref().map(|contexts| contexts.iter().copied()))
    {
        remarks.push((Topic::ClocksDiffer, Remark::ClocksDiffer { clock, base, new }));
    }
    remarks
}
