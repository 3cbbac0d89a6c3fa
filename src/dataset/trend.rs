//! The values of a series as statistics need them: one finite number for each run, in one unit.

use super::context::Context;
use super::measure::Measure;
use super::series::Dataset;
use super::subjects::Subject;
use super::table::{DetailKind, Row};
use crate::support::{quantile, range};

/// Values of one name in one run that differ by this factor may be of different tests.
const WIDEST_REPEATS: f64 = 2.0;

pub(crate) struct Trend<'a> {
    pub(crate) dataset: &'a Dataset,
    pub(crate) rows: &'a [Row],
    /// That of the latest row with a unit, or else of the latest row.
    pub(crate) measure: &'a Measure,
    pub(crate) values: Vec<f64>,
    /// The index of each value's context.
    pub(crate) contexts: Vec<u32>,
    /// The values that are not finite, and are missing from the others.
    pub(crate) not_finite: Vec<f64>,
    /// Whether values were left out because their unit is of another kind.
    pub(crate) has_other_unit: bool,
    /// Whether values were left out because they are of another version of the benchmark.
    pub(crate) has_other_version: bool,
    /// For each run that has the test several times, the index of its value and the greatest
    /// ratio between the repeats.
    pub(crate) repeats: Vec<(usize, f64)>,
}

impl<'a> Trend<'a> {
    /// `None` if the rows have no valid value.
    pub(crate) fn new(dataset: &'a Dataset, rows: &'a [Row]) -> Option<Self> {
        Self::with_values(dataset, rows, |row| row.value)
    }

    /// The same with the mean of what each value stands for, which is NaN where that is not known.
    pub(crate) fn of_means(dataset: &'a Dataset, rows: &'a [Row]) -> Option<Self> {
        Self::with_values(dataset, rows, |row| {
            let mean = |detail| if let DetailKind::Mean(mean) = detail { Some(mean) } else { None };
            dataset.details_of(row).find_map(mean).unwrap_or(row.value)
        })
    }

    fn with_values(
        dataset: &'a Dataset,
        rows: &'a [Row],
        value_of: impl Fn(&Row) -> f64,
    ) -> Option<Self> {
        let measure_of = |row: &Row| dataset.subjects.measure(row.subject);
        let latest =
            rows.last().filter(|row| dataset.ending(row).is_valid()).and_then(measure_of)?;
        // A RABBIT file has no units.
        let with_unit =
            rows.iter().rev().filter_map(measure_of).find(|measure| measure.unit.is_some());
        let mut trend = Self {
            dataset,
            rows,
            measure: with_unit.unwrap_or(latest),
            values: Vec::with_capacity(rows.len()),
            contexts: Vec::with_capacity(rows.len()),
            not_finite: Vec::new(),
            has_other_unit: false,
            has_other_version: false,
            repeats: Vec::new(),
        };
        // Most rows have the subject of the row before.
        let mut known_factor = (u32::MAX, None);
        for rows in rows.chunk_by(|left, right| dataset.run(left) == dataset.run(right)) {
            for row in rows {
                if known_factor.0 != row.subject {
                    known_factor =
                        (row.subject, measure_of(row).and_then(|own| trend.factor_of(own, latest)));
                }
                match known_factor.1.map(|factor| value_of(row) * factor) {
                    Some(value) if value.is_finite() => trend.values.push(value),
                    Some(value) => trend.not_finite.push(value),
                    None => {}
                }
            }
            trend.end_run(rows[0].context);
        }
        Some(trend)
    }

    /// What turns a measure's values into the trend's unit, unless they must be left out.
    fn factor_of(&mut self, own: &Measure, latest: &Measure) -> Option<f64> {
        if own
            .version
            .as_ref()
            .zip(latest.version.as_ref())
            .is_some_and(|(own, latest)| own != latest)
        {
            self.has_other_version = true;
            return None;
        }
        let factor = own.factor_to(self.measure);
        self.has_other_unit |= factor.is_none();
        factor
    }

    /// A test that a run has several times counts once, by its median.
    fn end_run(&mut self, context: u32) {
        let index = self.contexts.len();
        let values = &mut self.values[index..];
        if values.is_empty() {
            return;
        } else if values.len() > 1 {
            let (least, most) = range(values.iter().map(|value| value.abs()));
            self.repeats.push((index, most / least));
            values[0] = quantile(values, 0.5);
            self.values.truncate(index + 1);
        }
        self.contexts.push(context);
    }

    /// Whether a run from this index on has values so different that they may be of different tests.
    pub(crate) fn mixes_tests_from(&self, first: usize) -> bool {
        self.repeats.iter().any(|(index, ratio)| *index >= first && *ratio >= WIDEST_REPEATS)
    }

    /// That of its latest row.
    pub(crate) fn subject(&self) -> Subject<'a> {
        self.dataset.subject(&self.rows[self.rows.len() - 1])
    }

    /// The measure of each row, the latest first.
    pub(crate) fn measures(&self) -> impl Iterator<Item = &'a Measure> + Clone + use<'a> {
        let subjects = &self.dataset.subjects;
        self.rows.iter().rev().filter_map(|row| subjects.measure(row.subject))
    }

    pub(crate) fn context(&self, index: usize) -> &'a Context {
        &self.dataset.contexts[self.contexts[index] as usize]
    }

    /// The number of a value's run. An index past the end stands for the last value.
    pub(crate) fn run(&self, index: usize) -> u32 {
        self.dataset.runs[self.contexts[index.min(self.contexts.len() - 1)] as usize]
    }

    /// At most so many heights from 0 to 1, for a sparkline: medians of some runs, and the latest value.
    ///
    /// Noise of under a tenth does not fill the height.
    pub(crate) fn outline(&self, most: usize) -> Vec<f64> {
        let (earlier, latest) = self.values.split_at(self.values.len() - 1);
        let parts = earlier.chunks(earlier.len().div_ceil(most - 1).max(1)).chain([latest]);
        let medians: Vec<f64> = parts.map(|runs| quantile(&mut runs.to_vec(), 0.5)).collect();
        let (least, most) = range(medians.iter().copied());
        let height = (most - least).max(least.abs() / 10.0).max(f64::MIN_POSITIVE);
        medians.iter().map(|value| (value - least) / height).collect()
    }
}
