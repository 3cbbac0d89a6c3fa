use std::collections::HashSet;
use std::thread::sleep;
use std::time::Duration;

use perfscribe::{Clocks, RunDirectory, Session};

use crate::support::{column, with_simulator, yaml};

const SAMPLES: &str = "gpu_monitoring.csv";

#[test]
fn views_thin_the_samples_of_a_long_test_and_the_journal_keeps_all() {
    with_simulator(&[("NVML_SIM_DEVICES", "1")], |dir| {
        let builder = Session::builder(dir).interval(Duration::from_millis(10));
        let session = builder.thin_after(Some(Duration::from_millis(50))).open().unwrap();
        let test = session.start("long").unwrap();
        sleep(Duration::from_millis(2200));
        let taken = test.finish().unwrap().gpu_usage[0].sample_count;

        let mut journaled = 0;
        let runs = RunDirectory::open(dir).unwrap().load().unwrap().runs;
        runs[0].results[0].for_each_gpu_sample(|_| journaled += 1).unwrap();
        let shown = column(dir, SAMPLES, "timestamp").len();
        assert_eq!(journaled, taken);
        assert!(taken > 100 && (4..20).contains(&shown), "{shown} of {taken}");
    });
}

#[test]
fn overlapping_tests_share_samples_that_the_csv_file_holds_once() {
    with_simulator(&[], |dir| {
        let session = Session::builder(dir).interval(Duration::from_millis(10)).open().unwrap();
        let start = |name, gpus: &str| session.start_on(name, &gpus.parse().unwrap()).unwrap();
        let (outer, inner, apart) = (start("outer", "0"), start("inner", "0"), start("apart", "1"));
        sleep(Duration::from_millis(300));
        let counts =
            [inner, apart, outer].map(|test| test.finish().unwrap().gpu_usage[0].sample_count);

        let rows: Vec<_> = column(dir, SAMPLES, "gpu_id")
            .into_iter()
            .zip(column(dir, SAMPLES, "timestamp"))
            .collect();
        assert_eq!(rows.iter().collect::<HashSet<_>>().len(), rows.len());
        assert!((rows.len() as u64) < counts.iter().sum::<u64>() - 5);
        let listed = &yaml(dir, "test_results.yml")["outer"]["monitor_data"]["gpu"];
        let samples = listed["GPU-51a00000-aaaa-4bbb-8ccc-0123456789ab"].as_sequence().unwrap();
        assert_eq!(samples.len() as u64, counts[2]);

        let directory = RunDirectory::open(dir).unwrap();
        let tests = directory.load().unwrap().runs.remove(0).results;
        assert_eq!(
            tests.iter().map(|test| test.shared_gpu).collect::<Vec<_>>(),
            [true, false, true]
        );
        assert_eq!(directory.repair().unwrap().changes, [""; 0]);
    });
}

#[test]
fn clocks_are_released_on_drop() {
    let scratch = tempfile::tempdir().unwrap();
    let leases = scratch.path().to_str().unwrap();
    let log = format!("{leases}/calls");
    let settings =
        [("NVML_SIM_DEVICES", "1"), ("PERFSCRIBE_LEASE_DIR", leases), ("NVML_SIM_CALL_LOG", &log)];
    with_simulator(&settings, |dir| {
        let calls =
            || std::fs::read_to_string(std::env::var("NVML_SIM_CALL_LOG").unwrap()).unwrap();
        let session = Session::builder(dir).lock_clocks(Clocks::sm(1200)).open().unwrap();
        let result = session.start("t").unwrap().finish().unwrap();
        assert_eq!(result.sm_clk, Some(1200.into()));
        assert!(!calls().contains("Reset"));
        drop(session);
        assert!(calls().contains("Reset"));
    });
}

#[test]
fn a_warm_up_counts_in_neither_time_nor_samples() {
    with_simulator(&[("NVML_SIM_DEVICES", "1")], |dir| {
        let session = Session::open(dir).unwrap();
        let mut test = session.start("t").unwrap();
        sleep(Duration::from_millis(800));
        test.restart().unwrap();
        let result = test.finish().unwrap();
        assert!(result.total_time.unwrap().as_f64() < 0.8);
        assert_eq!(column(dir, SAMPLES, "gpu_id").len() as u64, result.gpu_usage[0].sample_count);
        assert!(result.gpu_usage[0].sample_count < 8);
    });
}

