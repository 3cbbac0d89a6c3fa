//! The host's readings, from files laid out as the kernel's are.

use std::fs;
use std::path::Path;
use std::time::Duration;

use super::meter::Meter;
use super::reading::Reader;
use crate::model::HostUsage;

type Files<'a> = &'a [(&'a str, &'a str)];

fn write(root: &Path, files: Files) {
    for (path, text) in files {
        fs::create_dir_all(root.join(path).parent().unwrap()).unwrap();
        fs::write(root.join(path), text).unwrap();
    }
}

/// The usage over ten seconds, of a test in process 7.
fn usage(before: Files, after: Files) -> HostUsage {
    let root = tempfile::tempdir().unwrap();
    write(root.path(), before);
    let mut reader = Reader::new(root.path(), Some(7));
    reader.allowed = None;
    let first = reader.read();
    write(root.path(), after);
    let (mut last, mut meter) = (reader.read(), Meter::new(first.at));
    last.at = first.at + Duration::from_secs(10);
    [first, last].into_iter().for_each(|reading| meter.add(reading));
    meter.usage(20.0).unwrap()
}

const START: Files = &[
    ("proc/stat", "cpu  0 0 0 0 0 0 0 0 0 0\ncpu0 0 0 0 0 0 0 0 0\ncpu1 0 0 0 0 0 0 0 0\nintr 5\n"),
    ("proc/7/stat", "7 (a) b) S 1 7 7 0 -1 0 0 0 0 0 0 0 0 0 20"),
    ("proc/7/task/7/children", ""),
];
/// Of 2,000 ticks, 1,100 are busy and 100 stolen. The test has 500: its own, an ended child's and
/// a live one's.
const END: Files = &[
    (
        "proc/stat",
        "cpu  900 50 100 700 100 20 30 100 0 0\ncpu0 100 0 0 700 100 0 0 100\ncpu1 800 50 100 0 0 20 30 0\n",
    ),
    ("proc/7/stat", "7 (a) b) S 1 7 7 0 -1 0 0 0 0 0 60 40 150 50 20"),
    ("proc/7/task/9/children", "8 "),
    ("proc/8/stat", "8 (c) R 7 7 7 0 -1 0 0 0 0 0 190 10 0 0 20"),
    ("proc/8/task/8/children", ""),
];

#[test]
fn other_work_is_what_the_test_and_its_children_did_not_do() {
    let found = usage(START, END);
    assert_eq!((found.other_cpu_pct, found.steal_pct), (Some(30.0), Some(5.0)));
    assert_eq!(found.disturbance().unwrap(), "other processes took 30% of the CPU");
}

#[test]
fn absent_readings_stay_empty() {
    let found = usage(&[], &[]);
    assert_eq!(found, HostUsage { sampled_seconds: Some(10.0), ..HostUsage::default() });
    // A sandbox may show counters that never move, and a kernel may not list children.
    assert_eq!(usage(START, &[]).other_cpu_pct, None);
    assert_eq!(usage(&START[..2], &END[..2]).other_cpu_pct, None);
}

#[test]
fn memory_in_use_is_what_is_not_available() {
    let memory =
        "MemTotal:    8192 kB\nMemFree: 1024 kB\nMemAvailable:  3072 kB\nSwapTotal: 4 kB\n";
    let before: Files = &[("proc/meminfo", memory), ("proc/vmstat", "pswpin 0\npswpout 0\n")];
    let found = usage(before, &[("proc/vmstat", "pswpin 256\npswpout 256\n")]);
    assert_eq!(found.peak_memory_mb, Some(5));
    assert_eq!(found.swapped_mb, Some(rustix::param::page_size() as f64 / 2048.0));
}

