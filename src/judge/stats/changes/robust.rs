//! The centre and the noise of a stretch of values that may hold spikes.

use std::ops::Range;

use crate::support::quantile;

/// Noise is never taken to be less, so that a constant series needs no case of its own.
const LEAST_NOISE: f64 = 1e-9;

/// An integer that sorts as a float's bits do, several times as fast. Applied again, it gives the bits back.
fn sortable(bits: i64) -> i64 {
    bits ^ (((bits >> 63) as u64) >> 1) as i64
}

fn sorted(values: impl Iterator<Item = f64>) -> Vec<f64> {
    let mut keys = Vec::from_iter(values.map(|value| sortable(value.to_bits() as i64)));
    keys.sort_unstable();
    keys.into_iter().map(|key| f64::from_bits(sortable(key) as u64)).collect()
}

/// The mean of the middle half. Unlike a median, it does not jump between the modes of a test.
pub(crate) fn centre(values: &[f64]) -> f64 {
    let (values, cut) = (sorted(values.iter().copied()), (values.len() + 1) / 4);
    let middle = &values[cut..values.len() - cut];
    // Measured from one of them, equal values have exactly their own centre.
    let first = middle.first().copied().unwrap_or(f64::NAN);
    first + middle.iter().map(|value| value - first).sum::<f64>() / middle.len() as f64
}

/// A figure stands for some values if one of them lies within this share of it.
pub(crate) const NEAR: f64 = 0.02;

/// Their centre, or their median where no value comes near that, as between two modes.
pub(crate) fn typical(values: &[f64]) -> f64 {
    let centre = centre(values);
    if values.is_empty() || has_one_near(values, centre) {
        centre
    } else {
        sorted(values.iter().copied())[values.len() / 2]
    }
}

/// The same with the nearest value on one side of the centre, so that a change keeps its direction.
pub(crate) fn typical_beyond(values: &[f64], centre: f64, side: f64) -> f64 {
    if has_one_near(values, centre) {
        return centre;
    }
    let beyond = values.iter().copied().filter(|value| (value - centre) * side > 0.0);
    beyond.min_by(|left, right| (left * side).total_cmp(&(right * side))).unwrap_or(centre)
}

fn has_one_near(values: &[f64], figure: f64) -> bool {
    values.iter().any(|value| (value - figure).abs() <= NEAR * figure.abs())
}

/// Whether their centre can lie this far above or below a level. It takes no sorting.
pub(super) fn may_be_centred_beyond(values: &[f64], level: f64, [down, up]: [f64; 2]) -> bool {
    const ROUNDING: f64 = 1e-6;
    let (low, high) = (level - down * (1.0 - ROUNDING), level + up * (1.0 - ROUNDING));
    let below = values.iter().filter(|value| **value <= low).count();
    let above = values.iter().filter(|value| **value >= high).count();
    below.max(above) > (values.len() + 1) / 4
}

/// The standard deviation, from the distances between neighbours, which are blind to a step.
pub(crate) fn noise(values: &[f64]) -> f64 {
    // The bits of numbers without a sign sort as the numbers do.
    let mut distances: Vec<u64> =
        values.windows(2).map(|pair| (pair[1] - pair[0]).abs().to_bits()).collect();
    let Some(last) = distances.len().checked_sub(1) else { return LEAST_NOISE };
    // Among few distances, the upper quartile could be that of a step. The scale is that
    // quantile of the distance in standard deviations of normal noise.
    let (share, scale) = if distances.len() < 8 { (0.5, 0.954) } else { (0.75, 1.627) };
    let position = share * last as f64;
    let (_, below, larger) = distances.select_nth_unstable(position as usize);
    let [below, above] =
        [*below, larger.iter().copied().min().unwrap_or(*below)].map(f64::from_bits);
    ((below + position.fract() * (above - below)) / scale).max(LEAST_NOISE)
}

/// Each value, held within two deviations of the median of its neighbours.
pub(super) fn without_spikes(values: &[f64], noise: f64) -> Vec<f64> {
    let clip = |(index, value): (usize, &f64)| {
        let first = index.saturating_sub(2).min(values.len().saturating_sub(5));
        let median = match values[first..].first_chunk() {
            Some(five) => median_of_five(*five),
            None => quantile(&mut values.to_vec(), 0.5),
        };
        value.clamp(median - 2.0 * noise, median + 2.0 * noise)
    };
    values.iter().enumerate().map(clip).collect()
}

fn median_of_five([a, b, c, d, e]: [f64; 5]) -> f64 {
    // The least and the greatest of four cannot be it.
    let (low, high) = (a.min(b).max(c.min(d)), a.max(b).min(c.max(d)));
    low.min(high).max(low.max(high).min(e))
}

