//! One part, with its values in every capture of both sides.

use indexmap::IndexMap;

use super::capture::Capture;
use crate::model::PartId;
use crate::support::quantile;

pub(super) const BASE: usize = 0;
pub(super) const NEW: usize = 1;

pub(super) fn median(values: &[f64]) -> f64 {
    quantile(&mut values.to_vec(), 0.5)
}

/// A part on one side. A capture that lacks it has 0.
#[derive(Clone, Default)]
pub(super) struct Presence {
    pub(super) values: Vec<f64>,
    /// `None` if a capture has the part, but not its calls.
    pub(super) calls: Option<Vec<f64>>,
    /// How many captures have it.
    pub(super) count: usize,
    pub(super) full_names: Vec<String>,
}

impl Presence {
    fn absent(captures: usize) -> Self {
        Self { values: vec![0.0; captures], calls: Some(vec![0.0; captures]), ..Self::default() }
    }

    pub(super) fn value(&self) -> f64 {
        median(&self.values)
    }

    pub(super) fn scale(&mut self, factor: f64) {
        for value in self.values.iter_mut().chain(self.calls.iter_mut().flatten()) {
            *value *= factor;
        }
    }

    fn absorb(&mut self, other: Self) {
        let sum = |own: &[f64], other: &[f64]| {
            own.iter().zip(other).map(|(own, other)| own + other).collect()
        };
        self.values = sum(&self.values, &other.values);
        self.calls = self.calls.take().zip(other.calls).map(|(own, other)| sum(&own, &other));
        self.count = self.count.max(other.count);
        self.full_names.extend(other.full_names);
    }
}

#[derive(Clone)]
pub(super) struct Pair {
    pub(super) id: PartId,
    pub(super) sides: [Presence; 2],
    pub(super) range: Option<String>,
    pub(super) callers: Vec<String>,
    pub(super) replaces: Vec<String>,
}

impl Pair {
    /// Every part of either side, in the order of their ids.
    pub(super) fn all(captures: &[Vec<Capture>; 2]) -> Vec<Self> {
        let mut pairs = IndexMap::<&PartId, Self>::new();
        for (side, own) in captures.iter().enumerate() {
            for (index, capture) in own.iter().enumerate() {
                for entry in &capture.entries {
                    let pair = pairs.entry(&entry.id).or_insert_with(|| Self {
                        id: entry.id.clone(),
                        sides: captures.each_ref().map(|own| Presence::absent(own.len())),
                        range: None,
                        callers: Vec::new(),
                        replaces: Vec::new(),
                    });
                    pair.range.clone_from(&entry.range);
                    let presence = &mut pair.sides[side];
                    presence.values[index] += entry.value;
                    presence.count += 1;
                    presence.full_names.clone_from(&entry.full_names);
                    match (&mut presence.calls, entry.calls) {
                        (Some(calls), Some(own)) => calls[index] += own,
                        (calls, _) => *calls = None,
                    }
                }
            }
        }
        pairs.sort_keys();
        pairs.into_values().collect()
    }

    pub(super) fn added(&self) -> f64 {
        self.sides[NEW].value() - self.sides[BASE].value()
    }

    pub(super) fn calls(&self) -> Option<(f64, f64)> {
        let [base, new] = self.sides.each_ref().map(|side| side.calls.as_deref().map(median));
        base.zip(new)
    }

    pub(super) fn is_only_on(&self, side: usize) -> bool {
        self.sides[1 - side].count == 0
    }

    /// Makes one part of two.
    pub(super) fn absorb(&mut self, other: Self) {
        for (own, other) in self.sides.iter_mut().zip(other.sides) {
            own.absorb(other);
        }
    }
}
