//! This process's place in a parallel job, as its launcher tells it.

use std::env;

use xxhash_rust::xxh3::xxh3_64;

use super::first_variable;

/// The variables that one launcher sets.
struct Launcher {
    rank: &'static str,
    size: &'static str,
    size_on_this_node: Option<&'static str>,
    node_count: Option<&'static str>,
    /// Together they tell one launch from another.
    job: &'static [&'static str],
}

/// Innermost first: `torchrun` and `mpirun` are often started within a Slurm step.
const LAUNCHERS: [Launcher; 4] = [
    Launcher {
        rank: "RANK",
        size: "WORLD_SIZE",
        size_on_this_node: Some("LOCAL_WORLD_SIZE"),
        node_count: None,
        job: &["TORCHELASTIC_RUN_ID", "SLURM_JOB_ID", "SLURM_STEP_ID"],
    },
    Launcher {
        rank: "OMPI_COMM_WORLD_RANK",
        size: "OMPI_COMM_WORLD_SIZE",
        size_on_this_node: Some("OMPI_COMM_WORLD_LOCAL_SIZE"),
        node_count: None,
        job: &["PMIX_NAMESPACE", "OMPI_MCA_orte_precondition_transports"],
    },
    Launcher {
        rank: "PMI_RANK",
        size: "PMI_SIZE",
        size_on_this_node: Some("MPI_LOCALNRANKS"),
        node_count: None,
        job: &["PMI_KVSNAME", "SLURM_JOB_ID", "SLURM_STEP_ID"],
    },
    Launcher {
        rank: "SLURM_PROCID",
        size: "SLURM_STEP_NUM_TASKS",
        size_on_this_node: None,
        node_count: Some("SLURM_STEP_NUM_NODES"),
        job: &["SLURM_JOB_ID", "SLURM_STEP_ID", "SLURM_RESTART_COUNT"],
    },
];

#[derive(Debug, Clone)]
pub(crate) struct Rank {
    pub(crate) number: u32,
    pub(crate) spans_nodes: bool,
    /// The same for all ranks of one launch.
    pub(crate) job: Option<String>,
}

/// `None` outside a job of several ranks.
pub(crate) fn rank() -> Option<Rank> {
    let number = |name: &str| env::var(name).ok()?.parse::<u32>().ok();
    LAUNCHERS.iter().find_map(|launcher| {
        let (rank, size) =
            (number(launcher.rank)?, number(launcher.size).filter(|size| *size > 1)?);
        let spans_nodes = match launcher.size_on_this_node {
            Some(local) => number(local)? < size,
            None => number(launcher.node_count?)? > 1,
        };
        // torchrun's id is "none" unless the user gave one.
        let parts = launcher.job.iter().filter_map(|name| first_variable(&[name]));
        let parts = parts.filter(|part| part != "none");
        let job = Some(parts.collect::<Vec<_>>().join("\n")).filter(|parts| !parts.is_empty());
        let job = job.map(|job| format!("job-{:016x}", xxh3_64(job.as_bytes())));
        Some(Rank { number: rank, spans_nodes, job })
    })
}
