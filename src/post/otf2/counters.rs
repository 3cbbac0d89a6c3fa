//! Sums up the values of the trace's counters.

use serde::Serialize;

use crate::formats::otf2::Archive;

/// The values of one counter, such as PAPI's cycles or a GPU's power.
#[derive(Debug, Clone, Default, Serialize)]
#[non_exhaustive]
pub struct CounterProfile {
    /// Its name.
    pub name: String,
    /// Its unit, as the trace gives it.
    pub unit: String,
    /// How many values were recorded.
    pub samples: u64,
    /// The least value.
    pub min: f64,
    /// The mean of the values.
    pub mean: f64,
    /// The greatest value.
    pub max: f64,
    /// If it counts up: its last value less its first, summed over the locations.
    pub increase: Option<f64>,
}

/// One counter's values so far, on one location.
#[derive(Clone, Copy)]
pub(super) struct Readings {
    count: u64,
    sum: f64,
    range: (f64, f64),
    last: f64,
    has_fallen: bool,
}

impl Readings {
    pub(super) const NONE: Self = Self {
        count: 0,
        sum: 0.0,
        range: (f64::INFINITY, f64::NEG_INFINITY),
        last: f64::NEG_INFINITY,
        has_fallen: false,
    };

    pub(super) fn add(&mut self, value: f64) {
        self.has_fallen |= value < std::mem::replace(&mut self.last, value);
        self.range = (self.range.0.min(value), self.range.1.max(value));
        (self.count, self.sum) = (self.count + 1, self.sum + value);
    }

    pub(super) fn profile(&self, archive: &Archive, id: u32) -> CounterProfile {
        let (counter, (min, max)) = (&archive.definitions().counters.members[&id], self.range);
        CounterProfile {
            name: counter.name.to_string(),
            unit: counter.unit.to_string(),
            samples: self.count,
            min,
            mean: self.sum / self.count as f64,
            max,
            // Score-P calls gauges such as power accumulated too.
            increase: (counter.is_accumulated && !self.has_fallen && min < max)
                .then_some(max - min),
        }
    }
}

impl CounterProfile {
    /// Adds the same counter of another location.
    pub(super) fn add(&mut self, other: &Self) {
        self.samples += other.samples;
        self.mean += (other.mean - self.mean) * other.samples as f64 / self.samples as f64;
        let increase = |it: &Self| it.increase.or((it.min == it.max).then_some(0.0));
        let both = increase(self)
            .zip(increase(other))
            .filter(|_| self.increase.or(other.increase).is_some());
        self.increase = both.map(|(own, other)| own + other);
        (self.min, self.max) = (self.min.min(other.min), self.max.max(other.max));
    }
}
