use perfscribe::rabbit::{Format, Layout, Writer};
use perfscribe::{Map, PerfResult, Value};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use crate::support::{column, results, session, yaml};

pub fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

pub fn text() -> impl Strategy<Value = String> + Clone {
    prop_oneof!["(?s).{0,12}", r#"[-:#?&*!|>'"%@`$=+,\[\]{} \n\r\t0-9.eEyn_]{0,6}"#]
}

pub fn value() -> impl Strategy<Value = Value> {
    let leaf = prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::Bool),
        any::<i64>().prop_map(Value::from),
        (proptest::num::f64::NORMAL | proptest::num::f64::INFINITE).prop_map(Value::Float),
        text().prop_map(Value::Text),
    ];
    leaf.prop_recursive(3, 16, 4, |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..4).prop_map(Value::List),
            prop::collection::vec((text(), inner), 0..4)
                .prop_map(|pairs| Value::Map(pairs.into_iter().collect())),
        ]
    })
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn another_yaml_parser_reads_back_what_was_written(key in text(), value in value()) {
        let dir = tempfile::tempdir().unwrap();
        let mapping: Map = [(key, value), ("second key here".to_owned(), 1.into())].into();
        Writer::new(&dir).write_yaml("any.yml", &mapping).unwrap();
        let read: Value = serde_yaml::from_value(yaml(dir.path(), "any.yml")).unwrap();
        prop_assert_eq!(read, Value::Map(mapping));
    }

    #[test]
    fn raw_result_never_passes_its_limit(lines in prop::collection::vec((text(), 0..400_usize, any::<bool>()), 0..40)) {
        let dir = tempfile::tempdir().unwrap();
        let line = |(text, count, is_header): &(String, usize, bool)| match is_header {
            true => format!("\n>>> {text} for t\n"),
            false => text.repeat(*count),
        };
        let mut result = PerfResult::new("t");
        let log = result.log_file.insert(dir.path().join("t.log"));
        std::fs::write(log, lines.iter().map(line).collect::<String>()).unwrap();
        let mut layout = Layout::default();
        layout.raw_result_limit = Some(1024);
        Writer::new(&dir).layout(layout).write_test_results(&[result], Format::Csv).unwrap();
        let raw = column(dir.path(), "perf_test_results.csv", "raw_result").remove(0);
        prop_assert!(raw.chars().count() <= 1024 && raw.ends_with("('returncode', None)])"), "{}", raw);
    }
}

proptest! {
    #![proptest_config(seeded(30))]

    #[test]
    fn the_journal_gives_back_what_finish_returned(name in text(), flags in value(), own in value()) {
        let dir = tempfile::tempdir().unwrap();
        let mut test = session(dir.path()).start(format!("t{name}")).unwrap();
        test.set("flags", flags).unwrap().set("extra.own", own).unwrap();
        prop_assert_eq!(vec![test.finish().unwrap()], results(dir.path()));
    }
}
