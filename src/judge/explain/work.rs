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

/// The median of the parts' ratios, if most of them lie beyond `factor` on one side of 1, and those
/// hold over half of the time. Many small parts that grew beside a large one that did not are a regression.
fn common_ratio(parts: &[(f64, &Pair)], fewest: usize, factor: f64) -> Option<f64> {
    if parts.len() < fewest {
        return None;
    }
    let ratio = median(&parts.iter().map(|(ratio, _)| *ratio).collect::<Vec<_>>());
    let has_moved = |own: f64| if ratio > 1.0 { own > factor } else { own < 1.0 / factor };
    // The side with less work, so that a part's weight does not come from its growth.
    let time = |pair: &Pair| pair.sides[if ratio > 1.0 { BASE } else { NEW }].value();
    let moved: Vec<f64> =
        parts.iter().filter(|(own, _)| has_moved(*own)).map(|(_, pair)| time(pair)).collect();
    let whole: f64 = parts.iter().map(|(_, pair)| time(pair)).sum();
    let is_common =
        moved.len() as f64 >= MOST * parts.len() as f64 && moved.iter().sum::<f64>() > whole / 2.0;
    is_common.then_some(ratio)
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
    let of_calls: Vec<(f64, &Pair)> =
        pairs.iter().filter_map(|pair| Some((ratio_of_calls(pair)?, pair))).collect();
    let (ratio, note) = if of_calls.is_empty() {
        let ratio_of_time = |pair: &Pair| {
            let [base, new] = pair.sides.each_ref().map(|side| side.value());
            let is_large = base > LEAST_SHARE * totals[BASE] && new > LEAST_SHARE * totals[NEW];
            is_large.then_some(new / base)
        };
        let of_time: Vec<(f64, &Pair)> =
            pairs.iter().filter_map(|pair| Some((ratio_of_time(pair)?, pair))).collect();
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
