//! Rule 4: exit 0 means measured and found fine.

use std::fs;
use std::path::{Path, PathBuf};

use proptest::prelude::*;
use proptest::sample::Index;

use super::config;
use super::suite::{PlannedRun, export, history_of, latency};
use crate::judge::compare::Gate;
use crate::judge::history::History;

const TESTS: usize = 4;
const HOLE_BYTES: usize = 16;

/// Each writes the tests' times into a folder, in one kind of container.
const CONTAINERS: [fn(&[f64], usize, &Path); 9] = [
    |times, night, folder| run(times, night).record(folder),
    |times, night, folder| drop(history_of(&recorded(times, night, folder), folder.to_owned())),
    |times, night, folder| drop(export(&recorded(times, night, folder), folder.join("t.parquet"))),
    |times, _, folder| {
        let entry = |index, time| {
            format!(
                r#"{{"name": "test{index}", "iterations": 9, "real_time": {time}, "cpu_time": {time}, "time_unit": "ns"}}"#
            )
        };
        let text = format!(
            r#"{{"context": {{"num_cpus": 2}}, "benchmarks": [{}]}}"#,
            each(times, entry, ",")
        );
        fs::write(folder.join("google.json"), text).unwrap();
    },
    |times, _, folder| {
        let entry = |index, time| {
            format!(
                r#"{{"command": "test{index}", "mean": {time}, "median": {time}, "times": [{time}], "exit_codes": [0]}}"#
            )
        };
        let text = format!(r#"{{"results": [{}]}}"#, each(times, entry, ","));
        fs::write(folder.join("hyperfine.json"), text).unwrap();
    },
    |times, _, folder| {
        let entry = |index, time| {
            format!(
                r#"{{"name": "test{index}", "fullname": "t.py::test{index}", "stats": {{"median": {time}, "rounds": 5}}}}"#
            )
        };
        let text =
            format!(r#"{{"machine_info": {{}}, "benchmarks": [{}]}}"#, each(times, entry, ","));
        fs::write(folder.join("pytest.json"), text).unwrap();
    },
    |times, _, folder| {
        let entry =
            |index, time| format!(r#"<testcase classname="t" name="test{index}" time="{time}"/>"#);
        let text =
            format!("<testsuites><testsuite>{}</testsuite></testsuites>", each(times, entry, "\n"));
        fs::write(folder.join("junit.xml"), text).unwrap();
    },
    |times, _, folder| {
        let entry = |index, time| format!("test test{index} ... bench: {time} ns/iter (+/- 1)");
        let text = format!("running 4 tests\n{}\n\ntest result: ok.\n", each(times, entry, "\n"));
        fs::write(folder.join("libtest.txt"), text).unwrap();
    },
    |times, _, folder| {
        let entry = |index, time| {
            let branch = if index + 1 == TESTS { '╰' } else { '├' };
            format!("{branch}─ test{index}  1 ns │ 900 ns │ {time} ns │ {time} ns │ 100 │ 100")
        };
        let header = "bench  fastest │ slowest │ median │ mean │ samples │ iters";
        fs::write(folder.join("divan.txt"), format!("{header}\n{}\n", each(times, entry, "\n")))
            .unwrap();
    },
];

fn each(times: &[f64], entry: impl Fn(usize, f64) -> String, separator: &str) -> String {
    let entries: Vec<String> =
        times.iter().enumerate().map(|(index, time)| entry(index, *time)).collect();
    entries.join(separator)
}

fn run(times: &[f64], night: usize) -> PlannedRun {
    let tests =
        times.iter().enumerate().map(|(index, time)| (format!("test{index}"), latency(*time)));
    PlannedRun::new(night, tests.collect())
}

/// Records a run beside a folder.
fn recorded(times: &[f64], night: usize, folder: &Path) -> Vec<PathBuf> {
    let beside = folder.with_extension(format!("night{night}"));
    run(times, night).record(&beside);
    vec![beside]
}

/// Cuts one of a folder's files of results, or puts a hole in it as a power cut does.
fn spoil(folder: &Path, file: Index, place: Index, is_cut: bool) {
    let endings = ["jsonl", "parquet", "json", "xml"];
    let holds_results = |path: &PathBuf| {
        path.extension().is_some_and(|own| endings.iter().any(|ending| own == *ending))
            || path.ends_with("libtest.txt")
            || path.ends_with("divan.txt")
    };
    let entries = walkdir::WalkDir::new(folder).sort_by_file_name().into_iter();
    let files: Vec<PathBuf> =
        entries.map(|entry| entry.unwrap().into_path()).filter(holds_results).collect();
    let path = file.get(&files);
    let mut bytes = fs::read(path).unwrap();
    let mut at = place.index(bytes.len());
    if is_cut {
        // A journal of `record` that is cut between two lines is that of a shorter input.
        while path.extension().is_some_and(|own| own == "jsonl")
            && at > 0
            && (bytes[at] == b'\n' || bytes[at - 1] == b'\n')
        {
            at -= 1;
        }
        bytes.truncate(at);
    } else {
        at = at.min(bytes.len() - HOLE_BYTES);
        bytes[at..at + HOLE_BYTES].fill(0);
    }
    fs::write(path, bytes).unwrap();
}

proptest! {
    #![proptest_config(config(400))]

    #[test]
    fn a_regression_does_not_pass_whatever_becomes_of_a_file(
        container in 0..CONTAINERS.len(),
        slower in 0..TESTS,
        side in 0..2_usize,
        (file, place, is_cut) in any::<(Index, Index, bool)>(),
    ) {
        let root = tempfile::tempdir().unwrap();
        let [base, new] = ["base", "new"].map(|name| vec![root.path().join(name)]);
        let mut times = [100.0; TESTS];
        for (night, paths) in [&base, &new].into_iter().enumerate() {
            fs::create_dir(&paths[0]).unwrap();
            CONTAINERS[container](&times, night, &paths[0]);
            times[slower] = 300.0;
        }
        let gate = Gate::default();
        prop_assert!(!gate.compare(&base, &new).unwrap().passes());
        spoil(&[&base, &new][side][0], file, place, is_cut);
        let passes = gate.compare(&base, &new).is_ok_and(|comparison| comparison.passes());
        prop_assert!(!passes);
    }
}

proptest! {
    #![proptest_config(config(12))]

    #[test]
    fn a_history_with_a_spoilt_file_shows_the_rest_and_passes_no_gate(
        (file, place, is_cut) in any::<(Index, Index, bool)>(),
    ) {
        let root = tempfile::tempdir().unwrap();
        let history = vec![root.path().join("history")];
        for night in 0..4 {
            CONTAINERS[1](&[100.0], night, &history[0]);
        }
        spoil(&history[0], file, place, is_cut);
        let loaded = History::load(&history, None).unwrap();
        prop_assert_eq!(loaded.extent().runs, 3);
        prop_assert!(loaded.require_all_rows().is_err());
        prop_assert_eq!(loaded.changes(&Gate::default()).obstacles[0].code, "unreadable_rows");
        prop_assert!(Gate::default().compare(&history, &recorded(&[100.0], 9, &history[0])).is_err());
    }
}
