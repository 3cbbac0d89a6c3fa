use std::fs;

use perfscribe::rabbit::{Format, KeyTable, Layout};
use perfscribe::{Gpus, Map, PerfResult, Session, Side, Value};

use crate::support::{results, session};

fn sizes() -> Map {
    let pairs = [("n", 8.into()), ("share", 0.5.into()), ("warm", true.into()), ("id", "8".into())];
    pairs.into_iter().map(|(name, value): (&str, Value)| (name.to_owned(), value)).collect()
}

#[test]
fn parameters_keep_their_types_and_are_left_out_when_empty() {
    let dir = tempfile::tempdir().unwrap();
    let session = session(dir.path());
    let mut test = session.start("t").unwrap();
    test.set("parameters", sizes()).unwrap();
    assert!(test.set("parameters", "n=8").unwrap_err().to_string().contains("an object"));
    test.finish().unwrap();

    let mut result = results(dir.path()).remove(0);
    assert_eq!(result.parameters, sizes());
    let json = serde_json::to_string(&result).unwrap();
    assert!(json.contains(r#""parameters":{"n":8,"share":0.5,"warm":true,"id":"8"}"#), "{json}");
    result.set("parameters", Value::Null).unwrap();
    assert!(!serde_json::to_string(&result).unwrap().contains("parameters"));
}

#[test]
fn columns_of_your_own_keep_the_names_of_newer_fields() {
    let dir = tempfile::tempdir().unwrap();
    let mut layout = Layout::default();
    layout.formats = vec![Format::Csv];
    layout.test_description = KeyTable::of(["perf_case_name"]);
    layout.test_result = KeyTable::of(["parameters"]).with("ab_round", "round");
    let session = Session::builder(&dir).gpus(Gpus::None).layout(layout).open().unwrap();
    let mut result = PerfResult::new("t");
    (result.parameters, result.ab_side, result.ab_round) = (sizes(), Some(Side::New), Some(3));
    let mut test = session.start(result.clone()).unwrap();
    test.set("extra.parameters", "7B").unwrap().set("extra.ab_round", "last").unwrap();
    test.set("extra.ab_side", "left").unwrap();
    test.finish().unwrap();
    session.start(result).unwrap().finish().unwrap();

    assert_eq!(
        fs::read_to_string(dir.path().join("perf_test_results.csv")).unwrap(),
        "perf_case_name,parameters,round,ab_side\r\nt,7B,last,left\r\nt,,,\r\n"
    );
    let read = perfscribe::load(dir.path().join("perf_test_results.csv")).unwrap();
    let first = &read.runs[0].results[0].result;
    assert_eq!(
        (&first.extra["parameters"], &first.extra["ab_side"]),
        (&"7B".into(), &"left".into())
    );
    assert_eq!((first.parameters.len(), first.ab_side), (0, None));
}
