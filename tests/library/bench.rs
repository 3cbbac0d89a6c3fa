use std::cell::Cell;
use std::hint::black_box;
use std::path::Path;
use std::time::Duration;
use std::{env, panic, thread};

use perfscribe::bench::{Clock, Harness, Sampling};
use perfscribe::{Better, Gpus, Metric, Outcome, Result, Value};

use crate::support::{results, session, this_test_again};

fn brief() -> Sampling {
    Sampling::default().warm_up(Duration::from_millis(2)).time(Duration::from_millis(20))
}

fn harness<'a>(words: impl IntoIterator<Item = &'a str>) -> Result<Harness> {
    Ok(Harness::with_args(words)?.sampling(brief()).session(|session| session.gpus(Gpus::None)))
}

fn three_cases(mut harness: Harness) -> Result<()> {
    for n in [10_usize, 100] {
        let case = harness.case("sort").parameter("n", n).parameter("order", "reversed").items(n);
        case.run_with(|| Vec::from_iter((0..n).rev()), |numbers| numbers.sort())?;
    }
    harness.case("add").run(|| black_box(1) + 1)?;
    harness.finish()
}

/// Runs the three cases in a process of its own with these arguments, and returns what it printed.
fn printed(words: &str, dir: &Path) -> String {
    if let Ok(words) = env::var("BENCH_ARGUMENTS") {
        println!("began");
        three_cases(harness(words.split_whitespace()).unwrap()).unwrap();
        std::process::exit(0);
    }
    let mut again = this_test_again("PERFSCRIBE_OUTPUT", dir);
    let output = again.arg("--nocapture").env("BENCH_ARGUMENTS", words).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap().split_once("began\n").unwrap().1.to_owned()
}

#[test]
fn a_bench_prints_a_table_and_records_where_the_variable_says() {
    let dir = tempfile::tempdir().unwrap();
    let table = printed("--bench", dir.path());
    let lines = Vec::from_iter(table.lines());
    assert!(lines[0].trim_start().starts_with("median") && lines.len() == 5, "{table}");
    assert!(lines[2].ends_with("items/s  sort[n=100,order=reversed]"), "{table}");
    assert_eq!(lines[4], format!("Recorded in {}", dir.path().display()));

    let [_, sort, add] = &results(dir.path())[..] else { panic!("{table}") };
    assert_eq!(sort.perf_case_name, "bench.rs::sort[n=100,order=reversed]");
    assert_eq!(Vec::from_iter(sort.parameters.values()), [&Value::from(100), &"reversed".into()]);
    let [time, rate] = &sort.metrics[..] else { panic!("{sort:?}") };
    assert_eq!((&*time.name, time.better), ("time", Some(Better::Lower)));
    assert_eq!((&*rate.name, rate.better), ("items_per_second", Some(Better::Higher)));
    assert_eq!(rate.samples[3].as_f64(), 100.0 / time.samples[3].as_f64());
    assert_eq!((&*add.perf_case_name, add.metrics.len()), ("bench.rs::add", 1));
}

#[test]
fn listing_and_testing_follow_the_filters_and_record_nothing() {
    let dir = tempfile::tempdir().unwrap();
    let (small, large) = ("sort[n=10,order=reversed]", "sort[n=100,order=reversed]");
    for (words, expected) in [
        ("--list --bench", format!("{small}: benchmark\n{large}: benchmark\nadd: benchmark\n")),
        ("--list --format terse sort --skip=100", format!("{small}: benchmark\n")),
        ("--list --format terse --ignored", String::new()),
        ("--test --bench n=100 add", format!("test {large} ... ok\ntest add ... ok\n")),
        ("--exact sort --bench", "No case of bench.rs was selected.\n".to_owned()),
    ] {
        assert_eq!(printed(words, dir.path()), expected, "{words}");
    }
    assert!(
        printed("--exact add", dir.path()).starts_with("test add ... ok\nNothing was measured")
    );
    assert!(printed("--help --bench", dir.path()).contains("PERFSCRIBE_OUTPUT"));
    assert_eq!(dir.path().read_dir().unwrap().count(), 0);
}

#[test]
fn the_output_option_measures_and_overrides_the_variable() {
    let [unused, chosen] = [(); 2].map(|()| tempfile::tempdir().unwrap());
    printed(&format!("add --output {}", chosen.path().display()), unused.path());
    assert_eq!(results(chosen.path()).len(), 1);
    assert_eq!(unused.path().read_dir().unwrap().count(), 0);
}

#[test]
fn a_second_run_is_held_against_each_cases_previous_result() {
    let dir = tempfile::tempdir().unwrap();
    assert!(!printed("--bench", dir.path()).contains("previous run"));
    printed("--bench add", dir.path());
    let output = printed("--bench sort", dir.path());
    let (_, compared) = output.split_once("Against the previous run:\n").unwrap();
    assert!(compared.contains("within 5%") && !compared.contains("add"), "{compared}");
}

#[test]
fn the_thread_clock_leaves_out_waiting_and_a_case_has_metrics_of_its_own() {
    let dir = tempfile::tempdir().unwrap();
    let mut harness = harness(["--output", dir.path().to_str().unwrap()]).unwrap();
    let nap = || thread::sleep(Duration::from_millis(5));
    let size = Metric::new("size", 12).unit("B");
    harness.case("nap").clock(Clock::ThreadCpu).items(1).metric(size).run(nap).unwrap();
    let clash = harness.case("other").metric(Metric::new("Time", 1)).run(nap).unwrap_err();
    assert_eq!(format!("{clash:?}"), "other has the metric time already; give yours another name");
    harness.finish().unwrap();

    let metrics = results(dir.path()).remove(0).metrics;
    let names: Vec<&str> = metrics.iter().map(|metric| &*metric.name).collect();
    assert_eq!(names, ["cpu_time", "items_per_cpu_second", "size"]);
    assert!(metrics[0].value.as_f64() < 0.002, "{metrics:?}");
}

