//! This process's place in a parallel job, as its launcher tells it.

use std::env;
use std::path::Path;

use xxhash_rust::xxh3::xxh3_64;

use super::first_variable;
use super::launch::Process;

/// The variables that one launcher sets.
struct Launcher {
    rank: &'static str,
    size: &'static str,
    size_on_this_node: Option<&'static str>,
    node_count: Option<&'static str>,
    /// The launcher's own name for the job.
    job: &'static [&'static str],
    /// Looks further, where several launches can have one name or none.
    clues: Option<fn(Option<&Process>) -> Clues>,
}

const SLURM_STEP: &[&str] = &["SLURM_JOB_ID", "SLURM_STEP_ID", "SLURM_RESTART_COUNT"];

/// Innermost first: `torchrun` and `mpirun` are often started within a Slurm step.
const LAUNCHERS: [Launcher; 4] = [
    Launcher {
        rank: "RANK",
        size: "WORLD_SIZE",
        size_on_this_node: Some("LOCAL_WORLD_SIZE"),
        node_count: None,
        job: &["TORCHELASTIC_RUN_ID"],
        clues: Some(torchrun),
    },
    Launcher {
        rank: "OMPI_COMM_WORLD_RANK",
        size: "OMPI_COMM_WORLD_SIZE",
        size_on_this_node: Some("OMPI_COMM_WORLD_LOCAL_SIZE"),
        node_count: None,
        job: &["PMIX_NAMESPACE", "OMPI_MCA_orte_precondition_transports"],
        clues: None,
    },
    Launcher {
        rank: "PMI_RANK",
        size: "PMI_SIZE",
        size_on_this_node: Some("MPI_LOCALNRANKS"),
        node_count: None,
        job: &["PMI_KVSNAME"],
        clues: Some(mpich),
    },
    Launcher {
        rank: "SLURM_PROCID",
        size: "SLURM_STEP_NUM_TASKS",
        size_on_this_node: None,
        node_count: Some("SLURM_STEP_NUM_NODES"),
        job: SLURM_STEP,
        clues: None,
    },
];

#[derive(Debug, Clone)]
pub(crate) struct Rank {
    pub(crate) number: u32,
    pub(crate) spans_nodes: bool,
    /// The same for all ranks of one launch.
    pub(crate) job: Option<String>,
    pub(crate) launch: Launch,
    /// The process that started this node's ranks.
    pub(crate) launcher_process: Option<u32>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Launch {
    /// No other launch has this `job`.
    Unique,
    /// Other launches may agree in `job` and `variables`, but this rank's `process` differs.
    Repeats { variables: String, process: String },
}

/// What tells a launch from others of its job.
struct Clues {
    /// The same on all nodes. It may come again in a later launch.
    shared: Vec<String>,
    /// It never comes again, but differs from node to node.
    local: Option<String>,
}

/// `None` outside a job of several ranks. `parent` is the process that started this one.
pub(crate) fn rank(parent: u32) -> Option<Rank> {
    let number = |name: &str| env::var(name).ok()?.parse::<u32>().ok();
    LAUNCHERS.iter().find_map(|launcher| {
        let (rank, size) =
            (number(launcher.rank)?, number(launcher.size).filter(|size| *size > 1)?);
        let spans_nodes = match launcher.size_on_this_node {
            Some(local) => number(local)? < size,
            None => number(launcher.node_count?)? > 1,
        };
        let (job, launch) = launcher.identify(parent, rank, size, spans_nodes);
        let job = job.map(|job| format!("job-{:016x}", xxh3_64(job.as_bytes())));
        let first = Process::first_of_rank(parent, &[launcher.rank]);
        let launcher_process = first.map(|first| first.parent).filter(|pid| *pid > 0);
        Some(Rank { number: rank, spans_nodes, job, launch, launcher_process })
    })
}

impl Launcher {
    fn identify(
        &self,
        parent: u32,
        rank: u32,
        size: u32,
        spans_nodes: bool,
    ) -> (Option<String>, Launch) {
        let name = values(self.job);
        let Some(clues) = self.clues else {
            return ((!name.is_empty()).then(|| name.join("\n")), Launch::Unique);
        };
        let variables = [self.rank, self.size, self.size_on_this_node.unwrap_or(self.size)];
        let first = Process::first_of_rank(parent, &variables);
        let Clues { shared, local } = clues(first.as_ref());
        if !spans_nodes && local.is_some() {
            return (local, Launch::Unique);
        }
        let is_named =
            !name.is_empty() || (spans_nodes && first_variable(&["SLURM_STEP_ID"]).is_some());
        let parts = [name, values(SLURM_STEP), shared].concat().join("\n");
        let process = local.or(first.map(|first| first.name));
        let launch = process.map_or(Launch::Unique, |process| Launch::Repeats {
            variables: format!("{parts}\n{size}"),
            process: format!("{process} {rank}"),
        });
        (is_named.then_some(parts), launch)
    }
}

/// torchrun gives each rank a folder within `RANDOM/attempt_N`. That is known even in a container.
fn torchrun(_: Option<&Process>) -> Clues {
    let attempt = first_variable(&["TORCHELASTIC_ERROR_FILE"]).and_then(|file| {
        let folder = Path::new(&file).parent()?.parent()?;
        folder.file_name()?.to_str()?.starts_with("attempt_").then(|| folder.display().to_string())
    });
    Clues { shared: values(&["MASTER_ADDR", "MASTER_PORT"]), local: attempt }
}

/// The proxies of one launch all report to the same port of `mpiexec`.
fn mpich(first: Option<&Process>) -> Clues {
    let proxy = first.and_then(Process::mpich_proxy);
    let port = proxy.as_ref().and_then(|proxy| proxy.argument_after("--control-port"));
    Clues { shared: Vec::from_iter(port), local: proxy.map(|proxy| proxy.name) }
}

/// Those that are set. torchrun's id is "none" unless the user gave one.
fn values(names: &[&str]) -> Vec<String> {
    let values = names.iter().filter_map(|name| first_variable(&[name]));
    values.filter(|value| value != "none").collect()
}
