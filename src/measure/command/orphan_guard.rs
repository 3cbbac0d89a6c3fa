//! Ends the child's whole group if this process is killed, so that no orphan keeps a GPU.

use std::io::Write;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

use rustix::process::Pid;

/// Its input closes when this process dies. It then signals the group on the last line, if any.
const SCRIPT: &str =
    r#"while read -r line; do group=$line; done; [ -z "$group" ] || kill -TERM "-$group""#;

/// Without a shell on the machine it does nothing, and only the child itself gets SIGTERM.
pub(super) struct OrphanGuard(Option<Child>);

impl OrphanGuard {
    pub(super) fn start() -> Self {
        let mut shell = Command::new("/bin/sh");
        shell.args(["-c", SCRIPT]).env_clear().process_group(0);
        Self(shell.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().ok())
    }

    pub(super) fn watch(&self, group: Option<Pid>) {
        if let Some(mut input) = self.0.as_ref().and_then(|shell| shell.stdin.as_ref()) {
            let line = group.map_or("\n".to_owned(), |group| format!("{}\n", group.as_raw_pid()));
            let _ = input.write_all(line.as_bytes());
        }
    }
}

impl Drop for OrphanGuard {
    fn drop(&mut self) {
        let _ = self.0.as_mut().map(Child::wait);
    }
}
