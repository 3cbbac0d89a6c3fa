//! One side of a paired run: what it runs, and in which worktree.

use std::ffi::OsString;
use std::path::Path;

use crate::measure::command::{Invocation, Place, default_name};
use crate::measure::revisions::Worktree;

const LONGEST_NAME_OF_PAIR: usize = 40;

#[derive(Clone, Copy)]
pub(crate) struct Contender<'a> {
    /// One word is a line for a shell, and several are a program and its arguments.
    pub(crate) words: &'a [OsString],
    pub(crate) worktree: Option<&'a Worktree<'a>>,
}

impl Contender<'_> {
    pub(super) fn invocation(self) -> Invocation {
        let place = self.worktree.map(Worktree::place).unwrap_or_default();
        let place = Place { lacks_input: true, ..place };
        match self.words {
            [script] => Invocation::shell(script, &place),
            argv => Invocation { argv: argv.to_vec(), place },
        }
    }

    /// The name that `run` gives the same command.
    pub(crate) fn name(self) -> String {
        match self.words {
            [script] if script.to_string_lossy().contains(' ') => {
                script.to_string_lossy().into_owned()
            }
            argv => default_name(argv),
        }
    }

    /// The file name of its program.
    fn program(self) -> String {
        let first = self.words[0].to_string_lossy();
        // What follows a quote may be the rest of a variable's value, and so a piece of a secret.
        let unquoted = first.split(['\'', '"', '\\']).next().unwrap_or_default();
        let word = unquoted.split_whitespace().find(|word| !word.contains('='));
        let name = word.and_then(|word| Path::new(word).file_name());
        name.map_or("command".to_owned(), |name| name.display().to_string())
    }
}

/// The commands, or their programs alone if that would crowd every row of a table.
pub(super) fn name_of_pair(contenders: [Contender; 2]) -> String {
    let joined =
        |[base, new]: [String; 2]| if base == new { new } else { format!("{base} vs {new}") };
    let whole = joined(contenders.map(Contender::name));
    if whole.chars().count() <= LONGEST_NAME_OF_PAIR {
        whole
    } else {
        joined(contenders.map(Contender::program))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn name(base: &str, new: &str) -> String {
        let words = [base, new].map(|line| [OsString::from(line)]);
        name_of_pair(words.each_ref().map(|words| Contender { words, worktree: None }))
    }

    #[test]
    fn long_commands_are_named_by_their_programs() {
        assert_eq!(name("gzip -1 a", "gzip -9 a"), "gzip -1 a vs gzip -9 a");
        assert_eq!(name("old/gemm --size 4096", "N=2 new/gemm --size 4096"), "gemm");
        assert_eq!(name("gzip --stdout some/file", "zstd --stdout some/file"), "gzip vs zstd");
        assert_eq!(name("KEY='a secret one' ./bench --size 4096", "b"), "command vs b");
    }
}
