//! The distributions of NVBench's samples.

mod plots;

use std::path::PathBuf;

use indexmap::{IndexMap, IndexSet};

use super::walk::{Found, file_name};
use super::{PlotOptions, PostProcessor, Processed, Progress, nothing_usable};
use crate::formats::json::lenient;
use crate::formats::nvbench;
use crate::formats::nvbench::State;
use crate::formats::text_input::TextFile;
use crate::judge::stats::{Shape, kde};
use crate::model::{Metric, PerfResult};
use crate::render::charts;
use crate::support::{Error, Result, is_match, mean_and_deviation, parallel, quantile, some_of};

/// CUDA's events count in steps of up to 1.024 µs.
const COARSEST_TICK: f64 = 1.1e-6;

/// Reads NVBench's JSON files and their samples. Its inputs are files, or directories that hold them.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Nvbench {
    /// Where to plot the distributions: `.svg`, `.png` or `.html`.
    pub plot: Option<PathBuf>,
    /// Whether the results hold the samples, which takes 32 bytes for each. On by default.
    pub keeps_samples: bool,
    /// A pattern for the states that count, as `BENCHMARK STATE`. In it `*` is any text.
    pub only: Option<String>,
    /// The numeric axis to plot the times against, in the place of their distributions.
    pub x: Option<String>,
    /// Which page of a long plot to draw, from 1.
    pub page: usize,
    /// The title and size of the plot.
    pub plot_options: PlotOptions,
}

impl Default for Nvbench {
    fn default() -> Self {
        Self {
            plot: None,
            keeps_samples: true,
            only: None,
            x: None,
            page: 1,
            plot_options: PlotOptions::default(),
        }
    }
}

/// What is known of one state's times, in seconds.
#[cfg_attr(not(feature = "cli"), expect(dead_code, reason = "only the command shows it all"))]
pub(crate) struct Distribution {
    pub(crate) state: State,
    /// The samples that are not NaN.
    pub(crate) numbers: usize,
    pub(crate) sampled: Option<Sampled>,
}

#[cfg_attr(not(feature = "cli"), expect(dead_code, reason = "only the command shows it all"))]
pub(crate) struct Sampled {
    pub(crate) shape: Shape,
    pub(crate) mean: f64,
    /// The standard deviation over the mean.
    pub(crate) noise: f64,
    /// The median, and the 95th and 99th percentile.
    pub(crate) percentiles: [f64; 3],
    /// As [`kde`] gives it, if it was asked for.
    pub(crate) curve: Option<(f64, Vec<f64>, Vec<f64>)>,
}

impl Distribution {
    /// The `mean` or the `median`, of its samples or else of its summaries.
    pub(crate) fn time(&self, statistic: &str) -> Option<f64> {
        match &self.sampled {
            Some(sampled) if statistic == "mean" => Some(sampled.mean),
            Some(sampled) => Some(sampled.percentiles[0]),
            None => self.state.summary(statistic).filter(|_| self.state.skip_reason.is_none()),
        }
    }
}

impl PostProcessor for Nvbench {
    fn process_with(&self, inputs: &[PathBuf], progress: &Progress) -> Result<Processed> {
        Ok(self.analyse(inputs, false, progress)?.0)
    }
}

impl Nvbench {
    pub(crate) fn analyse(
        &self,
        inputs: &[PathBuf],
        with_curves: bool,
        progress: &Progress,
    ) -> Result<(Processed, Vec<Distribution>)> {
        charts::check_path(self.plot.as_deref())?;
        let (mut processed, mut distributions) = (Processed::default(), Vec::new());
        let states = self.choose(read_states(inputs, &mut processed.warnings)?)?;
        let bytes = |state: &State| {
            state.sample_file.as_ref().map_or(0, |(_, count)| count.saturating_mul(4))
        };
        states.iter().for_each(|state| progress.expect(bytes(state)));
        let describe = |state: State| {
            let described = self.describe(state, with_curves);
            progress.advance(bytes(&described.0.state));
            described
        };
        for (distribution, result, warning) in parallel::map(states, describe) {
            distributions.push(distribution);
            processed.results.push(result);
            processed.warnings.extend(warning);
        }
        tell_files_apart(&mut processed.results, &distributions);
        if let Some(path) = &self.plot {
            charts::save(path, &self.chart(&distributions, &mut processed.warnings)?)?;
            processed.outputs.push(path.clone());
        }
        Ok((processed, distributions))
    }

    fn choose(&self, states: Vec<State>) -> Result<Vec<State>> {
        let Some(pattern) = &self.only else { return Ok(states) };
        let name = |state: &State| format!("{} {}", state.benchmark, state.name);
        let is_chosen =
            |it: &State| is_match(pattern, &it.benchmark) || is_match(pattern, &name(it));
        let (chosen, others): (Vec<_>, Vec<_>) = states.into_iter().partition(is_chosen);
        if chosen.is_empty() {
            let known = some_of(&Vec::from_iter(others.iter().map(name)), 3);
            return Err(Error::Usage(format!(
                "no state matches {pattern:?}, in which * is any text; there are {known}"
            )));
        }
        Ok(chosen)
    }

