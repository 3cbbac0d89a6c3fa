//! How often single runs of a suite are far off, and so how often that hits two machines at once.

/// The share of batches in which two spikes may pass for a step.
const ALLOWED_CHANCE: f64 = 0.01;
/// A spike counts as one of a step's size from this share of it on.
const ALIKE: f64 = 0.7;
/// Smaller spikes, as a ratio, cannot be taken for a large step.
const SMALLEST: f64 = 1.15;

#[derive(Default)]
pub(crate) struct Spikes {
    /// The logarithm of each one's ratio to the nearer of its neighbours.
    sizes: Vec<f64>,
    values: usize,
    /// How many pairs of machines measure the same series.
    pairs: f64,
}

impl Spikes {
    /// Takes a series that so many other setups have too.
    pub(crate) fn count(&mut self, values: &[f64], peers: usize) {
        self.values += values.len();
        self.pairs += peers as f64 / 2.0;
        for [before, value, after] in values.array_windows() {
            let least = before.min(*after);
            let most = before.max(*after);
            if least > 0.0 && *value > SMALLEST * most {
                self.sizes.push((value / most).ln());
            } else if *value > 0.0 && SMALLEST * value < least {
                self.sizes.push((least / value).ln());
            }
        }
    }

    pub(crate) fn add(&mut self, other: Self) {
        self.sizes.extend(other.sizes);
        self.values += other.values;
        self.pairs += other.pairs;
    }

    /// The size, as a logarithm, above which one run on each of two machines is hardly ever chance.
    pub(crate) fn safe_size(mut self) -> f64 {
        let allowed = ((ALLOWED_CHANCE / self.pairs).sqrt() * self.values as f64) as usize;
        self.sizes.sort_unstable_by(|left, right| right.total_cmp(left));
        self.sizes.get(allowed).map_or(0.0, |size| size / ALIKE)
    }
}
