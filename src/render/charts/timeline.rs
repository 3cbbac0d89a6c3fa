//! Readings over time, in panels that share their time axis.

use super::Pen;
use super::frame::Frame;
use super::scale::Scale;
use super::svg::{Svg, polyline};
use super::text::LINE;
use crate::support::{figure, range};

/// A reading's points, thinned as they come so that every peak and dip stays.
#[derive(Clone)]
pub(crate) struct Trace {
    points: Vec<(f64, f64)>,
    /// The least and the greatest point of the present group, and how many it has had.
    group: ([(f64, f64); 2], u64),
    group_size: u64,
}

impl Trace {
    /// Keeps about `most` of `expected` points.
    pub(crate) fn new(expected: u64, most: u64) -> Self {
        let group_size = if expected <= most { 1 } else { (2 * expected).div_ceil(most) };
        Self { points: Vec::new(), group: Default::default(), group_size }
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

    fn flush(&mut self) {
        if let ([first, second], 1..) = std::mem::take(&mut self.group) {
            self.points.extend(if first.0 <= second.0 { [first, second] } else { [second, first] });
        }
    }
}

pub(crate) struct Timeline {
    /// Each GPU's name, with a trace for each panel.
    pub(crate) gpus: Vec<(String, [Trace; 4])>,
    /// The spans that are shaded, in rising order.
    pub(crate) throttled: Vec<(f64, f64)>,
}

impl Timeline {
    /// `None` if there is no reading.
    pub(crate) fn chart(mut self, titles: [&str; 4]) -> Option<String> {
        self.gpus.iter_mut().flat_map(|(_, traces)| traces).for_each(Trace::flush);
        let points =
            |panel: usize| self.gpus.iter().flat_map(move |(_, traces)| &traces[panel].points);
        let panels =
            Vec::from_iter((0..titles.len()).filter(|panel| points(*panel).next().is_some()));
        let times = panels.iter().flat_map(|panel| points(*panel)).map(|(time, _)| *time);
        let (start, end) = range(times);
        let (mut svg, time) = (Svg::new(760.0), Scale::linear(start.min(0.0), end));
        let last = *panels.last()?;
        for panel in panels {
            let values = || points(panel).map(|(_, value)| *value);
            let title = format!("{}, peak {}", titles[panel], figure(range(values()).1));
            let frame =
                Frame::with_y_axis(&mut svg, &title, 64.0, 64.0, time, Scale::from_zero(values()));
            let shade = |(start, end): (f64, f64)| {
                format!("M{start} {}h{}v64H{start}z", frame.top, end - start)
            };
            let shaded: String = self.shaded(&frame).into_iter().map(shade).collect();
            if !shaded.is_empty() {
                svg.path(&shaded, r##"class="throttled" fill="#d55e00" fill-opacity=".2""##);
            }
            for (pen, (_, traces)) in (0..).map(Pen).zip(&self.gpus) {
                let places = traces[panel].points.iter().map(|point| frame.place(*point));
                let mut places = Vec::from_iter(places.map(|(x, y)| (x.round(), y.round())));
                places.dedup();
                match places[..] {
                    [place] => svg.dot(place, 3.0, pen),
                    _ => svg.path(&polyline(places), format!(r#"fill="none" {}"#, pen.stroke(1.5))),
                }
            }
            if panel == last {
                let note = if self.throttled.is_empty() { "" } else { "; shaded while throttled" };
                frame.x_axis(&mut svg, &format!("seconds{note}"));
            } else {
                svg.bottom += LINE / 2.0;
            }
        }
        svg.legend((0..).map(Pen).zip(self.gpus.iter().map(|(name, _)| name.as_str())));
        Some(svg.finish("The GPUs' readings over time"))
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
