//! What one test adds to each RABBIT file.

use std::io::Seek;
use std::path::Path;

use indexmap::IndexSet;
use serde::{Deserialize, Serialize};

use super::layout::Row;
use super::metric_rows::{DESCRIPTION_COLUMNS, metric_row};
use super::yaml::ItemWriter;
use super::{CsvHeader, Format, Layout, Output, Refusal, metric_rows, yaml};
use crate::model::{Fields, GpuSample, Metric, PerfResult, SessionProperties, Value};
use crate::support::{IoContext, Result, spool};

/// A RABBIT file that grows with each test.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(feature = "read", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub(crate) enum View {
    SamplesCsv,
    ResultsCsv,
    ResultsYaml,
    MetricsCsv,
    MetricsYaml,
}

impl View {
    pub(crate) const ALL: [Self; 5] = [
        Self::SamplesCsv,
        Self::ResultsCsv,
        Self::ResultsYaml,
        Self::MetricsCsv,
        Self::MetricsYaml,
    ];

    pub(crate) fn file_name(self) -> &'static str {
        match self {
            Self::SamplesCsv => "gpu_monitoring.csv",
            Self::ResultsCsv => "perf_test_results.csv",
            Self::ResultsYaml => "test_results.yml",
            Self::MetricsCsv => "perf_script_test_results.csv",
            Self::MetricsYaml => "perf_script_test_results.yaml",
        }
    }

    pub(crate) fn format(self) -> Format {
        match self {
            Self::ResultsYaml | Self::MetricsYaml => Format::Yaml,
            _ => Format::Csv,
        }
    }

    /// The columns that a CSV view has under `layout`, before any `extra` ones.
    pub(crate) fn columns(self, layout: &Layout) -> Vec<&str> {
        match self {
            Self::SamplesCsv => layout.gpu_monitoring.outputs().collect(),
            Self::ResultsCsv => layout.result_columns().collect(),
            Self::MetricsCsv => metric_rows::COLUMNS.into(),
            Self::ResultsYaml | Self::MetricsYaml => Vec::new(),
        }
    }

    /// The header of a new CSV view that is to hold `results`.
    pub(crate) fn header<'a>(
        self,
        layout: &'a Layout,
        results: impl Iterator<Item = &'a PerfResult>,
    ) -> CsvHeader {
        let mut columns: IndexSet<&str> = self.columns(layout).into_iter().collect();
        if self == Self::ResultsCsv {
            columns.extend(results.flat_map(|result| layout.extra_columns(result)));
        }
        CsvHeader::new(columns)
    }

    /// Whether this view has a row for the result.
    pub(crate) fn shows(self, result: &PerfResult, layout: &Layout) -> bool {
        let by_metric = matches!(self, Self::MetricsCsv | Self::MetricsYaml);
        layout.formats.contains(&self.format())
            && result.belongs_in_views()
            && !(by_metric && shown_metrics(result).next().is_none())
    }
}

/// A row cannot say that it is a part, so whatever reads these files would judge it.
fn shown_metrics(result: &PerfResult) -> impl Iterator<Item = &Metric> {
    result.metrics.iter().filter(|metric| result.is_valid() && metric.part_of.is_none())
}

/// One of a test's GPUs. Without an index it stands for all of the test's samples.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "read", derive(schemars::JsonSchema))]
pub(crate) struct GpuRef {
    pub(crate) uuid: Option<String>,
    pub(crate) index: Option<u32>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum SampleScope {
    /// Every sample of the test.
    All,
    /// The samples that remain after downsampling.
    Shown,
    /// The shown samples that no earlier test has shown.
    FirstShown,
}

/// A test's samples, which may be too many to hold in memory.
pub(crate) trait Samples {
    fn each(
        &self,
        scope: SampleScope,
        visit: &mut dyn FnMut(&GpuSample) -> Result<()>,
    ) -> Result<()>;
}

impl Samples for &[GpuSample] {
    fn each(&self, _: SampleScope, visit: &mut dyn FnMut(&GpuSample) -> Result<()>) -> Result<()> {
        self.iter().try_for_each(visit)
    }
}

/// Reserves a key for a name, and numbers it if the YAML file has that key already.
pub(crate) type ClaimKey<'a> = &'a mut dyn FnMut(&str) -> Result<String>;

/// One test, ready to be written.
pub(crate) struct TestView<'a> {
    pub(crate) layout: &'a Layout,
    pub(crate) result: &'a PerfResult,
    pub(crate) raw_result: &'a str,
    pub(crate) gpus: &'a [GpuRef],
    pub(crate) samples: &'a dyn Samples,
}

