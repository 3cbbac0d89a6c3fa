//! The machine and the software around a run. Nothing here sends a packet or asks DNS.

mod ci;
mod cpu;
mod cuda;
mod files;
mod git;
mod labels;
mod launch;
mod meter;
mod network;
mod processes;
mod quota;
mod rank;
mod reading;
mod sampler;
mod software;
#[cfg(test)]
mod tests;

#[cfg(feature = "cli")]
pub(crate) use git::GIT_VARIABLES;
pub(crate) use labels::*;
pub(crate) use rank::{Launch, Rank, rank};
pub(crate) use sampler::{HostSampler, Watch};
#[cfg(feature = "cli")]
pub(crate) use software::{LocalInstall, is_site, local_installs};
pub(crate) use software::{MoreSoftware, Python};

use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use sysinfo::{System, Uid, Users};

use self::git::Questions;
use crate::model::{HostProperties, Map, SessionProperties, Timestamp};

/// What a session measures, as far as that decides its commit and its software.
#[derive(Debug, Clone, Default)]
pub(crate) struct Workload {
    /// Empty if the tests run in this process or in a client.
    pub(crate) command: Vec<OsString>,
    /// The checkout that it runs in, unless that is the working directory.
    pub(crate) directory: Option<PathBuf>,
    /// The interpreter of a client that has stated it.
    pub(crate) python: Option<Python>,
    pub(crate) more_software: MoreSoftware,
}

impl Workload {
    /// Starts git, which answers while the caller does something else.
    pub(crate) fn ask_about_checkout(&self) -> Questions {
        Questions::ask(self.directory.as_deref())
    }
}

/// Everything about a session that needs no GPU. What cannot be found stays unset.
pub(crate) fn properties(workload: &Workload, checkout: Questions) -> SessionProperties {
    let (cpu_properties, cpu_model) = cpu::properties();
    let mut host = HostProperties {
        cpu_model,
        kernel: System::kernel_version().ok(),
        ci_commit: ci::commit(),
        ci_branch: ci::branch(),
        ci_job_url: ci::job_url(),
        ..cpu::settings(Path::new("/"))
    };
    let mut session = SessionProperties {
        username: username(),
        start_timestamp: Some(Timestamp::now()),
        hostname: System::host_name().ok(),
        ip: network::address().map(|address| address.to_string()),
        os_properties: Some(os_properties()),
        cpu_properties: Some(cpu_properties),
        cublas_version: cuda::cublas_version().into(),
        cudnn_version: cuda::cudnn_version().into(),
        software: software::of(workload),
        ..SessionProperties::default()
    };
    session.set_labels(default_labels());
    if let Some(commit) = checkout.answers() {
        session.trt_change_id = commit.id.into();
        session.trt_branch = commit.branch;
        session.commit_timestamp = commit.time;
        session.commit_depth = commit.depth;
        host.dirty = commit.is_dirty;
    }
    SessionProperties { host_properties: Some(Box::new(host)), ..session }
}

fn username() -> Option<String> {
    // The environment knows users from LDAP, whom /etc/passwd lacks and who take time to look up.
    let from_passwd = || {
        let uid = Uid::try_from(rustix::process::getuid().as_raw() as usize).ok()?;
        Some(Users::new_with_refreshed_list().ok()?.get_user_by_id(&uid)?.name().to_owned())
    };
    from_passwd().or_else(|| first_variable(&["USER", "LOGNAME"]))
}

/// The value of the first of these environment variables that has one.
pub(crate) fn first_variable(names: &[&str]) -> Option<String> {
    names.iter().find_map(|name| env::var(name).ok().filter(|value| !value.is_empty()))
}

fn os_properties() -> Map {
    let uname = rustix::system::uname();
    [
        ("os_name", "posix".into()),
        ("platform", uname.sysname().to_string_lossy()),
        ("platform_version", uname.version().to_string_lossy()),
    ]
    .map(|(key, text)| (key.to_owned(), text.as_ref().into()))
    .into()
}
