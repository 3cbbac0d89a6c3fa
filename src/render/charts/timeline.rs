//! Readings over time, in panels that share their time axis.

use std::fmt::Write;

use super::frame::Frame;
use super::scale::Scale;
use super::svg::Svg;
use super::text::LINE;
use super::{ALARM, LEFT, Pen};
use crate::support::{figure, quantity, range};

const HEIGHT: f64 = 56.0;
/// A line is drawn to this share of a phone's pixel, since a wider page stretches it.
const FINENESS: f64 = 4.0;

/// A reading's points, thinned as they come so that every peak and dip stays.
#[derive(Clone)]
pub(crate) struct Trace {
    /// Each stretch without a gap.
    lines: Vec<Vec<(f64, f64)>>,
    /// The least and the greatest point of the present group, and how many it has had.
    group: ([(f64, f64); 2], u64),
    group_size: u64,
}

impl Trace {
    /// Keeps about `most` of `expected` points.
    pub(crate) fn new(expected: u64, most: u64) -> Self {
        let group_size = if expected <= most { 1 } else { (2 * expected).div_ceil(most) };
        Self { lines: vec![Vec::new()], group: Default::default(), group_size }
    }

    pub(crate) fn add(&mut self, point: (f64, f64)) {
        let ([least, most], count) = &mut self.group;
        if *count == 0 || point.1 < least.1 {
            *least = point;
        }
        if *count == 0 || point.1 >= most.1 {
            *most = point;
        }
        *count += 1;
        if *count == self.group_size {
            self.flush();
        }
    }

    /// Ends the line, since nothing is known until the next point.
    pub(crate) fn interrupt(&mut self) {
        self.flush();
        self.lines.push(Vec::new());
    }

    fn flush(&mut self) {
        if let (([first, second], 1..), Some(line)) =
            (std::mem::take(&mut self.group), self.lines.last_mut())
        {
            line.extend(if first.0 <= second.0 { [first, second] } else { [second, first] });
        }
    }

    fn values(&self) -> impl Iterator<Item = f64> {
        self.lines.iter().flatten().map(|(_, value)| *value)
    }
}

/// One panel of a timeline.
#[derive(Clone)]
pub(crate) struct Reading {
    pub(crate) title: &'static str,
    /// Otherwise its axis is marked at its lowest and its highest value, as suits a clock.
    pub(crate) is_from_zero: bool,
    pub(crate) trace: Trace,
    /// What finer readings than the trace's have shown. The title's peak agrees with them.
    pub(crate) known_peak: Option<f64>,
    pub(crate) known_mean: Option<f64>,
}

/// One device's readings.
pub(crate) struct Timeline {
    pub(crate) name: String,
    pub(crate) readings: Vec<Reading>,
    /// The spans in which it was throttled, in rising order.
    pub(crate) throttled: Vec<(f64, f64)>,
}

/// A chart for each timeline that has a reading. Each has its own, so that no line hides another,
/// and all have the same axes. Time runs to at least `seconds`.
pub(crate) fn timeline_charts(mut timelines: Vec<Timeline>, seconds: f64) -> Vec<String> {
    let readings = timelines.iter_mut().flat_map(|timeline| &mut timeline.readings);
    readings.for_each(|reading| reading.trace.flush());
    let all = Vec::from_iter(timelines.iter().flat_map(|timeline| &timeline.readings));
    let points = all.iter().flat_map(|reading| reading.trace.lines.iter().flatten());
    let (start, end) = range(points.map(|(time, _)| *time));
    let time = Scale::linear(start.min(0.0), end.max(seconds));
    timelines.iter().filter_map(|timeline| timeline.chart(time, &all)).collect()
}

