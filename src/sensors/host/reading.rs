//! One reading of the host's counters.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Instant;

use rustix::thread::{CpuSet, sched_getaffinity};
use sysinfo::{MemoryRefreshKind, System};

use super::files::{entry, text, value};
use super::processes::tree_ticks;
use super::quota::{Quota, QuotaUse};

/// The clock ticks of some CPUs since the machine started.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct CpuTicks {
    pub(super) busy: u64,
    pub(super) stolen: u64,
    pub(super) all: u64,
}

#[derive(Debug, Clone, Copy)]
pub(super) struct Reading {
    pub(super) at: Instant,
    pub(super) machine: CpuTicks,
    /// Of the CPUs on which the test may run.
    pub(super) allowed: CpuTicks,
    /// Of the test's own processes.
    pub(super) own_ticks: Option<u64>,
    pub(super) quota: Option<(f64, QuotaUse)>,
    /// The time in which some task waited for a CPU, for memory and for I/O.
    pub(super) stalled_micros: [Option<u64>; 3],
    pub(super) swapped_bytes: Option<u64>,
    pub(super) used_memory_bytes: Option<u64>,
    pub(super) cpu_mhz: Option<f64>,
    /// Since the first reading.
    pub(super) energy_microjoules: Option<u64>,
}

/// The energy counter of one CPU package.
struct Package {
    counter: PathBuf,
    /// Where the counter starts again from 0.
    range: u64,
    last: u64,
}

pub(super) struct Reader {
    /// Where `proc` and `sys` are.
    root: PathBuf,
    /// The process below which everything belongs to the test, if there is one.
    test_process: Option<u32>,
    /// Another process whose work counts as the test's.
    pub(super) helper_process: Option<u32>,
    pub(super) allowed: Option<CpuSet>,
    quota: Option<Quota>,
    packages: Vec<Package>,
    energy_microjoules: Option<u64>,
    busy_by_cpu: Vec<u64>,
    system: Option<System>,
}

impl Reader {
    pub(super) fn new(root: &Path, test_process: Option<u32>) -> Self {
        let packages = packages(&root.join("sys/class/powercap")).unwrap_or_default();
        Self {
            root: root.to_owned(),
            test_process,
            helper_process: None,
            allowed: sched_getaffinity(None).ok(),
            quota: Quota::find(root),
            energy_microjoules: (!packages.is_empty()).then_some(0),
            packages,
            busy_by_cpu: Vec::new(),
            system: System::new().ok(),
        }
    }

    pub(super) fn read(&mut self) -> Reading {
        let proc = self.root.join("proc");
        let of_helper = self.helper_process.and_then(|pid| tree_ticks(&proc, pid)).unwrap_or(0);
        let own_ticks = self.test_process.and_then(|pid| Some(tree_ticks(&proc, pid)? + of_helper));
        let (machine, allowed, busiest) =
            self.read_cpus(&text(proc.join("stat")).unwrap_or_default());
        let stalled = |resource| {
            let text = text(proc.join("pressure").join(resource))?;
            text.lines().next()?.rsplit_once("total=")?.1.parse().ok()
        };
        let kilohertz = busiest.and_then(|cpu| {
            value::<f64>(
                self.root.join(format!("sys/devices/system/cpu/cpu{cpu}/cpufreq/scaling_cur_freq")),
            )
        });
        let (used_memory_bytes, has_swap) = self.read_memory().unzip();
        Reading {
            at: Instant::now(),
            machine,
            allowed,
            own_ticks,
            quota: self.quota.as_ref().and_then(|quota| Some((quota.cpus, quota.read()?))),
            stalled_micros: ["cpu", "memory", "io"].map(stalled),
            swapped_bytes: has_swap.filter(|has_swap| *has_swap).and_then(|_| swapped_bytes(&proc)),
            used_memory_bytes,
            cpu_mhz: kilohertz.map(|kilohertz| kilohertz / 1e3),
            energy_microjoules: self.read_energy(),
        }
    }

