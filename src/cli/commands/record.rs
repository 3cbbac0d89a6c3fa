//! `perfscribe record`.

use std::fs::File;
use std::io::{self, IsTerminal};
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};

use crate::cli::console::counted;
use crate::cli::options::Files;
use crate::cli::record_input::{Counts, InputRecorder};
use crate::cli::{UNUSABLE, console};
use crate::session::Recorder;
use crate::support::{Error, IoContext, Result};

const MOST_LINES_NAMED: u64 = 100;

/// Record results that were measured elsewhere, from JSON Lines
///
/// Each line holds a `session`, or a `result` with its `gpu_uuid` and `gpu_samples`. Bad lines are
/// named and make the exit code 2; the good ones are kept.
#[derive(clap::Args)]
#[command(after_help = r#"Example:
  echo '{"result": {"perf_case_name": "t[a]", "perf_time": 12.5, "state": "valid"}}' |
    perfscribe record"#)]
pub(crate) struct Arguments {
    /// The input [default: standard input]
    file: Option<PathBuf>,
    /// Empty the RABBIT files first; the journal keeps the earlier results
    #[arg(long, conflicts_with = "journal_only")]
    overwrite: bool,
    #[command(flatten)]
    files: Files,
}

fn open(file: Option<&Path>) -> Result<(File, &Path)> {
    if let Some(path) = file.filter(|path| *path != Path::new("-")) {
        if path.is_dir() {
            let reason = "it is a directory; name a JSON Lines file, and the output with -o";
            return Err(Error::unusable(path, reason));
        }
        return Ok((File::open(path).cannot("read", path)?, path));
    }
    if io::stdin().is_terminal() {
        console::tell("Reading JSON Lines from the terminal; end with Ctrl-D\n");
    }
    let name = Path::new("standard input");
    Ok((io::stdin().as_fd().try_clone_to_owned().cannot("read", name)?.into(), name))
}

pub(crate) fn run(Arguments { file, overwrite, files }: Arguments) -> Result<u8> {
    let (input, name) = open(file.as_deref())?;
    let recorder = Recorder::open(&files.output, &files.settings())?;
    let mut input_recorder = InputRecorder::new(&recorder, &files.labels, overwrite);
    let mut named = 0;
    let read = input_recorder.read(input, name, |line, fault| {
        named += 1;
        if named <= MOST_LINES_NAMED {
            console::error(&format!("{}: line {line}: {fault}", name.display()));
        }
    });
    let closed = recorder.close();
    console::warn(recorder.take_warnings());
    console::warn(files.unknown_keys(input_recorder.counts.extra_keys.iter()));
    read.and(closed)?;

    let Counts { sessions, results, samples, rejected, .. } = input_recorder.counts;
    if sessions + results > 0 {
        let counts = [(results, "result"), (samples, "GPU sample"), (sessions, "session")];
        let counts = counts.map(|(count, noun)| counted(count, noun)).join(", ");
        console::print(&format!("{counts}. {}", files.closing_line(recorder.is_journal_only())))?;
    } else if rejected == 0 {
        console::warn([format!("{} is empty, so nothing was recorded", name.display())]);
    }
    if rejected > 0 {
        let lines = counted(rejected, "bad line");
        console::error(&format!("{lines} not recorded; mend and record only those"));
    }
    Ok(if rejected == 0 && recorder.views_are_current() { 0 } else { UNUSABLE })
}
