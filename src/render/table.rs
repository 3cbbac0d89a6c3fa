//! One table, for a terminal and for Markdown. Users' text in it stays text in both.

use unicode_width::UnicodeWidthStr;

use super::colour::{Palette, Tone};
use super::markdown::{MOST_BYTES, inert};
use super::terminal::{printable, shortened};
use crate::support::counted;

/// One long cell does not push the other rows' columns off the screen.
const WIDEST_PADDING: usize = 60;
const SHORTEST_MARKDOWN_ROW: usize = 20;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Align {
    Left,
    Right,
}

struct Column {
    title: String,
    align: Align,
    /// The width of its widest cell in a terminal.
    widest: usize,
}

pub(crate) struct Table {
    columns: Vec<Column>,
    /// A line for each row, with a tab after each cell. A million rows then take one allocation.
    rows: String,
    /// How many rows there are, with those that were left out.
    count: usize,
    palette: Palette,
    /// The colour of a cell in the first column.
    tone_of: fn(&str) -> Option<Tone>,
}

impl Table {
    /// No more rows than these fit into Markdown, so the others need only be [counted](Self::leave_out).
    pub(crate) const MOST_MARKDOWN_ROWS: usize = MOST_BYTES / SHORTEST_MARKDOWN_ROW;

    /// Takes each column's title and alignment.
    pub(crate) fn new(columns: &[(&str, Align)]) -> Self {
        let column = |(title, align): &(&str, Align)| Column {
            title: printable(title),
            align: *align,
            widest: 0,
        };
        Self {
            columns: columns.iter().map(column).collect(),
            rows: String::new(),
            count: 0,
            palette: Palette::default(),
            tone_of: |_| None,
        }
    }

    pub(crate) fn add(&mut self, cells: impl IntoIterator<Item = String>) {
        for (column, cell) in self.columns.iter_mut().zip(cells) {
            let cell = printable(&cell);
            column.widest = column.widest.max(cell.width());
            self.rows.extend([&cell, "\t"]);
        }
        self.rows.push('\n');
        self.count += 1;
    }

    pub(crate) fn colour_first_column(
        &mut self,
        palette: Palette,
        tone_of: fn(&str) -> Option<Tone>,
    ) {
        self.palette = palette;
        self.tone_of = tone_of;
    }

    /// Counts rows that are not added, for the line with which Markdown ends.
    pub(crate) fn leave_out(&mut self, rows: usize) {
        self.count += rows;
    }

    /// Shortens the cells of the widest columns of text, until a terminal's line has so many columns.
    pub(crate) fn fit(&mut self, width: usize) {
        let mut needed: usize = self.columns.iter().map(|column| column.widest + 2).sum();
        while needed > width.saturating_add(2) {
            let of_text = self.columns.iter_mut().filter(|column| column.align == Align::Left);
            let Some(column) =
                of_text.max_by_key(|column| column.widest).filter(|column| column.widest > 1)
            else {
                break;
            };
            column.widest -= 1;
            needed -= 1;
        }
    }

    /// For a terminal. Leaves out the columns in which no row has anything, and a header without titles.
    pub(crate) fn lines(&self, indent: usize) -> impl Iterator<Item = String> {
        let header = self.terminal_line(self.titles(), indent);
        let rows =
            self.rows.lines().filter_map(move |row| self.terminal_line(row.split('\t'), indent));
        header.into_iter().chain(rows)
    }

    /// All of [`lines`](Self::lines).
    pub(crate) fn render(&self, indent: usize) -> String {
        self.lines(indent).collect()
    }

    /// As many rows as fit into a comment that has `used` bytes of other text, and how many more
    /// there are. A table without rows is empty.
    pub(crate) fn markdown(&self, used: usize) -> String {
        if self.count == 0 {
            return String::new();
        }
        let mut text = self.markdown_line(self.titles());
        for column in &self.columns {
            text += if column.align == Align::Left { "|---" } else { "|--:" };
        }
        text += "|\n";
        let mut shown = 0;
        for row in self.rows.lines() {
            let line = self.markdown_line(row.split('\t'));
            if used + text.len() + line.len() > MOST_BYTES {
                break;
            }
            text += &line;
            shown += 1;
        }
        if shown < self.count {
            text += &format!("\n… and {}.\n", counted((self.count - shown) as u64, "more row"));
        }
        text
    }

    fn titles(&self) -> impl Iterator<Item = &str> {
        self.columns.iter().map(|column| column.title.as_str())
    }

    /// `None` if it would be blank.
    fn terminal_line<'a>(
        &self,
        cells: impl Iterator<Item = &'a str>,
        indent: usize,
    ) -> Option<String> {
        let mut line = " ".repeat(indent);
        for (column, cell) in self.columns.iter().zip(cells).filter(|(column, _)| column.widest > 0)
        {
            let width = column.title.width().max(column.widest.min(WIDEST_PADDING));
            let cell = &shortened(cell, column.title.width().max(column.widest));
            let padding = std::iter::repeat_n(' ', width.saturating_sub(cell.width()));
            let painted;
            let cell = if self.palette.has_colour && line.len() == indent {
                painted = self.palette.paint((self.tone_of)(cell), cell);
                &painted
            } else {
                cell
            };
            if column.align == Align::Left {
                line += cell;
                line.extend(padding);
            } else {
                line.extend(padding);
                line += cell;
            }
            line += "  ";
        }
        line.truncate(line.trim_end().len());
        if line.is_empty() { None } else { Some(line + "\n") }
    }

    fn markdown_line<'a>(&self, cells: impl Iterator<Item = &'a str>) -> String {
        let filled = cells.chain(std::iter::repeat("")).take(self.columns.len());
        let cells: Vec<String> = filled.map(inert).collect();
        format!("| {} |\n", cells.join(" | "))
    }
}

#[cfg(test)]
mod tests {
    use super::Align::{Left, Right};
    use super::*;

    fn table(rows: &[[&str; 3]]) -> Table {
        let mut table = Table::new(&[("test", Left), ("unit", Left), ("value", Right)]);
        for row in rows {
            table.add(row.map(str::to_owned));
        }
        table
    }

    #[test]
    fn columns_line_up_by_the_width_that_a_terminal_gives_them() {
        let table = table(&[["行列積", "", "1"], ["e\u{301}\t", "", "22"]]);
        assert_eq!(table.render(1), " test    value\n 行列積      1\n e\u{301}\\t        22\n");
    }

    #[test]
    fn a_cell_cannot_break_out_of_markdown() {
        assert_eq!(
            table(&[["a|b\n<i>", "", "1"]]).markdown(0),
            "| test | unit | value |\n|---|---|--:|\n| a\\|b\\\\n&lt;i> |  | 1 |\n"
        );
        assert_eq!(table(&[]).markdown(0), "");
    }

    #[test]
    fn markdown_counts_the_rows_that_do_not_fit() {
        let mut table = table(&[["a", "s", "1"]; 10]);
        table.leave_out(5);
        assert!(table.markdown(0).ends_with("| a | s | 1 |\n\n… and 5 more rows.\n"));
        let cut = table.markdown(MOST_BYTES - 70);
        assert_eq!(cut.matches("| a |").count(), 2);
        assert!(cut.ends_with("… and 13 more rows.\n"));
    }
}
