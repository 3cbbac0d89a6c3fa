//! Ordered tables from source key to output key.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use crate::model::{Fields, GpuSample, Map, SessionProperties};

const DESCRIPTION: [&str; 8] = [
    "perf_case_name",
    "network_name",
    "framework",
    "sm_clk",
    "mem_clk",
    "gpu_idx",
    "network_hash",
    "flags",
];

const RESULT: [(&str, &str); 19] = [
    ("log_file", "raw_result"),
    ("engine_build_time", "engine_build_time__sec"),
    ("engine_load_time", "engine_load_time__sec"),
    ("engine_file_size", "engine_file_size__MB"),
    ("throughput", "throughput__qps"),
    ("perf_time", "run_time__msec"),
    ("trt_peak_cpu_mem", "trt_peak_cpu_mem__MB"),
    ("trt_peak_gpu_mem", "trt_peak_gpu_mem__MB"),
    ("build_engine_allocated_cpu_mem", "build_engine_allocated_cpu_mem__MB"),
    ("build_engine_allocated_gpu_mem", "build_engine_allocated_gpu_mem__MB"),
    ("deserialize_engine_allocated_cpu_mem", "deserialize_engine_allocated_cpu_mem__MB"),
    ("deserialize_engine_allocated_gpu_mem", "deserialize_engine_allocated_gpu_mem__MB"),
    ("execution_context_allocated_cpu_mem", "execution_context_allocated_cpu_mem__MB"),
    ("execution_context_allocated_gpu_mem", "execution_context_allocated_gpu_mem__MB"),
    ("total_time", "total_time__sec"),
    ("start_time", "start_timestamp"),
    ("end_time", "end_timestamp"),
    ("state", "state"),
    ("command_str", "command"),
];

/// Which fields a file shows, in which order and under which names.
///
/// ```
/// use perfscribe::rabbit::KeyTable;
///
/// let keys = KeyTable::test_result()
///     .subset(["state", "perf_time"])
///     .with("perf_time", "latency__msec")
///     .with("batch", "batch_size");
/// assert!(keys.outputs().eq(["latency__msec", "state", "batch_size"]));
/// ```
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "read", derive(schemars::JsonSchema))]
#[serde(transparent)]
pub struct KeyTable(IndexMap<String, String>);

impl KeyTable {
    /// A table whose output keys are its source keys.
    pub fn of<K: AsRef<str>>(keys: impl IntoIterator<Item = K>) -> Self {
        keys.into_iter().map(|key| (key.as_ref().to_owned(), key.as_ref().to_owned())).collect()
    }

    /// The 16 keys of `session_properties.csv`.
    pub fn session() -> Self {
        Self::of(&SessionProperties::KEYS[..16])
    }

    /// The 15 keys of `gpu_monitoring.csv`.
    pub fn gpu_monitoring() -> Self {
        Self::of(&GpuSample::KEYS[..15])
    }

    /// The first 8 keys of `perf_test_results.csv`; `test_description` in YAML.
    pub fn test_description() -> Self {
        Self::of(DESCRIPTION)
    }

    /// The other 19 keys of `perf_test_results.csv`; `test_result` in YAML.
    pub fn test_result() -> Self {
        RESULT.into_iter().collect()
    }

    /// Keeps the entries with these source keys, in the table's own order.
    #[must_use]
    pub fn subset<K: AsRef<str>>(mut self, sources: impl IntoIterator<Item = K>) -> Self {
        let wanted: Vec<K> = sources.into_iter().collect();
        self.0.retain(|source, _| wanted.iter().any(|key| key.as_ref() == source));
        self
    }

    /// Renames the entry for `source` where it stands, or adds one at the end.
    #[must_use]
    pub fn with(mut self, source: impl Into<String>, output: impl Into<String>) -> Self {
        self.0.insert(source.into(), output.into());
        self
    }

    /// Each source key with its output key.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|(source, output)| (source.as_str(), output.as_str()))
    }

    /// The output keys: a CSV file's header.
    pub fn outputs(&self) -> impl Iterator<Item = &str> {
        self.0.values().map(String::as_str)
    }

    /// A record's values under the output keys. A key that the record lacks is null.
    pub fn row(&self, record: &impl Fields) -> Map {
        self.iter()
            .map(|(source, output)| (output.to_owned(), record.field(source).unwrap_or_default()))
            .collect()
    }

    pub(crate) fn has_source(&self, source: &str) -> bool {
        self.0.contains_key(source)
    }
}

/// Order matters, which it does not to the map inside.
impl PartialEq for KeyTable {
    fn eq(&self, other: &Self) -> bool {
        self.iter().eq(other.iter())
    }
}

impl<S: Into<String>, O: Into<String>> FromIterator<(S, O)> for KeyTable {
    fn from_iter<I: IntoIterator<Item = (S, O)>>(pairs: I) -> Self {
        Self(pairs.into_iter().map(|(source, output)| (source.into(), output.into())).collect())
    }
}
