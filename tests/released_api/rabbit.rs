//! `perfscribe::rabbit`.

use std::fmt::Debug;
use std::path::Path;

use indexmap::IndexMap;
use perfscribe::rabbit::{Format, KeyTable, Layout, TestRecord, Writer};
use perfscribe::{Fields, GpuSample, Map, PerfResult, Result, SessionProperties};
use serde::{Deserialize, Serialize};

use crate::Auto;

fn key_table_from_iter<S: Into<String>, O: Into<String>>(pairs: Vec<(S, O)>) -> KeyTable {
    KeyTable::from_iter(pairs)
}

implements! {
    KeyTable: Auto + Debug + Clone + Default + Serialize + for<'de> Deserialize<'de> + PartialEq
}
const _: fn() -> KeyTable = KeyTable::session;
const _: fn() -> KeyTable = KeyTable::gpu_monitoring;
const _: fn() -> KeyTable = KeyTable::test_description;
const _: fn() -> KeyTable = KeyTable::test_result;

fn key_table_of<K: AsRef<str>>(keys: impl IntoIterator<Item = K>) -> KeyTable {
    KeyTable::of(keys)
}

fn key_table_subset<K: AsRef<str>>(it: KeyTable, sources: impl IntoIterator<Item = K>) -> KeyTable {
    KeyTable::subset(it, sources)
}

fn key_table_with(it: KeyTable, source: impl Into<String>, output: impl Into<String>) -> KeyTable {
    KeyTable::with(it, source, output)
}

fn key_table_iter(it: &KeyTable) -> impl Iterator<Item = (&str, &str)> {
    KeyTable::iter(it)
}

fn key_table_outputs(it: &KeyTable) -> impl Iterator<Item = &str> {
    KeyTable::outputs(it)
}

fn key_table_row(it: &KeyTable, record: &impl Fields) -> Map {
    KeyTable::row(it, record)
}

const _: [Format; 2] = [Format::Csv, Format::Yaml];
implements! {
    Format: Auto + Debug + Clone + Copy + PartialEq + Eq + Serialize + for<'de> Deserialize<'de>
}

fields! {
    Layout => formats: Vec<Format>, test_description: KeyTable, test_result: KeyTable,
        gpu_monitoring: KeyTable, session: KeyTable, include_keys: Option<Vec<String>>,
        test_prefix: Option<String>, raw_result_limit: Option<usize>, guard_formulas: bool
}
implements! {
    Layout: Auto + Debug + Clone + PartialEq + Serialize + for<'de> Deserialize<'de> + Default
}

fn get_log(path: impl AsRef<Path>) -> Result<IndexMap<Option<String>, String>> {
    perfscribe::rabbit::get_log(path)
}

fields! { TestRecord => result: PerfResult, gpu_uuid: Option<String>, gpu_samples: Vec<GpuSample> }
implements! { TestRecord: Auto + Debug + Clone + Default + PartialEq + From<PerfResult> }

implements! { Writer: Auto + Debug + Clone }
const _: fn(Writer, Layout) -> Writer = Writer::layout;
const _: fn(Writer, bool) -> Writer = Writer::overwrite;
const _: fn(&mut Writer) -> Vec<String> = Writer::take_warnings;
const _: fn(&mut Writer, &str, &[Map], &KeyTable) -> Result<()> = Writer::write_csv;
const _: fn(&mut Writer, &str, &Map) -> Result<()> = Writer::write_yaml;
const _: fn(&mut Writer, &[PerfResult], Format) -> Result<()> = Writer::write_test_results;
const _: fn(&mut Writer, &[TestRecord]) -> Result<()> =
    Writer::write_test_results_with_gpu_monitoring;
const _: fn(&mut Writer, &[TestRecord], Format) -> Result<()> =
    Writer::write_gpu_monitoring_results;
const _: fn(&mut Writer, &[GpuSample], Format) -> Result<()> =
    Writer::write_gpu_monitoring_no_test_results;
const _: fn(&mut Writer, &[TestRecord], Format) -> Result<()> = Writer::write_metric_results;
const _: fn(&mut Writer, &[SessionProperties], Format) -> Result<()> =
    Writer::write_session_properties;

fn writer_new(dir: impl AsRef<Path>) -> Writer {
    Writer::new(dir)
}