#[test]
fn the_tightest_quota_is_the_whole_in_either_version_of_control_groups() {
    let second: [Files; 2] = [
        &[
            ("proc/self/cgroup", "0::/pod/box\n"),
            ("sys/fs/cgroup/pod/box/cpu.max", "max 100000\n"),
            ("sys/fs/cgroup/pod/cpu.max", "100000 100000\n"),
            ("sys/fs/cgroup/cpu.max", "400000 100000\n"),
            ("sys/fs/cgroup/pod/cpu.stat", "usage_usec 0\nnr_periods 0\nnr_throttled 0\n"),
        ],
        &[("sys/fs/cgroup/pod/cpu.stat", "usage_usec 9500000\nnr_periods 100\nnr_throttled 60\n")],
    ];
    let first: [Files; 2] = [
        &[
            ("proc/self/cgroup", "3:cpuset:/\n2:cpu,cpuacct:/docker/1f\n0::/\n"),
            ("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "50000\n"),
            ("sys/fs/cgroup/cpu/cpu.cfs_period_us", "50000\n"),
            ("sys/fs/cgroup/cpu/cpu.stat", "nr_periods 0\nnr_throttled 0\n"),
            ("sys/fs/cgroup/cpuacct/cpuacct.usage", "0\n"),
        ],
        &[
            ("sys/fs/cgroup/cpu/cpu.stat", "nr_periods 200\nnr_throttled 120\n"),
            ("sys/fs/cgroup/cpuacct/cpuacct.usage", "9500000000\n"),
        ],
    ];
    for [before, after] in [second, first] {
        let found = usage(&[START, before].concat(), &[END, after].concat());
        assert_eq!((found.other_cpu_pct, found.quota_throttled_pct), (Some(45.0), Some(60.0)));
        assert_eq!(found.disturbance().unwrap(), "the CPU quota ran out 60% of the time");
    }
}

#[test]
fn pressure_frequency_and_energy_that_wraps_around() {
    let before: Files = &[
        ("proc/pressure/io", "some avg10=0.00 total=1000000\nfull avg10=0.00 total=5\n"),
        ("sys/devices/system/cpu/cpu0/cpufreq/scaling_cur_freq", "800000\n"),
        ("sys/devices/system/cpu/cpu1/cpufreq/scaling_cur_freq", "3000000\n"),
        ("sys/class/powercap/intel-rapl:0/name", "package-0\n"),
        ("sys/class/powercap/intel-rapl:0/max_energy_range_uj", "1000000000\n"),
        ("sys/class/powercap/intel-rapl:0/energy_uj", "900000000\n"),
        ("sys/class/powercap/intel-rapl:0:0/name", "core\n"),
        ("sys/class/powercap/intel-rapl-mmio:0/name", "package-0\n"),
    ];
    let after: Files = &[
        ("proc/pressure/io", "some avg10=0.00 total=3500000\nfull avg10=0.00 total=9\n"),
        ("sys/class/powercap/intel-rapl:0/energy_uj", "350000000\n"),
    ];
    let found = usage(&[START, before].concat(), &[END, after].concat());
    assert_eq!((found.io_pressure_pct, found.cpu_pressure_pct), (Some(25.0), None));
    assert_eq!((found.cpu_clock_mhz, found.cpu_energy_j), (Some(3000.0), Some(450.0)));
}

#[test]
fn a_long_test_keeps_a_short_timeline_of_all_its_length() {
    let root = tempfile::tempdir().unwrap();
    write(root.path(), START);
    let mut reading = Reader::new(root.path(), Some(7)).read();
    let mut meter = Meter::new(reading.at);
    for second in 0..10_000 {
        meter.add(reading);
        reading.at += Duration::from_secs(1);
        reading.machine.all += 100;
        reading.machine.busy += if second < 5000 { 0 } else { 50 };
    }
    let timeline = meter.usage(20.0).unwrap().other_cpu_timeline;
    assert!((50..=120).contains(&timeline.len()) && timeline.last().unwrap()[0] > 9700.0);
    let is_right = |point: &Vec<f64>| point[1] == if point[0] <= 5000.0 { 0.0 } else { 50.0 };
    assert!(timeline.iter().filter(|point| !is_right(point)).count() <= 1);
}

#[test]
fn the_settings_of_the_cpu() {
    let root = tempfile::tempdir().unwrap();
    assert_eq!(super::cpu::settings(root.path()), Default::default());
    let files: Files = &[
        ("cpu0/cpufreq/scaling_governor", "powersave\n"),
        ("intel_pstate/no_turbo", "0\n"),
        ("smt/active", "0\n"),
    ];
    write(&root.path().join("sys/devices/system/cpu"), files);
    let found = super::cpu::settings(root.path());
    assert_eq!(found.governor.as_deref(), Some("powersave"));
    assert_eq!((found.turbo, found.smt), (Some(true), Some(false)));
}
