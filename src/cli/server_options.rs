//! The server that a command needs, as `run`, `ab` and `bisect` take it.

use std::ffi::OsString;
use std::path::Path;
use std::time::Duration;

use super::options::seconds;
use crate::measure::command::{Invocation, Place, ServerPlan};

#[derive(clap::Args)]
#[command(next_help_heading = "Server")]
pub(super) struct Serving {
    /// A shell command that serves until it is stopped; it is started first, and stopped at the end
    #[arg(long, value_name = "COMMAND", requires = "ready")]
    pub(super) server: Option<OsString>,
    /// A shell command that exits 0 once the server is ready
    #[arg(long, value_name = "COMMAND", requires = "server")]
    ready: Option<OsString>,
    /// Fail if the server is not ready after this long
    #[arg(long, value_name = "SECONDS", default_value = "600", value_parser = seconds, requires = "server")]
    ready_timeout: Duration,
    /// The server's time from SIGTERM to SIGKILL, and then the longest wait for its GPU memory
    #[arg(long, value_name = "SECONDS", default_value = "30", value_parser = seconds, requires = "server")]
    stop_timeout: Duration,
}

impl Serving {
    /// Its placeholders are still to be filled in.
    pub(super) fn plan(&self, run_directory: &Path) -> Option<ServerPlan> {
        let shell = |script: &OsString| Invocation::shell(script, &Place::default());
        Some(ServerPlan {
            command: shell(self.server.as_ref()?),
            ready: shell(self.ready.as_ref()?),
            ready_timeout: self.ready_timeout,
            stop_timeout: self.stop_timeout,
            run_directory: run_directory.to_owned(),
        })
    }
}
