//! Makes sure that a side runs the code of its own worktree.
//!
//! Otherwise both sides may run one copy, and any change between the revisions would be `unchanged`.

use std::ffi::OsString;
use std::io::Read;
use std::path::{Path, PathBuf};

use super::contender::Contender;
use crate::measure::Warning;
use crate::measure::revisions::{Worktree, resolved};
use crate::sensors::host::{LocalInstall, local_installs};
use crate::support::{Error, Result, open_regular};

/// Call it once both sides are built. It is an error if `side` would run code of the checkout, or of
/// the `other` side. A file that may as well be data gets a warning.
pub(super) fn check_own_code(side: Contender, other: &Worktree) -> Result<Vec<Warning>> {
    let Some(worktree) = side.worktree else { return Ok(Vec::new()) };
    let words = words_of(side.words);
    let mut warnings = Vec::new();
    for (index, word) in words.iter().enumerate() {
        let path = Path::new(word);
        if !worktree.counterpart(path).is_some_and(|own| own.is_file()) {
            continue;
        }
        if index == 0 && is_compiled(path) {
            return Err(refusal_of_path(path));
        }
        warnings.push(Warning::FileOfCheckout { path: path.to_owned() });
    }
    if let Some(entry) = assigned_python_path(&words).find(|it| worktree.counterpart(it).is_some())
    {
        return Err(refusal_of_path(entry));
    }
    if !runs_compiled_program_of(worktree, &words) {
        check_installs(side, worktree, other, &words)?;
    }
    Ok(warnings)
}

fn refusal_of_path(path: &Path) -> Error {
    let message = format!(
        "the command names {}, which is in your checkout, so both sides would run the same code; \
         give a relative path",
        path.display()
    );
    Error::refusal("command_names_checkout", message)
}

fn check_installs(
    side: Contender,
    worktree: &Worktree,
    other: &Worktree,
    words: &[&str],
) -> Result<()> {
    let command = side.invocation();
    let directory = worktree.directory();
    let found = local_installs(&command.argv, &directory, &command.place.variables);
    let Some((interpreter, installs)) = found else { return Ok(()) };

    let mut searched_first = worktree.python_path();
    searched_first
        .extend(assigned_python_path(words).chain(folder_of_script(words)).map(PathBuf::from));
    let searched_first: Vec<PathBuf> =
        searched_first.iter().map(|entry| resolved(&directory.join(entry))).collect();
    for install in installs {
        let folder = resolved(install.folder());
        let own = match folder.strip_prefix(other.root()) {
            Ok(rest) => Some(worktree.root().join(rest)),
            Err(_) => worktree.counterpart(&folder),
        };
        let Some(own) = own else { continue };
        if !searched_first.iter().any(|entry| takes_the_place_of(&install, &own, entry)) {
            let message = format!(
                "{} imports what was installed from {}, so both sides would run the same code; \
                 put the folder that holds the package on PYTHONPATH, as in PYTHONPATH=src, or let \
                 --build make an environment in each worktree and run its interpreter",
                interpreter.display(),
                folder.display()
            );
            return Err(Error::refusal("installed_from_checkout", message));
        }
    }
    Ok(())
}

/// Whether an `entry` of the search path has the worktree's copy of an install, which lies in `own`.
fn takes_the_place_of(install: &LocalInstall, own: &Path, entry: &Path) -> bool {
    match install {
        LocalInstall::SearchedFolder(_) => entry == own,
        LocalInstall::Project { modules, .. } => {
            let has = |name: &String| {
                entry.join(name).is_dir() || entry.join(format!("{name}.py")).is_file()
            };
            entry.starts_with(own) && modules.iter().any(has)
        }
    }
}

/// A line for a shell is cut at its spaces, which is near enough to find the paths in it.
fn words_of(command: &[OsString]) -> Vec<&str> {
    let texts = command.iter().filter_map(|word| word.to_str());
    if command.len() > 1 {
        return texts.collect();
    }
    texts.flat_map(str::split_whitespace).map(without_quotes).collect()
}

fn without_quotes(word: &str) -> &str {
    word.trim_matches(['"', '\'', ';'])
}

/// The entries of a `PYTHONPATH=` in the command itself.
fn assigned_python_path<'a>(words: &[&'a str]) -> impl Iterator<Item = &'a Path> {
    let lists = words.iter().filter_map(|word| word.strip_prefix("PYTHONPATH="));
    lists.flat_map(|list| list.split(':')).map(without_quotes).map(|entry| {
        let within = entry.strip_prefix("$PWD").or_else(|| entry.strip_prefix("${PWD}"));
        Path::new(within.map_or(entry, |rest| rest.trim_start_matches(['"', '/'])))
    })
}

/// The folder that Python searches first: that of its script, or with `-m` or `-c` the working one.
fn folder_of_script<'a>(words: &[&'a str]) -> Option<&'a Path> {
    let is_python =
        |word: &&str| word.rsplit('/').next().is_some_and(|name| name.starts_with("python"));
    for word in &words[words.iter().position(is_python)? + 1..] {
        match *word {
            "-I" | "-P" => return None,
            "-m" | "-c" => return Some(Path::new("")),
            option if option.starts_with('-') => {}
            script => return Path::new(script).parent(),
        }
    }
    None
}

/// Such a program imports nothing, whatever Python has installed.
fn runs_compiled_program_of(worktree: &Worktree, words: &[&str]) -> bool {
    let Some(program) = words.first().filter(|word| word.contains('/')) else { return false };
    let program = resolved(&worktree.directory().join(program));
    program.starts_with(worktree.root())
        && is_compiled(&program)
        && folder_of_script(words).is_none()
}

fn is_compiled(path: &Path) -> bool {
    let mut magic = [0; 4];
    open_regular(path).is_ok_and(|mut file| file.read_exact(&mut magic).is_ok())
        && magic == *b"\x7fELF"
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_folders_that_a_line_puts_first_are_found() {
        for (line, expected) in [
            ("PYTHONPATH=\"$PWD/src:lib\" pytest", &["src", "lib"][..]),
            (".venv/bin/python3 -B benches/run.py", &["benches"]),
            ("python -m pytest", &[""]),
            ("python -I -m pytest", &[]),
            ("pytest tests", &[]),
        ] {
            let command = [OsString::from(line)];
            let words = words_of(&command);
            let found: Vec<&Path> =
                assigned_python_path(&words).chain(folder_of_script(&words)).collect();
            assert_eq!(found, expected.iter().map(Path::new).collect::<Vec<_>>(), "{line}");
        }
    }
}
