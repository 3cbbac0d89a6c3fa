//! The lines of a journal. docs/reference/journal.md describes them for other readers.

use std::collections::BTreeMap;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::formats::rabbit::{GpuRef, Layout, View, known_words};
use crate::model::{
    FieldType, GpuProperties, HostProperties, HostUsage, Metric, PerfResult, RunLabels,
    SessionProperties, Value,
};

pub(crate) const VERSION: u32 = 1;

/// A line of a journal. `samples` lines have a faster path of their own.
#[derive(Debug, Deserialize)]
#[cfg_attr(feature = "read", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub(crate) enum Event {
    Journal(Header),
    /// A session. A live one is written again at its end.
    Session(Box<SessionEntry>),
    Start(Box<Start>),
    /// A running test's metric, in case of a crash.
    Metric(Box<MetricAdded>),
    /// A running test's field, in case of a crash.
    Set(FieldSet),
    Finish(Box<Finish>),
    /// How many `session` and `finish` lines have reached the views.
    Published(usize),
    Overwrite(Overwrite),
    /// The writer lived at this time, in microseconds since 1970.
    Heartbeat(i64),
}

impl Event {
    /// The key of each kind of line.
    pub(super) const NAMES: [&str; 10] = [
        "journal",
        "session",
        "start",
        "metric",
        "set",
        "samples",
        "finish",
        "published",
        "overwrite",
        "heartbeat",
    ];

    /// When it was written, or 0 if it does not say.
    pub(super) fn at(&self) -> i64 {
        match self {
            Self::Journal(Header { at, .. }) | Self::Heartbeat(at) => *at,
            Self::Session(session) => session.at,
            Self::Start(start) => start.at,
            Self::Finish(finish) => finish.at,
            Self::Metric(_) | Self::Set(_) | Self::Published(_) | Self::Overwrite(_) => 0,
        }
    }
}

/// One line, with `kind` naming an [`Event`].
pub(crate) fn line(kind: &str, content: &impl Serialize) -> Vec<u8> {
    let mut line = Vec::with_capacity(1024);
    ["{\"", kind, "\":"].iter().for_each(|part| line.extend_from_slice(part.as_bytes()));
    serde_json::to_writer(&mut line, content).expect("events have only text for keys");
    line.extend_from_slice(b"}\n");
    line
}

/// The first line.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "read", derive(schemars::JsonSchema))]
pub(crate) struct Header {
    pub(crate) version: u32,
    pub(crate) written_by: String,
    pub(crate) run_id: String,
    /// Microseconds since 1970.
    pub(crate) at: i64,
    /// Equal for processes under one running kernel, whose locks see each other.
    pub(crate) machine: Option<String>,
    /// Tells the file that the writer made from any copy of it, until that kernel stops.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) file: Option<String>,
    pub(crate) pid: u32,
    /// Whether the writer holds a lock on this file while it lives.
    pub(crate) locked: bool,
    pub(crate) journal_only: bool,
    pub(crate) sample_columns: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) layout: Option<Box<Layout>>,
    /// The dead writer's journal whose open tests this one concludes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) recovers: Option<String>,
    /// Whether its metrics say which thresholds a preset set.
    #[serde(default)]
    pub(crate) marks_presets: bool,
    /// What the results belong to that come before any session.
    #[serde(default, skip_serializing_if = "RunLabels::is_empty")]
    pub(crate) labels: Box<RunLabels>,
}

impl Header {
    pub(crate) fn layout(&self) -> &Layout {
        self.layout.as_deref().unwrap_or(Layout::standard())
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "read", derive(schemars::JsonSchema))]
pub(crate) struct SessionEntry {
    /// Microseconds since 1970.
    pub(crate) at: i64,
    #[serde(deserialize_with = "FieldType::read")]
    pub(crate) properties: SessionProperties,
    #[serde(default, skip_serializing_if = "Vec::is_empty", deserialize_with = "FieldType::read")]
    pub(crate) gpus: Vec<GpuProperties>,
    /// Only in earlier journals. It is now in `properties`.
    #[serde(default, skip_serializing, deserialize_with = "FieldType::read")]
    pub(crate) host_properties: Option<Box<HostProperties>>,
}

