//! What the rows of one run on one machine share.

/// When, on what and at which commit values were measured. Times are microseconds since 1970.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Context {
    pub(crate) run_id: String,
    pub(crate) time: i64,
    pub(crate) commit: Option<String>,
    pub(crate) commit_time: Option<i64>,
    pub(crate) branch: Option<String>,
    pub(crate) machine: Option<String>,
    pub(crate) hostname: Option<String>,
    pub(crate) driver: Option<String>,
    /// A setup that the user keeps apart from others on the same machine.
    pub(crate) environment: Option<String>,
    pub(crate) cuda: Option<String>,
    /// The SM and the memory clock in MHz.
    pub(crate) clocks: [Option<u32>; 2],
    /// The CPU model, which is the machine where none is named.
    pub(crate) cpu: Option<String>,
    pub(crate) is_busy: bool,
    pub(crate) batch: Option<String>,
    pub(crate) shard: Option<String>,
    /// The number of commits from the first up to this one, by first parents.
    pub(crate) commit_depth: Option<u32>,
    /// Whether the checkout had uncommitted changes.
    pub(crate) dirty: Option<bool>,
    /// A JSON object of versions and settings.
    pub(crate) software: Option<String>,
    /// A JSON object of the host's kernel, governor and the like.
    pub(crate) host_settings: Option<String>,
    /// Why its run may lack some results.
    pub(crate) incomplete: Option<crate::model::Incomplete>,
    pub(crate) unstored: Unstored,
}

/// What only a run's own files tell. No table has columns for it.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Unstored {
    /// The number of the source that it was read from.
    pub(crate) source: u32,
    pub(crate) round: Option<Round>,
    /// For each GPU, the SM clock at which it was locked.
    pub(crate) clock_locks: Vec<Option<u32>>,
    pub(crate) throttle_reasons: Vec<String>,
    pub(crate) shared_gpu: bool,
    /// Whether the run did not record its CPU, and has that of later runs.
    pub(crate) is_cpu_assumed: bool,
}

/// One side of one round of a paired run.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Round {
    pub(crate) number: u32,
    pub(crate) is_new_side: bool,
}

impl Context {
    /// Equal for the contexts of one run, or of one side of one round.
    pub(crate) fn run_key(&self) -> (i64, &str, u32, Option<Round>) {
        (self.time, &self.run_id, self.unstored.source, self.unstored.round)
    }

    pub(crate) fn is_dirty(&self) -> bool {
        self.dirty == Some(true)
    }

    /// The commit that was measured. A checkout with uncommitted changes is no commit.
    pub(crate) fn measured_commit(&self) -> Option<&str> {
        self.commit.as_deref().filter(|_| !self.is_dirty())
    }

    /// No commit runs before it is made. A day allows for clocks in other zones.
    pub(crate) fn believable_commit_time(&self) -> Option<i64> {
        self.commit_time.filter(|made| *made <= self.time.saturating_add(crate::support::DAY))
    }

    /// Whether its machine has the name of its CPU, as one without a GPU has unless the user names it.
    pub(crate) fn is_named_by_cpu(&self) -> bool {
        self.machine.is_some() && self.machine == self.cpu
    }

    /// Its machine and environment, as people read them.
    pub(crate) fn setup(&self) -> String {
        setup_name(self.machine.as_deref(), self.environment.as_deref())
    }
}

/// Such as "H100 (fp8)".
pub(crate) fn setup_name(machine: Option<&str>, environment: Option<&str>) -> String {
    match (machine, environment) {
        (Some(machine), Some(environment)) => format!("{machine} ({environment})"),
        _ => machine.or(environment).unwrap_or("an unnamed machine").to_owned(),
    }
}
