//! Distributions as filled curves with a rug: overlaid, or as ridgelines if they are many or unlike.

use std::collections::BTreeSet;
use std::fmt::Write;

use super::frame::{Frame, GRID};
use super::scale::Scale;
use super::svg::{Anchor, MARGIN, Px, Svg, polyline};
use super::text::LINE;
use super::{Pen, PlotOptions, text};
use crate::judge::stats::Shape;
use crate::support::{counted, quantity, range, time_unit};

const MOST_OVERLAID: usize = 5;
/// An axis whose ends have a greater ratio is logarithmic.
const WIDEST_LINEAR: f64 = 10.0;
/// The axis is repeated after this many rows.
const ROWS_PER_AXIS: usize = 20;
const RUG: f64 = 6.0;
const ROW: f64 = 44.0;
const ZOOM_WIDTH: f64 = 210.0;

pub(crate) struct Curve<'a> {
    /// Which of the chart's sources it is from.
    pub(crate) source: usize,
    pub(crate) shape: &'a Shape,
    pub(crate) note: Option<String>,
    /// If only a summary is known, its standard deviation, which is 0 if that is not known either.
    pub(crate) deviation: Option<f64>,
}

impl Curve<'_> {
    fn reach(&self) -> (f64, f64) {
        let centre = self.shape.median;
        self.deviation
            .map_or(self.shape.reach(), |it| ((centre - it).max(centre / 1e3), centre + it))
    }
}

/// One label's curves, each from another source.
pub(crate) struct Ridge<'a> {
    pub(crate) label: String,
    pub(crate) curves: Vec<Curve<'a>>,
}

pub(crate) struct Panel<'a> {
    pub(crate) heading: String,
    /// What the values are, and their unit. Seconds get the unit that suits them.
    pub(crate) quantity: (&'a str, &'a str),
    pub(crate) ridges: Vec<Ridge<'a>>,
}

/// A saved chart has options, and a line for below its title. Any other takes the width of its page.
pub(crate) fn density_chart(
    panels: &[Panel],
    sources: &[String],
    saved: Option<(&PlotOptions, &str)>,
) -> String {
    let mut svg = Svg::of_width(saved.map(|(options, _)| options.width_or(1000.0)), 2.0 * MARGIN);
    if let Some((options, line)) = saved {
        options.title.iter().for_each(|title| svg.heading(title));
        [line].into_iter().filter(|line| !line.is_empty()).for_each(|line| svg.paragraph(line));
    }
    let height = saved.map_or(90.0, |(options, _)| options.height_or(220.0));
    for panel in panels {
        if !panel.heading.is_empty() {
            svg.heading(&panel.heading);
        }
        Drawing { panel, sources, height, axis: Axis::of(panel.curves(), panel.quantity.1) }
            .draw(&mut svg);
    }
    if panels.is_empty() {
        svg.paragraph("There are no timings.");
    }
    svg.finish("Distributions of the samples")
}

impl Panel<'_> {
    fn curves(&self) -> impl Iterator<Item = &Curve<'_>> + Clone {
        self.ridges.iter().flat_map(|ridge| &ridge.curves)
    }
}

struct Axis<'a> {
    /// Is in `unit`. Multiplying a value by `factor` converts it to that unit.
    scale: Scale,
    unit: &'a str,
    factor: f64,
}

impl<'a> Axis<'a> {
    fn of(curves: impl Iterator<Item = &'a Curve<'a>>, unit: &'a str) -> Self {
        let (min, max) = range(curves.flat_map(|curve| <[f64; 2]>::from(curve.reach())));
        let is_log = min > 0.0 && (WIDEST_LINEAR..1e100).contains(&(max / min));
        let typical = if is_log { (min * max).sqrt() } else { max };
        let (unit, factor) = if unit == "s" { time_unit(typical) } else { (unit, 1.0) };
        let (min, max, room) = (min * factor, max * factor, (max - min) * factor * 0.02);
        let scale = if is_log {
            Scale { min: min / 1.2, max: max * 1.2, is_log }
        } else {
            Scale::linear(min - room, max + room)
        };
        Self { scale, unit, factor }
    }

    fn share(&self, value: f64) -> f64 {
        self.scale.share(value * self.factor)
    }

    /// A curve's heights, one for each `step` pixels of a `width`.
    fn heights(&self, shape: &Shape, width: f64, step: f64) -> Vec<f64> {
        shape.curve((width / step) as usize + 1, |value| self.share(value) * width / step)
    }
}

/// Where one curve goes.
#[derive(Clone, Copy)]
struct Strip {
    left: f64,
    width: f64,
    /// The rug hangs below it.
    base: f64,
    height: f64,
    step: f64,
}

