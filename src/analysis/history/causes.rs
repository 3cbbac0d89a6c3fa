//! What besides the code changed at the same run as a series did.

use super::series::Trend;
use crate::analysis::stats::changes::{Shift, centre};
use crate::formats::table::Context;
use crate::support::{counted, figure};

/// A fact must hold for this many runs on either side, or a host that is new every night would count.
const STEADY_RUNS: usize = 3;
/// Clocks that are not locked wander by less than this.
const CLOCK_TOLERANCE: f64 = 0.03;

type Fact = fn(&Context) -> Option<&str>;

const FACTS: [(&str, Fact); 4] = [
    ("driver", |it| it.driver.as_deref()),
    ("CUDA version", |it| it.cuda.as_deref()),
    ("host", |it| it.hostname.as_deref()),
    ("CPU", |it| it.cpu.as_deref()),
];

pub(super) fn notes(trend: &Trend, shift: &Shift) -> Vec<String> {
    let (between, mut notes) = (&shift.between, Vec::new());
    let places =
        if between.is_empty() { shift.may_begin.clone() } else { between.start..between.end + 1 };
    let sides = |at: usize| {
        [at.saturating_sub(STEADY_RUNS)..at, at..trend.values.len().min(at + STEADY_RUNS)]
    };
    for (what, fact) in FACTS {
        let steady = |mut side: std::ops::Range<usize>| {
            let first = fact(trend.context(side.next()?))?;
            side.all(|index| fact(trend.context(index)) == Some(first)).then_some(first)
        };
        let differing = |at: usize| match sides(at).map(steady) {
            [Some(old), Some(new)] if old != new => {
                Some(format!("the {what} changed from {old} to {new}"))
            }
            _ => None,
        };
        notes.extend(places.clone().find_map(differing));
    }
    for (clock, what) in ["SM", "memory"].into_iter().enumerate() {
        let [old, new] =
            [sides(between.start)[0].clone(), sides(between.end)[1].clone()].map(|side| {
                centre(&Vec::from_iter(
                    side.filter_map(|index| trend.context(index).clocks[clock].map(f64::from)),
                ))
            });
        if (new / old - 1.0).abs() > CLOCK_TOLERANCE {
            notes.push(format!(
                "the {what} clock changed from {} to {} MHz",
                figure(old),
                figure(new)
            ));
        }
    }
    let [was_busy, is_busy] = [sides(between.start)[0].clone(), sides(between.end)[1].clone()]
        .map(|side| 2 * side.clone().filter(|at| trend.context(*at).is_busy).count() > side.len());
    if was_busy != is_busy {
        let when = if is_busy { "after" } else { "before" };
        notes.push(format!("the machine was busy in the runs {when} it"));
    }
    let [last, first] =
        [shift.may_begin.start - 1, shift.may_begin.end - 1].map(|index| trend.context(index));
    if !between.is_empty() {
        notes.push(format!("a drift over {}", counted(between.len() as u64, "run")));
    } else if last.commit.is_some() && last.commit == first.commit {
        notes.push("the commit is the same on both sides, so the cause is not in it".to_owned());
    } else if shift.may_begin.len() > 1 {
        let name = |context: &Context| {
            context
                .commit
                .as_deref()
                .map_or(context.run_id.clone(), |commit| commit.chars().take(7).collect())
        };
        notes.push(format!(
            "given the noise, it may lie anywhere in {}..{}",
            name(last),
            name(first)
        ));
    }
    notes.extend(
        (shift.after == 0.0).then(|| "the values are 0; check that it still measures".to_owned()),
    );
    notes
}

/// The index of each value at which the driver, the CUDA version or a clock changed or the machine
/// became busy, with a note.
pub(super) fn marks(trend: &Trend) -> Vec<(usize, String)> {
    let (count, mut marks) = (trend.values.len(), Vec::new());
    for (what, fact) in &FACTS[..2] {
        let known = (0..count).filter_map(|index| Some((index, fact(trend.context(index))?)));
        let known = Vec::from_iter(known);
        let changes = known.array_windows().filter(|[(_, old), (_, new)]| old != new);
        marks.extend(changes.map(|[(_, old), (index, new)]| {
            (*index, format!("the {what} changed from {old} to {new}"))
        }));
    }
    for (clock, what) in ["SM", "memory"].into_iter().enumerate() {
        let known = (0..count)
            .filter_map(|index| Some((index, f64::from(trend.context(index).clocks[clock]?))));
        let known = Vec::from_iter(known);
        let differ = |old: f64, new: f64| (new / old - 1.0).abs() > CLOCK_TOLERANCE;
        // Only a clock that stays is marked, since one that is not locked has odd nights.
        let mut steady = known.first().map_or(0.0, |(_, first)| *first);
        for (at, &(index, new)) in known.iter().enumerate() {
            let stays = known[at..].iter().take(STEADY_RUNS).all(|(_, next)| !differ(new, *next));
            if stays && differ(steady, new) {
                let [old, new] = [std::mem::replace(&mut steady, new), new].map(figure);
                marks.push((index, format!("the {what} clock changed from {old} to {new} MHz")));
            }
        }
    }
    let turns_busy = |at: &usize| {
        trend.context(*at).is_busy && at.checked_sub(1).is_none_or(|at| !trend.context(at).is_busy)
    };
    marks
        .extend((0..count).filter(turns_busy).map(|at| (at, "the machine became busy".to_owned())));
    marks.sort();
    marks
}