/// The ranks of a window that moves along a series. They are mended, since sorting again takes ten
/// times as long.
#[derive(Default)]
pub(super) struct MovingRanks {
    window: Range<usize>,
    ranks: Vec<f64>,
}

impl MovingRanks {
    /// Must be called when values within the window have changed.
    pub(super) fn forget(&mut self) {
        self.window = 0..0;
    }

    /// What [`ranks`] gives for a window, which ends no earlier than the last one did.
    pub(super) fn of(&mut self, values: &[f64], window: Range<usize>) -> &[f64] {
        const MOST_MOVES: usize = 8;
        let old = std::mem::replace(&mut self.window, window.clone());
        let is_near = old.contains(&window.start)
            && window.start - old.start + window.end - old.end <= MOST_MOVES;
        if !is_near {
            self.ranks = ranks(&values[window]);
            return &self.ranks;
        }
        // A rank less the mean is half the number of smaller values, less half that of greater ones.
        let order = |value: f64, other: f64| {
            let [value, other] = [value, other].map(coarse);
            let half_if = |holds: bool| if holds { 0.5 } else { 0.0 };
            half_if(value > other) - half_if(value < other)
        };
        self.ranks.drain(..window.start - old.start);
        for gone in &values[old.start..window.start] {
            self.ranks
                .iter_mut()
                .zip(&values[window.start..])
                .for_each(|(rank, value)| *rank -= order(*value, *gone));
        }
        for new in &values[old.end..window.end] {
            self.ranks
                .iter_mut()
                .zip(&values[window.start..])
                .for_each(|(rank, value)| *rank += order(*value, *new));
            let others =
                values[window.start..][..self.ranks.len()].iter().map(|value| coarse(*value));
            let own = coarse(*new);
            let balance = others.clone().filter(|other| *other < own).count() as f64
                - others.filter(|other| *other > own).count() as f64;
            self.ranks.push(balance / 2.0);
        }
        &self.ranks
    }
}

/// A value without its last bits, which [`ranks`] does not look at either.
fn coarse(value: f64) -> f64 {
    f64::from_bits(value.to_bits() & !0xff)
}

/// Each value's rank less the mean rank, for up to 256 values. Equal values share one.
pub(super) fn ranks(values: &[f64]) -> Vec<f64> {
    // The last bits of a value, which no measurement fills, carry its index through the sort.
    let key =
        |(value, index): (&f64, u8)| (sortable(value.to_bits() as i64) & !0xff) | i64::from(index);
    let mut order = Vec::from_iter(values.iter().zip(0..=u8::MAX).map(key));
    order.sort_unstable();
    let (mut ranks, mut below) = (vec![0.0; values.len()], 0);
    for equal in order.chunk_by(|left, right| left >> 8 == right >> 8) {
        let rank = below as f64 + (equal.len() as f64 - values.len() as f64) / 2.0;
        equal.iter().for_each(|key| ranks[(key & 0xff) as usize] = rank);
        below += equal.len();
    }
    ranks
}

/// Wilcoxon's rank-sum statistic for the values from `split` on, in standard deviations.
pub(super) fn rank_sum(ranks: &[f64], split: usize) -> f64 {
    let (all, after) = (ranks.len() as f64, (ranks.len() - split) as f64);
    let variance = ranks.iter().map(|rank| rank * rank).sum::<f64>() / (all - 1.0);
    ranks[split..].iter().sum::<f64>()
        / (variance * after * (all - after) / all).sqrt().max(LEAST_NOISE)
}

/// The factor by which that statistic is too large, since neighbouring runs resemble each other.
pub(super) fn inflation(ranks: &[f64], split: usize) -> f64 {
    let (mut products, mut squares) = (0.0, LEAST_NOISE);
    for part in [&ranks[..split], &ranks[split..]] {
        let mean = part.iter().sum::<f64>() / part.len() as f64;
        products += part.windows(2).map(|pair| (pair[0] - mean) * (pair[1] - mean)).sum::<f64>();
        squares += part.iter().map(|rank| (rank - mean).powi(2)).sum::<f64>();
    }
    // Some correlation arises by chance.
    let correlation = (products / squares - 0.5 / (ranks.len() as f64).sqrt()).clamp(0.0, 0.5);
    ((1.0 + correlation) / (1.0 - correlation)).sqrt()
}

/// How clearly one stretch lies above or below another, in standard deviations.
pub(super) fn separation(first: &[f64], second: &[f64]) -> f64 {
    let ranks = ranks(&[first, second].concat());
    rank_sum(&ranks, first.len()).abs() / inflation(&ranks, first.len())
}
