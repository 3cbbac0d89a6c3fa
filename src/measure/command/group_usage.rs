//! What the processes of a group have used, while they still run.

use std::fs;
use std::time::Duration;

use rustix::process::Pid;

/// The kernel gives CPU times in hundredths of a second.
const TICK: Duration = Duration::from_millis(10);

#[derive(Default)]
pub(super) struct GroupUsage {
    /// With that of the children that they have waited for.
    pub(super) cpu: Duration,
    /// That of the largest process.
    pub(super) peak_kibibytes: Option<i64>,
    /// Whether any of them has yet to end. A process that only waits to be reaped has ended.
    pub(super) is_alive: bool,
}

impl GroupUsage {
    pub(super) fn of(group: Pid) -> Self {
        let group = group.as_raw_pid().to_string();
        let mut usage = Self::default();
        for process in fs::read_dir("/proc").into_iter().flatten().flatten() {
            let read =
                |name: &str| fs::read_to_string(process.path().join(name)).unwrap_or_default();
            // The command's name comes before the fields, and may hold spaces and parentheses.
            let stat = read("stat");
            let Some((_, fields)) = stat.rsplit_once(") ") else { continue };
            let fields: Vec<&str> = fields.split(' ').collect();
            if fields.len() < 18 || fields[2] != group {
                continue;
            }
            let state = fields[0];
            let threads = fields[17];
            usage.is_alive |= state != "Z" || !["0", "1"].contains(&threads);
            usage.cpu += TICK * fields[11..15].iter().flat_map(|it| it.parse::<u32>()).sum::<u32>();
            let peak = read("status").lines().find_map(|line| {
                line.strip_prefix("VmHWM:")?.trim().strip_suffix(" kB")?.parse().ok()
            });
            usage.peak_kibibytes = usage.peak_kibibytes.max(peak);
        }
        usage
    }
}
