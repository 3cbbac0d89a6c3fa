//! Puts what a post-processor found into a run directory.

use std::fs;
use std::path::{Path, PathBuf};

use super::{Processed, name_part, profile, tell_apart};
use crate::formats::rabbit::spreadsheet;
use crate::journal::Settings;
use crate::model::{Metric, PerfResult, Profile};
use crate::render::report::{TABLES_FOLDER, caption_row};
use crate::run_dir::copy_without_secrets;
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
        let mut warnings = Vec::new();
        let files = [self.write_tables(&folder)?, self.copy_originals(&folder, &mut warnings)];
        attachments.extend(files.iter().flatten().map(|file| recorder.attachment(file)));
        for result in &self.results {
            result.check_names()?;
            let mut result = PerfResult { attachments: attachments.clone(), ..result.clone() };
            if let Some(profile) = &self.profile {
                result.metrics.extend(profile.part_metrics(Profile::WHOLE, &[]));
            }
            recorder.finish(recorder.number(), result, Vec::new(), Some(Vec::new()))?;
        }
        recorder.close()?;
        warnings.extend(recorder.take_warnings());
        Ok(warnings)
    }

    /// Adds the valid results' metrics to a running test, each after its result's name and a dot.
    /// The largest parts of a profile become parts of the first time that the test has measured.
    pub fn attach(&self, test: &mut Test) {
        if self.results.iter().all(PerfResult::is_valid) {
            self.attach_parts(test);
        }
        let mut metrics = Vec::new();
        for result in self.results.iter().filter(|result| result.is_valid()) {
            let prefix = name_part(&result.perf_case_name);
            let rename =
                |it: &Metric| Metric { name: format!("{prefix}.{}", it.name), ..it.clone() };
            metrics.extend(result.metrics.iter().map(rename));
        }
        tell_apart(&mut metrics, test.result().metrics.iter().map(Metric::identity).collect());
        metrics.into_iter().for_each(|metric| _ = test.metric(metric));
        test.list_attachments(&self.outputs);
        let mut warnings = Vec::new();
        test.list_attachments(&self.copy_originals(&test.attachments_folder(), &mut warnings));
        warnings.into_iter().for_each(|warning| test.warn(warning));
        match self.write_tables(&test.attachments_folder()) {
            Ok(tables) => test.list_attachments(&tables),
            Err(error) => test.warn(error.to_string()),
        }
    }

    /// A test's second profile is added to its first.
    fn attach_parts(&self, test: &mut Test) {
        let Some(profile) = &self.profile else { return };
        let earlier = &test.result().metrics;
        let of_earlier = earlier.iter().find(|metric| metric.is_of_profile());
        let first_time = earlier
            .iter()
            .find(|metric| metric.part_of.is_none() && metric.units_per_second().is_some());
        let whole = of_earlier
            .and_then(|part| part.part_of.as_deref())
            .or(first_time.map(|time| time.name.as_str()));
        let parts = profile.part_metrics(whole.unwrap_or(Profile::WHOLE), earlier);
        test.remove_metrics(Metric::is_of_profile);
        parts.into_iter().for_each(|part| _ = test.metric(part));
    }

    /// The parts stand without the files, so a file that cannot be copied is only a warning.
    fn copy_originals(&self, folder: &Path, warnings: &mut Vec<String>) -> Vec<PathBuf> {
        let copy = |file: &PathBuf| {
            let copied = copy_without_secrets(file, &folder.join(profile::FOLDER));
            copied.map_err(|error| warnings.push(error.to_string())).ok()
        };
        self.originals.iter().filter(|file| file.is_file()).filter_map(copy).collect()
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
        let parts = self.profile.as_ref().map(|profile| ("parts", parts_table(profile)));
        self.tables.iter().chain(&parts).map(write).collect()
    }
}

/// The parts with the most time, as CSV.
fn parts_table(profile: &Profile) -> Vec<u8> {
    const MOST_PARTS: usize = 25;
    let (unit, factor) = profile.unit();
    let total: f64 = profile.timeline().map(|part| part.seconds).sum();
    let mut table = b"part,kind,calls,".to_vec();
    spreadsheet::write_cell(
        format!("own__{}", if unit == "s" { "sec" } else { unit }).as_bytes(),
        &mut table,
    );
    table.extend(b",share__pct\n");
    for part in profile.timeline().take(MOST_PARTS) {
        let calls = part.calls.map(|calls| calls.to_string()).unwrap_or_default();
        let share = if total > 0.0 { 100.0 * part.seconds / total } else { 0.0 };
        spreadsheet::write_cell(part.id.to_string().as_bytes(), &mut table);
        table.extend(
            format!(",{},{calls},{:?},{share:?}\n", part.id.kind.as_str(), part.seconds * factor)
                .bytes(),
        );
    }
    let what = "Times are summed over all ranks and threads, and may exceed the time of the run.";
    table.extend(caption_row(MOST_PARTS, profile.timeline().count(), what).bytes());
    table
}