struct Drawing<'a> {
    panel: &'a Panel<'a>,
    sources: &'a [String],
    axis: Axis<'a>,
    /// Of overlaid curves.
    height: f64,
}

fn peak(heights: &[f64]) -> f64 {
    heights.iter().copied().fold(f64::MIN_POSITIVE, f64::max)
}

/// Joins the parts that are not empty.
fn join<'a>(parts: impl IntoIterator<Item = &'a str>, separator: &str) -> String {
    Vec::from_iter(parts.into_iter().filter(|part| !part.is_empty())).join(separator)
}

impl Drawing<'_> {
    fn draw(&self, svg: &mut Svg) {
        let (count, width) = (self.panel.curves().count(), svg.width - 4.0 * MARGIN);
        let first = self.panel.curves().take(MOST_OVERLAID);
        let heights = Vec::from_iter(first.map(|curve| self.axis.heights(curve.shape, width, 2.0)));
        let (lowest, highest) = range(heights.iter().map(|heights| peak(heights)));
        // A curve with 12% of its samples in one step is too narrow to share a plot.
        let are_alike = highest < 6.0 * lowest && highest < 0.12;
        let are_sampled = self.panel.curves().all(|curve| curve.deviation.is_none());
        if are_sampled && (count == 1 || (count <= MOST_OVERLAID && are_alike)) {
            self.overlay(svg, &heights, highest, width);
        } else {
            let count = self.panel.ridges.len();
            let rows = count.div_ceil(count.div_ceil(ROWS_PER_AXIS).max(1)).max(1);
            self.panel.ridges.chunks(rows).for_each(|ridges| self.ridgelines(svg, ridges));
        }
    }

    fn x_title(&self) -> String {
        let notes =
            join([self.axis.unit, if self.axis.scale.is_log { "log scale" } else { "" }], ", ");
        let name = text::wrap(self.panel.quantity.0, 180.0)[0];
        if notes.is_empty() { name.to_owned() } else { format!("{name} ({notes})") }
    }

    fn spell(&self, value: f64) -> String {
        quantity(value, self.panel.quantity.1)
    }

    /// Describes what the curve does not show. It may be empty.
    fn remark(&self, Curve { shape, deviation, .. }: &Curve) -> String {
        if let Some(deviation) = deviation {
            return if *deviation > 0.0 { "" } else { "its spread is not known" }.to_owned();
        }
        let outliers = |count: usize, side: &str, farthest: f64| {
            let text = || {
                format!("{} {side} to {}", counted(count as u64, "outlier"), self.spell(farthest))
            };
            (count > 0).then(text)
        };
        let all =
            || format!("{} of {}", counted(shape.count as u64, "sample"), self.spell(shape.median));
        let remarks = [
            (shape.whole.0 == shape.whole.1).then(all),
            outliers(shape.outliers.0, "down", shape.whole.0),
            outliers(shape.outliers.1, "up", shape.whole.1),
        ];
        join(remarks.iter().flatten().map(String::as_str), "; ")
    }

    /// The ridge's label and its curves' remarks. A remark that all curves share is given once.
    fn label(&self, ridge: &Ridge) -> Vec<String> {
        let remarks = Vec::from_iter(ridge.curves.iter().map(|curve| self.remark(curve)));
        let are_alike = remarks.iter().all(|remark| *remark == remarks[0]);
        let mut texts = vec![ridge.label.clone()];
        for (curve, remark) in ridge.curves.iter().zip(remarks).filter(|(_, it)| !it.is_empty()) {
            if are_alike {
                return vec![ridge.label.clone(), remark];
            }
            texts.extend(self.sources.get(curve.source).map(|name| format!("{name}: {remark}")));
        }
        texts
    }

    fn name(&self, ridge: &Ridge, curve: &Curve) -> String {
        let source = self.sources.get(curve.source).filter(|_| self.sources.len() > 1);
        join([ridge.label.as_str(), source.map_or("", String::as_str)], ", ")
    }

    fn title(&self, ridge: &Ridge, curve: &Curve) -> String {
        let about =
            curve.note.clone().unwrap_or_else(|| counted(curve.shape.count as u64, "sample"));
        format!("{}: {about}, around {}", self.name(ridge, curve), self.spell(curve.shape.median))
            .trim_start_matches(": ")
            .to_owned()
    }

    fn overlay(&self, svg: &mut Svg, heights: &[Vec<f64>], highest: f64, width: f64) {
        svg.paragraph("density");
        let height = self.height;
        let (with_rugs, scale) = (height + RUG * heights.len() as f64 + 2.0, self.axis.scale);
        let frame = Frame::new(svg, 2.0 * MARGIN, with_rugs, scale, scale);
        frame.x_axis(svg, &self.x_title());
        let strip = Strip { left: frame.left, width, base: frame.top + height, height, step: 2.0 };
        let ridges = self.panel.ridges.iter();
        let curves = ridges.flat_map(|ridge| ridge.curves.iter().map(move |curve| (ridge, curve)));
        let mut legend = Vec::new();
        for (index, ((ridge, curve), heights)) in curves.zip(heights).enumerate() {
            let pen = Pen(if self.panel.ridges.len() == 1 { curve.source } else { index });
            svg.titled(&self.title(ridge, curve), |svg| {
                fill(svg, strip, heights, highest, pen);
                rug(svg, strip, index, &self.axis, curve.shape, pen);
            });
            legend.push((pen, join([&*self.name(ridge, curve), &self.remark(curve)], ": ")));
        }
        svg.legend(legend.iter().filter(|(_, it)| !it.is_empty()).map(|(pen, it)| (*pen, &**it)));
    }

    fn ridgelines(&self, svg: &mut Svg, ridges: &[Ridge]) {
        let texts = Vec::from_iter(ridges.iter().map(|ridge| self.label(ridge)));
        let all = self.panel.ridges.iter().flat_map(|ridge| self.label(ridge));
        let widths = all.map(|text| text::width(&text) + 1.0);
        let room = widths.fold(0.0, f64::max).min(0.34 * svg.width);
        let labels: Vec<Vec<&str>> = texts
            .iter()
            .map(|texts| texts.iter().flat_map(|text| text::wrap(text, room)).collect())
            .collect();
        // If many curves are narrow on the common axis, each is drawn again on its own range.
        let is_narrow = |curve: &&Curve| {
            let (start, end) = curve.reach();
            start < end && self.axis.share(end) - self.axis.share(start) < 0.15
        };
        let has_zoom = svg.width > 4.0 * ZOOM_WIDTH
            && 3 * self.panel.curves().filter(is_narrow).count() > self.panel.curves().count();
        let (left, zoom_left) = (2.0 * MARGIN + room, svg.width - MARGIN - ZOOM_WIDTH);
        let (zoom_middle, y) = (zoom_left + ZOOM_WIDTH / 2.0, svg.bottom + LINE / 2.0);
        if has_zoom {
            svg.text((zoom_middle, y), Anchor::Middle, "each on its own range");
        }
        let has =
            |is_sampled: bool| self.panel.curves().any(|it| it.deviation.is_none() == is_sampled);
        let title = match (has(true), has(false)) {
            (_, false) => "density, each curve to its own peak",
            (false, _) => "no samples: a point ± one standard deviation",
            _ => "density, or a point ± one standard deviation",
        };
        svg.text((left.min(svg.width - MARGIN - text::width(title)), y), Anchor::Start, title);
        svg.bottom += 1.25 * LINE;
        let below =
            |ridge: &Ridge| RUG * ridge.curves.len() as f64 + if has_zoom { LINE } else { 4.0 };
        let row_height = |(ridge, lines): (&Ridge, &Vec<&str>)| {
            (ROW - RUG + below(ridge)).max(lines.len() as f64 * LINE + 6.0)
        };
        let row_heights: Vec<f64> = ridges.iter().zip(&labels).map(row_height).collect();
        let scale = self.axis.scale;
        let mut frame = Frame::new(svg, left, row_heights.iter().sum(), scale, scale);
        frame.right = if has_zoom { zoom_left - 2.0 * MARGIN } else { frame.right };
        frame.x_axis(svg, &self.x_title());
        let mut top = frame.top;
        for ((ridge, lines), height) in ridges.iter().zip(&labels).zip(row_heights) {
            for (number, line) in lines.iter().enumerate() {
                let offset = (number as f64 - (lines.len() - 1) as f64 / 2.0) * LINE;
                svg.text((MARGIN, top + height / 2.0 + offset), Anchor::Start, line);
            }
            svg.path(&polyline([(MARGIN, top), (svg.width - MARGIN, top)]), GRID);
            let (width, base) = (frame.right - left, top + height - below(ridge));
            let strip = Strip { left, width, base, height: ROW - RUG - 4.0, step: 3.0 };
            self.row(svg, ridge, strip, &self.axis);
            let has_width =
                |it: &Curve| it.shape.core.0 < it.shape.core.1 || it.deviation > Some(0.0);
            if has_zoom && ridge.curves.iter().any(has_width) {
                let axis = Axis::of(ridge.curves.iter(), self.panel.quantity.1);
                self.row(svg, ridge, Strip { left: zoom_left, width: ZOOM_WIDTH, ..strip }, &axis);
                let [start, end] =
                    [axis.scale.min, axis.scale.max].map(|value| value / axis.factor);
                let (y, is_narrow) = (top + height - LINE / 2.0, end - start < 0.01 * end.abs());
                svg.text((zoom_left, y), Anchor::Start, &self.spell(start));
                let (sign, end) = if is_narrow { ("+", end - start) } else { ("", end) };
                let end = format!("{sign}{}", self.spell(end));
                svg.text((zoom_left + ZOOM_WIDTH, y), Anchor::End, &end);
                if axis.scale.is_log {
                    svg.text((zoom_middle, y), Anchor::Middle, "log");
                }
            }
            top += height;
        }
        if self.sources.len() > 1 {
            let used: BTreeSet<usize> = self.panel.curves().map(|curve| curve.source).collect();
            svg.legend(used.into_iter().map(|source| (Pen(source), &*self.sources[source])));
        }
    }

    fn row(&self, svg: &mut Svg, ridge: &Ridge, strip: Strip, axis: &Axis) {
        for (index, curve) in ridge.curves.iter().enumerate() {
            if curve.deviation.is_some() {
                let share = (index + 1) as f64 / (ridge.curves.len() + 1) as f64;
                let y = strip.base + RUG - (strip.height + RUG) * (1.0 - share);
                let place = |value: f64| (strip.left + axis.share(value) * strip.width, y);
                let bar = polyline(<[f64; 2]>::from(curve.reach()).map(place));
                svg.titled(&self.title(ridge, curve), |svg| {
                    svg.path(
                        &bar,
                        format_args!(r#"class="error" {}"#, Pen(curve.source).stroke(1.5)),
                    );
                    svg.dot(place(curve.shape.median), 3.5, Pen(curve.source));
                });
                continue;
            }
            let heights = axis.heights(curve.shape, strip.width, strip.step);
            svg.titled(&self.title(ridge, curve), |svg| {
                fill(svg, strip, &heights, peak(&heights), Pen(curve.source));
                rug(svg, strip, index, axis, curve.shape, Pen(curve.source));
            });
        }
    }
}

