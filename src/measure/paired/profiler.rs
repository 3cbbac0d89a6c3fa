//! The commands that make a profile of one side. The profilers are the user's own.

use std::ffi::OsString;
use std::path::Path;
use std::str::FromStr;

use crate::measure::command::{Invocation, Placeholders, SHELL, mentions};
use crate::support::{Error, Result, quoted};

const PROFILE: &str = "profile";
const COMMAND: &str = "{command}";
/// Stacks from debug information have the inlined frames, and those of the switches show the waits.
const PERF_RECORD: &str = "perf record --quiet --no-buildid --no-buildid-cache --call-graph dwarf \
    --switch-events";
const EVENTS_WITH_KERNEL: &str = "-e cpu-clock/freq=499/ -e context-switches/period=1/";
const EVENTS_OF_USER: &str = "--user-callchains -e cpu-clock:u -F 499";
const PERF_SCRIPT: &str =
    r#"exec perf script --inline --show-switch-events --show-task-events -i "$1" > "$2""#;
const PY_SPY: &str = "py-spy record --format raw --idle --subprocesses -o";
pub(super) const PY_SPY_FILE: &str = "py-spy.txt";

#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Profiler {
    Perf,
    PySpy,
    /// A line for a shell that writes to `{profile}`.
    Command(String),
}

impl FromStr for Profiler {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match text {
            "perf" => Ok(Self::Perf),
            "py-spy" => Ok(Self::PySpy),
            _ if mentions(text.as_ref(), PROFILE) => Ok(Self::Command(text.to_owned())),
            _ => Err(Error::usage(
                "write perf, py-spy, or a command that writes a profile to {profile}",
            )),
        }
    }
}

/// A shell between the profiler and the program would hide the program from valgrind.
fn without_shell(argv: &[OsString]) -> Vec<OsString> {
    if let [shell, _, script] = argv
        && shell == SHELL
        && let Some(script) = script.to_str()
    {
        let words: Vec<&str> = script.split(' ').filter(|word| !word.is_empty()).collect();
        let is_program =
            words.first().is_some_and(|first| !first.contains('=') && *first != "exec");
        if is_program && words.iter().all(|word| quoted(word) == *word) {
            return words.into_iter().map(OsString::from).collect();
        }
    }
    argv.to_vec()
}

/// perf refuses to start if it is asked for more than the user may have.
fn may_sample_kernel() -> bool {
    let paranoia = std::fs::read_to_string("/proc/sys/kernel/perf_event_paranoid");
    let paranoia = paranoia.ok().and_then(|text| text.trim().parse::<i32>().ok());
    rustix::process::geteuid().is_root() || paranoia.is_some_and(|level| level <= 1)
}

impl Profiler {
    /// Refuses a profiler that is not installed, before anything is measured.
    pub(crate) fn check(&self) -> Result<()> {
        let program = match self {
            Self::Perf => "perf",
            Self::PySpy => "py-spy",
            Self::Command(_) => return Ok(()),
        };
        let folders = std::env::var_os("PATH").unwrap_or_default();
        if std::env::split_paths(&folders).any(|folder| folder.join(program).is_file()) {
            return Ok(());
        }
        Err(Error::Usage(format!("--profile {program}: it is not on PATH; install it")))
    }

    /// The first runs the side, and any other converts what that wrote. They leave the profile in
    /// `folder`, and may use `scratch`. `has_own_tree` says whether the side has a worktree.
    pub(super) fn commands(
        &self,
        side: &Invocation,
        has_own_tree: bool,
        folder: &Path,
        scratch: &Path,
    ) -> Result<Vec<Invocation>> {
        let side_words = without_shell(&side.argv);
        let invocation = |argv: Vec<OsString>| Invocation { argv, place: side.place.clone() };
        let around_side = |line: &str, output: &Path| {
            let own =
                line.split_whitespace().map(OsString::from).chain([output.into(), "--".into()]);
            invocation(own.chain(side_words.iter().cloned()).collect())
        };
        Ok(match self {
            Self::Perf => {
                let events = if may_sample_kernel() { EVENTS_WITH_KERNEL } else { EVENTS_OF_USER };
                let data = scratch.join("perf.data");
                let mut convert = Invocation::shell(PERF_SCRIPT, &side.place);
                convert.argv.extend([
                    "sh".into(),
                    data.clone().into(),
                    folder.join("perf.txt").into(),
                ]);
                vec![around_side(&format!("{PERF_RECORD} {events} -o"), &data), convert]
            }
            Self::PySpy => vec![around_side(PY_SPY, &folder.join(PY_SPY_FILE))],
            Self::Command(line) => {
                // Without a worktree, only the side's command tells the sides apart.
                let takes_side = !has_own_tree || line.trim_end().ends_with(" --");
                let script = if takes_side && !line.contains(COMMAND) {
                    format!("{} \"$@\"", line.trim_end())
                } else {
                    line.replace(COMMAND, "\"$@\"")
                };
                let path = folder.join(PROFILE).to_string_lossy().into_owned();
                let values = Placeholders(vec![(PROFILE.to_owned(), path)]);
                let mut command = values.invocation(&Invocation::shell(script, &side.place))?;
                command.argv.push("sh".into());
                command.argv.extend(side_words);
                vec![command]
            }
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::measure::command::{Place, command_line};

    fn line(profiler: &str, side: &str, has_own_tree: bool) -> String {
        let side = Invocation::shell(side, &Place::default());
        let profiler: Profiler = profiler.parse().unwrap();
        command_line(
            &profiler.commands(&side, has_own_tree, "/p".as_ref(), "/s".as_ref()).unwrap()[0].argv,
        )
    }

    #[test]
    fn a_sides_command_is_added_where_nothing_else_tells_the_sides_apart() {
        assert!(line("tool -o {profile}", "./a 1", false).ends_with(r#" "$@"' sh ./a 1"#));
        assert!(line("tool -o {profile} --", "./a 1", true).contains(r#"-- "$@""#));
        assert!(line("tool {command} -o {profile}", "./a 1", true).contains(r#"tool "$@" -o"#));
        assert!(!line("./trace.py {profile}", "./a 1", true).contains("$@"));
        assert!(line("py-spy", "a | b", true).ends_with("-- /bin/sh -c 'a | b'"));
        assert!(line("perf", "N=1 a", true).ends_with("-- /bin/sh -c 'N=1 a'"));
    }
}
