//! `perfscribe::rabbit`.

use std::path::Path;

use indexmap::IndexMap;
use perfscribe::rabbit::{Format, KeyTable, Layout, TestRecord, Writer};
use perfscribe::{GpuSample, Map, PerfResult, Result, SessionProperties};

const _: fn() -> KeyTable = KeyTable::session;
const _: fn() -> KeyTable = KeyTable::gpu_monitoring;
const _: fn() -> KeyTable = KeyTable::test_description;
const _: fn() -> KeyTable = KeyTable::test_result;

fn key_table_subset<K: AsRef<str>>(it: KeyTable, sources: impl IntoIterator<Item = K>) -> KeyTable {
    KeyTable::subset(it, sources)
}

fn key_table_with(it: KeyTable, source: impl Into<String>, output: impl Into<String>) -> KeyTable {
    KeyTable::with(it, source, output)
}

const _: [Format; 2] = [Format::Csv, Format::Yaml];

implements! { Layout: Default }
fields! {
    Layout => test_description: KeyTable, test_result: KeyTable, gpu_monitoring: KeyTable,
        session: KeyTable
}

fn get_log(path: impl AsRef<Path>) -> Result<IndexMap<Option<String>, String>> {
    perfscribe::rabbit::get_log(path)
}

fields! { TestRecord => result: PerfResult, gpu_uuid: Option<String>, gpu_samples: Vec<GpuSample> }

const _: fn(Writer, Layout) -> Writer = Writer::layout;
const _: fn(Writer, bool) -> Writer = Writer::overwrite;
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