impl TestView<'_> {
    pub(crate) fn write_csv(
        &self,
        view: View,
        header: &CsvHeader,
        out: &mut Output,
        refusal: &mut Refusal,
    ) -> Result<()> {
        if view == View::SamplesCsv {
            return write_samples_csv(self.layout, self.samples, header, out, refusal);
        }
        header.add_rows(self.rows(view), self.layout.guard_formulas, out, refusal)
    }

    pub(super) fn flat_row(&self) -> Row<'_> {
        self.layout.result_row(self.result, self.raw_result).0
    }

    /// The test's rows in a view of results or of metrics.
    pub(crate) fn rows(&self, view: View) -> Vec<Row<'_>> {
        match view {
            View::MetricsCsv | View::MetricsYaml => {
                self.metric_rows().map(|(_, row)| row).collect()
            }
            _ => vec![self.flat_row()],
        }
    }

    fn metric_rows(&self) -> impl Iterator<Item = (String, Row<'static>)> {
        shown_metrics(self.result).map(|metric| metric_row(self.result, metric, self.layout))
    }

    pub(crate) fn write_yaml(&self, view: View, claim: ClaimKey, out: &mut Output) -> Result<()> {
        if view == View::ResultsYaml {
            let (row, description_length) = self.layout.result_row(self.result, self.raw_result);
            let (description, rest) = row.split_at(description_length);
            open_entry(&claim(&self.result.perf_case_name)?, out.bytes());
            self.write_samples_by_gpu(out)?;
            return close_entry(description, rest, out);
        }
        for (index, (name, row)) in self.metric_rows().enumerate() {
            open_entry(&claim(&name)?, out.bytes());
            let none: &[GpuSample] = &[];
            let samples = if index == 0 { self.samples } else { &none };
            write_sample_list(self.layout, samples, 4, out)?;
            let (description, rest) = row.split_at(DESCRIPTION_COLUMNS);
            close_entry(description, rest, out)?;
        }
        Ok(())
    }

    fn write_samples_by_gpu(&self, out: &mut Output) -> Result<()> {
        const COLUMN: usize = 6;
        let open_gpu = |gpu: &GpuRef, out: &mut Vec<u8>| {
            yaml::indent(COLUMN, out);
            match &gpu.uuid {
                Some(uuid) => yaml::write_key(uuid, COLUMN, out),
                None if self.gpus.len() == 1 => out.extend_from_slice(b"null:"),
                None => yaml::write_key(&format!("gpu {}", gpu.index.unwrap_or(0)), COLUMN, out),
            }
        };
        out.bytes().extend_from_slice(if self.gpus.is_empty() { b" {}\n" } else { b"\n" });
        match self.gpus {
            [] => return Ok(()),
            [only] => {
                open_gpu(only, out.bytes());
                return write_sample_list(self.layout, self.samples, COLUMN, out);
            }
            _ => {}
        }

        // The samples of the GPUs are interleaved, so each GPU's list is collected in a temporary file.
        let path = out.path();
        let dir = path.parent().unwrap_or(Path::new("."));
        let mut spools: Vec<_> = self.gpus.iter().map(|_| spool(dir)).collect();
        let mut lists: Vec<_> =
            spools.iter_mut().map(|spool| Output::new(spool, path, b"\n".to_vec())).collect();
        let items = ItemWriter::new(self.layout.gpu_monitoring.outputs(), COLUMN);
        each_sample_row(self.layout, self.samples, SampleScope::Shown, |sample, row| {
            let Some(gpu) = self.gpus.iter().position(|gpu| gpu.index == sample.gpu_id) else {
                return Ok(());
            };
            items.write(row, lists[gpu].bytes());
            lists[gpu].end_record()
        })?;
        lists.into_iter().try_for_each(|mut list| list.flush())?;
        for (gpu, mut spool) in self.gpus.iter().zip(spools) {
            open_gpu(gpu, out.bytes());
            if spool.stream_position().cannot("write", path)? == 0 {
                out.bytes().extend_from_slice(b" []\n");
            }
            spool.rewind().cannot("write", path)?;
            out.copy_from(&mut spool)?;
        }
        Ok(())
    }
}

