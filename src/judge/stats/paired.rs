//! A test of paired differences that stays valid although it is read after every pair.
//!
//! If the order within each pair is random, a difference is as likely to lie above the true change as
//! below it. The test bets on each difference's side of a supposed change. Where that change is
//! true, the stake is ever multiplied by `1 / p` with a probability of at most `p` (Ville's inequality).

use crate::support::{mean, quantile};

/// The shares of the stake that are bet, and the weight of each. Bold bets settle clear cases
/// early, and cautious ones survive spikes.
const BETS: [(f64, f64); 4] = [(1.0, 0.3), (0.85, 0.35), (0.6, 0.25), (0.3, 0.1)];
/// The noise is that of so many earlier pairs, since a machine's load comes and goes.
const NOISE_WINDOW: usize = 32;
const MAD_PER_DEVIATION: f64 = 0.6745;
/// The p-value at either end of the 95% interval.
pub(crate) const TAIL: f64 = 0.025;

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

impl Differences {
    /// Takes at least one finite value, in the order of time.
    pub(crate) fn new(values: Vec<f64>) -> Self {
        let noise_before = |index: usize| match index {
            0 | 1 => 0.0,
            _ => robust_deviation(&values[index.saturating_sub(NOISE_WINDOW)..index]),
        };
        Self { noise: (0..values.len()).map(noise_before).collect(), values }
    }

    /// The mean of the middle half.
    pub(crate) fn estimate(&self) -> f64 {
        let (mut sorted, cut) = (self.values.clone(), (self.values.len() + 1) / 4);
        sorted.sort_unstable_by(f64::total_cmp);
        mean(&sorted[cut..sorted.len() - cut])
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

    /// How many values are far above the others, and how many far below. Far is at least `least`.
    pub(crate) fn spikes(&self, least: f64) -> [usize; 2] {
        let median = quantile(&mut self.values.clone(), 0.5);
        let far = least.max(3.0 * self.deviation());
        [1.0, -1.0].map(|sign| self.values.iter().filter(|it| sign * (*it - median) > far).count())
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
