//! A command, and where it runs.

use std::ffi::OsString;
use std::io;
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Instant;

use rustix::process::{Signal, kill_process_group};

use super::capture::{Capture, TRAILING_OUTPUT};
use super::child::{Child, Limit};
use super::job_result::JobResult;
use super::orphan_guard::OrphanGuard;
use super::signals::Signals;
use crate::model::Outcome;
use crate::run_dir::LogWriter;

pub(crate) const SHELL: &str = "/bin/sh";
pub(super) const SHELLS: [&str; 8] = ["sh", "ash", "bash", "dash", "ksh", "mksh", "rbash", "zsh"];

/// The surroundings of a command. By default they are those of this process.
#[derive(Debug, Clone, Default)]
pub(crate) struct Place {
    pub(crate) directory: Option<PathBuf>,
    /// Those without a value are removed.
    pub(crate) variables: Vec<(&'static str, Option<OsString>)>,
    /// Whether it reads nothing, and so cannot use up what the next command would read.
    pub(crate) lacks_input: bool,
}

#[derive(Debug, Clone)]
pub(crate) struct Invocation {
    /// Never empty.
    pub(crate) argv: Vec<OsString>,
    pub(crate) place: Place,
}

impl Invocation {
    pub(crate) fn shell(script: impl Into<OsString>, place: &Place) -> Self {
        Self { argv: vec![SHELL.into(), "-c".into(), script.into()], place: place.clone() }
    }

    /// The index of the word that a shell will read as a script, as in `bash -e -c SCRIPT`.
    pub(crate) fn script(&self) -> Option<usize> {
        let is_shell = |word: &OsString| {
            Path::new(word).file_name().is_some_and(|name| SHELLS.iter().any(|it| name == *it))
        };
        let first = self.argv.iter().position(is_shell)? + 1;
        let (index, is_script) = shell_operand(&self.argv[first..])?;
        is_script.then_some(first + index)
    }

    pub(super) fn spawn(&self, stdout: Stdio, stderr: Stdio) -> io::Result<Child> {
        let Place { directory, variables, lacks_input } = &self.place;
        let mut command = Command::new(&self.argv[0]);
        command.args(&self.argv[1..]).stdout(stdout).stderr(stderr);
        for (name, value) in variables {
            match value {
                Some(value) => command.env(name, value),
                None => command.env_remove(name),
            };
        }
        if let Some(directory) = directory {
            command.current_dir(directory).env("PWD", directory);
        }
        if *lacks_input {
            command.stdin(Stdio::null());
        }
        Child::spawn(command)
    }

    /// Runs it unmeasured, as a build or a preparation, with both of its streams in `output`.
    pub(crate) fn run_aside(
        &self,
        output: impl AsFd,
        limit: Limit,
        signals: &mut Signals,
    ) -> JobResult {
        let (mut result, guard) = (JobResult::passed(), OrphanGuard::start());
        let stream = || output.as_fd().try_clone_to_owned().map(Stdio::from);
        match stream().and_then(|stdout| self.spawn(stdout, stream()?)) {
            Ok(child) => {
                let group = child.group();
                guard.watch(Some(group));
                result.set_from_exit(&child.wait(signals, limit, || {}), limit.timeout);
                guard.watch(None);
                if result.outcome == Outcome::Interrupted {
                    // A shell's background jobs ignore Ctrl-C, and would go on writing.
                    let _ = kill_process_group(group, Signal::KILL);
                }
            }
            Err(error) => result.set_from_start(&error, &self.argv),
        }
        result
    }

    /// Runs it unmeasured, with both of its streams in a log.
    pub(crate) fn run_into_log(
        &self,
        log: LogWriter,
        signals: &mut Signals,
    ) -> io::Result<JobResult> {
        let (ours, theirs) = io::pipe()?;
        let capture = Capture::start(ours.into(), Some(log), None, None)?;
        let ended = self.run_aside(theirs, Limit::default(), signals);
        match capture.finish(Instant::now() + TRAILING_OUTPUT) {
            Some(error) => Err(error),
            None => Ok(ended),
        }
    }
}

/// The index of a shell's first argument that is no option, and whether `-c` makes it a script.
pub(super) fn shell_operand(arguments: &[OsString]) -> Option<(usize, bool)> {
    let mut index = 0;
    let mut is_script = false;
    loop {
        index += match arguments.get(index)?.as_encoded_bytes() {
            b"--rcfile" | b"--init-file" => 2,
            [b'-', b'-', ..] => 1,
            [b'-' | b'+', letters @ ..] => {
                is_script |= letters.contains(&b'c');
                1 + letters.iter().filter(|letter| b"oO".contains(letter)).count()
            }
            _ => return Some((index, is_script)),
        };
    }
}
