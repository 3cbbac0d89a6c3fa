use std::io::Write;
use std::{env, fs, panic, thread};

use perfscribe::rabbit::{Format, KeyTable, Layout, get_log};
use perfscribe::{Gpus, Metric, Outcome, RunDirectory, Session, State, Test};

use crate::support::{column, results, session, this_test_again};

const RESULTS: &str = "perf_test_results.csv";

#[test]
fn the_views_are_current_after_each_test() {
    let dir = tempfile::tempdir().unwrap();
    let session = session(dir.path());
    let mut test = session.start("a.rs::sum[1k]").unwrap();
    test.metric(Metric::new("latency", 1)).metric(Metric::new("LATENCY", 2.5));
    test.set("network_name", "net").unwrap();
    writeln!(test.stderr().unwrap(), "note").unwrap();
    let result = test.finish().unwrap();

    assert_eq!(column(dir.path(), RESULTS, "network_name"), ["net"]);
    assert_eq!(column(dir.path(), "perf_script_test_results.csv", "perf_metric"), ["2.5"]);
    assert_eq!(column(dir.path(), "session_properties.csv", "end_timestamp"), [""]);
    let log = get_log(dir.path().join(result.log_file.unwrap())).unwrap();
    assert_eq!(log[&Some("stderr".to_owned())], "note\n");
    assert_eq!(session.close().unwrap(), [""; 0]);
    assert_ne!(column(dir.path(), "session_properties.csv", "end_timestamp"), [""]);
}

#[test]
fn a_test_that_is_not_finished_is_failed_and_keeps_its_metrics() {
    let dir = tempfile::tempdir().unwrap();
    let session = session(dir.path());
    let panicking = panic::AssertUnwindSafe(|| {
        let mut test = session.start("panics").unwrap();
        test.metric(Metric::new("so_far", 1));
        panic!("on purpose");
    });
    assert!(panic::catch_unwind(panicking).is_err());
    drop(session.start("dropped").unwrap());
    session.start("skipped").unwrap().finish_as(Outcome::Skipped, "no GPU").unwrap();

    let recorded = results(dir.path());
    let outcomes: Vec<_> = recorded.iter().filter_map(|result| result.outcome).collect();
    assert_eq!(outcomes, [Outcome::Panicked, Outcome::Dropped, Outcome::Skipped]);
    assert_eq!(recorded[0].metrics.len(), 1);
    assert_eq!(column(dir.path(), RESULTS, "state"), ["failed", "failed"]);
}

#[test]
fn a_finished_test_survives_sigkill_and_a_running_one_is_failed() {
    if let Some(dir) = env::var_os("DIES_IN") {
        let session = session(dir.as_ref());
        let mut running = session.start("running").unwrap();
        running.set("framework", "own").unwrap();
        session.start("finished").unwrap().finish().unwrap();
        rustix::process::kill_process(rustix::process::getpid(), rustix::process::Signal::KILL)
            .unwrap();
    }
    let dir = tempfile::tempdir().unwrap();
    assert_eq!(this_test_again("DIES_IN", dir.path()).output().unwrap().status.code(), None);
    assert_eq!(column(dir.path(), RESULTS, "state"), ["valid"]);
    let report = RunDirectory::open(&dir).unwrap().repair().unwrap();
    assert_eq!(report.crashed_tests, ["running"]);
    assert_eq!(column(dir.path(), RESULTS, "state"), ["valid", "failed"]);
    assert_eq!(column(dir.path(), RESULTS, "framework"), ["", "own"]);
}

#[test]
fn threads_share_a_session() {
    fn is_send_and_sync<T: Send + Sync>() {}
    is_send_and_sync::<(Session, Test)>();
    let dir = tempfile::tempdir().unwrap();
    let session = session(dir.path());
    thread::scope(|scope| {
        for _ in 0..8 {
            scope.spawn(|| {
                (0..50).for_each(|_| drop(session.start("t").unwrap().finish().unwrap()))
            });
        }
    });
    assert_eq!(column(dir.path(), RESULTS, "state"), ["valid"; 400]);
    assert_eq!(RunDirectory::open(&dir).unwrap().repair().unwrap().changes, [""; 0]);
}

#[test]
fn a_test_may_outlive_its_session() {
    let dir = tempfile::tempdir().unwrap();
    let session = session(dir.path());
    let test = session.start("late").unwrap();
    session.close().unwrap();
    assert_eq!(test.finish().unwrap().state, Some(State::Valid));
    assert_eq!(column(dir.path(), RESULTS, "state"), ["valid"]);
}

#[test]
fn key_tables_shape_the_files_also_when_they_are_rebuilt() {
    let dir = tempfile::tempdir().unwrap();
    let mut layout = Layout::default();
    layout.formats = vec![Format::Csv];
    layout.test_description = KeyTable::test_description().subset(["perf_case_name"]);
    layout.test_result =
        KeyTable::of(["state"]).with("state", "verdict").with("batch", "batch_size");
    let session = Session::builder(&dir).gpus(Gpus::None).layout(layout).open().unwrap();
    let mut test = session.start("t").unwrap();
    test.set("extra.batch", 8).unwrap();
    assert!(test.set("stat", 1).unwrap_err().to_string().contains("did you mean `state`"));
    test.finish().unwrap();

    for _ in 0..2 {
        let path = dir.path().join(RESULTS);
        assert_eq!(
            fs::read_to_string(&path).unwrap(),
            "perf_case_name,verdict,batch_size\r\nt,valid,8\r\n"
        );
        fs::remove_file(path).unwrap();
        RunDirectory::open(&dir).unwrap().repair().unwrap();
    }
    assert!(!dir.path().join("test_results.yml").exists());
}

#[test]
fn a_harness_states_its_facts() {
    let folder = tempfile::tempdir().unwrap();
    let builder = Session::builder(folder.path()).gpus(Gpus::None);
    let builder = builder.environment("gcc").batch("night-7").set("shard", "2");
    let session = builder.software("gcc", "14.10").set("software.threads", 8).open().unwrap();
    let mut test = session.start("t").unwrap();
    test.metric(Metric::new("attention", 3).part_of("step"));
    test.finish().unwrap();
    session.close().unwrap();

    let contents = RunDirectory::open(folder.path()).unwrap().load().unwrap();
    let recorded = &contents.runs[0].sessions[0];
    assert_eq!(recorded.environment.as_deref(), Some("gcc"));
    assert_eq!(recorded.batch.as_deref(), Some("night-7"));
    assert_eq!(recorded.shard.as_deref(), Some("2"));
    assert_eq!(recorded.software["gcc"].as_str(), Some("14.10"));
    assert_eq!(recorded.software["threads"].as_str(), Some("8"));
    assert_eq!(contents.runs[0].results[0].result.metrics[0].part_of.as_deref(), Some("step"));
}
