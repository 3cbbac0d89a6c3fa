//! One side of a paired run: what it runs, and in which worktree.

use std::ffi::OsString;

use crate::measure::command::{Invocation, Place, default_name};
use crate::measure::revisions::Worktree;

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

    pub(super) fn name(self) -> String {
        match self.words {
            [script] => script.to_string_lossy().into_owned(),
            argv => default_name(argv),
        }
    }
}
