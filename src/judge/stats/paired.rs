//! A test of paired differences that stays valid although it is read after every pair.
//!
//! If the order within each pair is random, a difference is as likely to lie above the true change as
//! below it. The test bets on each difference's side of a supposed change. Where that change is
//! true, the stake is ever multiplied by `1 / p` with a probability of at most `p` (Ville's inequality).

use statrs::distribution::{Binomial, DiscreteCDF};

use super::inference::Difference;
use crate::support::{mean, mean_and_deviation, quantile};

/// The shares of the stake that are bet, and the weight of each. Bold bets settle clear cases
/// early, and cautious ones survive spikes.
const BETS: [(f64, f64); 4] = [(1.0, 0.3), (0.85, 0.35), (0.6, 0.25), (0.3, 0.1)];
/// The noise is that of so many earlier pairs, since a machine's load comes and goes.
const NOISE_WINDOW: usize = 32;
const MAD_PER_DEVIATION: f64 = 0.6745;
/// The p-value at either end of the 95% interval.
pub(crate) const TAIL: f64 = 0.025;

/// The values of both sides, pair by pair.
pub(crate) struct Pairs {
    pub(crate) base: Vec<f64>,
    pub(crate) new: Vec<f64>,
    /// Noise in times is relative, so the differences are those of logarithms wherever they exist.
    pub(crate) is_logarithmic: bool,
    pub(crate) differences: Differences,
}

impl Pairs {
    /// Takes at least one pair of finite values, in the order of time.
    pub(crate) fn new(base: Vec<f64>, new: Vec<f64>) -> Self {
        let is_logarithmic = base.iter().chain(&new).all(|value| *value > 0.0);
        let difference =
            |(base, new): (&f64, &f64)| if is_logarithmic { (new / base).ln() } else { new - base };
        let differences = Differences::new(base.iter().zip(&new).map(difference).collect());
        Self { base, new, is_logarithmic, differences }
    }

    /// Whether each side has one value throughout.
    pub(crate) fn are_constant(&self) -> bool {
        [&self.base, &self.new].iter().all(|side| side.iter().all(|value| *value == side[0]))
    }

    /// Each side's mean over the pairs that the estimate rests on, so that the two give that estimate.
    pub(crate) fn typical_values(&self) -> [f64; 2] {
        let middle = self.differences.middle_half();
        [&self.base, &self.new].map(|side| {
            // Measuring from one of the values keeps a constant free of rounding.
            let first = side[middle[0]];
            let values = middle.iter().map(|index| side[*index]);
            if self.is_logarithmic {
                first * mean(&values.map(|value| (value / first).ln()).collect::<Vec<_>>()).exp()
            } else {
                first + mean(&values.map(|value| value - first).collect::<Vec<_>>())
            }
        })
    }

    /// The differences that a rise and a fall by `change` make, from a value of this `size`.
    pub(crate) fn bounds(&self, change: f64, size: f64) -> [f64; 2] {
        let bounds = [change, -change];
        if self.is_logarithmic { bounds.map(|it| (it / size).max(-0.99).ln_1p()) } else { bounds }
    }

    /// The change towards `sign` over all pairs, on the scale of the differences. A pair that is ten
    /// times worse counts ten times, as it would for the total time.
    pub(crate) fn mean_change(&self, sign: f64) -> f64 {
        let changes = self.differences.values.iter().map(|difference| sign * difference);
        if self.is_logarithmic {
            mean(&changes.map(f64::exp).collect::<Vec<_>>()).ln()
        } else {
            mean(&changes.collect::<Vec<_>>())
        }
    }
}

/// The differences that lie far from the others, in one direction.
#[derive(Clone, Copy)]
pub(crate) struct Spikes {
    pub(crate) count: usize,
    /// How many lie as far out in the other direction.
    pub(crate) opposite: usize,
    /// How many have no opposite one that is at least as large.
    pub(crate) surplus: usize,
    /// The chance of so many, or of so many of the largest, if both directions were as likely.
    pub(crate) p_value: f64,
}

pub(crate) struct Differences {
    values: Vec<f64>,
    /// For each value, the noise of those before it. A value this far out wins or loses the whole bet.
    noise: Vec<f64>,
}