    /// The ticks of all CPUs and of the allowed ones, and the busiest of those since the last reading.
    fn read_cpus(&mut self, stat: &str) -> (CpuTicks, CpuTicks, Option<usize>) {
        let (mut machine, mut allowed, mut busiest) = Default::default();
        for line in stat.lines().map_while(|line| line.strip_prefix("cpu")) {
            let Some((cpu, ticks)) = line.split_once(' ') else { continue };
            let Some(ticks) = CpuTicks::parse(ticks) else { continue };
            // The line of the totals has no number.
            let Ok(cpu) = cpu.parse::<usize>() else {
                machine = ticks;
                continue;
            };
            if self.allowed.is_none_or(|set| cpu >= CpuSet::MAX_CPU || set.is_set(cpu)) {
                ticks.add_to(&mut allowed);
                self.busy_by_cpu.resize(self.busy_by_cpu.len().max(cpu + 1), 0);
                let before = std::mem::replace(&mut self.busy_by_cpu[cpu], ticks.busy);
                busiest = Some((ticks.busy.saturating_sub(before), cpu)).max(busiest);
            }
        }
        (machine, allowed, busiest.map(|(_, cpu)| cpu))
    }

    /// The bytes in use, and whether there is any swap space.
    fn read_memory(&mut self) -> Option<(u64, bool)> {
        let system = self.system.as_mut()?;
        system.refresh_memory_specifics(MemoryRefreshKind::everything());
        (system.total_memory() > 0).then(|| (system.used_memory(), system.total_swap() > 0))
    }

    /// Once a counter has failed, the total would be short, so there is none any more.
    fn read_energy(&mut self) -> Option<u64> {
        let rises = self.packages.iter_mut().map(|package| {
            let now = value(&package.counter)?;
            let last = std::mem::replace(&mut package.last, now);
            now.checked_sub(last).or_else(|| Some(package.range.checked_sub(last)? + now))
        });
        let rise: Option<u64> = rises.sum();
        self.energy_microjoules = self.energy_microjoules.zip(rise).map(|(sum, rise)| sum + rise);
        self.energy_microjoules
    }
}

impl CpuTicks {
    fn parse(line: &str) -> Option<Self> {
        let numbers: Vec<u64> = line.split_whitespace().map_while(|it| it.parse().ok()).collect();
        let [user, nice, system, idle, waiting, interrupts, soft_interrupts, stolen] =
            *numbers.first_chunk()?;
        let busy = user + nice + system + interrupts + soft_interrupts;
        Some(Self { busy, stolen, all: busy + idle + waiting + stolen })
    }

    fn add_to(self, sum: &mut Self) {
        *sum = Self {
            busy: sum.busy + self.busy,
            stolen: sum.stolen + self.stolen,
            all: sum.all + self.all,
        };
    }
}

fn swapped_bytes(proc: &Path) -> Option<u64> {
    let counters = text(proc.join("vmstat"))?;
    let pages = entry(&counters, "pswpin")? + entry(&counters, "pswpout")?;
    Some(pages * rustix::param::page_size() as u64)
}

/// `None` if one cannot be read, which takes root. AMD's have Intel's name too.
fn packages(powercap: &Path) -> Option<Vec<Package>> {
    let zones = fs::read_dir(powercap).ok()?.flatten();
    // The other zones are parts of a package, the whole platform, or a package once more.
    let zones = zones.filter(|zone| zone.file_name().to_string_lossy().starts_with("intel-rapl:"));
    let is_package =
        |zone: &PathBuf| text(zone.join("name")).is_some_and(|it| it.starts_with("package"));
    let package = |zone: PathBuf| {
        let (counter, range) = (zone.join("energy_uj"), value(zone.join("max_energy_range_uj"))?);
        Some(Package { last: value(&counter)?, counter, range })
    };
    zones.map(|zone| zone.path()).filter(is_package).map(package).collect()
}
