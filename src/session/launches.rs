//! Gives each launch a run of its own where the launcher's variables are the same every time.
//!
//! Ranks need not overlap in time or share a node, so they meet in the run directory. Each leaves
//! a file `NUMBER-RANK-PROCESS` in a folder that is named after those variables.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::Path;

use xxhash_rust::xxh3::xxh3_64;

use crate::sensors::host::{Launch, Rank};
use crate::support::{IoContext, Result};

/// The run of this rank's launch, or `None` if the launcher gives nothing to go by.
pub(super) fn run_id(dir: &Path, rank: &Rank) -> Result<Option<String>> {
    let Launch::Repeats { variables, process } = &rank.launch else { return Ok(rank.job.clone()) };
    let folder = dir.join("launches").join(hash(variables));
    let id = join(&folder, rank, &hash(process));
    id.cannot("list this launch in", &folder).map(Some)
}

fn join(folder: &Path, rank: &Rank, process: &str) -> io::Result<String> {
    fs::create_dir_all(folder)?;
    let mut names = Vec::new();
    for entry in fs::read_dir(folder)? {
        names.extend(entry?.file_name().into_string());
    }
    let number = number(&names, rank.number, process);
    let own = folder.join(format!("{number}-{}-{process}", rank.number));
    match &rank.job {
        // This needs no shared file system, as long as each node sees every launch.
        Some(job) => {
            fs::write(own, "")?;
            Ok(if number == 0 { job.clone() } else { format!("{job}-{number}") })
        }
        // The first rank to arrive names the run. A link appears with all its text, even on NFS.
        None => {
            let first = folder.join(number.to_string());
            if !own.exists() {
                let draft = folder.join(format!("draft-{process}-{}", std::process::id()));
                fs::write(&draft, format!("job-{process}"))?;
                fs::rename(draft, &own)?;
            }
            match fs::hard_link(own, &first) {
                Err(error) if error.kind() != ErrorKind::AlreadyExists => Err(error),
                _ => fs::read_to_string(first),
            }
        }
    }
}

/// Launches count from 0. A rank that comes again as a new process begins the next.
fn number(names: &[String], rank: u32, process: &str) -> u64 {
    fn parse(name: &str) -> Option<(u32, u32, &str)> {
        let mut parts = name.split('-');
        Some((parts.next()?.parse().ok()?, parts.next()?.parse().ok()?, parts.next()?))
    }
    let known = || names.iter().filter_map(|name| parse(name));
    if let Some((number, ..)) = known().find(|entry| entry.2 == process) {
        return number.into();
    }
    let latest = known().map(|(number, ..)| number).max().unwrap_or(0);
    u64::from(latest) + u64::from(known().any(|entry| (entry.0, entry.1) == (latest, rank)))
}

fn hash(text: &str) -> String {
    format!("{:016x}", xxh3_64(text.as_bytes()))
}
