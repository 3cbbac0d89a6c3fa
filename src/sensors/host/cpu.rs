//! The processors.

use std::fs::{self, File};
use std::io::{BufRead, BufReader};

use sysinfo::{CpuRefreshKind, RefreshKind, System};

use crate::model::{Map, Value};

pub(super) fn properties() -> Map {
    let system =
        System::new_with_specifics(RefreshKind::nothing().with_cpu(CpuRefreshKind::nothing()));
    let count = system.ok().map(|system| system.cpus().len()).filter(|count| *count > 0);
    [("cpu_count".to_owned(), count.into()), ("cpu_freq".to_owned(), frequencies().into())].into()
}

/// The first processor's, in MHz. sysinfo would pass off BogoMIPS as a frequency.
fn frequencies() -> Option<Map> {
    let current = cpufreq_mhz("scaling_cur_freq").or_else(cpuinfo_mhz)?;
    let all: [(&str, Value); 3] = [
        ("current", current.into()),
        ("min", cpufreq_mhz("scaling_min_freq").into()),
        ("max", cpufreq_mhz("scaling_max_freq").into()),
    ];
    Some(all.map(|(key, value)| (key.to_owned(), value)).into())
}

fn cpufreq_mhz(file: &str) -> Option<f64> {
    let kilohertz =
        fs::read_to_string(format!("/sys/devices/system/cpu/cpu0/cpufreq/{file}")).ok()?;
    Some(kilohertz.trim().parse::<f64>().ok()? / 1000.0)
}

fn cpuinfo_mhz() -> Option<f64> {
    let mut lines = BufReader::new(File::open("/proc/cpuinfo").ok()?).lines().map_while(Result::ok);
    lines.find(|line| line.starts_with("cpu MHz"))?.split_once(':')?.1.trim().parse().ok()
}
