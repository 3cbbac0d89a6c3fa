//! A metric that is worked out from a test's other metrics and its GPUs' usage.

use super::expression::Expression;
use super::{EnergyMethod, GpuUsage, Metric, PerfResult};

/// The share of a test's time that its command's runs must fill, for its energy to be theirs.
const LEAST_COVERAGE: f64 = 0.9;

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Derived {
    /// All but the value.
    pub(crate) metric: Metric,
    expression: Expression,
}

impl Derived {
    /// The operands that come from the GPUs, in joules, watts and MiB, summed over them.
    pub(crate) const OF_GPUS: [&str; 3] = ["gpu_energy", "gpu_mean_power", "gpu_peak_memory"];

    pub(crate) fn new(metric: Metric, expression: &str) -> Result<Self, String> {
        let expression: Expression = expression.parse()?;
        if metric.name.trim().is_empty() {
            Err("a derived metric needs a name".to_owned())
        } else if expression.names.is_empty() {
            Err("the expression names no metric, so it would never change".to_owned())
        } else if expression.names == [&*metric.name] && !Self::OF_GPUS.contains(&&*metric.name) {
            Err(format!("{} is derived from itself; give it another name", metric.name))
        } else {
            Ok(Self { metric, expression })
        }
    }

    #[cfg(feature = "cli")]
    pub(crate) fn operands(&self) -> &[String] {
        &self.expression.names
    }

    /// Adds it to a valid result, unless that has a metric of its name. The error says why not.
    pub(crate) fn add_to(&self, result: &mut PerfResult) -> Result<(), String> {
        if result.is_valid() && find(result, &self.metric.name).is_none() {
            let metric =
                self.of(result).map_err(|why| format!("no {}: {why}", self.metric.name))?;
            // `perf_time` counts only for a result without metrics, and must go on counting.
            let time = result.figures().next().filter(|_| result.metrics.is_empty());
            let time = time.map(|time| time.into_owned());
            result.metrics.extend(time.into_iter().chain([metric]));
        }
        Ok(())
    }

    fn of(&self, result: &PerfResult) -> Result<Metric, String> {
        let operand = |name: &String| match find(result, name) {
            Some(metric) if metric.value.as_f64().is_finite() => Ok(metric),
            Some(_) => Err(format!("{name} is not a number")),
            None => of_gpus(result, name).map(|value| Metric::new(name, value)),
        };
        let operands: Vec<Metric> =
            self.expression.names.iter().map(operand).collect::<Result<_, _>>()?;
        let evaluate = |value: &dyn Fn(&Metric) -> f64| {
            self.expression.evaluate(&Vec::from_iter(operands.iter().map(value)))
        };
        // Only the samples of a repeated command are known to belong together.
        let runs = run_times(result).map_or(0, |times| times.samples.len());
        if let Some(partial) = operands.iter().find(|it| (1..runs).contains(&it.samples.len())) {
            let (name, count) = (&partial.name, partial.samples.len());
            return Err(format!("{name} is partial, since only {count} of {runs} runs gave it"));
        }
        let Metric { value, samples, .. } = if runs > 1
            && operands.iter().all(|it| it.samples.len() == runs)
        {
            Metric::from_samples("", (0..runs).map(|run| evaluate(&|it| it.samples[run].as_f64())))
        } else {
            Metric::new("", evaluate(&|it| it.value.as_f64()))
        };
        let metric = Metric { value, samples, ..self.metric.clone() };
        let no_number = || "it divides by 0, or overflows".to_owned();
        value.as_f64().is_finite().then_some(metric).ok_or_else(no_number)
    }
}

#[cfg(feature = "analysis")]
impl PerfResult {
    /// Adds these metrics in turn, or else the reasons why not.
    pub(crate) fn derive(&mut self, all: &[Derived]) {
        for derived in all {
            let omission = derived.add_to(self).err().filter(|it| !self.omissions.contains(it));
            self.omissions.extend(omission);
        }
    }
}

fn find(result: &PerfResult, name: &str) -> Option<Metric> {
    let name = name.to_lowercase();
    result.figures().find(|metric| metric.identity() == name).map(|metric| metric.into_owned())
}

/// The time of each run, if the test is a command.
fn run_times(result: &PerfResult) -> Option<&Metric> {
    run_times_of_commands(result).next()
}

/// A test may run several commands, whose metrics are then numbered from the second on.
fn run_times_of_commands(result: &PerfResult) -> impl Iterator<Item = &Metric> {
    let is_number = |text: &str| text.strip_prefix('_').is_some_and(|it| it.parse::<u32>().is_ok());
    result.metrics.iter().filter(move |metric| {
        let rest = metric.name.strip_prefix("wall_time");
        let is_time = rest.is_some_and(|rest| rest.is_empty() || is_number(rest));
        is_time && metric.unit.as_deref() == Some("s") && result.command_str.is_some()
    })
}

impl PerfResult {
    /// The share of a GPU's energy that belongs to the test's time and metrics. Those of a repeated
    /// command are of one run. `None` if too much time lay between the runs.
    pub(crate) fn share_of_energy(&self, gpu: &GpuUsage) -> Option<f64> {
        // The usage is that of the last command, as `perf_time` is.
        let times = run_times_of_commands(self).last();
        let Some(times) = times.filter(|times| times.samples.len() > 1) else { return Some(1.0) };
        let in_runs: f64 = times.samples.iter().map(|time| time.as_f64()).sum();
        let sampled = gpu.sampled_seconds?;
        (in_runs >= LEAST_COVERAGE * sampled).then(|| times.value.as_f64() / sampled)
    }
}

fn of_gpus(result: &PerfResult, name: &str) -> Result<f64, String> {
    let [energy, power, memory] = Derived::OF_GPUS.map(|known| known.eq_ignore_ascii_case(name));
    let named = result.gpu_idx.as_str().map_or(0, |list| list.split(',').count());
    if !(energy || power || memory) {
        return Err(format!("there is no metric {name}"));
    } else if result.gpu_usage.is_empty() {
        return Err(format!("there is no GPU usage for {name}"));
    } else if result.gpu_usage.len() < named || result.gpu_usage.iter().any(|it| it.fault.is_some())
    {
        return Err(format!("{name} is partial, since a GPU was not sampled throughout"));
    }
    let sum = |reading: &dyn Fn(&GpuUsage) -> Option<f64>| {
        let sum: Option<f64> = result.gpu_usage.iter().map(reading).sum();
        sum.ok_or_else(|| format!("a GPU gave no reading for {name}"))
    };
    if memory {
        return sum(&|gpu| Some(gpu.peak_memory_mb? as f64));
    } else if result.gpu_usage.iter().any(|gpu| gpu.shared == Some(true)) {
        return Err(format!("{name} is not this test's, since another test shared its GPU"));
    } else if result.gpu_usage.iter().any(|gpu| gpu.too_short) {
        return Err(format!("{name} takes a test of 1 s or more"));
    }
    // Integrated power does not compare with the counter, so it is never taken.
    let joules =
        |gpu: &GpuUsage| gpu.energy_j.filter(|_| gpu.energy_method == Some(EnergyMethod::Counter));
    let watts = sum(&|gpu| Some(joules(gpu)? / gpu.sampled_seconds?))?;
    if result.gpu_usage.iter().any(|gpu| result.share_of_energy(gpu).is_none()) {
        return Err(format!("{name} would count too much time between the runs"));
    }
    if power { Ok(watts) } else { sum(&|gpu| Some(joules(gpu)? * result.share_of_energy(gpu)?)) }
}
