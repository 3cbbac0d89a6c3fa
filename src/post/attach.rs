//! Puts what a post-processor found into a run directory.

use std::fs;
use std::path::{Path, PathBuf};

use super::{Processed, name_part, tell_apart};
use crate::journal::Settings;
use crate::model::{Metric, PerfResult};
use crate::render::report::TABLES_FOLDER;
use crate::sensors::host::default_labels;
use crate::session::{Recorder, Test};
use crate::support::{IoContext, Result, publish_bytes};

impl Processed {
    /// Adds the results to a run directory, as one run, with copies of the SVG plots and the
    /// tables that a report shows.
    ///
    /// Returns the warnings of the recording.
    pub fn record(&self, dir: impl AsRef<Path>) -> Result<Vec<String>> {
        let settings = Settings { labels: default_labels(), ..Settings::default() };
        self.record_with(dir.as_ref(), &settings)
    }

    pub(crate) fn record_with(&self, dir: &Path, settings: &Settings) -> Result<Vec<String>> {
        let recorder = Recorder::open(dir, settings)?;
        let (folder, mut attachments) = (recorder.attachments_folder(None), Vec::new());
        for plot in self.outputs.iter().filter(|path| path.extension() == Some("svg".as_ref())) {
            let copy = folder.join(plot.file_name().unwrap_or_default());
            publish_bytes(&copy, &fs::read(plot).cannot("read", plot)?)?;
            attachments.push(recorder.attachment(&copy));
        }
        attachments.extend(self.write_tables(&folder)?.iter().map(|it| recorder.attachment(it)));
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
        match self.write_tables(&test.attachments_folder()) {
            Ok(tables) => test.attach(&tables),
            Err(error) => test.warn(error.to_string()),
        }
    }

    /// A table whose name is taken in `folder` gets a number.
    fn write_tables(&self, folder: &Path) -> Result<Vec<PathBuf>> {
        let write = |(name, table): &(&str, Vec<u8>)| {
            let names = [format!("{name}.csv")].into_iter();
            let names = names.chain((2..).map(|number| format!("{name}-{number}.csv")));
            let mut paths = names.map(|name| folder.join(TABLES_FOLDER).join(name));
            let path = paths.find(|path| !path.exists()).unwrap_or_default();
            publish_bytes(&path, table).map(|()| path)
        };
        self.tables.iter().map(write).collect()
    }
}
