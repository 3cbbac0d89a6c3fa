//! Columns of text for a terminal.

use super::console::printable;
pub(super) use crate::support::figure;

/// One long cell does not push the other rows' columns off the screen.
const WIDEST_PADDING: usize = 60;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Align {
    Left,
    Right,
}

pub(super) struct Table {
    /// Each column's title and alignment, and the width of its widest cell.
    columns: Vec<(&'static str, Align, usize)>,
    /// A line for each row, with tabs between its cells, which hold no control character.
    rows: String,
}

impl Table {
    pub(super) fn new(columns: &[(&'static str, Align)]) -> Self {
        let columns = columns.iter().map(|(title, align)| (*title, *align, 0)).collect();
        Self { columns, rows: String::new() }
    }

    pub(super) fn add(&mut self, cells: impl IntoIterator<Item = String>) {
        for ((.., widest), cell) in self.columns.iter_mut().zip(cells) {
            let cell = printable(&cell);
            *widest = cell.chars().count().max(*widest);
            self.rows.extend([&cell, "\t"]);
        }
        self.rows.push('\n');
    }

    /// Leaves out the columns in which no row has anything, and a header without titles.
    pub(super) fn lines(&self, indent: usize) -> impl Iterator<Item = String> {
        let line = move |row: &str| {
            let mut line = " ".repeat(indent);
            for ((title, align, widest), cell) in self.columns.iter().zip(row.split('\t')) {
                let width = title.len().max(WIDEST_PADDING.min(*widest));
                line += &match align {
                    _ if *widest == 0 => continue,
                    Align::Left => format!("{cell:width$}  "),
                    Align::Right => format!("{cell:>width$}  "),
                };
            }
            Some(line.trim_end()).filter(|line| !line.is_empty()).map(|line| format!("{line}\n"))
        };
        let header = Vec::from_iter(self.columns.iter().map(|(title, ..)| *title)).join("\t");
        line(&header).into_iter().chain(self.rows.lines().filter_map(line))
    }

    pub(super) fn render(&self, indent: usize) -> String {
        self.lines(indent).collect()
    }
}
