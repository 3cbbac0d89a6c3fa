//! Notices that two sides cover different amounts of work, and scales the base to the new side's.

use super::note::Note;
use super::outcome::Measured;
use super::pairs::{BASE, NEW, Pair, median};

/// The work differs if this share of the parts moved the same way.
const MOST: f64 = 0.75;
/// A part has moved if its calls changed by this factor, or without calls its time by that one.
const FACTOR_OF_CALLS: f64 = 1.02;
const FACTOR_OF_TIME: f64 = 1.2;
/// The time of a part below this share of the whole says too little.
const LEAST_SHARE: f64 = 0.01;
/// Captures begin and end anywhere, so a part's calls may differ from the others' by this factor.
const RAGGED_ENDS: f64 = 1.25;

/// The median of the ratios, if most of them lie beyond `factor` on one side of 1.
fn common_ratio(ratios: &[f64], fewest: usize, factor: f64) -> Option<f64> {
    let above = ratios.iter().filter(|ratio| **ratio > factor).count();
    let below = ratios.iter().filter(|ratio| **ratio < 1.0 / factor).count();
    let is_common = ratios.len() >= fewest && above.max(below) as f64 >= MOST * ratios.len() as f64;
    is_common.then(|| median(ratios))
}

fn ratio_of_calls(pair: &Pair) -> Option<f64> {
    pair.calls().filter(|(base, new)| *base > 0.0 && *new > 0.0).map(|(base, new)| new / base)
}

/// Whether the test itself got slower or faster by about that ratio. More work is then the change.
fn is_measured(ratio: f64, measured: Option<&Measured>) -> bool {
    measured.is_some_and(|measured| measured.slowdown().ln() / ratio.ln() >= 0.5)
}

/// Returns the factor by which the base was scaled, with the note that says so.
pub(super) fn equalise(
    pairs: &mut [Pair],
    totals: [f64; 2],
    measured: Option<&Measured>,
) -> Option<(f64, Note)> {
    let of_calls: Vec<f64> = pairs.iter().filter_map(ratio_of_calls).collect();
    let (ratio, note) = if of_calls.is_empty() {
        let ratio_of_time = |pair: &Pair| {
            let [base, new] = pair.sides.each_ref().map(|side| side.value());
            let is_large = base > LEAST_SHARE * totals[BASE] && new > LEAST_SHARE * totals[NEW];
            is_large.then_some(new / base)
        };
        let of_time: Vec<f64> = pairs.iter().filter_map(ratio_of_time).collect();
        let ratio = common_ratio(&of_time, 3, FACTOR_OF_TIME)?;
        (ratio, Note::AllChangedAlike { ratio })
    } else {
        let ratio = common_ratio(&of_calls, 2, FACTOR_OF_CALLS)?;
        (ratio, Note::WorkDiffers { ratio })
    };
    if is_measured(ratio, measured) {
        return None;
    }
    // What runs once, such as the setup, stays as it is.
    let least = (ratio / RAGGED_ENDS).min(1.0);
    let most = (ratio * RAGGED_ENDS).max(1.0);
    for pair in pairs {
        let own = ratio_of_calls(pair).filter(|own| (least..=most).contains(own));
        pair.sides[BASE].scale(own.unwrap_or(ratio));
    }
    Some((ratio, note))
}
