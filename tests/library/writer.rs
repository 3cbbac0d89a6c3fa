use std::fs;

use perfscribe::rabbit::{Format, KeyTable, Writer};
use perfscribe::{GpuSample, Map, PerfResult, SessionProperties};

use crate::support::yaml;

fn row(pairs: &[(&str, i32)]) -> Map {
    pairs.iter().map(|(key, value)| ((*key).to_owned(), (*value).into())).collect()
}

#[test]
fn the_yaml_files_that_the_exporter_breaks_hold_everything() {
    let dir = tempfile::tempdir().unwrap();
    let mut writer = Writer::new(dir.path().join("new/folder"));
    let mut sample = GpuSample::default();
    sample.power_draw_w = Some(250.0.into());
    writer.write_gpu_monitoring_no_test_results(&[], Format::Yaml).unwrap();
    for _ in 0..2 {
        writer
            .write_gpu_monitoring_no_test_results(&vec![sample.clone(); 20], Format::Yaml)
            .unwrap();
        writer.write_test_results(&[PerfResult::new("t")], Format::Yaml).unwrap();
    }
    let samples = yaml(dir.path(), "new/folder/gpu_monitoring.yml");
    assert_eq!(samples.as_sequence().unwrap().len(), 40);
    assert_eq!(samples[39]["power_draw__W"], 250.0);
    assert_eq!(yaml(dir.path(), "new/folder/perf_test_results.yml")["t#2"]["perf_case_name"], "t");
}

#[test]
fn a_table_that_does_not_fit_changes_nothing() {
    let dir = tempfile::tempdir().unwrap();
    let path = dir.path().join("own.csv");
    let mut writer = Writer::new(&dir);
    writer.write_csv("own.csv", &[row(&[("a", 1), ("b", 2)])], &KeyTable::of(["b", "a"])).unwrap();
    writer.write_csv("own.csv", &[row(&[("a", 3)])], &KeyTable::of(["a", "c"])).unwrap();
    let rows = [row(&[("a", 4)]), row(&[("c", 5)])];
    for keys in [KeyTable::of(["a"]), KeyTable::of(["a", "c"])] {
        assert!(
            writer.write_csv("own.csv", &rows, &keys).unwrap_err().to_string().contains("own.csv")
        );
    }
    assert!(writer.overwrite(true).write_csv("own.csv", &rows, &KeyTable::of(["a"])).is_err());
    assert_eq!(fs::read_to_string(path).unwrap(), "b,a\r\n2,1\r\n,3\r\n");
}

#[test]
fn no_session_and_several() {
    let dir = tempfile::tempdir().unwrap();
    let mut writer = Writer::new(&dir);
    writer.write_session_properties(&[], Format::Yaml).unwrap();
    assert!(yaml(dir.path(), "session_data.yml").as_mapping().unwrap().is_empty());
    let mut last = SessionProperties::default();
    last.hostname = Some("last".to_owned());
    writer.write_session_properties(&[SessionProperties::default(), last], Format::Yaml).unwrap();
    assert_eq!(yaml(dir.path(), "session_data.yml")["hostname"], "last");
    assert_eq!(writer.take_warnings().len(), 1);
}
