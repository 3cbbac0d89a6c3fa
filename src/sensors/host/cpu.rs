//! The processors.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::Path;

use sysinfo::{CpuRefreshKind, RefreshKind, System};

use super::files::value;
use super::quota::Quota;
use crate::model::{HostProperties, Map, Value};

/// RABBIT's `cpu_properties`, and the CPU's name.
pub(super) fn properties() -> (Map, Option<String>) {
    let system =
        System::new_with_specifics(RefreshKind::nothing().with_cpu(CpuRefreshKind::nothing()));
    let cpus = system.as_ref().map(System::cpus).unwrap_or_default();
    let count = Some(cpus.len()).filter(|count| *count > 0);
    let model = cpus.first().map(|cpu| Vec::from_iter(cpu.brand().split_whitespace()).join(" "));
    let all =
        [("cpu_count".to_owned(), count.into()), ("cpu_freq".to_owned(), frequencies().into())];
    (all.into(), model.filter(|model| !model.is_empty()))
}

/// The settings that decide how steady the CPU's speed is. `root` is where `proc` and `sys` are.
pub(super) fn settings(root: &Path) -> HostProperties {
    let cpus = root.join("sys/devices/system/cpu");
    let is_set = |file| value::<u8>(cpus.join(file)).map(|flag| flag == 1);
    HostProperties {
        governor: value(cpus.join("cpu0/cpufreq/scaling_governor")),
        turbo: is_set("intel_pstate/no_turbo").map(|off| !off).or_else(|| is_set("cpufreq/boost")),
        smt: is_set("smt/active"),
        cpu_quota: Quota::find(root).map(|quota| quota.cpus),
        ..HostProperties::default()
    }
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
    Some(value::<f64>(format!("/sys/devices/system/cpu/cpu0/cpufreq/{file}"))? / 1000.0)
}

fn cpuinfo_mhz() -> Option<f64> {
    let mut lines = BufReader::new(File::open("/proc/cpuinfo").ok()?).lines().map_while(Result::ok);
    lines.find(|line| line.starts_with("cpu MHz"))?.split_once(':')?.1.trim().parse().ok()
}
