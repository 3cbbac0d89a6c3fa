//! A container's CPU quota, in either version of control groups.

use std::path::{Path, PathBuf};

use super::files::{Files, entry, text, value};

/// The tightest quota among this process's control group and those above it.
pub(super) struct Quota {
    pub(super) cpus: f64,
    /// The group's `cpu.stat`.
    statistics: PathBuf,
    /// Version 1 keeps the time used in a file of its own.
    usage_nanos: PathBuf,
}

/// Totals since the group was made.
#[derive(Debug, Clone, Copy)]
pub(super) struct QuotaUse {
    pub(super) micros: Option<u64>,
    pub(super) periods: u64,
    pub(super) throttled_periods: u64,
}

impl Quota {
    pub(super) fn find(root: &Path) -> Option<Self> {
        let (groups, mount) = (text(root.join("proc/self/cgroup"))?, root.join("sys/fs/cgroup"));
        let mut quotas = Vec::new();
        for line in groups.lines() {
            let (controllers, group) = line.split_once(':')?.1.split_once(":/")?;
            let is_first_version = controllers.split(',').any(|name| name == "cpu");
            if !is_first_version && !controllers.is_empty() {
                continue;
            }
            // In a container the path may be the host's, and its own group the mount's top.
            for group in Path::new(group).ancestors() {
                let folder = mount.join(if is_first_version { "cpu" } else { "" }).join(group);
                quotas.extend(cpus(&folder).map(|cpus| Self {
                    cpus,
                    statistics: folder.join("cpu.stat"),
                    usage_nanos: mount.join("cpuacct").join(group).join("cpuacct.usage"),
                }));
            }
        }
        quotas.into_iter().min_by(|left, right| left.cpus.total_cmp(&right.cpus))
    }

    pub(super) fn read(&self, files: &mut Files) -> Option<QuotaUse> {
        let statistics = files.text_at(&self.statistics)?;
        let periods = entry(statistics, "nr_periods")?;
        let throttled_periods = entry(statistics, "nr_throttled")?;
        let micros = entry(statistics, "usage_usec")
            .or_else(|| Some(files.number_at(&self.usage_nanos)? / 1000));
        Some(QuotaUse { micros, periods, throttled_periods })
    }
}

/// Without a limit, version 2 says `max` and version 1 says -1.
fn cpus(folder: &Path) -> Option<f64> {
    let (quota, period): (u64, u64) = match text(folder.join("cpu.max")) {
        Some(both) => {
            let (quota, period) = both.trim().split_once(' ')?;
            (quota.parse().ok()?, period.parse().ok()?)
        }
        None => (value(folder.join("cpu.cfs_quota_us"))?, value(folder.join("cpu.cfs_period_us"))?),
    };
    (quota > 0 && period > 0).then(|| quota as f64 / period as f64)
}
