use std::path::Path;

use perfscribe::rabbit::{Format, Writer};
use perfscribe::{GpuSample, Metric, PerfResult, Run, SessionProperties, State, Value, load};
use proptest::prelude::*;

use crate::properties::{seeded, text, value};

fn format() -> impl Strategy<Value = Format> {
    prop_oneof![Just(Format::Csv), Just(Format::Yaml)]
}

fn number() -> impl Strategy<Value = f64> {
    proptest::num::f64::NORMAL | proptest::num::f64::ZERO | proptest::num::f64::INFINITE
}

fn loaded(dir: &Path) -> Run {
    let mut contents = load(dir).unwrap();
    assert_eq!(contents.errors, [""; 0]);
    contents.runs.remove(0)
}

proptest! {
    #![proptest_config(seeded(150))]

    #[test]
    fn results(name in text(), command in text(), flags in value(), time in number(), format in format()) {
        let dir = tempfile::tempdir().unwrap();
        let mut result = PerfResult::new(format!("t{name}"));
        // CSV cannot tell an apostrophe of the text's own from the one that guards a formula.
        result.command_str = Some(format!("{}.", command.trim_start_matches('\'')));
        result.flags = Value::List(vec![flags]);
        result.set("perf_time", time).unwrap();
        result.state = Some(State::Invalid);
        result.return_code = Some(-9);
        Writer::new(&dir).write_test_results(&[result.clone()], format).unwrap();
        prop_assert_eq!(&loaded(dir.path()).results[0].result, &result);
    }

    #[test]
    fn metrics(label in text(), values in prop::collection::vec(number(), 1..4), format in format()) {
        let dir = tempfile::tempdir().unwrap();
        let mut result = PerfResult::new(format!("a.py::t[{label}]"));
        result.state = Some(State::Valid);
        result.metrics = values.iter().zip(["A", "b", "c_d"]).map(|(value, name)| Metric::new(name, *value)).collect();
        Writer::new(&dir).write_metric_results(&[result.clone().into()], format).unwrap();
        let read = loaded(dir.path()).results.remove(0).result;
        let pairs = |result: &PerfResult| Vec::from_iter(result.metrics.iter().map(|metric| (metric.name.clone(), metric.value)));
        prop_assert_eq!(pairs(&read), pairs(&result));
        prop_assert_eq!(read.perf_case_name, result.perf_case_name);
    }

    #[test]
    fn samples(readings in prop::collection::vec((0..8_u32, number(), 0..1_000_000), 1..6), format in format()) {
        let dir = tempfile::tempdir().unwrap();
        let sample = |(id, power, micros): (u32, f64, i32)| {
            let mut sample = GpuSample::default();
            sample.gpu_id = Some(id);
            sample.power_draw_w = Some(power.into());
            sample.timestamp = format!("2026-03-01T09:00:00.{micros:06}").parse().ok();
            sample
        };
        let written: Vec<GpuSample> = readings.into_iter().map(sample).collect();
        Writer::new(&dir).write_gpu_monitoring_no_test_results(&written, format).unwrap();
        let mut read = Vec::new();
        loaded(dir.path()).for_each_unassigned_gpu_sample(|sample| read.push(sample.clone())).unwrap();
        prop_assert_eq!(read, written);
    }

    #[test]
    fn sessions(host in text(), key in text(), property in value(), format in format()) {
        let dir = tempfile::tempdir().unwrap();
        let mut session = SessionProperties::default();
        session.hostname = Some(format!("h{host}"));
        session.set("os_properties", Value::Map([(key, property)].into())).unwrap();
        session.set("start_timestamp", "2026-03-01T09:00:00").unwrap();
        Writer::new(&dir).write_session_properties(&[session.clone()], format).unwrap();
        prop_assert_eq!(loaded(dir.path()).sessions, [session]);
    }
}

#[test]
fn every_kind_of_file_yields_the_same_observations() {
    let observe = |path: &str| {
        let mut seen = Vec::new();
        let rest = perfscribe::for_each_observation(path, |one| {
            if one.state() == Some(perfscribe::State::Valid) && one.metric() == Some("latency") {
                seen.push((
                    one.name().to_owned(),
                    one.parameters().len(),
                    one.hostname().map(str::to_owned),
                    one.value(),
                ));
            }
        });
        assert!(rest.unwrap().runs.iter().all(|run| run.results.is_empty()));
        seen
    };
    let dir = "tests/fixtures/journal-v1-cases/sample-extra";
    let journaled = observe(dir);
    assert_eq!(journaled[0], ("t.py::extra[a]".into(), 0, Some("node-7".into()), Some(1.5)));
    for file in ["perf_script_test_results.csv", "perf_script_test_results.yaml"] {
        assert_eq!(observe(&format!("{dir}/{file}")), journaled, "{file}");
    }
}

#[test]
fn streaming_gives_the_results_that_loading_holds() {
    for case in ["killed", "recovered", "overwrite", "ranks"] {
        let (path, mut streamed) = (format!("tests/fixtures/journal-v1-cases/{case}"), Vec::new());
        perfscribe::for_each_result(&path, |run, result| {
            streamed.push((run.run_id.clone(), result))
        })
        .unwrap();
        let runs = perfscribe::load(&path).unwrap().runs;
        let loaded = runs.iter().flat_map(|run| {
            run.results.iter().map(|test| (run.run_id.clone(), test.result.clone()))
        });
        assert!(!streamed.is_empty() && loaded.clone().count() == streamed.len(), "{case}");
        assert!(loaded.into_iter().all(|one| streamed.contains(&one)), "{case}");
    }
}
