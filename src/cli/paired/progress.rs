//! Shows how far a paired run has come: in one line on a terminal, and in a line a round elsewhere.

use std::io::{IsTerminal, stderr};

use super::foremost;
use crate::cli::console::{self, counted, printable};
use crate::judge::compare::Row;
use crate::model::Side;

const ERASE_LINE: &str = "\r\x1b[K";

pub(super) struct Progress {
    is_quiet: bool,
    /// The terminal's width, if there is one.
    columns: Option<usize>,
    max_rounds: u32,
    standing: String,
}

impl Progress {
    /// If others print too, no line can be rewritten.
    pub(super) fn new(is_quiet: bool, others_print: bool, max_rounds: u32) -> Self {
        let size = rustix::termios::tcgetwinsize(stderr()).ok().filter(|_| stderr().is_terminal());
        let columns = size
            .map(|size| usize::from(size.ws_col))
            .filter(|columns| *columns > 0 && !is_quiet && !others_print);
        Self { is_quiet, columns, max_rounds, standing: String::new() }
    }

    pub(super) fn begin(&self, round: u32, side: Side) {
        if let Some(columns) = self.columns {
            let line = format!(
                "Round {round} of at most {}, {side:4}  {}",
                self.max_rounds, self.standing
            );
            console::tell(
                &(ERASE_LINE.to_owned() + &String::from_iter(line.chars().take(columns - 1))),
            );
        }
    }

    pub(super) fn end(&mut self, round: u32, rows: &[Row]) {
        let open = Vec::from_iter(rows.iter().filter(|row| row.more_rounds.is_some()));
        self.standing = format!(
            "{} of {} settled",
            rows.len() - open.len(),
            counted(rows.len() as u64, "metric")
        );
        if let Some(row) = foremost(open.into_iter()) {
            let [_, name, metric, _, _, change, interval, _] = row.cells();
            let is_suite = rows.iter().any(|other| other.name != row.name);
            self.standing += &printable(&if is_suite {
                format!("; {name} {metric} {change}")
            } else {
                format!("; {metric} {change}")
            });
            self.standing.extend((!interval.is_empty()).then(|| format!(" ({interval})")));
        }
        if self.columns.is_none() {
            self.say(&format!("Round {round}: {}", self.standing));
        }
    }

    pub(super) fn say(&self, line: &str) {
        self.clear();
        if !self.is_quiet {
            console::tell(&format!("{line}\n"));
        }
    }

    pub(super) fn clear(&self) {
        self.columns.inspect(|_| console::tell(ERASE_LINE));
    }
}
