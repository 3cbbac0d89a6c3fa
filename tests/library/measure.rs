use std::time::Duration;
use std::{env, fs, thread};

use perfscribe::{Metric, Outcome};

use crate::support::{results, session, this_test_again};

fn assert_is_median_of(metric: &Metric, count: usize) {
    let samples = metric.samples.iter().map(|sample| sample.as_f64());
    assert_eq!((metric.samples.len(), metric.unit.as_deref()), (count, Some("s")));
    assert_eq!(metric.value, Metric::from_samples("", samples).value);
    assert!(metric.extra.is_empty());
}

#[test]
fn blocks_of_one_name_are_the_samples_of_one_metric() {
    let dir = tempfile::tempdir().unwrap();
    let (session, name) = (session(dir.path()), "t".to_owned());
    let mut test = session.start(&name).unwrap();
    for round in 0..4 {
        test.measure("nap", || thread::sleep(Duration::from_millis(round)));
        assert_eq!(test.measure(["add", "ADD"][round as usize % 2], || round + 1), round + 1);
    }
    let finished = test.finish().unwrap();

    assert_eq!(results(dir.path())[0].metrics, finished.metrics);
    let [nap, add] = &finished.metrics[..] else { panic!("{finished:?}") };
    assert_is_median_of(nap, 4);
    assert_is_median_of(add, 4);
    assert!(nap.samples[3].as_f64() >= 0.003);
}

#[test]
fn a_restart_or_a_metric_of_the_same_name_begins_the_samples_anew() {
    let dir = tempfile::tempdir().unwrap();
    let session = session(dir.path());
    let mut test = session.start("t").unwrap();
    (0..5).for_each(|_| test.measure("step", || ()));
    test.restart().unwrap();
    (0..3).for_each(|_| test.measure("step", || ()));
    assert_is_median_of(&test.result().metrics[0], 3);
    test.metric(Metric::from_samples("step", [7.0, 8.0]));
    (0..2).for_each(|_| test.measure("step", || ()));
    assert_is_median_of(&test.finish().unwrap().metrics[0], 2);
}

#[test]
fn every_sample_survives_sigkill_in_a_journal_that_grows_linearly() {
    const COUNT: usize = 2000;
    if let Some(dir) = env::var_os("DIES_IN") {
        let session = session(dir.as_ref());
        let mut test = session.start("t").unwrap();
        (0..COUNT).for_each(|_| test.measure("step", || ()));
        rustix::process::kill_process(rustix::process::getpid(), rustix::process::Signal::KILL)
            .unwrap();
    }
    let dir = tempfile::tempdir().unwrap();
    assert_eq!(this_test_again("DIES_IN", dir.path()).output().unwrap().status.code(), None);
    let journal = fs::read_dir(dir.path().join("journal")).unwrap().next().unwrap().unwrap();
    assert!(journal.metadata().unwrap().len() < 300 * COUNT as u64);
    let result = results(dir.path()).remove(0);
    assert_eq!(result.outcome, Some(Outcome::Crashed));
    assert_is_median_of(&result.metrics[0], COUNT);
}
