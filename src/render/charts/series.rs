//! A metric against a parameter or against time, with a line for each series.

use super::bounds::draw_bound;
use super::frame::Frame;
use super::key::{CROSS_KEY, LEVEL_KEY, bounds_key, marks_key};
use super::scale::Scale;
use super::svg::{Svg, polyline};
use super::{ALARM, GREY, LEFT, Pen, PlotOptions};
use crate::support::{figure, quantile, quantity, range, scaled_unit};

/// A parameter whose ends have this ratio has a logarithmic axis.
const WIDEST_LINEAR: f64 = 8.0;
/// Past so many points, a line has no tooltips.
const MOST_TITLED: usize = 64;

#[derive(Clone, PartialEq)]
pub(crate) enum Axis {
    Parameter(String),
    /// Its values are microseconds since 1970.
    #[cfg_attr(not(feature = "cli"), expect(dead_code, reason = "only `plot` draws it"))]
    Time(&'static str),
}

/// One series.
#[derive(Default)]
pub(crate) struct Graph {
    pub(crate) name: String,
    /// In rising order of `x`.
    pub(crate) points: Vec<(f64, f64)>,
    /// The two ends of each level, its centre, and the two edges of its shade.
    pub(crate) levels: Vec<([f64; 2], f64, [f64; 2])>,
    /// Where its test failed.
    pub(crate) failures: Vec<f64>,
    /// Where its machine changed, and how.
    pub(crate) marks: Vec<(f64, String)>,
    /// The values that it must stay within.
    pub(crate) bounds: Vec<f64>,
}

pub(crate) struct Plot {
    pub(crate) heading: String,
    pub(crate) x: Axis,
    pub(crate) metric: String,
    pub(crate) unit: String,
    pub(crate) graphs: Vec<Graph>,
}

/// Draws the plots below one another. A saved chart has options, and any other takes the width of its page.
pub(crate) fn series_chart(plots: &[Plot], is_log: bool, saved: Option<&PlotOptions>) -> String {
    let mut svg = Svg::of_width(saved.map(|options| options.width_or(900.0)), LEFT);
    let height = saved.map_or(170.0, |options| options.height_or(340.0));
    let title = saved.and_then(|options| options.title.as_ref());
    title.inspect(|title| svg.heading(title));
    for plot in plots {
        svg.heading(&plot.heading);
        plot.draw(&mut svg, is_log, height);
    }
    let description = plots.first().map(|plot| format!("{} of {}", plot.metric, plot.heading));
    svg.finish(&description.unwrap_or_default())
}

fn titled(name: &str, notes: [&str; 2]) -> String {
    let notes = Vec::from_iter(notes.into_iter().filter(|note| !note.is_empty())).join(", ");
    if notes.is_empty() { name.to_owned() } else { format!("{name} ({notes})") }
}

fn log_note(scale: Scale) -> &'static str {
    if scale.is_log { "log scale" } else { "" }
}

impl Plot {
    fn points(&self) -> impl Iterator<Item = (f64, f64)> {
        self.graphs.iter().flat_map(|graph| graph.points.iter().copied())
    }

    /// The `x` of every point and of every failure.
    fn places(&self) -> impl Iterator<Item = f64> {
        let failures = self.graphs.iter().flat_map(|graph| graph.failures.iter().copied());
        self.points().map(|(x, _)| x).chain(failures)
    }

    fn draw(&self, svg: &mut Svg, is_log: bool, height: f64) {
        let typical = quantile(&mut Vec::from_iter(self.points().map(|(_, y)| y.abs())), 0.5);
        let (unit, factor) = scaled_unit(typical, &self.unit);
        let (least, most) = range(self.places());
        let is_time = matches!(self.x, Axis::Time(_));
        let bounds = self.graphs.iter().flat_map(|graph| graph.bounds.iter().copied());
        let values = self.points().map(|(_, y)| y).chain(bounds).map(|y| y * factor);
        let (x, y) = if is_time {
            // An hour on either side gives a single run an axis too.
            let room = (0.02 * (most - least)).max(if least < most { 1.0 } else { 3.6e9 });
            (
                Scale { min: least - room, max: most + room, is_log: false },
                Scale::in_proportion(values, is_log),
            )
        } else {
            let x =
                Scale::around([least, most].into_iter(), is_log || most >= WIDEST_LINEAR * least);
            (x, if is_log { Scale::in_proportion(values, true) } else { Scale::from_zero(values) })
        };
        let title = titled(&self.metric, [&unit, log_note(y)]);
        let frame = Frame::with_y_axis(svg, &title, LEFT, height, x, y);
        self.x_axis(svg, &frame);
        for (pen, graph) in (0..).map(Pen).zip(&self.graphs) {
            svg.pickable(pen, |svg| {
                self.draw_graph(svg, &frame, graph, pen, factor);
                self.draw_failures(svg, &frame, graph, pen);
            });
        }
        let named = (0..).map(Pen).zip(&self.graphs).filter(|(_, graph)| !graph.name.is_empty());
        svg.legend(named.map(|(pen, graph)| (pen, &*graph.name)));
        for sentence in self.key() {
            svg.paragraph(&sentence);
        }
    }

