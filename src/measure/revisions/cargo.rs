//! Gives a worktree the dependencies that cargo has compiled in another.

use std::fs::{self, File};
use std::io;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::SystemTime;

use walkdir::WalkDir;

use super::worktree::Worktree;

/// What a profile's folder holds of dependencies. Its programs stay behind, so that none passes for this commit's.
const OF_DEPENDENCIES: [&str; 3] = ["deps", "build", ".fingerprint"];

impl Worktree<'_> {
    /// It only saves time, so whatever goes wrong, the build begins from nothing.
    pub(crate) fn borrow_dependencies(&self, earlier: &Worktree) {
        for (from, to) in [(earlier.root(), self.root()), (earlier.directory(), self.directory())] {
            let [from, to] = [from, to].map(|folder| folder.join("target"));
            let is_cargos = from.join(".rustc_info.json").exists();
            if is_cargos
                && !to.exists()
                && copy(&from, &to).and_then(|()| touch_sources(&self.root())).is_err()
            {
                let _ = fs::remove_dir_all(&to);
            }
        }
    }
}

fn copy(from: &Path, to: &Path) -> io::Result<()> {
    // A profile's folder is `release`, or with a target `TRIPLE/release`.
    for entry in WalkDir::new(from).min_depth(1).max_depth(2) {
        let profile = entry?.into_path();
        let Some(within) =
            profile.strip_prefix(from).ok().filter(|_| profile.join(".fingerprint").is_dir())
        else {
            continue;
        };
        fs::create_dir_all(to.join(within))?;
        let mut command = Command::new("cp");
        command.args(["-a", "--reflink=auto"]).args(OF_DEPENDENCIES.map(|name| profile.join(name)));
        if !command.arg(to.join(within)).stderr(Stdio::null()).status()?.success() {
            return Err(io::Error::other("cp failed"));
        }
    }
    Ok(())
}

/// cargo takes a source that is older than what was built from it for unchanged.
fn touch_sources(root: &Path) -> io::Result<()> {
    let now = SystemTime::now();
    let is_source = |entry: &walkdir::DirEntry| !entry.path().join(".fingerprint").is_dir();
    for entry in WalkDir::new(root).into_iter().filter_entry(is_source) {
        let entry = entry?;
        if entry.file_type().is_file() {
            File::open(entry.path())?.set_modified(now)?;
        }
    }
    Ok(())
}
