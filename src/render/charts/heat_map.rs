//! The bytes that ranks sent each other, as a heat map.

use std::collections::BTreeSet;
use std::fmt::Write;

use super::svg::{Anchor, MARGIN, Svg};
use super::text::LINE;
use super::{PlotOptions, text};
use crate::support::in_bytes;

const MOST_CELLS_A_SIDE: u32 = 128;
/// In a map of up to this size, each cell has its value as a tooltip.
const MOST_TITLED_A_SIDE: usize = 48;
/// The room for the labels and the legend.
const BESIDE: f64 = 260.0;
/// Viridis, whose lightness falls evenly, so that it needs no colour vision.
pub(super) const SHADES: [&str; 8] =
    ["#fde725", "#a0da39", "#4ac16d", "#1fa187", "#277f8e", "#365c8d", "#46327e", "#440154"];

/// Past 128 ranks, a cell sums a block of them.
pub(crate) struct Matrix {
    ranks_a_cell: u32,
    side: usize,
    /// `None` where no message went.
    cells: Vec<Option<u64>>,
}

impl Matrix {
    pub(crate) fn new(ranks: u32) -> Self {
        let ranks_a_cell = ranks.div_ceil(MOST_CELLS_A_SIDE).max(1);
        let side = ranks.div_ceil(ranks_a_cell).max(1) as usize;
        Self { ranks_a_cell, side, cells: vec![None; side * side] }
    }

    pub(crate) fn add(&mut self, sender: u32, receiver: u32, bytes: u64) {
        let [row, column] = [sender, receiver].map(|rank| (rank / self.ranks_a_cell) as usize);
        if row.max(column) < self.side {
            let cell = self.cells[row * self.side + column].get_or_insert(0);
            *cell = cell.saturating_add(bytes);
        }
    }

    /// The rising upper bounds of the shades, and how they are spaced.
    fn bounds(&self) -> (Vec<f64>, &'static str) {
        let values = BTreeSet::from_iter(self.cells.iter().flatten().copied());
        let values = Vec::from_iter(values.into_iter().map(|bytes| bytes as f64));
        if values.len() <= SHADES.len() {
            return (values, "");
        }
        let (least, most, count) =
            (values[0].max(1.0), values[values.len() - 1], SHADES.len() as f64);
        let is_log = most / least > 50.0;
        let bound = |shade: usize| {
            let share = shade as f64 / count;
            let exact = if is_log {
                least * (most / least).powf(share)
            } else {
                least + (most - least) * share
            };
            // Rounded up to whole bytes, and to the digits that tell it from the next.
            let step = if is_log { exact } else { (most - least) / count };
            let step = 10_f64.powf(step.log10().floor()).max(1.0);
            (exact / step).ceil() * step
        };
        let mut bounds = Vec::from_iter((1..=SHADES.len()).map(bound));
        bounds.dedup();
        (bounds, if is_log { ". The scale is logarithmic" } else { ". The scale is linear" })
    }

    pub(crate) fn heat_map(&self, options: &PlotOptions) -> String {
        let heading = options.title_or("Bytes sent from rank to rank");
        let mut svg = Svg::new(options.width_or(900.0));
        svg.heading(heading);
        if self.cells.iter().all(Option::is_none) {
            svg.paragraph("There are no point-to-point messages.");
            return svg.finish(heading);
        }
        let blocks = format!("; a cell sums {0} senders and {0} receivers", self.ranks_a_cell);
        let blocks = if self.ranks_a_cell > 1 { &blocks } else { "" };
        let (bounds, scale) = self.bounds();
        // The darkest shade is for the most.
        let shades = Vec::from_iter(
            (1..=bounds.len()).map(|at| SHADES[(at * SHADES.len()).div_ceil(bounds.len()) - 1]),
        );
        svg.paragraph(&format!("Rows are senders and columns are receivers{blocks}{scale}."));
        let label = |cell: usize| (cell as u64 * u64::from(self.ranks_a_cell)).to_string();
        let widest = text::width(&label(self.side - 1));
        let (left, top) = (MARGIN + widest + 6.0, svg.bottom + 1.75 * LINE);
        let size =
            (options.height_or(640.0_f64.min(64.0 * self.side as f64)).min(svg.width - BESIDE)
                / self.side as f64)
                .floor()
                .max(1.0);
        let has_room = |step: &usize| *step as f64 * size > widest + 12.0;
        let step = [1, 2, 4, 8, 16, 32].into_iter().find(has_room).unwrap_or(64);
        for cell in (0..self.side).step_by(step) {
            let middle = (cell as f64 + 0.5) * size;
            svg.text((left + middle, top - 0.75 * LINE), Anchor::Middle, &label(cell));
            svg.text((left - 6.0, top + middle), Anchor::End, &label(cell));
        }
        let length = size * self.side as f64;
        svg.rect([left, top, length, length], r#"fill="currentColor" fill-opacity=".05""#);
        svg.add(format_args!(r#"<g transform="translate({left:.1} {top}) scale({size})" shape-rendering="crispEdges">"#));
        let mut paths = SHADES.map(|_| String::new());
        for (index, bytes) in self.cells.iter().enumerate() {
            let Some(bytes) = bytes.map(|bytes| bytes as f64) else { continue };
            let (row, column) = (index / self.side, index % self.side);
            let shade = bounds.partition_point(|bound| *bound < bytes).min(bounds.len() - 1);
            if self.side > MOST_TITLED_A_SIDE {
                let _ = write!(paths[shade], "M{column} {row}h1v1h-1z");
            } else {
                let cell = [column as f64, row as f64, 1.0, 1.0];
                svg.titled(&format!("{row} to {column}: {}", in_bytes(bytes)), |svg| {
                    svg.rect(cell, format_args!(r#"fill="{}""#, shades[shade]))
                });
            }
        }
        for (path, shade) in paths.iter().zip(&shades).filter(|(path, _)| !path.is_empty()) {
            svg.path(path, format_args!(r#"fill="{shade}""#));
        }
        svg.add("</g>");
        let x = left + length + 2.0 * MARGIN;
        for (row, (shade, bound)) in shades.iter().zip(bounds).rev().enumerate() {
            let y = top + row as f64 * 1.5 * LINE;
            svg.rect([x, y, LINE, 1.5 * LINE], format_args!(r#"fill="{shade}""#));
            let label =
                format!("{}{}", if scale.is_empty() { "" } else { "up to " }, in_bytes(bound));
            svg.text((x + 1.5 * LINE, y + 0.75 * LINE), Anchor::Start, &label);
        }
        svg.bottom = top + length.max(shades.len() as f64 * 1.5 * LINE) + MARGIN / 2.0;
        svg.finish(heading)
    }
}