impl Timeline {
    fn chart(&self, time: Scale, all: &[&Reading]) -> Option<String> {
        let (mut svg, mut last) = (Svg::fluid(LEFT), None);
        svg.heading(&self.name);
        for reading in self.readings.iter().filter(|it| it.trace.values().next().is_some()) {
            svg.bottom += last.map_or(0.0, |_| LINE / 2.0);
            let alike = all.iter().filter(|other| other.title == reading.title);
            let frame = reading.frame(&mut svg, time, alike.flat_map(|it| it.trace.values()));
            let shade = |span: (f64, f64)| frame.band(span.into(), [frame.y.min, frame.y.max]);
            let shaded: String = self.shaded(&frame).into_iter().map(shade).collect();
            if !shaded.is_empty() {
                svg.path(
                    &shaded,
                    format_args!(r#"class="throttled" fill="{ALARM}" fill-opacity=".2""#),
                );
            }
            reading.trace.lines.iter().for_each(|line| draw_line(&mut svg, &frame, line));
            last = Some(frame);
        }
        last?.x_axis(&mut svg, "seconds");
        if let Some((began, _)) = self.throttled.first() {
            let lasted: f64 = self.throttled.iter().map(|(start, end)| end - start).sum();
            let [began, lasted] = [*began, lasted].map(|seconds| quantity(seconds, "s"));
            svg.paragraph(&format!(
                "Throttling began at {began} and lasted {lasted} in all. It is shaded."
            ));
        }
        Some(svg.finish(&format!("The readings of {} over time", self.name)))
    }

    /// The throttled spans in whole pixels, joined where they touch.
    fn shaded(&self, frame: &Frame) -> Vec<(f64, f64)> {
        let mut spans: Vec<(f64, f64)> = Vec::new();
        for (start, end) in &self.throttled {
            let [start, end] =
                [start, end].map(|time| frame.x_of(*time).clamp(frame.left, frame.right).floor());
            match spans.last_mut() {
                Some((_, last)) if start <= *last + 1.0 => *last = last.max(end + 1.0),
                _ => spans.push((start, end + 1.0)),
            }
        }
        spans
    }
}

impl Reading {
    pub(crate) fn new(title: &'static str, is_from_zero: bool, trace: Trace) -> Self {
        Self { title, is_from_zero, trace, known_peak: None, known_mean: None }
    }

    /// `all` are this reading's values on every device.
    fn frame(&self, svg: &mut Svg, time: Scale, all: impl Iterator<Item = f64>) -> Frame {
        let (least, most) = range(self.trace.values());
        if self.is_from_zero {
            let peak = most.max(self.known_peak.unwrap_or(most));
            let title = if self.known_mean > Some(peak) {
                self.title.to_owned()
            } else {
                format!("{}, peak {}", self.title, figure(peak))
            };
            return Frame::with_y_axis(svg, &title, LEFT, HEIGHT, time, Scale::from_zero(all));
        }
        let y = Scale::in_proportion(all, false);
        let mut ticks = vec![(least, figure(least)), (most, figure(most))];
        let ends =
            if least < most { format!("{} to {}", ticks[0].1, ticks[1].1) } else { figure(most) };
        ticks.truncate(if (y.share(most) - y.share(least)) * HEIGHT > LINE { 2 } else { 1 });
        Frame::with_y_ticks(
            svg,
            &format!("{}, {ends}", self.title),
            (LEFT, HEIGHT),
            [time, y],
            ticks,
        )
    }
}

/// Whole steps from point to point take the least room in a page.
fn draw_line(svg: &mut Svg, frame: &Frame, points: &[(f64, f64)]) {
    let places = points.iter().map(|point| frame.place(*point));
    let mut steps = Vec::from_iter(places.map(|(x, y)| ((x * FINENESS) as i32, y.round() as i32)));
    steps.dedup();
    match steps[..] {
        [] => {}
        [_] => svg.dot(frame.place(points[0]), 3.0, Pen(0)),
        [(x, y), ..] => {
            let mut path = format!("m{x} {y}");
            for [(left, from), (right, to)] in steps.array_windows() {
                let _ = write!(path, " {} {}", right - left, to - from);
            }
            let (scale, stroke) = (1.0 / FINENESS, Pen(0).stroke(1.5));
            svg.path(&path, format_args!(r#"transform="scale({scale} 1)" fill="none" {stroke}"#));
        }
    }
}
