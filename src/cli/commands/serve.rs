//! `perfscribe serve`.

use crate::cli::options::{Files, Sampling};
use crate::cli::protocol::PROTOCOL;
use crate::cli::{console, protocol};
use crate::measure::assignments;
use crate::measure::assignments::Assignment;
use crate::model::PerfResult;
use crate::support::{Error, Result};

/// Record for another program, which sends requests as JSON Lines
///
/// The pytest plugin is such a program. docs/reference/protocol.md lists the requests. When the program
/// dies, the tests that it had begun are recorded as failed.
#[derive(clap::Args)]
#[command(after_help = r#"Example:
  printf '%s\n' '{"op": "open"}' '{"op": "start", "test": 1, "result": {"perf_case_name": "t"}}' \
      '{"op": "finish", "test": 1}' | perfscribe serve"#)]
pub(crate) struct Arguments {
    /// The version of the protocol that the program speaks
    #[arg(long, value_name = "N", default_value_t = 1)]
    protocol: u32,
    /// The program's process id [default: the parent's]
    #[arg(long, value_name = "PID")]
    client: Option<u32>,
    /// Set a field of the session or of every result, or a column of your own as extra.NAME
    #[arg(long, value_name = "FIELD=VALUE")]
    set: Vec<Assignment>,
    #[command(flatten)]
    sampling: Sampling,
    #[command(flatten)]
    files: Files,
}

pub(crate) fn run(Arguments { protocol, client, set, sampling, files }: &Arguments) -> Result<u8> {
    if *protocol != PROTOCOL {
        let reason =
            format!("this perfscribe speaks protocol {PROTOCOL}, not {protocol}; upgrade it");
        return Err(Error::Usage(reason));
    }
    let mut defaults = PerfResult::default();
    let builder = assignments::apply(set, sampling.session(files)?, &mut defaults)?;
    let client = client.unwrap_or_else(std::os::unix::process::parent_id);
    console::warn(protocol::serve(builder.for_client(client), defaults, client)?);
    Ok(0)
}
