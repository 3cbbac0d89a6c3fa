//! The distributions of NVBench's samples.

use std::path::PathBuf;

use indexmap::{IndexMap, IndexSet};

use super::walk::{Found, file_name};
use super::{PostProcessor, Processed, Progress, nothing_usable};
use crate::analysis::stats::{Shape, kde};
use crate::formats::json::lenient;
use crate::formats::nvbench;
use crate::formats::nvbench::State;
use crate::formats::text_input::TextFile;
use crate::model::{Metric, PerfResult};
use crate::render::charts;
use crate::render::charts::{Curve, Panel, Ridge};
use crate::support::{Error, Result, mean_and_deviation, parallel, quantile};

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
}

impl Default for Nvbench {
    fn default() -> Self {
        Self { plot: None, keeps_samples: true }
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
        let states = read_states(inputs, &mut processed.warnings)?;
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
            charts::save(path, &chart(&distributions))?;
            processed.outputs.push(path.clone());
        }
        Ok((processed, distributions))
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

/// Reads the files in the order of their paths, as `nvbench_histogram.py` does.
fn read_states(inputs: &[PathBuf], warnings: &mut Vec<String>) -> Result<Vec<State>> {
    let mut found = Found::under(inputs, 1, |name| name.trim_end_matches(".gz").ends_with(".json"));
    let has_content = |file: &PathBuf| file.metadata().is_ok_and(|found| found.len() > 0);
    found.files.retain(|file| inputs.contains(file) || has_content(file));
    found.files.sort_by(|left, right| left.as_os_str().cmp(right.as_os_str()));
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

fn chart(distributions: &[Distribution]) -> String {
    let summarised = |Distribution { state, .. }: &Distribution| {
        let known = |statistic| Some((statistic, state.summary(statistic)?));
        let (statistic, value) = known("median").or_else(|| known("mean"))?;
        let shape = Shape::new(&[value], None).filter(|_| state.skip_reason.is_none())?;
        Some((shape, format!("only its {statistic} is known")))
    };
    let sources = sources(distributions);
    let summaries = Vec::from_iter(distributions.iter().map(summarised));
    let curves = distributions.iter().zip(&summaries).filter_map(|(distribution, summary)| {
        let (shape, note) = match &distribution.sampled {
            Some(sampled) => (&sampled.shape, None),
            None => summary.as_ref().map(|(shape, note)| (shape, Some(note.clone())))?,
        };
        let source = sources.get_index_of(&distribution.state.file)?;
        Some((&distribution.state, Curve { source, shape, note }))
    });
    let panel = |(name, states): (&str, IndexMap<_, _>)| Panel {
        heading: name.to_owned(),
        quantity: ("time", "s"),
        ridges: states.into_iter().map(|(label, curves)| Ridge { label, curves }).collect(),
    };
    let panels = Vec::from_iter(grouped(curves).into_iter().map(panel));
    charts::density_chart(&panels, &Vec::from_iter(sources.into_values()), Some(1000.0))
}
