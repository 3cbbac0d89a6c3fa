//! Finds the Python interpreter that a command would use.

use std::ffi::OsString;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use super::python::virtual_environment;
use super::{Variables, start_of};

/// Launchers such as `mpirun -n 8` put the program this near to the start.
const MOST_WORDS: usize = 24;

/// The command's own interpreter, or else that of the active environment, or else `python3`.
pub(super) fn of_command(
    command: &[OsString],
    directory: &Path,
    variables: &Variables,
) -> Option<PathBuf> {
    let search = Search { directory, variables };
    // A shell's script is one argument.
    let words = command.iter().filter_map(|word| word.to_str()).flat_map(str::split_whitespace);
    let program = command.first().and_then(|program| program.to_str());
    let mut words = program.into_iter().chain(words).take(MOST_WORDS);
    words
        .find_map(|word| search.interpreter_of(word))
        .or_else(|| search.of_active_environment())
        .or_else(|| search.executable("python3"))
}

struct Search<'a> {
    directory: &'a Path,
    variables: &'a Variables,
}

impl Search<'_> {
    /// `None` unless the word is an interpreter, or a script that runs one.
    fn interpreter_of(&self, word: &str) -> Option<PathBuf> {
        if word.starts_with('-') {
            return None;
        }
        let program = self.executable(word)?;
        if is_python(&program) {
            return Some(program);
        }
        if program.ends_with("uv") {
            // `uv run` puts the project's environment before all others.
            let project = self.variables.get("UV_PROJECT_ENVIRONMENT");
            return self.in_environment(project.map_or(".venv", String::as_str));
        }
        // Where the path of the interpreter is long, pip's scripts begin with `#!/bin/sh`.
        let beside = || virtual_environment(&program).map(|folder| folder.join("bin/python"));
        self.of_first_line(&program).or_else(beside)
    }

    /// Reads `#!/path/python` and `#!/usr/bin/env python3`.
    fn of_first_line(&self, script: &Path) -> Option<PathBuf> {
        let text = start_of(script)?;
        let mut words = text.strip_prefix("#!")?.lines().next()?.split_whitespace();
        self.executable(words.find(|word| is_python(Path::new(word)))?)
    }

    fn of_active_environment(&self) -> Option<PathBuf> {
        let folders = ["VIRTUAL_ENV", "CONDA_PREFIX"].map(|name| self.variables.get(name));
        folders.into_iter().flatten().find_map(|folder| self.in_environment(folder))
    }

    fn in_environment(&self, folder: &str) -> Option<PathBuf> {
        self.executable(&format!("{folder}/bin/python"))
    }

    /// The file that a shell would run for this word.
    fn executable(&self, word: &str) -> Option<PathBuf> {
        let is_executable = |path: &PathBuf| {
            path.metadata().is_ok_and(|it| it.is_file() && it.permissions().mode() & 0o111 != 0)
        };
        if word.contains('/') {
            return Some(self.directory.join(word)).filter(is_executable);
        }
        let folders = self.variables.get("PATH")?.split(':');
        folders.map(|folder| self.directory.join(folder).join(word)).find(is_executable)
    }
}

/// Whether its name is like `python`, `python3` or `python3.13t`.
fn is_python(path: &Path) -> bool {
    let name = path.file_name().and_then(|name| name.to_str()).unwrap_or_default();
    name.strip_prefix("python").is_some_and(|version| {
        version.trim_end_matches('t').chars().all(|mark| mark.is_ascii_digit() || mark == '.')
    })
}