fn fill(svg: &mut Svg, strip: Strip, heights: &[f64], highest: f64, pen: Pen) {
    let rise = |height: &f64| (height / highest * strip.height * 10.0).round() / 10.0;
    let rises = Vec::from_iter(heights.iter().map(rise));
    let Some(first) = rises.iter().position(|rise| *rise > 0.0) else { return };
    let last = rises.iter().rposition(|rise| *rise > 0.0).unwrap_or(first);
    let (first, last) = (first.saturating_sub(1), (last + 1).min(rises.len() - 1));
    let x = |at: usize| strip.left + at as f64 * strip.step;
    let is_level = |at: &usize| {
        (first + 1..last).contains(at) && rises[at - 1] == rises[*at] && rises[*at] == rises[at + 1]
    };
    let points =
        (first..=last).filter(|at| !is_level(at)).map(|at| (x(at), strip.base - rises[at]));
    let path =
        polyline([(x(first), strip.base)].into_iter().chain(points).chain([(x(last), strip.base)]));
    let (colour, stroke) = (pen.colour(), pen.stroke(1.5));
    svg.path(&path, format_args!(r#"fill="{colour}" fill-opacity=".25" {stroke}"#));
}

/// Draws a tick for each pixel that has a sample, and an arrow towards outliers.
fn rug(svg: &mut Svg, strip: Strip, row: usize, axis: &Axis, shape: &Shape, pen: Pen) {
    let x = |value: f64| strip.left + axis.share(value) * strip.width;
    let mut pixels: Vec<i32> = shape.points.iter().map(|(value, _)| x(*value) as i32).collect();
    pixels.dedup();
    let (mut path, y) = (String::new(), strip.base + RUG * row as f64 + RUG / 2.0 + 1.0);
    let mut at = 0;
    for run in pixels.chunk_by(|left, right| right.abs_diff(*left) == 1) {
        let _ = write!(path, "m{} 0h{}", run[0] - at, run.len());
        at = run[0] + run.len() as i32;
    }
    let (colour, width) = (pen.colour(), RUG - 1.0);
    let style = format!(r#"stroke="{colour}" stroke-width="{width}" stroke-opacity=".7""#);
    svg.path(&format!("M0 {}{path}", Px(y)), style);
    for (count, end, towards) in
        [(shape.outliers.0, shape.core.0, -1.0), (shape.outliers.1, shape.core.1, 1.0)]
    {
        if count > 0 {
            let start = x(end) + 3.0 * towards;
            let arrow = [(start, y - 3.0), (start + 6.0 * towards, y), (start, y + 3.0)];
            svg.path(&polyline(arrow), format_args!(r#"fill="{colour}""#));
        }
    }
}
