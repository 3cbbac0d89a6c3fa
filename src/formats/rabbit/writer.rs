//! Writes single RABBIT files from records in memory.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::path::{Path, PathBuf};

use super::edit::{Edit, KnownKeys};
use super::view::ClaimKey;
use super::{
    CsvHeader, Format, GpuRef, KeyTable, Layout, Output, TestView, View, cell_text, raw_result,
    session_file, yaml,
};
use crate::model::{GpuSample, Map, PerfResult, SessionProperties, Value};
use crate::secrets;
use crate::support::{Error, IoContext, Result, files};

/// A finished test with its GPU samples.
#[derive(Debug, Clone, Default, PartialEq)]
#[non_exhaustive]
pub struct TestRecord {
    /// The result, whose `perf_case_name` is the test's key in YAML.
    pub result: PerfResult,
    /// The UUID under which YAML lists the samples.
    pub gpu_uuid: Option<String>,
    /// The samples.
    pub gpu_samples: Vec<GpuSample>,
}

impl From<PerfResult> for TestRecord {
    fn from(result: PerfResult) -> Self {
        Self { result, ..Self::default() }
    }
}

/// Writes RABBIT files directly: the counterpart of the Python exporter's functions.
///
/// A call changes a file wholly or not at all, and calls from several processes do not interleave.
/// There is no journal, so a kill in mid-write can cut a row short; a
/// [`Session`](crate::Session) guards against that too.
///
/// ```
/// use perfscribe::PerfResult;
/// use perfscribe::rabbit::{Format, Writer};
///
/// # let dir = tempfile::tempdir()?;
/// let mut result = PerfResult::new("gemm[fp16]");
/// result.perf_time = Some(12.5.into());
/// Writer::new(&dir).write_test_results(&[result], Format::Csv)?;
/// assert!(dir.path().join("perf_test_results.csv").exists());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug, Clone)]
pub struct Writer {
    dir: PathBuf,
    layout: Layout,
    overwrite: bool,
    warnings: Vec<String>,
    known_keys: HashMap<String, KnownKeys>,
}

impl Writer {
    /// A writer that appends to the files in `dir`, which it creates if need be.
    pub fn new(dir: impl AsRef<Path>) -> Self {
        let (dir, layout) = (dir.as_ref().to_owned(), Layout::default());
        Self { dir, layout, overwrite: false, warnings: Vec::new(), known_keys: HashMap::new() }
    }

    /// Sets the key tables and the other settings. Each call names its own format.
    #[must_use]
    pub fn layout(self, layout: Layout) -> Self {
        Self { layout, ..self }
    }

    /// Makes each call replace its files rather than append to them.
    #[must_use]
    pub fn overwrite(self, overwrite: bool) -> Self {
        Self { overwrite, ..self }
    }

    /// What has gone wrong without stopping a write, such as a log that could not be read.
    pub fn take_warnings(&mut self) -> Vec<String> {
        std::mem::take(&mut self.warnings)
    }

    /// Writes any table. `rows` go by the output keys of `keys`; see [`KeyTable::row`].
    pub fn write_csv(&mut self, file_name: &str, rows: &[Map], keys: &KeyTable) -> Result<()> {
        let header = CsvHeader::new(keys.outputs());
        let edit = self.edit(file_name)?;
        let known: HashSet<&str> = keys.outputs().collect();
        for (index, row) in rows.iter().enumerate() {
            if let Some(key) = row.keys().find(|key| !known.contains(key.as_str())) {
                let reason =
                    format!("row {} has the key `{key}`; add it to the key table", index + 1);
                return Err(Error::unusable(&self.dir.join(file_name), reason));
            }
        }
        let mut rows = rows.to_vec();
        secrets::known().mask_records(&mut rows);
        let cells = |mut row: Map| {
            keys.outputs().map(|key| (key, row.swap_remove(key).unwrap_or_default())).collect()
        };
        edit.csv_rows(&header, self.layout.guard_formulas, rows.into_iter().map(cells))
    }

