//! The distributions of NVBench's samples.

use std::path::PathBuf;

use indexmap::{IndexMap, IndexSet};

use super::walk::{Found, file_name};
use super::{PostProcessor, Processed, Progress, nothing_usable};
use crate::analysis::stats::{Shape, kde};
use crate::formats::json::loose;
use crate::formats::nvbench;
use crate::formats::nvbench::State;
use crate::formats::text_input::SavedFile;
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
pub(crate) struct Distribution {
    pub(crate) state: State,
    /// The samples that are not NaN.
    pub(crate) numbers: usize,
    pub(crate) sampled: Option<Sampled>,
}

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
        let (mut samples, mut warning) = state.samples().map_or_else(
            |error| (Vec::new(), Some(state.falls_back(&error))),
            |samples| (samples, None),
        );
        let (all, mut numbers) = (samples.len(), samples.len());
        if !samples.iter().fold(true, |are_finite, sample| are_finite & sample.is_finite()) {
            numbers = samples.iter().filter(|sample| !sample.is_nan()).count();
            samples.retain(|sample| sample.is_finite());
            warning = Some(format!(
                "{} {}: {} of {all} samples are not finite, and are left out",
                state.benchmark,
                state.distinct_name(),
                all - samples.len()
            ));
        }
        let kept = self.keeps_samples.then(|| nvbench::metric_of(&samples)).flatten();
        let sampled = Shape::new(&samples, Some(COARSEST_TICK)).map(|shape| {
            let ((mean, deviation), curve) =
                (mean_and_deviation(&samples), with_curve.then(|| kde(&samples)).flatten());
            Sampled {
                shape,
                mean,
                noise: deviation / mean,
                percentiles: [0.5, 0.95, 0.99].map(|share| quantile(&mut samples, share)),
                curve,
            }
        });
        let warning = warning.or_else(|| state.doubt(sampled.as_ref()?.mean));
        let result = state.result(
            kept.or(sampled.as_ref().map(|sampled| Metric::new("", sampled.percentiles[0]))),
        );
        (Distribution { state, numbers, sampled }, result, warning)
    }
}

/// In the order of the files' names, as the script takes them.
fn read_states(inputs: &[PathBuf], warnings: &mut Vec<String>) -> Result<Vec<State>> {
    let mut found = Found::under(inputs, 1, |name| name.trim_end_matches(".gz").ends_with(".json"));
    found
        .files
        .retain(|file| inputs.contains(file) || file.metadata().is_ok_and(|found| found.len() > 0));
    found.files.sort_by(|left, right| left.as_os_str().cmp(right.as_os_str()));
    let read = |path: &PathBuf| {
        let mut warnings = Vec::new();
        let states = SavedFile::open(path)
            .and_then(|file| loose::read(&file, &mut warnings))
            .map(|root| nvbench::states(&root, path));
        let none = || {
            Error::unusable(
                path,
                "it has no benchmark with a state, so it holds no results of NVBench",
            )
        };
        let states =
            states.and_then(|states| if states.is_empty() { Err(none()) } else { Ok(states) });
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
        return Err(nothing_usable(
            "the .json files that NVBench writes with --json or --jsonbin",
            warnings,
        ));
    }
    Ok(all)
}

/// The files, each by its name alone if that tells them apart.
pub(crate) fn sources(distributions: &[Distribution]) -> IndexMap<&PathBuf, String> {
    let files: IndexSet<&PathBuf> =
        distributions.iter().map(|distribution| &distribution.state.file).collect();
    let are_distinct =
        files.iter().map(|file| file_name(file)).collect::<IndexSet<_>>().len() == files.len();
    files
        .into_iter()
        .map(|file| {
            (file, if are_distinct { file_name(file) } else { file.to_string_lossy() }.into_owned())
        })
        .collect()
}

/// Adds the file to the name of a state that several files have.
fn tell_files_apart(results: &mut [PerfResult], distributions: &[Distribution]) {
    let (sources, mut counts) = (sources(distributions), IndexMap::<String, usize>::new());
    results
        .iter()
        .for_each(|result| *counts.entry(result.perf_case_name.clone()).or_default() += 1);
    for (PerfResult { perf_case_name: name, .. }, Distribution { state, .. }) in
        results.iter_mut().zip(distributions)
    {
        if counts[name.as_str()] > 1 {
            let start =
                name.strip_suffix(']').map_or(format!("{name}["), |start| format!("{start} "));
            *name = format!("{start}{}]", sources[&state.file]);
        }
    }
}

fn chart(distributions: &[Distribution]) -> String {
    let summarised = |Distribution { state, .. }: &Distribution| {
        let statistic = ["median", "mean"]
            .into_iter()
            .find(|statistic| state.skip_reason.is_none() && state.summary(statistic).is_some())?;
        Some((
            Shape::new(&[state.summary(statistic)?], None)?,
            format!("only its {statistic} is known"),
        ))
    };
    let (sources, summaries) =
        (sources(distributions), Vec::from_iter(distributions.iter().map(summarised)));
    let mut benchmarks = IndexMap::<&str, IndexMap<String, Vec<Curve>>>::new();
    for (Distribution { state, sampled, .. }, summary) in distributions.iter().zip(&summaries) {
        let (shape, note) = match (sampled, summary) {
            (Some(sampled), _) => (&sampled.shape, None),
            (None, Some((shape, note))) => (shape, Some(note.clone())),
            (None, None) => continue,
        };
        let source = sources.get_index_of(&state.file).unwrap_or_default();
        benchmarks
            .entry(&state.benchmark)
            .or_default()
            .entry(state.distinct_name())
            .or_default()
            .push(Curve { source, shape, note });
    }
    let panel = |(name, states): (&str, IndexMap<_, _>)| Panel {
        heading: name.to_owned(),
        quantity: ("time", "s"),
        ridges: states.into_iter().map(|(label, curves)| Ridge { label, curves }).collect(),
    };
    charts::density_chart(
        &Vec::from_iter(benchmarks.into_iter().map(panel)),
        &Vec::from_iter(sources.into_values()),
        1000.0,
    )
}
