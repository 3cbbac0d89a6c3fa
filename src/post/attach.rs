//! Puts what a post-processor found into a run directory.

use std::fs;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use super::{Iterlog, Nvbench, Otf2, PostProcessor, Processed, Vacc, name_part, tell_apart};
use crate::journal::Settings;
use crate::model::{Metric, PerfResult};
use crate::session::{Recorder, Test};
use crate::support::{Error, IoContext, Result, publish_bytes};

/// A post-processor that writes all that it can into a folder.
type Make = fn(PathBuf) -> Box<dyn PostProcessor>;

const KINDS: [(&str, Make); 4] = [
    ("iterlog", |folder| {
        let plot = Some(folder.join("iterlog.svg"));
        Box::new(Iterlog { plot, output: Some(folder), ..Iterlog::default() })
    }),
    ("vacc", |folder| Box::new(Vacc { output: folder, ..Vacc::default() })),
    ("otf2", |folder| {
        let [profile, matrix, heat_map] =
            ["profile.csv", "matrix.csv", "matrix.svg"].map(|name| Some(folder.join(name)));
        Box::new(Otf2 { profile, matrix, heat_map, ..Otf2::default() })
    }),
    ("nvbench", |folder| {
        Box::new(Nvbench { plot: Some(folder.join("nvbench.svg")), ..Nvbench::default() })
    }),
];

/// `KIND:PATH`, as `--post` takes it.
#[derive(Debug, Clone)]
pub(crate) struct Request {
    kind: &'static str,
    make: Make,
    pub(crate) input: PathBuf,
}

impl FromStr for Request {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let parsed =
            text.split_once(':').filter(|(_, path)| !path.is_empty()).and_then(|(name, path)| {
                let (kind, make) = KINDS.into_iter().find(|(kind, _)| *kind == name)?;
                Some(Self { kind, make, input: path.into() })
            });
        let kinds = KINDS.map(|(kind, _)| kind).join(", ");
        parsed.ok_or_else(|| Error::Usage(format!("write KIND:PATH, where KIND is one of {kinds}")))
    }
}

impl Request {
    /// Returns the work as a closure that does not borrow the test, so it can run on another thread.
    pub(crate) fn job(&self, test: &Test) -> impl FnOnce() -> Result<Processed> + Send + use<> {
        let (Self { kind, make, input }, folder) = (self.clone(), test.attachments_folder());
        move || {
            let names = [kind.to_owned()].into_iter().chain((2..).map(|n| format!("{kind}-{n}")));
            let folder = names.map(|name| folder.join(name)).find(|folder| !folder.exists());
            let mut processed = make(folder.unwrap_or_default()).process(&[input])?;
            let Processed { results, warnings, .. } = &mut processed;
            if warnings.iter().any(|warning| warning.contains(" --")) {
                warnings.push(format!(
                    "--post takes no options; for those, run `perfscribe {kind} PATH --record DIR`"
                ));
            }
            for result in results.iter().filter(|it| it.state.is_some() && !it.is_valid()) {
                let (name, reason) =
                    (&result.perf_case_name, result.reason.as_deref().unwrap_or(""));
                warnings.push(format!("the test gets no metrics of {name}: {reason}"));
            }
            Ok(processed)
        }
    }
}

impl Processed {
    /// Adds the results to a run directory, as one run, with copies of the plots that are SVG.
    ///
    /// Returns the warnings of the recording.
    pub fn record(&self, dir: impl AsRef<Path>) -> Result<Vec<String>> {
        self.record_with(dir.as_ref(), &Settings::default())
    }

    pub(crate) fn record_with(&self, dir: &Path, settings: &Settings) -> Result<Vec<String>> {
        let recorder = Recorder::open(dir, settings)?;
        let (folder, mut attachments) = (recorder.attachments_folder(None), Vec::new());
        for plot in self.outputs.iter().filter(|path| path.extension() == Some("svg".as_ref())) {
            let copy = folder.join(plot.file_name().unwrap_or_default());
            publish_bytes(&copy, &fs::read(plot).cannot("read", plot)?)?;
            attachments.push(recorder.attachment(&copy));
        }
        for result in &self.results {
            result.check_names()?;
            let result = PerfResult { attachments: attachments.clone(), ..result.clone() };
            recorder.finish(recorder.number(), result, Vec::new(), Some(Vec::new()))?;
        }
        recorder.close()?;
        Ok(recorder.take_warnings())
    }

    /// Adds the valid results' metrics to a running test, each after its result's name and a dot.
    pub fn attach(&self, test: &mut Test) {
        let mut metrics = Vec::new();
        for result in self.results.iter().filter(|result| result.is_valid()) {
            let prefix = name_part(&result.perf_case_name);
            let rename =
                |it: &Metric| Metric { name: format!("{prefix}.{}", it.name), ..it.clone() };
            metrics.extend(result.metrics.iter().map(rename));
        }
        tell_apart(&mut metrics, test.result().metrics.iter().map(Metric::identity).collect());
        metrics.into_iter().for_each(|metric| _ = test.metric(metric));
        test.attach(&self.outputs);
    }
}