    /// Writes any mapping. A key that the file already has becomes `key#2`.
    pub fn write_yaml(&mut self, file_name: &str, mapping: &Map) -> Result<()> {
        let pairs = mapping.iter().map(|(key, value)| (key.as_str().into(), value));
        self.write_yaml_pairs(file_name, pairs)
    }

    pub(crate) fn write_yaml_pairs<'a>(
        &mut self,
        file_name: &str,
        mut pairs: impl Iterator<Item = (Value, &'a Value)>,
    ) -> Result<()> {
        self.yaml_mapping(file_name, |_, claim, out| {
            pairs.try_for_each(|(mut key, value)| {
                let mut value = value.clone();
                secrets::known().mask_entry(key.as_str().unwrap_or_default(), &mut value);
                secrets::known().mask_record(&mut key);
                let text = cell_text(&key);
                let claimed = claim(&text)?;
                let key = if claimed == text { key } else { claimed.into() };
                yaml::write_any_key(&key, 0, out.bytes());
                yaml::write_value(&value, 0, out.bytes());
                out.end_record()
            })
        })
    }

    #[cfg(feature = "cli")]
    pub(crate) fn write_yaml_list(&self, file_name: &str, items: &[Value]) -> Result<()> {
        let mut items = items.to_vec();
        secrets::known().mask_records(&mut items);
        self.edit(file_name)?.yaml_list(|out| {
            items.iter().try_for_each(|item| {
                out.bytes().extend_from_slice(b"- ");
                yaml::write_nested(item, 2, out.bytes());
                out.end_record()
            })
        })
    }

    fn yaml_mapping(
        &mut self,
        file_name: &str,
        fill: impl FnOnce(&Self, ClaimKey, &mut Output) -> Result<()>,
    ) -> Result<()> {
        let mut known = self.known_keys.remove(file_name).unwrap_or_default();
        self.edit(file_name)?.yaml_mapping(&mut known, |claim, out| fill(self, claim, out))?;
        self.known_keys.insert(file_name.to_owned(), known);
        Ok(())
    }

    /// Writes `perf_test_results.csv`, or `perf_test_results.yml` with each row under its name.
    pub fn write_test_results(&mut self, results: &[PerfResult], format: Format) -> Result<()> {
        let tests: Vec<TestRecord> = results.iter().cloned().map(Into::into).collect();
        if format == Format::Csv {
            return self.write_view(View::ResultsCsv, &tests);
        }
        let raw_results = self.raw_results(&tests)?;
        self.yaml_mapping("perf_test_results.yml", |writer, claim, out| {
            writer.each_view(&tests, &raw_results, |test| {
                yaml::write_key(&claim(&test.result.perf_case_name)?, 0, out.bytes());
                yaml::write_block(&test.flat_row(), 0, out.bytes());
                out.end_record()
            })
        })
    }

    /// Writes `test_results.yml`: each test with its samples.
    pub fn write_test_results_with_gpu_monitoring(&mut self, tests: &[TestRecord]) -> Result<()> {
        self.write_view(View::ResultsYaml, tests)
    }

    /// Writes `perf_test_results.csv` and `gpu_monitoring.csv`, or `test_results.yml`.
    pub fn write_gpu_monitoring_results(
        &mut self,
        tests: &[TestRecord],
        format: Format,
    ) -> Result<()> {
        match format {
            Format::Csv => {
                self.write_view(View::ResultsCsv, tests)?;
                self.write_view(View::SamplesCsv, tests)
            }
            Format::Yaml => self.write_view(View::ResultsYaml, tests),
        }
    }

