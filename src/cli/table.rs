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
    columns: Vec<(&'static str, Align)>,
    rows: Vec<Vec<String>>,
}

impl Table {
    pub(super) fn new(columns: &[(&'static str, Align)]) -> Self {
        Self { columns: columns.to_vec(), rows: Vec::new() }
    }

    pub(super) fn add(&mut self, cells: impl IntoIterator<Item = String>) {
        self.rows.push(cells.into_iter().map(|cell| printable(&cell)).collect());
    }

    /// Leaves out the columns in which no row has anything, and a header without titles.
    pub(super) fn render(&self, indent: usize) -> String {
        let header: Vec<String> =
            self.columns.iter().map(|(title, _)| (*title).to_owned()).collect();
        let width_of = |column: usize| {
            let widest = self
                .rows
                .iter()
                .filter_map(|row| row.get(column))
                .map(|cell| cell.chars().count())
                .max()?;
            (widest > 0).then(|| (column, widest.min(WIDEST_PADDING).max(header[column].len())))
        };
        let widths: Vec<_> = (0..self.columns.len()).filter_map(width_of).collect();
        let mut text = String::new();
        for row in [&header].into_iter().chain(&self.rows) {
            let mut line = " ".repeat(indent);
            for &(column, width) in &widths {
                let cell = row.get(column).map_or("", String::as_str);
                line += &match self.columns[column].1 {
                    Align::Left => format!("{cell:width$}  "),
                    Align::Right => format!("{cell:>width$}  "),
                };
            }
            if !line.trim_end().is_empty() {
                text += line.trim_end();
                text.push('\n');
            }
        }
        text
    }
}
