//! The parts of a profile as metrics of a test, which is how a run directory and a history keep them.

use indexmap::IndexMap;

use super::part_kind::CALLS_PREFIX;
use super::{Better, Metric, PartId, PartKind, Profile, name_within};

/// What the names and values of a test's parts may take.
const MOST_BYTES: usize = 1800;
const BYTES_OF_A_VALUE: usize = 8;
const LONGEST_NAME: usize = 60;
const OPERATOR_MARK: char = '@';
const OTHER_PARTS: &str = "(other parts)";

/// What a metric says of a part of a profile.
#[derive(Debug, PartialEq)]
pub(crate) enum PartFigure {
    Time(PartId),
    Calls(PartId),
}

impl PartFigure {
    /// Takes the name of a metric that is a part. `None` if it is one of a team's own timers.
    pub(crate) fn of(metric: &str) -> Option<Self> {
        match metric.strip_prefix(CALLS_PREFIX) {
            Some(name) => PartId::of_metric(name).map(Self::Calls),
            None => PartId::of_metric(metric).map(Self::Time),
        }
    }
}

impl PartId {
    /// The sum of the parts that were too small to keep.
    pub(crate) fn of_others() -> Self {
        Self::new(PartKind::Phase, OTHER_PARTS)
    }

    /// Such as `kernel:gemm@aten::mm`.
    fn metric_name(&self) -> String {
        let mut name = format!("{}:{}", self.kind.as_str(), name_within(&self.name, LONGEST_NAME));
        if let Some(operator) = &self.operator {
            name.push(OPERATOR_MARK);
            name += &name_within(operator, LONGEST_NAME);
        }
        name
    }

    fn of_metric(metric: &str) -> Option<Self> {
        let (kind, name) = PartKind::split(metric)?;
        let is_launched = matches!(kind, PartKind::Kernel | PartKind::Copy);
        Some(match name.split_once(OPERATOR_MARK).filter(|_| is_launched) {
            Some((name, operator)) => {
                Self { operator: Some(operator.to_owned()), ..Self::new(kind, name) }
            }
            None => Self::new(kind, name),
        })
    }
}

struct Entry {
    name: String,
    value: f64,
    calls: Option<f64>,
}

impl Entry {
    fn bytes(&self) -> usize {
        let of_time = self.name.len() + BYTES_OF_A_VALUE;
        if self.calls.is_some() { 2 * of_time + CALLS_PREFIX.len() } else { of_time }
    }
}

impl Profile {
    /// What parts are of if their test has no time that was measured.
    pub(crate) const WHOLE: &str = "profile";

    /// The unit of its parts' values, and how many of it make a second.
    pub(crate) fn unit(&self) -> (&str, f64) {
        match &self.counted {
            Some(event) => (event, Self::COUNTS_PER_SECOND),
            None => ("s", 1.0),
        }
    }

    /// Its largest parts for one step, with their calls, and the rest as one sum. The parts among
    /// the `earlier` metrics are added in, if they have the same unit.
    pub(crate) fn part_metrics(&self, whole: &str, earlier: &[Metric]) -> Vec<Metric> {
        let (unit, factor) = self.unit();
        let steps = f64::from(self.steps.unwrap_or(1));
        // Metrics are told apart without case.
        let mut entries = IndexMap::<String, Entry>::new();
        let mut add = |name: String, value: f64, calls: Option<f64>| {
            let blank = Entry { name, value: 0.0, calls: Some(0.0) };
            let entry = entries.entry(blank.name.to_lowercase()).or_insert(blank);
            entry.value += value;
            entry.calls = entry.calls.zip(calls).map(|(sum, own)| sum + own);
        };
        for part in self.timeline() {
            let (seconds, calls) = part.within_steps();
            let calls = calls.filter(|_| part.id.kind != PartKind::Idle);
            let calls = calls.map(|calls| calls as f64 / steps);
            add(part.id.metric_name(), seconds * factor / steps, calls);
        }
        for metric in earlier {
            if metric.is_of_profile() && metric.unit.as_deref() == Some(unit) {
                let calls_name = format!("{CALLS_PREFIX}{}", metric.name);
                let calls = earlier.iter().find(|other| other.name == calls_name);
                let calls = calls.map(|calls| calls.value.as_f64());
                add(metric.name.clone(), metric.value.as_f64(), calls);
            }
        }

        let others_name = PartId::of_others().metric_name();
        let mut others = entries.shift_remove(&others_name).map_or(0.0, |entry| entry.value);
        entries.sort_by(|_, left, _, right| right.value.total_cmp(&left.value));
        let time = |name: String, value: f64| {
            Metric::new(name, value).unit(unit).better(Better::Lower).part_of(whole)
        };
        let mut metrics = Vec::new();
        let mut bytes = 0;
        for entry in entries.into_values() {
            bytes += entry.bytes();
            if bytes > MOST_BYTES {
                others += entry.value;
                continue;
            }
            metrics.push(time(entry.name.clone(), entry.value));
            if let Some(calls) = entry.calls {
                let name = format!("{CALLS_PREFIX}{}", entry.name);
                metrics.push(Metric::new(name, calls).part_of(whole));
            }
        }
        if others > 0.0 {
            metrics.push(time(others_name, others));
        }
        metrics
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Part;

    fn sum_of_times(metrics: &[Metric]) -> f64 {
        let times = metrics.iter().filter(|metric| metric.unit.is_some());
        times.map(|metric| metric.value.as_f64()).sum()
    }

    #[test]
    fn the_kept_parts_fit_two_kilobytes_and_add_up_to_a_step() {
        let part = |number: u32| {
            let name = format!("{}_{number}", "é".repeat(number as usize % 90));
            let id = PartId { operator: Some(name.clone()), ..PartId::new(PartKind::Kernel, name) };
            Part::new(id, Some(8), f64::from(number))
        };
        let profile =
            Profile { steps: Some(4), ..Profile::of_parts((1..=500).map(part).collect()) };
        let once = profile.part_metrics("latency", &[]);
        let twice = profile.part_metrics("latency", &once);
        for (metrics, times) in [(&once, 1.0), (&twice, 2.0)] {
            assert!(metrics.iter().map(|metric| metric.name.len() + 8).sum::<usize>() <= 2000);
            assert_eq!(sum_of_times(metrics), times * 500.0 * 501.0 / 2.0 / 4.0);
            assert_eq!(metrics[0].value.as_f64(), times * 125.0);
            assert_eq!(metrics[1].value.as_f64(), times * 2.0);
            assert!(metrics.iter().all(Metric::is_of_profile));
        }
    }

    #[test]
    fn a_metrics_name_gives_its_part_back() {
        let kernel =
            PartId { operator: Some("aten::mm".into()), ..PartId::new(PartKind::Kernel, "gemm") };
        for id in [kernel, PartId::new(PartKind::Function, "memcpy@plt")] {
            assert_eq!(PartFigure::of(&id.metric_name()), Some(PartFigure::Time(id)));
        }
        assert_eq!(PartFigure::of("step.forward"), None);
    }
}
