//! A plotting area with its axes and grid.

use super::scale::Scale;
use super::svg::{Anchor, MARGIN, Svg, polyline};
use super::text;
use super::text::LINE;

pub(super) const GRID: &str = r#"stroke="currentColor" stroke-opacity=".13""#;
const AXIS: &str = r#"stroke="currentColor" stroke-opacity=".55""#;

pub(super) struct Frame {
    pub(super) left: f64,
    pub(super) right: f64,
    pub(super) top: f64,
    pub(super) bottom: f64,
    pub(super) x: Scale,
    pub(super) y: Scale,
}

impl Frame {
    /// Takes the next `height` of the page, from `left` on.
    pub(super) fn new(svg: &mut Svg, left: f64, height: f64, x: Scale, y: Scale) -> Self {
        let top = svg.bottom;
        svg.bottom += height;
        Self { left, right: svg.width - 2.0 * MARGIN, top, bottom: svg.bottom, x, y }
    }

    /// Like `new`, with a vertical axis and its title above. `left` grows to fit the labels.
    pub(super) fn with_y_axis(
        svg: &mut Svg,
        title: &str,
        left: f64,
        height: f64,
        x: Scale,
        y: Scale,
    ) -> Self {
        let ticks = y.ticks((height / 24.0).clamp(2.0, 8.0) as usize);
        Self::with_y_ticks(svg, title, (left, height), [x, y], ticks)
    }

    pub(super) fn with_y_ticks(
        svg: &mut Svg,
        title: &str,
        (left, height): (f64, f64),
        [x, y]: [Scale; 2],
        ticks: Vec<(f64, String)>,
    ) -> Self {
        svg.paragraph(title);
        svg.bottom += LINE / 2.0;
        let widest = ticks.iter().map(|(_, label)| text::width(label)).fold(0.0, f64::max);
        let frame = Self::new(svg, left.max(MARGIN + widest + 6.0), height, x, y);
        let mut grid = String::new();
        for (value, label) in ticks {
            let y = frame.y_of(value);
            grid += &polyline([(frame.left, y), (frame.right, y)]);
            svg.text((frame.left - 6.0, y), Anchor::End, &label);
        }
        svg.path(&grid, GRID);
        frame
    }

    pub(super) fn x_of(&self, value: f64) -> f64 {
        self.left + self.x.share(value) * (self.right - self.left)
    }

    pub(super) fn y_of(&self, value: f64) -> f64 {
        self.bottom - self.y.share(value) * (self.bottom - self.top)
    }

    pub(super) fn place(&self, (x, y): (f64, f64)) -> (f64, f64) {
        (self.x_of(x), self.y_of(y))
    }

    /// The path of the area between two values, from `left` to `right`.
    pub(super) fn band(&self, [left, right]: [f64; 2], values: [f64; 2]) -> String {
        let [low, high] = values.map(|value| self.y_of(value.clamp(self.y.min, self.y.max)));
        polyline([(left, low), (right, low), (right, high), (left, high)]) + "z"
    }

    /// Draws the horizontal axis below the frame, which must be the last thing on the page.
    pub(super) fn x_axis(&self, svg: &mut Svg, title: &str) {
        self.x_axis_with(svg, title, self.x.ticks_within(self.right - self.left));
    }

    pub(super) fn x_axis_with(&self, svg: &mut Svg, title: &str, ticks: Vec<(f64, String)>) {
        let mut grid = String::new();
        for (value, label) in ticks {
            let (x, half) = (self.x_of(value), text::width(&label) / 2.0);
            grid += &polyline([(x, self.top), (x, self.bottom + 4.0)]);
            if x > half && x + half < svg.width {
                svg.text((x, self.bottom + LINE), Anchor::Middle, &label);
            }
        }
        svg.path(&grid, GRID);
        svg.path(&polyline([(self.left, self.bottom), (self.right, self.bottom)]), AXIS);
        let title = text::wrap(title, self.right - self.left + 2.0 * MARGIN)[0];
        svg.text((self.left.midpoint(self.right), self.bottom + 2.2 * LINE), Anchor::Middle, title);
        svg.bottom = self.bottom + 3.0 * LINE;
    }
}