#[test]
fn test_mode_calls_a_case_once() {
    let (mut harness, mut calls) = (harness(["--test"]).unwrap(), 0);
    harness.case("count").run(|| calls += 1).unwrap();
    assert_eq!(calls, 1);
}

#[test]
fn mistakes_are_errors_that_name_their_cause() {
    let error = |words: &str| harness(words.split(' ')).unwrap_err().to_string();
    assert_eq!(error("--lisst"), "there is no option --lisst; see --help");
    assert_eq!(error("--output --bench"), "--output needs a value");
    assert_eq!(error("--skip="), "--skip needs a value");

    let mut twice = harness(["nothing"]).unwrap();
    twice.case("a").run(|| ()).unwrap();
    assert!(twice.case("a").run(|| ()).unwrap_err().to_string().contains("two cases are named a"));
    assert!(twice.case("").run(|| ()).unwrap_err().to_string().contains("needs a name"));

    let file = tempfile::NamedTempFile::new().unwrap();
    let path = file.path().to_str().unwrap();
    let refusal = three_cases(harness(["--output", path]).unwrap()).unwrap_err();
    assert!(refusal.to_string().contains(path), "{refusal}");
}

#[test]
fn a_case_that_panics_is_recorded_as_failed() {
    let dir = tempfile::tempdir().unwrap();
    let mut harness = harness(["--output", dir.path().to_str().unwrap()]).unwrap();
    let run = panic::AssertUnwindSafe(move || harness.case("breaks").run(|| panic!("on purpose")));
    assert!(panic::catch_unwind(run).is_err());
    assert_eq!(results(dir.path())[0].outcome, Some(Outcome::Panicked));
}

#[test]
fn only_the_work_is_timed_and_each_call_has_a_fresh_input() {
    struct SlowToDrop;
    impl Drop for SlowToDrop {
        fn drop(&mut self) {
            thread::sleep(Duration::from_millis(20));
        }
    }
    let dir = tempfile::tempdir().unwrap();
    let session = session(dir.path());
    let mut test = session.start("t").unwrap();
    let set_up = || {
        drop(SlowToDrop);
        (true, SlowToDrop)
    };
    test.sample_with(&brief().min_samples(7), set_up, |(is_fresh, _)| {
        assert!(std::mem::take(is_fresh));
        thread::sleep(Duration::from_millis(1));
        SlowToDrop
    });
    let time = test.finish().unwrap().metrics.remove(0);
    assert_eq!(time.samples.len(), 7);
    assert!((0.001..0.02).contains(&time.value.as_f64()), "{time:?}");
}

#[test]
fn quick_calls_are_batched_and_the_time_is_that_of_one() {
    let dir = tempfile::tempdir().unwrap();
    let (session, calls) = (session(dir.path()), Cell::new(0_u64));
    let mut test = session.start("t").unwrap();
    test.sample(&brief().bytes(8), || calls.set(calls.get() + 1));
    let result = test.finish().unwrap();
    // A batch lasts at least 4 µs.
    assert!(result.metrics[0].value.as_f64() < 1e-6, "{result:?}");
    assert!(calls.get() > 1000);
    assert_eq!(result.metrics[1].unit.as_deref(), Some("bytes/s"));
}

#[test]
fn a_sampling_of_no_time_still_takes_a_sample() {
    let dir = tempfile::tempdir().unwrap();
    let session = session(dir.path());
    let mut test = session.start("t").unwrap();
    test.sample(&brief().warm_up(Duration::ZERO).time(Duration::ZERO).min_samples(0), || ());
    assert_eq!(test.finish().unwrap().metrics[0].samples.len(), 1);
}

#[test]
fn a_second_sampling_keeps_nothing_of_the_first() {
    let dir = tempfile::tempdir().unwrap();
    let session = session(dir.path());
    let mut test = session.start("t").unwrap();
    let nap = || thread::sleep(Duration::from_micros(100));
    test.metric(Metric::new("own", 1)).sample(&brief().items(5), || ());
    test.sample(&brief().bytes(8), nap);
    let after_a_crash = results(dir.path()).remove(0);
    let finished = test.finish().unwrap();
    for result in [&after_a_crash, &finished] {
        let names = Vec::from_iter(result.metrics.iter().map(|metric| &*metric.name));
        assert_eq!(names, ["own", "time", "bytes_per_second"]);
    }
    assert_eq!(finished.omissions, [""; 0]);
}

#[test]
fn work_that_is_gone_gives_a_warning_and_a_note() {
    let dir = tempfile::tempdir().unwrap();
    let session = session(dir.path());
    let mut test = session.start("real").unwrap();
    test.sample(&brief(), || (0..100_u64).map(black_box).sum::<u64>());
    assert_eq!(test.finish().unwrap().omissions, [""; 0]);
    let mut test = session.start("gone").unwrap();
    test.sample(&brief(), || 42);
    assert!(test.finish().unwrap().omissions[0].contains("about as long as an empty one"));
    let [warning] = &session.close().unwrap()[..] else { panic!("there is not one warning") };
    assert!(warning.starts_with("gone has") && warning.contains("black_box"), "{warning}");
}