    fn describe(
        &self,
        state: State,
        with_curve: bool,
    ) -> (Distribution, PerfResult, Option<String>) {
        let (mut samples, mut warning) = match state.samples() {
            Ok(samples) => (samples, None),
            Err(error) => (Vec::new(), Some(state.fallback_warning(&error))),
        };
        let (all, mut numbers) = (samples.len(), samples.len());
        if !samples.iter().fold(true, |are_finite, sample| are_finite & sample.is_finite()) {
            numbers = samples.iter().filter(|sample| !sample.is_nan()).count();
            samples.retain(|sample| sample.is_finite());
            let name = format!("{} {}", state.benchmark, state.distinct_name());
            let bad = all - samples.len();
            warning =
                Some(format!("{name}: {bad} of {all} samples are not finite, and are left out"));
        }
        let kept = self.keeps_samples.then(|| nvbench::metric_of(&samples)).flatten();
        let sampled = Shape::new(&samples, Some(COARSEST_TICK)).map(|shape| {
            let (mean, deviation) = mean_and_deviation(&samples);
            let curve = with_curve.then(|| kde(&samples)).flatten();
            let percentiles = [0.5, 0.95, 0.99].map(|share| quantile(&mut samples, share));
            Sampled { shape, mean, noise: deviation / mean, percentiles, curve }
        });
        let warning = warning.or_else(|| state.mean_warning(sampled.as_ref()?.mean));
        let median = sampled.as_ref().map(|sampled| Metric::new("", sampled.percentiles[0]));
        let result = state.result(kept.or(median));
        (Distribution { state, numbers, sampled }, result, warning)
    }
}

/// Reads the files in the order of the inputs, and those of a directory in the order of their paths.
fn read_states(inputs: &[PathBuf], warnings: &mut Vec<String>) -> Result<Vec<State>> {
    let mut found = Found::under(inputs, 1, |name| name.trim_end_matches(".gz").ends_with(".json"));
    let has_content = |file: &PathBuf| file.metadata().is_ok_and(|found| found.len() > 0);
    found.files.retain(|file| inputs.contains(file) || has_content(file));
    let input = |file: &PathBuf| inputs.iter().position(|input| file.starts_with(input));
    found.files.sort_by_cached_key(|file| (input(file), file.as_os_str().to_owned()));
    let read = |path: &PathBuf| {
        let mut warnings = Vec::new();
        let states = TextFile::open(path).and_then(|file| {
            let states = nvbench::states(&lenient::read(&file, &mut warnings)?, path);
            let reason = "it has no benchmark with a state, so it holds no results of NVBench";
            if states.is_empty() { Err(Error::unusable(path, reason)) } else { Ok(states) }
        });
        (states.map_err(|error| warnings.push(error.to_string())).unwrap_or_default(), warnings)
    };
    warnings.append(&mut found.warnings);
    let mut all = Vec::new();
    for (states, own) in parallel::map(&found.files, read) {
        all.extend(states);
        warnings.extend(own);
    }
    if all.is_empty() {
        warnings.extend(found.others());
        let looked_for = "the .json files that NVBench writes with --json or --jsonbin";
        return Err(nothing_usable(looked_for, warnings));
    }
    Ok(all)
}

/// The files, each by its name alone if that tells them apart.
pub(crate) fn sources(distributions: &[Distribution]) -> IndexMap<&PathBuf, String> {
    let files: IndexSet<&PathBuf> =
        distributions.iter().map(|distribution| &distribution.state.file).collect();
    let are_distinct =
        files.iter().map(|file| file_name(file)).collect::<IndexSet<_>>().len() == files.len();
    let name = |file| if are_distinct { file_name(file) } else { file.to_string_lossy() };
    files.into_iter().map(|file| (file, name(file).into_owned())).collect()
}

/// Groups the distributions' items by benchmark, and then by state.
pub(crate) fn grouped<'a, T>(
    items: impl Iterator<Item = (&'a State, T)>,
) -> IndexMap<&'a str, IndexMap<String, Vec<T>>> {
    let mut benchmarks = IndexMap::<_, IndexMap<_, Vec<T>>>::new();
    for (state, item) in items {
        let states = benchmarks.entry(state.benchmark.as_str()).or_default();
        states.entry(state.distinct_name()).or_default().push(item);
    }
    benchmarks
}

/// Adds the file to the name of a state that several files have.
fn tell_files_apart(results: &mut [PerfResult], distributions: &[Distribution]) {
    let (sources, mut counts) = (sources(distributions), IndexMap::<String, usize>::new());
    results.iter().for_each(|it| *counts.entry(it.perf_case_name.clone()).or_default() += 1);
    for (result, Distribution { state, .. }) in results.iter_mut().zip(distributions) {
        let name = &mut result.perf_case_name;
        if counts[name.as_str()] > 1 {
            let start =
                name.strip_suffix(']').map_or(format!("{name}["), |start| format!("{start} "));
            *name = format!("{start}{}]", sources[&state.file]);
        }
    }
}
