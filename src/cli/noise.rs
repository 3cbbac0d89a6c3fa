//! What makes this machine noisy, and how to quiet it.

use std::collections::BTreeMap;
use std::thread::sleep;
use std::time::Duration;

use sysinfo::{ProcessRefreshKind, ProcessesToUpdate, System};

use crate::model::{GpuSample, HostProperties, HostUsage};
use crate::sensors::host::HostSampler;

const OBSERVATION: Duration = Duration::from_millis(600);
/// In percent. Less than it takes for a warning, since here somebody has asked.
const NOTICEABLE: f64 = 5.0;

/// A cause and its remedy.
type Finding = (String, &'static str);

/// The host's usage over a moment, and the names of the programs that used most CPU time in it.
pub(super) fn observe(host: Option<&HostSampler>) -> (HostUsage, Vec<String>) {
    let Some((host, mut system)) = host.zip(System::new().ok()) else { return Default::default() };
    let mut cpu_times = || {
        let wanted = ProcessRefreshKind::nothing().with_cpu().without_tasks();
        let _ = system.refresh_processes_specifics(ProcessesToUpdate::All, true, wanted);
        let others =
            system.processes().iter().filter(|(pid, _)| pid.as_u32() != std::process::id());
        BTreeMap::from_iter(others.map(|(pid, process)| {
            (*pid, (process.name().to_string_lossy().into_owned(), process.accumulated_cpu_time()))
        }))
    };
    let before = cpu_times();
    host.open(0, std::time::Instant::now());
    sleep(OBSERVATION);
    let (usage, mut by_name) = (host.close(0).unwrap_or_default(), BTreeMap::<String, u64>::new());
    for (pid, (name, millis)) in cpu_times() {
        *by_name.entry(name).or_default() +=
            millis.saturating_sub(before.get(&pid).map_or(0, |it| it.1));
    }
    let least = (OBSERVATION.as_millis() as f64 * NOTICEABLE / 100.0) as u64;
    let mut programs = Vec::from_iter(by_name.into_iter().filter(|(_, millis)| *millis > least));
    programs.sort_by_key(|(_, millis)| std::cmp::Reverse(*millis));
    (usage, programs.into_iter().take(3).map(|(name, _)| name).collect())
}

pub(super) fn findings(
    host: &HostProperties,
    usage: &HostUsage,
    programs: &[String],
) -> Vec<Finding> {
    let noticeable = |share: Option<f64>| share.filter(|share| *share > NOTICEABLE);
    let mostly = if programs.is_empty() {
        String::new()
    } else {
        format!(", mostly {}", programs.join(", "))
    };
    let all = [
        (
            noticeable(usage.other_cpu_pct)
                .map(|it| format!("Other processes take {it:.0}% of the CPU{mostly}")),
            "Stop them, or compare with `perfscribe ab`, which allows for them",
        ),
        (
            noticeable(usage.steal_pct)
                .map(|it| format!("The hypervisor withholds {it:.0}% of the CPU")),
            "Take an instance with dedicated cores, or compare with `perfscribe ab`",
        ),
        (
            host.cpu_quota.map(|cpus| {
                format!("The container is paused whenever it uses more than {cpus} CPUs")
            }),
            "Start no more threads than that, or give it whole cores (--cpuset-cpus) and no quota",
        ),
        (
            noticeable(usage.memory_pressure_pct)
                .map(|it| format!("Tasks wait for memory {it:.0}% of the time")),
            "Free some memory, or raise the container's limit",
        ),
        (
            usage
                .swapped_mb
                .filter(|megabytes| *megabytes > 0.0)
                .map(|_| "The machine is swapping".to_owned()),
            "Free some memory, or run `sudo swapoff -a`",
        ),
        (
            noticeable(usage.io_pressure_pct)
                .map(|it| format!("Tasks wait for I/O {it:.0}% of the time")),
            "Let copies and backups end first; `iotop` names them",
        ),
        (
            host.governor.as_ref().filter(|name| *name != "performance").map(|name| {
                format!("The governor {name} changes the CPU's frequency with its load")
            }),
            "Run `sudo cpupower frequency-set -g performance`",
        ),
        (
            (host.turbo == Some(true))
                .then(|| "Turbo is on, so the CPU's frequency follows its temperature".to_owned()),
            "In /sys/devices/system/cpu, write 1 to intel_pstate/no_turbo or 0 to cpufreq/boost",
        ),
        (
            (host.smt == Some(true))
                .then(|| "SMT is on, so a test may share its core with another thread".to_owned()),
            "Write off to /sys/devices/system/cpu/smt/control",
        ),
    ];
    all.into_iter().filter_map(|(cause, remedy)| Some((cause?, remedy))).collect()
}

/// The chosen GPUs that something is using already.
pub(super) fn of_gpus(samples: &[GpuSample], chosen: &[usize]) -> Option<Finding> {
    let is_used = |card: &&usize| {
        let mut own = samples.iter().filter(|sample| sample.gpu_id == Some(**card as u32));
        own.any(|sample| sample.process_num.is_some_and(|count| count.as_f64() > 0.0))
    };
    let used = Vec::from_iter(chosen.iter().filter(is_used).map(usize::to_string));
    let remedy = "Stop them (nvidia-smi lists them), or choose others with CUDA_VISIBLE_DEVICES";
    (!used.is_empty()).then(|| (format!("Other processes use GPU {}", used.join(", ")), remedy))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_settings_that_are_known_to_be_noisy_are_named() {
        let causes = |governor: &str, turbo, smt| {
            let host = HostProperties {
                governor: Some(governor.to_owned()),
                turbo,
                smt,
                ..Default::default()
            };
            let usage = HostUsage { other_cpu_pct: Some(2.0), ..Default::default() };
            Vec::from_iter(findings(&host, &usage, &[]).into_iter().map(|(cause, _)| cause))
        };
        assert_eq!(causes("performance", Some(false), None), [""; 0]);
        let noisy = causes("powersave", Some(true), Some(true));
        assert!(
            noisy[0].contains("powersave")
                && noisy[1].contains("Turbo")
                && noisy[2].contains("SMT")
        );
    }
}
