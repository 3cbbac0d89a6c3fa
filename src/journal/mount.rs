//! Recognises the file systems whose locks succeed, but hold on one node only.

use std::fs::{self, File};
use std::os::unix::fs::MetadataExt;

/// Lustre's option, and those of NFS.
const LOCAL_LOCK_OPTIONS: [&str; 4] =
    ["localflock", "nolock", "local_lock=all", "local_lock=flock"];

/// The mount option that keeps the locks of this file's file system from other nodes.
pub(super) fn local_lock_option(file: &File) -> Option<&'static str> {
    let device = file.metadata().ok()?.dev();
    let device = format!("{}:{}", rustix::fs::major(device), rustix::fs::minor(device));
    let mounts = fs::read("/proc/self/mountinfo").ok()?;
    let mounts = String::from_utf8_lossy(&mounts);
    let mount = mounts.lines().find(|line| line.split(' ').nth(2) == Some(&device))?;
    let options = mount.rsplit(' ').next()?;
    LOCAL_LOCK_OPTIONS.into_iter().find(|local| options.split(',').any(|option| option == *local))
}
