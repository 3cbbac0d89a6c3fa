//! The median of a growing list of samples.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

/// Keeps the samples in two halves, so that a new one does not mean sorting them all again.
///
/// Times and energies are not negative, so their bits are in the order of their values.
#[derive(Default)]
pub(super) struct RunningMedian {
    /// The lower half, which has the middle sample of an odd count.
    lower: BinaryHeap<u64>,
    upper: BinaryHeap<Reverse<u64>>,
}

impl RunningMedian {
    /// Adds a sample, and returns the new median.
    pub(super) fn add(&mut self, sample: f64) -> f64 {
        self.lower.push(sample.to_bits());
        self.upper.extend(self.lower.pop().map(Reverse));
        if self.upper.len() > self.lower.len() {
            self.lower.extend(self.upper.pop().map(|Reverse(bits)| bits));
        }
        let below = self.lower.peek().map_or(sample, |bits| f64::from_bits(*bits));
        let above = self.upper.peek().filter(|_| self.upper.len() == self.lower.len());
        above.map_or(below, |Reverse(bits)| below.midpoint(f64::from_bits(*bits)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_is_the_median_after_every_sample() {
        let mut median = RunningMedian::default();
        let medians = [5.0, 1.0, 9.0, 0.0, 0.5, 5.0].map(|sample| median.add(sample));
        assert_eq!(medians, [5.0, 3.0, 5.0, 3.0, 1.0, 3.0]);
    }
}
