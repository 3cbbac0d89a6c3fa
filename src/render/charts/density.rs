//! Distributions as filled curves with a rug: overlaid, or as ridgelines if they are many or unlike.

use std::fmt::Write;

use super::frame::{Frame, GRID};
use super::scale::Scale;
use super::svg::{Anchor, MARGIN, Px, Svg, polyline};
use super::text::LINE;
use super::{Pen, text};
use crate::analysis::stats::Shape;
use crate::support::{counted, quantity, range, time_unit};

const MOST_OVERLAID: usize = 5;
/// An axis whose ends have a greater ratio is logarithmic.
const WIDEST_LINEAR: f64 = 10.0;
/// The axis comes again after this many.
const ROWS_PER_AXIS: usize = 20;
const RUG: f64 = 6.0;
const ROW: f64 = 44.0;
const ZOOM_WIDTH: f64 = 210.0;

pub(crate) struct Curve<'a> {
    /// Which of the chart's sources it is from.
    pub(crate) source: usize,
    pub(crate) shape: &'a Shape,
    pub(crate) note: Option<String>,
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

pub(crate) fn density_chart(panels: &[Panel], sources: &[String], width: f64) -> String {
    let mut svg = Svg::new(width);
    for panel in panels {
        if !panel.heading.is_empty() {
            svg.heading(&panel.heading);
        }
        Drawing { panel, sources, axis: Axis::of(panel.curves(), panel.quantity.1) }.draw(&mut svg);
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
    /// In `unit`, of which `factor` make one of the values' own.
    scale: Scale,
    unit: &'a str,
    factor: f64,
}

impl<'a> Axis<'a> {
    fn of(curves: impl Iterator<Item = &'a Curve<'a>>, unit: &'a str) -> Self {
        let (min, max) = range(curves.flat_map(|curve| <[f64; 2]>::from(curve.shape.reach())));
        let is_log = min > 0.0 && (WIDEST_LINEAR..1e100).contains(&(max / min));
        let (unit, factor) = if unit == "s" {
            time_unit(if is_log { (min * max).sqrt() } else { max })
        } else {
            (unit, 1.0)
        };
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
}

fn peak(heights: &[f64]) -> f64 {
    heights.iter().copied().fold(f64::MIN_POSITIVE, f64::max)
}

impl Drawing<'_> {
    fn draw(&self, svg: &mut Svg) {
        let (count, width) = (self.panel.curves().count(), svg.width - 4.0 * MARGIN);
        let heights: Vec<_> = self
            .panel
            .curves()
            .take(MOST_OVERLAID)
            .map(|curve| self.axis.heights(curve.shape, width, 2.0))
            .collect();
        let (lowest, highest) = range(heights.iter().map(|heights| peak(heights)));
        // A curve that holds this much in one step is a needle.
        let are_alike = highest < 6.0 * lowest && highest < 0.12;
        if count == 1 || (count <= MOST_OVERLAID && are_alike) {
            self.overlay(svg, &heights, highest, width);
        } else {
            let count = self.panel.ridges.len();
            self.panel
                .ridges
                .chunks(count.div_ceil(count.div_ceil(ROWS_PER_AXIS).max(1)).max(1))
                .for_each(|ridges| self.ridgelines(svg, ridges));
        }
    }

    fn x_title(&self) -> String {
        let notes = Vec::from_iter(
            [self.axis.unit, if self.axis.scale.is_log { "log scale" } else { "" }]
                .into_iter()
                .filter(|note| !note.is_empty()),
        );
        let name = text::wrap(self.panel.quantity.0, 240.0)[0];
        if notes.is_empty() { name.to_owned() } else { format!("{name} ({})", notes.join(", ")) }
    }

    fn spell(&self, value: f64) -> String {
        quantity(value, self.panel.quantity.1)
    }

    /// What a curve does not show.
    fn remark(&self, Curve { shape, note, .. }: &Curve) -> Option<String> {
        let outliers = |count: usize, side: &str, farthest: f64| {
            (count > 0).then(|| {
                format!("{} {side} to {}", counted(count as u64, "outlier"), self.spell(farthest))
            })
        };
        let remarks = [
            note.clone().or_else(|| {
                (shape.whole.0 == shape.whole.1).then(|| {
                    format!(
                        "{} of {}",
                        counted(shape.count as u64, "sample"),
                        self.spell(shape.median)
                    )
                })
            }),
            outliers(shape.outliers.0, "down", shape.whole.0),
            outliers(shape.outliers.1, "up", shape.whole.1),
        ];
        Some(Vec::from_iter(remarks.into_iter().flatten()).join("; "))
            .filter(|text| !text.is_empty())
    }

    fn name(&self, ridge: &Ridge, curve: &Curve) -> String {
        let source = self.sources.get(curve.source).filter(|_| self.sources.len() > 1);
        Vec::from_iter(
            [Some(&ridge.label).filter(|label| !label.is_empty()), source]
                .into_iter()
                .flatten()
                .map(String::as_str),
        )
        .join(", ")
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
        let height = if self.panel.heading.is_empty() { 90.0 } else { 220.0 };
        let frame = Frame::new(
            svg,
            2.0 * MARGIN,
            height + RUG * heights.len() as f64 + 2.0,
            self.axis.scale,
            self.axis.scale,
        );
        frame.x_axis(svg, &self.x_title());
        let strip = Strip { left: frame.left, width, base: frame.top + height, height, step: 2.0 };
        let curves = self
            .panel
            .ridges
            .iter()
            .flat_map(|ridge| ridge.curves.iter().map(move |curve| (ridge, curve)));
        let mut legend = Vec::new();
        for (index, ((ridge, curve), heights)) in curves.zip(heights).enumerate() {
            let pen = Pen(if self.panel.ridges.len() == 1 { curve.source } else { index });
            svg.titled(&self.title(ridge, curve), |svg| {
                fill(svg, strip, heights, highest, pen);
                rug(
                    svg,
                    Strip { base: strip.base + RUG * index as f64, ..strip },
                    &self.axis,
                    curve.shape,
                    pen,
                );
            });
            let label =
                [Some(self.name(ridge, curve)).filter(|name| !name.is_empty()), self.remark(curve)];
            legend.push((pen, Vec::from_iter(label.into_iter().flatten()).join(": ")));
        }
        svg.legend(&Vec::from_iter(
            legend
                .iter()
                .filter(|(_, label)| !label.is_empty())
                .map(|(pen, label)| (*pen, label.as_str())),
        ));
    }

    fn ridgelines(&self, svg: &mut Svg, ridges: &[Ridge]) {
        let remarks = |ridge: &Ridge| {
            let own = Vec::from_iter(ridge.curves.iter().map(|curve| self.remark(curve)));
            let are_alike = own.iter().all(|remark| *remark == own[0]);
            let named = |(curve, remark): (&Curve, Option<String>)| {
                Some(if are_alike {
                    remark?
                } else {
                    format!("{}: {}", self.sources.get(curve.source)?, remark?)
                })
            };
            Vec::from_iter(
                ridge.curves.iter().zip(own.clone()).filter_map(named).take(if are_alike {
                    1
                } else {
                    usize::MAX
                }),
            )
        };
        let texts: Vec<Vec<String>> = self
            .panel
            .ridges
            .iter()
            .map(|ridge| [vec![ridge.label.clone()], remarks(ridge)].concat())
            .collect();
        let room = texts
            .iter()
            .flatten()
            .map(|text| text::width(text) + 1.0)
            .fold(0.0, f64::max)
            .min(0.34 * svg.width);
        let labels: Vec<Vec<&str>> = texts
            .iter()
            .map(|texts| texts.iter().flat_map(|text| text::wrap(text, room)).collect())
            .collect();
        // Where most curves are needles on the common axis, each is shown again on its own range.
        let is_needle = |curve: &&Curve| {
            let (start, end) = curve.shape.reach();
            start < end && self.axis.share(end) - self.axis.share(start) < 0.15
        };
        let has_zoom = svg.width > 4.0 * ZOOM_WIDTH
            && 3 * self.panel.curves().filter(is_needle).count() > self.panel.curves().count();
        let zoom_left = svg.width - MARGIN - ZOOM_WIDTH;
        if has_zoom {
            svg.text(
                (zoom_left + ZOOM_WIDTH / 2.0, svg.bottom + LINE / 2.0),
                Anchor::Middle,
                "each on its own range",
            );
        }
        svg.text(
            (2.0 * MARGIN + room, svg.bottom + LINE / 2.0),
            Anchor::Start,
            "density, each curve to its own peak",
        );
        svg.bottom += 1.25 * LINE;
        let below =
            |ridge: &Ridge| RUG * ridge.curves.len() as f64 + if has_zoom { LINE } else { 4.0 };
        let row_height = |(ridge, lines): (&Ridge, &Vec<&str>)| {
            (ROW - RUG + below(ridge)).max(lines.len() as f64 * LINE + 6.0)
        };
        let row_heights: Vec<f64> = ridges.iter().zip(&labels).map(row_height).collect();
        let mut frame = Frame::new(
            svg,
            2.0 * MARGIN + room,
            row_heights.iter().sum(),
            self.axis.scale,
            self.axis.scale,
        );
        frame.right = if has_zoom { zoom_left - 2.0 * MARGIN } else { frame.right };
        frame.x_axis(svg, &self.x_title());
        let mut top = frame.top;
        for ((ridge, lines), height) in ridges.iter().zip(&labels).zip(row_heights) {
            for (number, line) in lines.iter().enumerate() {
                svg.text(
                    (
                        MARGIN,
                        top + height / 2.0
                            + (number as f64 - (lines.len() - 1) as f64 / 2.0) * LINE,
                    ),
                    Anchor::Start,
                    line,
                );
            }
            svg.path(&polyline([(MARGIN, top), (svg.width - MARGIN, top)]), GRID);
            let strip = Strip {
                left: frame.left,
                width: frame.right - frame.left,
                base: top + height - below(ridge),
                height: ROW - RUG - 4.0,
                step: 3.0,
            };
            self.row(svg, ridge, strip, &self.axis);
            if has_zoom && ridge.curves.iter().any(|curve| curve.shape.core.0 < curve.shape.core.1)
            {
                let axis = Axis::of(ridge.curves.iter(), self.panel.quantity.1);
                self.row(svg, ridge, Strip { left: zoom_left, width: ZOOM_WIDTH, ..strip }, &axis);
                let [start, end] =
                    [axis.scale.min, axis.scale.max].map(|value| value / axis.factor);
                let (y, is_narrow) = (top + height - LINE / 2.0, end - start < 0.01 * end.abs());
                svg.text((zoom_left, y), Anchor::Start, &self.spell(start));
                svg.text(
                    (zoom_left + ZOOM_WIDTH, y),
                    Anchor::End,
                    &if is_narrow {
                        format!("+{}", self.spell(end - start))
                    } else {
                        self.spell(end)
                    },
                );
                if axis.scale.is_log {
                    svg.text((zoom_left + ZOOM_WIDTH / 2.0, y), Anchor::Middle, "log");
                }
            }
            top += height;
        }
        if self.sources.len() > 1 {
            let used: std::collections::BTreeSet<usize> =
                self.panel.curves().map(|curve| curve.source).collect();
            svg.legend(&Vec::from_iter(
                used.into_iter().map(|source| (Pen(source), self.sources[source].as_str())),
            ));
        }
    }

    fn row(&self, svg: &mut Svg, ridge: &Ridge, strip: Strip, axis: &Axis) {
        for (index, curve) in ridge.curves.iter().enumerate() {
            let heights = axis.heights(curve.shape, strip.width, strip.step);
            svg.titled(&self.title(ridge, curve), |svg| {
                fill(svg, strip, &heights, peak(&heights), Pen(curve.source));
                rug(
                    svg,
                    Strip { base: strip.base + RUG * index as f64, ..strip },
                    axis,
                    curve.shape,
                    Pen(curve.source),
                );
            });
        }
    }
}

fn fill(svg: &mut Svg, strip: Strip, heights: &[f64], highest: f64, pen: Pen) {
    let rises: Vec<f64> = heights
        .iter()
        .map(|height| (height / highest * strip.height * 10.0).round() / 10.0)
        .collect();
    let (first, last) =
        (rises.iter().position(|rise| *rise > 0.0), rises.iter().rposition(|rise| *rise > 0.0));
    let Some((first, last)) = first.zip(last) else { return };
    let (first, last) = (first.saturating_sub(1), (last + 1).min(rises.len() - 1));
    let x = |at: usize| strip.left + at as f64 * strip.step;
    let is_level = |at: &usize| {
        (first + 1..last).contains(at) && rises[at - 1] == rises[*at] && rises[*at] == rises[at + 1]
    };
    let points =
        (first..=last).filter(|at| !is_level(at)).map(|at| (x(at), strip.base - rises[at]));
    let path =
        polyline([(x(first), strip.base)].into_iter().chain(points).chain([(x(last), strip.base)]));
    svg.path(
        &path,
        format_args!(r#"fill="{}" fill-opacity=".25" {}"#, pen.colour(), pen.stroke(1.5)),
    );
}

/// A tick for each pixel that has a sample, and an arrow towards outliers.
fn rug(svg: &mut Svg, strip: Strip, axis: &Axis, shape: &Shape, pen: Pen) {
    let x = |value: f64| strip.left + axis.share(value) * strip.width;
    let mut pixels: Vec<i32> = shape.points.iter().map(|(value, _)| x(*value) as i32).collect();
    pixels.dedup();
    let (mut path, y) = (String::new(), strip.base + RUG / 2.0 + 1.0);
    let mut at = 0;
    for run in pixels.chunk_by(|left, right| right.abs_diff(*left) == 1) {
        let _ = write!(path, "m{} 0h{}", run[0] - at, run.len());
        at = run[0] + run.len() as i32;
    }
    svg.path(
        &format!("M0 {}{path}", Px(y)),
        format_args!(
            r#"stroke="{}" stroke-width="{}" stroke-opacity=".7""#,
            pen.colour(),
            RUG - 1.0
        ),
    );
    for (count, end, towards) in
        [(shape.outliers.0, shape.core.0, -1.0), (shape.outliers.1, shape.core.1, 1.0)]
    {
        if count > 0 {
            let start = x(end) + 3.0 * towards;
            svg.path(
                &polyline([(start, y - 3.0), (start + 6.0 * towards, y), (start, y + 3.0)]),
                format_args!(r#"fill="{}""#, pen.colour()),
            );
        }
    }
}