pub(super) fn open_entry(key: &str, out: &mut Vec<u8>) {
    yaml::write_key(key, 0, out);
    out.extend_from_slice(b"\n  monitor_data:\n    cpu: []\n    os: []\n    gpu:");
}

pub(super) fn close_entry(
    description: &[(&str, Value)],
    rest: &[(&str, Value)],
    out: &mut Output,
) -> Result<()> {
    for (title, row) in [("  test_description:", description), ("  test_result:", rest)] {
        out.bytes().extend_from_slice(title.as_bytes());
        yaml::write_block(row, 2, out.bytes());
    }
    out.end_record()
}

pub(super) fn each_sample_row(
    layout: &Layout,
    samples: &dyn Samples,
    scope: SampleScope,
    mut visit: impl FnMut(&GpuSample, &[Value]) -> Result<()>,
) -> Result<()> {
    let (mut columns, mut row) = (Vec::new(), Vec::new());
    samples.each(scope, &mut |sample| {
        // Most tests have no samples, and need none of this.
        if columns.is_empty() {
            let sources = layout.gpu_monitoring.iter().map(|(source, _)| source);
            columns.extend(sources.map(|source| (source, GpuSample::cell_filler(source))));
            row.resize(columns.len(), Value::Null);
        }
        for (cell, (source, filler)) in row.iter_mut().zip(&columns) {
            match filler {
                Some(fill) => fill(sample, cell),
                None => *cell = sample.field(source).unwrap_or_default(),
            }
        }
        visit(sample, &row)
    })
}

/// Writes the samples after the colon of a key at `column`.
pub(super) fn write_sample_list(
    layout: &Layout,
    samples: &dyn Samples,
    column: usize,
    out: &mut Output,
) -> Result<()> {
    let mut items = None;
    each_sample_row(layout, samples, SampleScope::Shown, |_, row| {
        let items = items.get_or_insert_with(|| {
            out.bytes().push(b'\n');
            ItemWriter::new(layout.gpu_monitoring.outputs(), column)
        });
        items.write(row, out.bytes());
        out.end_record()
    })?;
    if items.is_none() {
        out.bytes().extend_from_slice(b" []\n");
    }
    Ok(())
}

pub(super) fn write_samples_csv(
    layout: &Layout,
    samples: &dyn Samples,
    header: &CsvHeader,
    out: &mut Output,
    refusal: &mut Refusal,
) -> Result<()> {
    let map_columns = || header.map_columns(layout.gpu_monitoring.outputs(), layout.guard_formulas);
    let columns = std::cell::LazyCell::new(map_columns);
    each_sample_row(layout, samples, SampleScope::FirstShown, |_, row| {
        columns.add(row, out, refusal)
    })
}

pub(crate) fn session_file_name(format: Format) -> &'static str {
    if format == Format::Yaml { "session_data.yml" } else { "session_properties.csv" }
}

/// The name and content of a session file. YAML has room for one session, and takes the last.
pub(crate) fn session_file(
    layout: &Layout,
    format: Format,
    sessions: &[SessionProperties],
) -> (&'static str, Vec<u8>) {
    let rows: Vec<Row> = sessions.iter().map(|session| layout.session_row(session)).collect();
    if format == Format::Yaml {
        let mut bytes = Vec::new();
        match rows.last().filter(|row| !row.is_empty()) {
            Some(row) => yaml::write_row(row, 0, &mut bytes),
            None => bytes.extend_from_slice(b"{}\n"),
        }
        return (session_file_name(format), bytes);
    }
    let names = layout.session.outputs().chain(rows.iter().flatten().map(|(name, _)| *name));
    let header = CsvHeader::new(names.collect::<IndexSet<_>>());
    let mut bytes = header.line(layout.guard_formulas);
    for row in rows {
        let (names, cells): (Vec<_>, Vec<_>) = row.into_iter().unzip();
        header.map_columns(names.into_iter(), layout.guard_formulas).write(&cells, &mut bytes);
    }
    (session_file_name(format), bytes)
}