/// A live test began. A second `start` of one test begins its measurement anew.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "read", derive(schemars::JsonSchema))]
pub(crate) struct Start {
    pub(crate) test: u64,
    /// Microseconds since 1970.
    pub(crate) at: i64,
    #[serde(deserialize_with = "FieldType::read")]
    pub(crate) result: PerfResult,
    pub(crate) gpus: Vec<GpuRef>,
    /// The stem of its files in `logs/`, should it write any.
    pub(crate) log: String,
}

#[derive(Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "read", derive(schemars::JsonSchema))]
pub(crate) struct MetricAdded {
    pub(crate) test: u64,
    #[serde(deserialize_with = "FieldType::read")]
    pub(crate) metric: Metric,
}

impl MetricAdded {
    /// The key in `extra` of a metric that holds only its new samples.
    const MORE_SAMPLES: &str = "adds_samples";

    /// Marks a metric as holding only the samples that came since its last line.
    pub(crate) fn continuing(mut metric: Metric) -> Metric {
        metric.extra.insert(Self::MORE_SAMPLES.to_owned(), true.into());
        metric
    }

    pub(super) fn apply(mut self, result: &mut PerfResult) {
        match self.metric.extra.shift_remove(Self::MORE_SAMPLES) {
            Some(_) => result.extend_metric(self.metric),
            None => result.put_metric(self.metric),
        }
    }
}

#[derive(Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "read", derive(schemars::JsonSchema))]
pub(crate) struct FieldSet {
    pub(crate) test: u64,
    pub(crate) key: String,
    pub(crate) value: Value,
}

/// A whole result. With the test's `samples` lines it is all that the views need.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "read", derive(schemars::JsonSchema))]
pub(crate) struct Finish {
    pub(crate) test: u64,
    /// Microseconds since 1970.
    pub(crate) at: i64,
    #[serde(deserialize_with = "FieldType::read")]
    pub(crate) result: PerfResult,
    pub(crate) raw_result: String,
    pub(crate) gpus: Vec<GpuRef>,
    /// Whether perfscribe itself ran the test and sampled its GPUs.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) live: bool,
    /// The overlapping tests that finished first, and so put shared samples in the CSV file.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) after: Vec<u64>,
    /// For a recovered test, the bytes of the dead writer's journal that hold its samples.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) samples_in: Option<Range<u64>>,
    /// Only in earlier journals. It is now in `result`.
    #[serde(default, skip_serializing, deserialize_with = "FieldType::read")]
    pub(crate) host_usage: Option<Box<HostUsage>>,
    /// Only in earlier journals. It is now in `result`.
    #[serde(default, skip_serializing)]
    pub(crate) omissions: Vec<String>,
    /// Only in earlier journals. Each is now in its entry of the `gpu_usage` of `result`.
    #[serde(default, skip_serializing)]
    pub(crate) gpu_scopes: Vec<GpuScope>,
}

/// What the usage of one GPU covers.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "read", derive(schemars::JsonSchema))]
pub(crate) struct GpuScope {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) shared: Option<bool>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) timed_part: Option<bool>,
}

impl Finish {
    /// Whether tests that overlap this one must leave its samples out of the CSV file.
    pub(crate) fn shares_samples(&self) -> bool {
        self.live && !self.gpus.is_empty() && self.result.belongs_in_views()
    }
}

/// The user had these views emptied: what the journals held by then is no longer shown in them.
#[derive(Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "read", derive(schemars::JsonSchema))]
pub(crate) struct Overwrite {
    #[serde(deserialize_with = "known_words")]
    pub(crate) views: Vec<View>,
    pub(crate) journal_lengths: BTreeMap<String, u64>,
}

/// Microseconds since 1970, as every `at` is.
pub(crate) fn now() -> i64 {
    chrono::Utc::now().timestamp_micros()
}