    /// Explains the signs that it has, and no others.
    fn key(&self) -> Vec<String> {
        let mut sentences = Vec::new();
        if self.graphs.iter().any(|graph| !graph.levels.is_empty()) {
            sentences.push(LEVEL_KEY.to_owned());
        }
        if self.graphs.iter().any(|graph| !graph.failures.is_empty()) {
            sentences.push(CROSS_KEY.to_owned());
        }
        let bounds = self.graphs.iter().flat_map(|graph| &graph.bounds);
        sentences.extend(bounds_key(bounds.map(|bound| quantity(*bound, &self.unit))));
        let marks = self.graphs.iter().flat_map(|graph| &graph.marks);
        sentences.extend(marks_key(marks.map(|(_, note)| note.as_str())));
        sentences
    }

    /// A parameter's own values are its ticks, or every few of them.
    fn x_axis(&self, svg: &mut Svg, frame: &Frame) {
        let length = frame.right - frame.left;
        let name = match &self.x {
            Axis::Time(title) => {
                return frame.x_axis_with(svg, title, frame.x.dates_within(length));
            }
            Axis::Parameter(name) => name,
        };
        let mut values = Vec::from_iter(self.places());
        values.sort_by(f64::total_cmp);
        values.dedup();
        let every = |step| {
            Vec::from_iter(values.iter().rev().step_by(step).rev().map(|x| (*x, figure(*x))))
        };
        let own = (1..=3).map(every).find(|ticks| frame.x.has_room(ticks, length));
        let ticks =
            own.filter(|ticks| ticks.len() > 1).unwrap_or_else(|| frame.x.ticks_within(length));
        frame.x_axis_with(svg, &titled(name, ["", log_note(frame.x)]), ticks);
    }

    fn draw_graph(&self, svg: &mut Svg, frame: &Frame, graph: &Graph, pen: Pen, factor: f64) {
        let place = |(x, y): (f64, f64)| frame.place((x, y * factor));
        for (x, note) in &graph.marks {
            let line = polyline([frame.top, frame.bottom].map(|y| (frame.x_of(*x), y)));
            let style = format!(r#"stroke="{GREY}" stroke-dasharray="3 3""#);
            svg.titled(note, |svg| svg.path(&line, style));
        }
        for bound in &graph.bounds {
            let y = frame.y_of(bound * factor);
            draw_bound(svg, [(frame.left, y), (frame.right, y)], &quantity(*bound, &self.unit));
        }
        for (ends, centre, band) in &graph.levels {
            let values = band.map(|value| value * factor);
            let band = frame.band(ends.map(|x| frame.x_of(x)), values);
            svg.path(&band, format_args!(r#"fill="{}" fill-opacity=".15""#, pen.colour()));
            svg.path(&polyline(ends.map(|x| place((x, *centre)))), pen.stroke(2.0));
        }
        let (places, is_trend) =
            (graph.points.iter().copied().map(place), !graph.levels.is_empty());
        // A line that lies on an earlier one is thinner, so that both show.
        let is_near = |(own, other): (&(f64, f64), &(f64, f64))| {
            own.0 == other.0 && (place(*own).1 - place(*other).1).abs() < 2.0
        };
        let covers = self.graphs[..pen.0]
            .iter()
            .filter(|other| !other.points.is_empty())
            .any(|other| graph.points.iter().zip(&other.points).all(is_near));
        let (width, radius) = if covers { (0.8, 2.0) } else { (2.4, 4.0) };
        let stroke = pen.stroke(if is_trend { 0.6 } else { width });
        // Between two parameters, a line would show a value where the test failed.
        let is_joined = |left: &(f64, f64), right: &(f64, f64)| {
            is_trend || !graph.failures.iter().any(|x| left.0 < *x && *x < right.0)
        };
        let stretches = graph.points.chunk_by(is_joined);
        let path: String = stretches.map(|own| polyline(own.iter().copied().map(place))).collect();
        svg.path(&path, format_args!(r#"fill="none" {stroke}"#));
        match &self.x {
            Axis::Parameter(parameter) if graph.points.len() <= MOST_TITLED => {
                for &(x, y) in &graph.points {
                    let value = quantity(y, &self.unit);
                    let title = format!("{} {parameter}={}: {value}", graph.name, figure(x));
                    svg.titled(title.trim_start(), |svg| svg.dot(place((x, y)), radius, pen));
                }
            }
            _ => svg.dots(places, 1.8, pen.colour()),
        }
    }

    /// A cross stands on the axis. Against a parameter, it has its line's colour, and stands above those of earlier lines.
    fn draw_failures(&self, svg: &mut Svg, frame: &Frame, graph: &Graph, pen: Pen) {
        let cross = |x: f64, row: usize| {
            let top = frame.bottom - 4.0 - 9.0 * row as f64;
            format!("M{:.1} {top}l6 8m0-8l-6 8", frame.x_of(x) - 3.0)
        };
        let style = |colour| format!(r#"class="failure" stroke="{colour}" stroke-width="2""#);
        match &self.x {
            Axis::Parameter(parameter) => {
                for &x in &graph.failures {
                    let earlier = self.graphs[..pen.0].iter();
                    let row = earlier.filter(|other| other.failures.contains(&x)).count();
                    let title = format!("{} {parameter}={}: failed", graph.name, figure(x));
                    let path = cross(x, row);
                    svg.titled(title.trim_start(), |svg| svg.path(&path, style(pen.colour())));
                }
            }
            Axis::Time(_) if graph.failures.is_empty() => {}
            Axis::Time(_) => {
                let crosses: String = graph.failures.iter().map(|x| cross(*x, 0)).collect();
                svg.path(&crosses, style(ALARM));
            }
        }
    }
}
