//! The ranks of a parallel job, which are one result to its owner.

use std::hash::Hash;

use indexmap::IndexMap;

use crate::model::{Better, Metric};
use crate::support::{mean, quantity, range};

/// What one rank has of one metric.
pub(crate) struct Share<'a> {
    /// The less, the more it needs attention.
    pub(crate) urgency: usize,
    pub(crate) value: Option<f64>,
    pub(crate) unit: Option<&'a str>,
    pub(crate) better: Better,
}

impl<'a> Share<'a> {
    pub(crate) fn of(urgency: usize, metric: Option<&'a Metric>) -> Self {
        let better =
            metric.and_then(|it| it.stated_direction().or_else(|| it.suggested_direction()));
        let (value, unit) =
            (metric.map(|it| it.value.as_f64()), metric.and_then(|it| it.unit.as_deref()));
        Self { urgency, value, unit, better: better.unwrap_or(Better::Lower) }
    }
}

/// One metric of all ranks.
pub(crate) struct Job<T> {
    /// That of the most urgent rank, and among those of the slowest.
    pub(crate) worst: T,
    pub(crate) ranks: usize,
    order: (usize, f64),
    values: Vec<f64>,
    unit: Option<String>,
}

impl<T> Job<T> {
    /// The least, the mean and the greatest value.
    pub(crate) fn spread(&self) -> Option<[f64; 3]> {
        let (least, most) = range(self.values.iter().copied());
        (self.values.len() > 1).then(|| [least, mean(&self.values), most])
    }

    /// `None` for a single rank.
    pub(crate) fn note(&self) -> Option<String> {
        let spell = |value| quantity(value, self.unit.as_deref().unwrap_or_default());
        let spread = self.spread().map(|spread| spread.map(spell));
        let measured = if self.values.len() < self.ranks {
            format!(", {} with a value", self.values.len())
        } else {
            String::new()
        };
        let spread =
            spread.map(|[least, mean, most]| format!(": min {least}, mean {mean}, max {most}"));
        (self.ranks > 1).then(|| {
            format!("the worst of {} ranks{measured}{}", self.ranks, spread.unwrap_or_default())
        })
    }
}

pub(crate) struct Jobs<K, T>(pub(crate) IndexMap<K, Job<T>>);

impl<K: Hash + Eq, T> Jobs<K, T> {
    pub(crate) fn new() -> Self {
        Self(IndexMap::new())
    }

    /// Returns the job's place. `item` is called if this rank is the worst so far.
    pub(crate) fn add(&mut self, key: K, share: &Share, item: impl FnOnce() -> T) -> usize {
        let value = share.value.filter(|value| value.is_finite());
        let sign = if share.better == Better::Lower { -1.0 } else { 1.0 };
        let order = (share.urgency, value.map_or(f64::INFINITY, |value| sign * value));
        let entry = self.0.entry(key);
        let place = entry.index();
        let job = match entry {
            indexmap::map::Entry::Occupied(entry) => {
                let job = entry.into_mut();
                if order < job.order {
                    (job.order, job.worst) = (order, item());
                }
                job
            }
            indexmap::map::Entry::Vacant(entry) => {
                let unit = share.unit.map(str::to_owned);
                entry.insert(Job { worst: item(), ranks: 0, order, values: Vec::new(), unit })
            }
        };
        job.ranks += 1;
        job.values.extend(value.filter(|_| job.unit.as_deref() == share.unit));
        place
    }
}