    /// Writes `gpu_monitoring.csv`, or `gpu_monitoring.yml` as a list of samples.
    pub fn write_gpu_monitoring_no_test_results(
        &mut self,
        samples: &[GpuSample],
        format: Format,
    ) -> Result<()> {
        let name = if format == Format::Csv { "gpu_monitoring.csv" } else { "gpu_monitoring.yml" };
        self.edit(name)?.samples(&self.layout, format, &samples)
    }

    /// Writes `perf_script_test_results.csv` or `.yaml`: the metrics of the valid tests.
    pub fn write_metric_results(&mut self, tests: &[TestRecord], format: Format) -> Result<()> {
        let view = if format == Format::Csv { View::MetricsCsv } else { View::MetricsYaml };
        let mut tests = tests.to_vec();
        tests.iter_mut().for_each(|test| test.result.assume_directions());
        self.write_view(view, &tests)
    }

    /// Replaces `session_properties.csv` with every session, or `session_data.yml` with the last.
    pub fn write_session_properties(
        &mut self,
        sessions: &[SessionProperties],
        format: Format,
    ) -> Result<()> {
        sessions.iter().try_for_each(|session| self.layout.check_session(session))?;
        let mut sessions = sessions.to_vec();
        secrets::known().mask_record(&mut sessions);
        let (file_name, bytes) = session_file(&self.layout, format, &sessions);
        self.edit(file_name)?;
        if format == Format::Yaml && sessions.len() > 1 {
            let count = sessions.len();
            self.warnings.push(format!("{file_name} holds one session: the last of these {count}"));
        }
        files::replace_with(&self.dir.join(file_name), &bytes)
    }

    fn edit(&self, file_name: &str) -> Result<Edit> {
        self.layout.check()?;
        fs::create_dir_all(&self.dir).cannot("create", &self.dir)?;
        Ok(Edit { path: self.dir.join(file_name), overwrite: self.overwrite })
    }

    fn write_view(&mut self, view: View, tests: &[TestRecord]) -> Result<()> {
        let raw_results = match view {
            View::ResultsCsv | View::ResultsYaml => self.raw_results(tests)?,
            _ => vec![String::new(); tests.len()],
        };
        if view.format() == Format::Yaml {
            return self.yaml_mapping(view.file_name(), |writer, claim, out| {
                writer.each_view(tests, &raw_results, |test| test.write_yaml(view, claim, out))
            });
        }
        let header = view.header(&self.layout, tests.iter().map(|test| &test.result));
        let edit = self.edit(view.file_name())?;
        edit.csv(&header, self.layout.guard_formulas, |header, out, refusal| {
            self.each_view(tests, &raw_results, |test| test.write_csv(view, header, out, refusal))
        })
    }

    fn each_view(
        &self,
        tests: &[TestRecord],
        raw_results: &[String],
        mut visit: impl FnMut(&TestView) -> Result<()>,
    ) -> Result<()> {
        tests.iter().zip(raw_results).try_for_each(|(test, raw_result)| {
            let mut result = test.result.clone();
            secrets::known().mask_new_result(&mut result);
            visit(&TestView {
                layout: &self.layout,
                result: &result,
                raw_result: &secrets::known().mask(raw_result),
                gpus: &[GpuRef { uuid: test.gpu_uuid.clone(), index: None }],
                samples: &test.gpu_samples.as_slice(),
            })
        })
    }

    fn raw_results(&mut self, tests: &[TestRecord]) -> Result<Vec<String>> {
        let limit = self.layout.raw_result_limit;
        let mut cells = Vec::new();
        for TestRecord { result, .. } in tests {
            self.layout.check_result(result)?;
            let read = |log: &PathBuf| raw_result::of_log(log, log, result.return_code, limit);
            let warn = |error| self.warnings.push(format!("{error}; raw_result holds no log"));
            let cell = result.log_file.as_ref().and_then(|log| read(log).map_err(warn).ok());
            cells.push(cell.unwrap_or_else(|| raw_result::without_log(result.return_code)));
        }
        Ok(cells)
    }
}