#[test]
fn blocks_have_energy_once_they_add_up_to_a_second_without_pauses() {
    with_simulator(&[("NVML_SIM_DEVICES", "5")], |dir| {
        let session = Session::open(dir).unwrap();
        let nap = |milliseconds| sleep(Duration::from_millis(milliseconds));
        let run = |(card, count, length, pause): (u32, u32, u64, u64)| {
            let gpus = card.to_string().parse().unwrap();
            let mut test = session.start_on(format!("{count} of {length}"), &gpus).unwrap();
            for _ in 0..count {
                test.measure("block", || nap(length));
                nap(pause);
            }
            test.finish().unwrap()
        };
        let cases =
            [(0, 70, 30, 0), (1, 14, 150, 0), (2, 2, 1050, 150), (3, 5, 30, 0), (4, 34, 30, 30)];
        let results = std::thread::scope(|scope| {
            cases.map(|case| scope.spawn(move || run(case))).map(|thread| thread.join().unwrap())
        });
        for (result, watts) in results.iter().zip([250.125, 260.125, 270.125]) {
            let [seconds, joules] = &result.metrics[..] else { panic!("{result:?}") };
            let mean = seconds.samples.iter().map(|it| it.as_f64()).sum::<f64>()
                / seconds.samples.len() as f64;
            assert!((joules.value.as_f64() / mean / watts - 1.0).abs() < 0.1, "{result:?}");
            assert_eq!(result.omissions, [""; 0]);
        }
        for (result, reason) in results[3..].iter().zip(["add up to under 1 s", "too far apart"]) {
            assert!(
                result.metrics.len() == 1 && result.omissions[0].contains(reason),
                "{result:?}"
            );
        }
        let warnings = session.close().unwrap();
        assert!(warnings.len() == 1 && warnings[0].contains("no block_energy"), "{warnings:?}");
    });
}

#[test]
fn only_what_another_test_overlapped_loses_its_energy() {
    with_simulator(&[], |dir| {
        let session = Session::open(dir).unwrap();
        let visit =
            || session.start_on("visitor", &"1".parse().unwrap()).unwrap().finish().unwrap();
        let nap = || sleep(Duration::from_millis(1050));
        let mut test = session.start("t").unwrap();
        let visitor = test.measure("together", || (visit(), nap()).0);
        test.measure("alone", nap);
        let result = test.finish().unwrap();

        let names = Vec::from_iter(result.metrics.iter().map(|metric| &*metric.name));
        assert_eq!(names, ["together", "alone", "alone_energy"]);
        let all = result.gpu_usage.iter().chain(&visitor.gpu_usage);
        let has_energy = Vec::from_iter(all.map(|gpu| gpu.energy_j.is_some()));
        assert_eq!(has_energy, [true, false, false]);
        assert_eq!(
            result.omissions,
            [
                "no energy or mean power: another test shared GPU 1",
                "no together_energy: another test shared its GPU"
            ]
        );

        let mut test = session.start("visited in its warm-up").unwrap();
        visit();
        test.restart().unwrap();
        assert_eq!(test.finish().unwrap().gpu_usage[1].shared, Some(false));
    });
}

#[test]
fn each_test_has_the_name_and_the_memory_of_its_own_mig_slice() {
    with_simulator(&[("NVML_SIM_PROFILE", "mig")], |dir| {
        let session = Session::open(dir).unwrap();
        let start = |uuid: &str| session.start_on(uuid, &uuid.parse().unwrap()).unwrap();
        let tests = [start("MIG-51a00100"), start("MIG-51a00200")];
        let found = tests.map(|test| test.finish().unwrap()).map(|result| {
            (result.device_subtype.unwrap(), result.gpu_usage[0].peak_memory_mb.unwrap())
        });
        let expected = [("1g.10gb", 4100), ("2g.20gb", 4200)];
        assert_eq!(
            found,
            expected.map(|(profile, used)| (format!("H100_80GB_HBM3_MIG_{profile}"), used))
        );
    });
}
