//! The processes between this one and its launcher.

use std::os::unix::ffi::OsStrExt;
use std::{env, fs};

pub(super) struct Process {
    /// No other process has had it, on any node.
    pub(super) name: String,
    pid: u32,
    pub(super) parent: u32,
}

impl Process {
    fn of(pid: u32) -> Option<Self> {
        let boot = fs::read_to_string("/proc/sys/kernel/random/boot_id").ok()?;
        let stat = read(pid, "stat");
        let stat = String::from_utf8_lossy(&stat);
        // The command's name comes before these, and may hold spaces and parentheses.
        let fields: Vec<&str> = stat.rsplit_once(") ")?.1.split(' ').collect();
        let (parent, started) = (fields.get(1)?.parse().ok()?, fields.get(19)?);
        Some(Self { name: format!("{}-{pid}-{started}", boot.trim()), pid, parent })
    }

    /// The process that the launcher started for this rank. It and the wrappers below it, such as
    /// a shell or pytest, began with our values of these variables. The launcher did not.
    ///
    /// `parent` is the process that this one works for, which may have detached it.
    pub(super) fn first_of_rank(parent: u32, variables: &[&str]) -> Option<Self> {
        let entry =
            |name: &&str| Some([name.as_bytes(), env::var_os(name)?.as_bytes()].join(&b'='));
        let ours: Vec<Vec<u8>> = variables.iter().filter_map(entry).collect();
        let is_wrapper = |pid: u32| {
            let theirs = read(pid, "environ");
            ours.iter().all(|entry| theirs.split(|byte| *byte == 0).any(|other| other == entry))
        };
        let mut first = Self { parent, ..Self::of(std::process::id())? };
        while is_wrapper(first.parent) {
            first = Self::of(first.parent)?;
        }
        Some(first)
    }

    /// The parent, if it is the proxy that MPICH starts on each node for one launch.
    pub(super) fn mpich_proxy(&self) -> Option<Self> {
        Self::of(self.parent).filter(|parent| read(parent.pid, "comm").ends_with(b"pmi_proxy\n"))
    }

    pub(super) fn argument_after(&self, flag: &str) -> Option<String> {
        let line = read(self.pid, "cmdline");
        let mut words = line.split(|byte| *byte == 0).skip_while(|word| *word != flag.as_bytes());
        words.nth(1).map(|word| String::from_utf8_lossy(word).into_owned())
    }
}

/// Empty if the process is gone or is another user's.
fn read(pid: u32, file: &str) -> Vec<u8> {
    fs::read(format!("/proc/{pid}/{file}")).unwrap_or_default()
}