fn robust_deviation(values: &[f64]) -> f64 {
    let median = quantile(&mut values.to_vec(), 0.5);
    let mut distances = Vec::from_iter(values.iter().map(|value| (value - median).abs()));
    quantile(&mut distances, 0.5) / MAD_PER_DEVIATION
}

/// The chance of so many heads or more in these tosses of a coin.
fn chance_of_at_least(heads: usize, tosses: usize) -> f64 {
    let coin = Binomial::new(0.5, tosses as u64).ok().filter(|_| heads > 0);
    coin.map_or(1.0, |coin| coin.sf(heads as u64 - 1))
}

impl Differences {
    /// Takes at least one finite value, in the order of time.
    fn new(values: Vec<f64>) -> Self {
        let noise_before = |index: usize| match index {
            0 | 1 => 0.0,
            _ => robust_deviation(&values[index.saturating_sub(NOISE_WINDOW)..index]),
        };
        Self { noise: (0..values.len()).map(noise_before).collect(), values }
    }

    pub(crate) fn len(&self) -> usize {
        self.values.len()
    }

    /// The indices of the values that are neither in the lowest quarter nor in the highest.
    fn middle_half(&self) -> Vec<usize> {
        let mut indices: Vec<usize> = (0..self.len()).collect();
        indices.sort_by(|left, right| self.values[*left].total_cmp(&self.values[*right]));
        let cut = (self.len() + 1) / 4;
        indices[cut..self.len() - cut].to_vec()
    }

    /// The mean of the middle half.
    pub(crate) fn estimate(&self) -> f64 {
        let middle: Vec<f64> =
            self.middle_half().into_iter().map(|index| self.values[index]).collect();
        mean(&middle)
    }

    pub(crate) fn deviation(&self) -> f64 {
        robust_deviation(&self.values)
    }

    /// The p-value for a change beyond `bound`: above it if `sign` is 1, and below it if that is -1.
    pub(crate) fn p_value(&self, bound: f64, sign: f64) -> f64 {
        let mut stakes = BETS.map(|(_, weight)| weight.ln());
        for (value, noise) in self.values.iter().zip(&self.noise).filter(|(it, _)| **it != bound) {
            let outcome = (sign * (value - bound) / noise).clamp(-1.0, 1.0);
            for (stake, (share, _)) in stakes.iter_mut().zip(BETS) {
                *stake += (share * outcome).ln_1p();
            }
        }
        stakes.iter().map(|stake| stake.exp()).sum::<f64>().recip().min(1.0)
    }

    /// The p-value of Student's test for a mean of this sign. It holds for one look only.
    pub(crate) fn p_value_of_mean(&self, sign: f64) -> f64 {
        if self.len() < 2 {
            return 1.0;
        }
        let count = self.len() as f64;
        let (estimate, deviation) = mean_and_deviation(&self.values);
        Difference { estimate, standard_error: deviation / count.sqrt(), freedom: count - 1.0 }
            .p_value(sign)
    }

    /// The 95% interval, which holds after every pair at once. It takes seven pairs.
    pub(crate) fn interval(&self) -> Option<(f64, f64)> {
        let reach = self.values.iter().chain(&self.noise).fold(0.0, |most, it| it.abs().max(most));
        let end = |sign: f64| {
            let (mut refuted, mut possible) = (-sign * (2.0 * reach + 1e-9), self.estimate());
            (self.p_value(refuted, sign) <= TAIL).then(|| {
                for _ in 0..40 {
                    let middle = refuted.midpoint(possible);
                    *if self.p_value(middle, sign) <= TAIL {
                        &mut refuted
                    } else {
                        &mut possible
                    } = middle;
                }
                possible
            })
        };
        end(1.0).zip(end(-1.0))
    }

    /// About how many more pairs would bring that p-value down to `level`, if they are like these.
    pub(crate) fn pairs_needed(&self, bound: f64, sign: f64, level: f64) -> Option<u64> {
        let (count, gap) = (self.values.len() as f64, sign * (self.estimate() - bound));
        // The stake's growth with each pair, as simulations with normal noise give it.
        let growth = 0.6 * -(-0.7 * (gap / self.deviation()).powi(2)).exp_m1();
        let in_all = (0.5 - level.ln()) / growth;
        let from_here = (self.p_value(bound, sign) / level).ln() / growth;
        (gap > 0.0).then(|| (in_all - count).max(from_here).max(1.0).ceil() as u64)
    }

