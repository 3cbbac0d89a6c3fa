//! Shows how far a paired run has come: in one line on a terminal, and in a line a round elsewhere.

use std::cell::RefCell;
use std::collections::HashSet;
use std::io::{IsTerminal, stderr};

use crate::cli::console::{self, counted, printable};
use crate::cli::warnings;
use crate::judge::compare::Row;
use crate::measure::Warning;
use crate::measure::paired::{Event, foremost};
use crate::model::Side;

const ERASE_LINE: &str = "\r\x1b[K";

pub(crate) struct Progress {
    is_quiet: bool,
    /// The terminal's width, if a line on it can be rewritten.
    columns: Option<usize>,
    max_rounds: u32,
    /// The run directory, as it would be typed.
    output: String,
    /// The verdicts of the last round, in words.
    standing: RefCell<String>,
    /// Every round, and every step of a bisection, would repeat the same warnings.
    warnings_given: RefCell<HashSet<String>>,
}

impl Progress {
    /// If others print too, no line can be rewritten.
    pub(super) fn new(is_quiet: bool, others_print: bool, max_rounds: u32, output: String) -> Self {
        Self {
            is_quiet,
            columns: if is_quiet || others_print { None } else { terminal_width() },
            max_rounds,
            output,
            standing: RefCell::default(),
            warnings_given: RefCell::default(),
        }
    }

    pub(crate) fn show(&self, event: Event) {
        match event {
            Event::Warning(warning) => self.warn(warning),
            Event::RevisionsFound { base, new, changed_files } => {
                let mut line = format!("The base is {base}, and the new side {new}");
                if changed_files > 0 {
                    line += &format!(" with {}", counted(changed_files as u64, "uncommitted file"));
                }
                self.say(&line);
            }
            Event::Building(commit) => self.say(&format!("Building {commit}")),
            Event::SideBegins { round, side } => self.rewrite_line(round, side),
            Event::Judged { round, rows } => {
                self.standing.replace(standing(rows));
                if self.columns.is_none() {
                    self.say(&format!("Round {round}: {}", self.standing.borrow()));
                }
            }
            Event::BudgetSpent => self.say("Another round would not fit into the budget"),
            Event::RoundsEnded => {
                self.standing.take();
                self.erase_line();
            }
            Event::Profiling { round, of } => {
                self.say(&format!("Profiling both sides, {round} of {of}"))
            }
            Event::RoundsInterrupted => {
                self.say(&format!("`perfscribe compare {}` judges the rounds so far", self.output));
            }
        }
    }

    pub(crate) fn say(&self, line: &str) {
        self.erase_line();
        if !self.is_quiet {
            console::tell(&format!("{}\n", printable(line)));
        }
    }

    fn warn(&self, warning: Warning) {
        let text = warnings::text(warning);
        // Only its figures may differ, as those of a busy machine do.
        let words = text.replace(|letter: char| letter.is_ascii_digit(), "");
        if self.warnings_given.borrow_mut().insert(words) {
            self.erase_line();
            console::warn([text]);
        }
    }

    fn rewrite_line(&self, round: u32, side: Side) {
        let Some(columns) = self.columns else { return };
        let standing = printable(&self.standing.borrow());
        let line = format!("Round {round} of at most {}, {side:4}  {standing}", self.max_rounds);
        let shown: String = line.chars().take(columns - 1).collect();
        console::tell(&format!("{ERASE_LINE}{shown}"));
    }

    fn erase_line(&self) {
        if self.columns.is_some() {
            console::tell(ERASE_LINE);
        }
    }
}

fn terminal_width() -> Option<usize> {
    let size = rustix::termios::tcgetwinsize(stderr()).ok().filter(|_| stderr().is_terminal())?;
    // The terminal of a container may not know its size.
    Some(if size.ws_col == 0 { 80 } else { usize::from(size.ws_col) })
}

/// How many rows are settled, and where the foremost of the others stands.
fn standing(rows: &[Row]) -> String {
    let open: Vec<&Row> = rows.iter().filter(|row| row.more_rounds.is_some()).collect();
    let settled = rows.len() - open.len();
    let mut text = format!("{settled} of {} settled", counted(rows.len() as u64, "metric"));
    let Some(row) = foremost(open.into_iter()) else { return text };
    let [_, name, metric, _, _, change, interval, _] = row.cells();
    if rows.iter().any(|other| other.name != row.name) {
        text += &format!("; {name} {metric} {change}");
    } else {
        text += &format!("; {metric} {change}");
    }
    if !interval.is_empty() {
        text += &format!(" ({interval})");
    }
    text
}
