//! Puts what a post-processor found into a run directory.

use std::fs;
use std::path::Path;

use super::{Processed, name_part, tell_apart};
use crate::journal::Settings;
use crate::model::{Metric, PerfResult};
use crate::session::{Recorder, Test};
use crate::support::{IoContext, Result, publish_bytes};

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
