//! The host: what it is, and what it did during one test.

record! {
    /// What does not change about the host during a run. Whatever is unknown stays unset.
    pub struct HostProperties requires [] {
        /// The CPU's name.
        cpu_model: Option<String> = "cpu_model",
        /// The kernel's release.
        kernel: Option<String> = "kernel",
        /// The governor of the first CPU's frequency, such as `performance`.
        governor: Option<String> = "governor",
        /// Whether the CPU may run above its base frequency.
        turbo: Option<bool> = "turbo",
        /// Whether several hardware threads share each core.
        smt: Option<bool> = "smt",
        /// How many CPUs' worth of time the container may use.
        cpu_quota: Option<f64> = "cpu_quota",
        /// Whether tracked files differ from the commit.
        dirty: Option<bool> = "dirty",
        /// The commit that the CI service names.
        ci_commit: Option<String> = "ci_commit",
        /// The branch that the CI service names.
        ci_branch: Option<String> = "ci_branch",
        /// The address of the CI job.
        ci_job_url: Option<String> = "ci_job_url",
    }
}

record! {
    /// What the host did during one test. What the machine does not report stays unset.
    pub struct HostUsage requires [] {
        /// The time from the first reading to the last.
        sampled_seconds: Option<f64> = "sampled__sec",
        /// Whether the test was too short for readings of its own, and has the latest ones.
        too_short: bool = "too_short",
        /// Whether other work, steal time, the quota or memory stalls exceeded the session's limit.
        busy: bool = "busy",
        /// The share of the machine's CPU time that went to anything but the test.
        other_cpu_pct: Option<f64> = "other_cpu__pct",
        /// The share of CPU time that the hypervisor gave to other guests.
        steal_pct: Option<f64> = "steal__pct",
        /// The share of time in which some task waited for a CPU.
        cpu_pressure_pct: Option<f64> = "cpu_pressure__pct",
        /// The share of time in which some task waited for memory.
        memory_pressure_pct: Option<f64> = "memory_pressure__pct",
        /// The share of time in which some task waited for I/O.
        io_pressure_pct: Option<f64> = "io_pressure__pct",
        /// The share of the quota's periods in which the container was throttled.
        quota_throttled_pct: Option<f64> = "quota_throttled__pct",
        /// MiB that were swapped in or out.
        swapped_mb: Option<f64> = "swapped__MB",
        /// The most memory in use, in MiB, by all processes.
        peak_memory_mb: Option<u64> = "peak_memory__MB",
        /// The frequency of the busiest CPU, averaged over the readings.
        cpu_clock_mhz: Option<f64> = "cpu_clock__MHz",
        /// The energy that all CPU packages used in the sampled time, from RAPL.
        cpu_energy_j: Option<f64> = "cpu_energy__J",
        /// Pairs of the seconds since the test began, and `other_cpu__pct` since the pair before.
        other_cpu_timeline: Vec<Vec<f64>> = "other_cpu_timeline",
    }
}

impl HostUsage {
    /// The shares that make a machine busy, each with the words before and after it.
    fn shares(&self) -> impl Iterator<Item = (f64, &'static str, &'static str)> {
        let shares = [
            (self.other_cpu_pct, "other processes took", "of the CPU"),
            (self.steal_pct, "the hypervisor withheld", "of the CPU"),
            (self.quota_throttled_pct, "the CPU quota ran out", "of the time"),
            (self.memory_pressure_pct, "tasks waited for memory", "of the time"),
        ];
        shares.into_iter().filter_map(|(share, what, of)| Some((share?, what, of)))
    }

    pub(crate) fn is_busier_than(&self, percent: f64) -> bool {
        self.shares().any(|(share, ..)| share > percent)
    }

    /// The greatest of the shares that make a machine busy, and a clause that says what it is.
    pub(crate) fn worst_share(&self) -> Option<(f64, String)> {
        let (share, what, of) = self.shares().max_by(|left, right| left.0.total_cmp(&right.0))?;
        Some((share, format!("{what} {share:.0}% {of}")))
    }

    /// If the machine was busy, a clause that says with what.
    pub(crate) fn disturbance(&self) -> Option<String> {
        self.busy
            .then(|| self.worst_share().map_or("the readings were not kept".to_owned(), |it| it.1))
    }
}
