//! `perfscribe monitor`.

use std::time::{Duration, Instant};

use crate::cli::options::{Files, Sampling, seconds};
use crate::cli::{console, summary};
use crate::measure::assignments;
use crate::measure::assignments::Assignment;
use crate::measure::command::Signals;
use crate::model::PerfResult;
use crate::support::{IoContext, Result};

/// Sample the GPUs while something else uses them, and record that as one test
#[derive(clap::Args)]
#[command(after_help = "Example:\n  perfscribe monitor --gpus 0,1 --duration 60")]
pub(crate) struct Arguments {
    /// Stop after this long [default: at Ctrl-C or SIGTERM]
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    duration: Option<Duration>,
    /// The test's name
    #[arg(long, default_value = "monitor")]
    name: String,
    /// Set a field of the result or the session, or a column of your own as extra.NAME
    #[arg(long, value_name = "FIELD=VALUE")]
    set: Vec<Assignment>,
    #[command(flatten)]
    sampling: Sampling,
    #[command(flatten)]
    files: Files,
}

pub(crate) fn run(Arguments { duration, name, set, sampling, files }: Arguments) -> Result<u8> {
    let mut description = PerfResult::new(name);
    let mut signals = Signals::ending().cannot("catch signals to record in", &files.output)?;
    let builder = sampling.session(&files)?.without_test_process();
    let session = assignments::apply(&set, builder, &mut description)?.open()?;
    console::warn(session.take_warnings());
    let test = session.start(description)?;
    if duration.is_none() {
        console::tell("Monitoring; stop with Ctrl-C\n");
    }
    let deadline = duration.and_then(|duration| Instant::now().checked_add(duration));
    while signals.wait(deadline).is_empty()
        && deadline.is_none_or(|deadline| Instant::now() < deadline)
    {}
    let result = test.finish()?;
    let closing_line = files.closing_line(session.is_journal_only());
    console::warn(session.close()?);
    console::print(&(summary::of_result(&result, &[]) + &closing_line))?;
    Ok(0)
}
