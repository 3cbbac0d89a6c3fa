//! One reading of the host's counters.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Instant;

use rustix::thread::{CpuSet, sched_getaffinity};

use super::files::{Files, entry, text, value};
use super::processes::Processes;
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
    files: Files,
    processes: Processes,
    /// The process below which everything belongs to the test, if there is one.
    test_process: Option<u32>,
    /// Another process whose work counts as the test's.
    pub(super) helper_process: Option<u32>,
    pub(super) allowed: Option<CpuSet>,
    quota: Option<Quota>,
    packages: Vec<Package>,
    energy_microjoules: Option<u64>,
    busy_by_cpu: Vec<u64>,
}

impl Reader {
    /// `root` is where `proc` and `sys` are.
    pub(super) fn new(root: &Path, test_process: Option<u32>) -> Self {
        let packages = packages(&root.join("sys/class/powercap")).unwrap_or_default();
        Self {
            files: Files::new(root),
            processes: Processes::new(),
            test_process,
            helper_process: None,
            allowed: sched_getaffinity(None).ok(),
            quota: Quota::find(root),
            energy_microjoules: (!packages.is_empty()).then_some(0),
            packages,
            busy_by_cpu: Vec::new(),
        }
    }

    pub(super) fn read(&mut self) -> Reading {
        let mut tree_ticks = |pid| self.processes.tree_ticks(&mut self.files, pid);
        let of_helper = self.helper_process.and_then(&mut tree_ticks).unwrap_or(0);
        let own_ticks = self.test_process.and_then(tree_ticks).map(|ticks| ticks + of_helper);
        let (machine, allowed, busiest) = self.read_cpus();
        let files = &mut self.files;
        let kilohertz = busiest.and_then(|cpu| kilohertz(files, cpu));
        let (used_memory_bytes, has_swap) = memory(files).unzip();
        Reading {
            at: Instant::now(),
            machine,
            allowed,
            own_ticks,
            quota: self.quota.as_ref().and_then(|quota| Some((quota.cpus, quota.read(files)?))),
            stalled_micros: ["cpu", "memory", "io"].map(|resource| stalled_micros(files, resource)),
            swapped_bytes: has_swap.filter(|has_swap| *has_swap).and_then(|_| swapped_bytes(files)),
            used_memory_bytes,
            cpu_mhz: kilohertz.map(|kilohertz| kilohertz / 1e3),
            energy_microjoules: self.read_energy(),
        }
    }

    /// The ticks of all CPUs and of the allowed ones, and the busiest of those since the last reading.
    fn read_cpus(&mut self) -> (CpuTicks, CpuTicks, Option<usize>) {
        let stat = self.files.text(format_args!("proc/stat")).unwrap_or_default();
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

    /// Once a counter has failed, the total would be short, so there is none any more.
    fn read_energy(&mut self) -> Option<u64> {
        let rises = self.packages.iter_mut().map(|package| {
            let now = self.files.number_at(&package.counter)?;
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
        let mut words = line.split_whitespace();
        let mut numbers = [0; 8];
        for number in &mut numbers {
            *number = words.next()?.parse().ok()?;
        }
        let [user, nice, system, idle, waiting, interrupts, soft_interrupts, stolen] = numbers;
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

fn kilohertz(files: &mut Files, cpu: usize) -> Option<f64> {
    let path = format_args!("sys/devices/system/cpu/cpu{cpu}/cpufreq/scaling_cur_freq");
    files.text(path)?.trim().parse().ok()
}

fn stalled_micros(files: &mut Files, resource: &str) -> Option<u64> {
    let text = files.text(format_args!("proc/pressure/{resource}"))?;
    text.lines().next()?.rsplit_once("total=")?.1.parse().ok()
}

/// The bytes in use, and whether there is any swap space. sysinfo would allocate for them.
fn memory(files: &mut Files) -> Option<(u64, bool)> {
    let text = files.text(format_args!("proc/meminfo"))?;
    let kibibytes = entry(text, "MemTotal:")?.checked_sub(entry(text, "MemAvailable:")?)?;
    Some((kibibytes * 1024, entry(text, "SwapTotal:") > Some(0)))
}

fn swapped_bytes(files: &mut Files) -> Option<u64> {
    let counters = files.text(format_args!("proc/vmstat"))?;
    let pages = entry(counters, "pswpin")? + entry(counters, "pswpout")?;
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