    /// The values that lie far from the others towards `sign`. Far is at least `least`.
    pub(crate) fn spikes(&self, least: f64, sign: f64) -> Spikes {
        let median = quantile(&mut self.values.clone(), 0.5);
        let far = least.max(3.0 * self.deviation());
        let distances = self.values.iter().map(|value| sign * (value - median));
        let mut largest_first: Vec<f64> =
            distances.filter(|distance| distance.abs() > far).collect();
        largest_first.sort_by(|left, right| right.abs().total_cmp(&left.abs()));

        let mut spikes = Spikes { count: 0, opposite: 0, surplus: 0, p_value: 1.0 };
        for distance in &largest_first {
            if *distance > 0.0 {
                spikes.count += 1;
            } else {
                spikes.opposite += 1;
            }
            spikes.surplus = spikes.surplus.max(spikes.count.saturating_sub(spikes.opposite));
        }
        let leading = largest_first.iter().take_while(|distance| **distance > 0.0).count();
        let by_number = chance_of_at_least(spikes.count, largest_first.len());
        spikes.p_value = by_number.min(chance_of_at_least(leading, leading));
        spikes
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Seeded noise with a deviation of about 1, of which every tenth value or so is a spike.
    fn noise(seed: u64, count: u64) -> Vec<f64> {
        let uniform = |index: u64, part: u64| {
            let key = [seed, index, part].map(u64::to_le_bytes).concat();
            xxhash_rust::xxh3::xxh3_64(&key) as f64 / u64::MAX as f64
        };
        let one = |index| {
            let normal = 2.0 * (0..3).map(|part| uniform(index, part) - 0.5).sum::<f64>();
            if uniform(index, 3) < 0.1 { 20.0 * normal } else { normal }
        };
        (0..count).map(one).collect()
    }

    #[test]
    fn looking_after_every_pair_keeps_false_alarms_below_the_level() {
        let alarms = |values: Vec<f64>| {
            let all = Differences::new(values);
            (1..=all.values.len()).any(|count| {
                let (values, noise) = (all.values[..count].to_vec(), all.noise[..count].to_vec());
                Differences { values, noise }.p_value(0.0, 1.0) <= 0.05
            })
        };
        let two_moded = |seed| noise(seed, 60).into_iter().map(f64::signum).collect();
        assert!((0..400).filter(|seed| alarms(noise(*seed, 60))).count() <= 20);
        // These use nearly all of the 5%, so the count needs room for chance.
        assert!((0..400).filter(|seed| alarms(two_moded(*seed))).count() <= 30);
        let shifted = |seed| noise(seed, 60).into_iter().map(|value| value + 1.0).collect();
        assert!((0..100).all(|seed| alarms(shifted(seed))));
    }

    #[test]
    fn the_interval_takes_seven_pairs_and_shrinks_to_a_constant() {
        assert_eq!(Differences::new(vec![0.25; 6]).interval(), None);
        for constant in [0.0, 0.25] {
            let (low, high) = Differences::new(vec![constant; 7]).interval().unwrap();
            assert!((low - constant).abs() < 1e-9 && (high - constant).abs() < 1e-9);
        }
    }

    #[test]
    fn the_size_of_a_spike_does_not_matter() {
        let with = |spike: f64| {
            let mut values = noise(1, 30);
            values[11] = spike;
            let differences = Differences::new(values);
            (differences.estimate(), differences.p_value(-1.0, 1.0))
        };
        assert_eq!(with(-100.0), with(-1e9));
    }

    #[test]
    fn the_pairs_that_are_asked_for_mostly_suffice() {
        let (mut asked, mut settled) = (0, 0);
        for values in (0..200).map(|seed| noise(seed, 400)) {
            let first = Differences::new(values[..15].to_vec());
            let more = first.pairs_needed(-0.6, 1.0, TAIL).filter(|more| *more <= 385);
            if let Some(more) = more.filter(|_| first.p_value(-0.6, 1.0) > TAIL) {
                let all = Differences::new(values[..15 + more as usize].to_vec());
                (asked, settled) = (asked + 1, settled + u32::from(all.p_value(-0.6, 1.0) <= TAIL));
            }
        }
        assert!(asked > 100 && 2 * settled > asked, "{settled} of {asked}");
    }
}
